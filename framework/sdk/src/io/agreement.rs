//! Turns a failure on one rank into a failure on all.

use crate::{Buffer, CommunicatorHandle, Error, ErrorClass, HostHandle, OperationKind, Result};

impl CommunicatorHandle {
    /// Gives `outcome` if this rank or none has failed, and else the error of the lowest that has.
    /// It is a barrier, and may take several of the communicator's next collectives.
    pub async fn agree<T>(&self, host: &HostHandle, outcome: Result<T>) -> Result<T> {
        let mut lowest = [if outcome.is_err() { self.rank() as u64 } else { u64::MAX }];
        self.allreduce(host, &mut lowest, OperationKind::MIN).await?;
        if lowest == [u64::MAX] {
            return outcome;
        }
        let lowest = lowest[0] as usize;
        let (class, cause) = match &outcome {
            Ok(_) => (0, ""),
            Err(error) => (error.class().0, error.cause()),
        };
        let (mut header, mut cause) = ([class.into(), cause.len() as i64], Vec::from(cause));
        self.bcast(Buffer::of_mut(&mut header), lowest).await?;
        cause.resize(header[1] as usize, 0);
        self.bcast(Buffer::of_mut(&mut cause), lowest).await?;
        outcome?;
        let cause = String::from_utf8_lossy(&cause);
        Err(Error::new(ErrorClass(header[0] as i32), format_args!("on rank {lowest}: {cause}")))
    }
}
