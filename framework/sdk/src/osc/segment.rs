//! Shared memory for all ranks of a window.

use crate::{
    Buffer, CommunicatorHandle, HostHandle, OperationKind, Result, SegmentHandle, error, fail,
};

impl CommunicatorHandle {
    /// Makes `len` zeroed bytes that all ranks have mapped, or fails on all of them. The ranks must
    /// [share memory](crate::Communicator::shares_memory). The result holds no file descriptor.
    pub async fn common_segment(&self, host: &HostHandle, len: usize) -> Result<SegmentHandle> {
        let created = (self.rank() == 0).then(|| host.create_segment(len));
        let own_name = created.iter().flatten().next().map_or("", SegmentHandle::name);
        let mut name_len = [own_name.len()];
        self.bcast(Buffer::of_mut(&mut name_len), 0).await?;
        let mut name = own_name.as_bytes().to_vec();
        name.resize(name_len[0], 0);
        self.bcast(Buffer::of_mut(&mut name), 0).await?;

        // The creator opens it too, since its first handle is the one that holds the descriptor.
        let opened = match &created {
            Some(Err(error)) => Err(error.clone()),
            _ if name.is_empty() => Err(error!(NO_MEM, "rank 0 could not make shared memory")),
            _ => host.open_segment(&String::from_utf8_lossy(&name)),
        };
        let mut failed = [if opened.is_ok() { -1 } else { self.rank() as i64 }];
        self.allreduce(host, &mut failed, OperationKind::MAX).await?;
        if let (Ok(_), rank @ (0..)) = (&opened, failed[0]) {
            fail!(NO_MEM, "rank {rank} could not map {len} bytes of shared memory");
        }
        opened
    }
}
