//! What partitioned requests say in a report on a hang.

use tessera_engine::hang::{Explain, Remarks, name_of, peer_of};

use super::Partitions;
use super::receive::Receiver;
use super::send::Sender;

impl Explain for Sender {
    fn explain(&self, remarks: &mut Remarks) {
        let Partitions { comm, peer, number, .. } = &self.partitions;
        let Some(peer) = peer.filter(|_| self.is_active.get()) else { return };
        let (peer, tag) = (peer_of(comm, peer), self.tag);
        let start =
            format!("sending {number} partitions to {peer} with tag {tag} on {}", name_of(comm));
        match self.is_ready.iter().position(|is_ready| !is_ready.get()) {
            Some(index) => remarks.add(
                format!("{start}; MPI_Pready has not been called for partition {index}"),
                None,
            ),
            None => remarks.add(start, Some(peer)),
        }
    }
}

impl Explain for Receiver {
    fn explain(&self, remarks: &mut Remarks) {
        let Partitions { comm, peer, number, .. } = &self.partitions;
        let Some(peer) = peer.filter(|_| self.is_active.get()) else { return };
        let cause = match self.pieces.borrow().iter().position(|piece| !piece.has_arrived(comm)) {
            Some(index) => format!("the sender's partition {index} has not arrived"),
            None if self.sender.get().is_none() => "no MPI_Psend_init has matched".into(),
            None => return,
        };
        let (peer, tag, comm) = (peer_of(comm, peer), self.tag, name_of(comm));
        let text =
            format!("receiving {number} partitions from {peer} with tag {tag} on {comm}; {cause}");
        remarks.add(text, Some(peer));
    }
}
