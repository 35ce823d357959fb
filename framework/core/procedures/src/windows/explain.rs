//! What a window says in a report on a hang.

use tessera_engine::Reporter;
use tessera_engine::hang::{Explain, Remarks, peer_of};
use tessera_sdk::osc::{LockKind, Signal};

use crate::windows::Window;
use crate::windows::epoch::{Access, Awaited};
use crate::windows::notices::signal_of;

impl Explain for Window {
    fn explain(&self, remarks: &mut Remarks) {
        let (comm, window) = (&self.communicator, self.describe());
        let receives = remarks.take_receives(comm);
        let in_barrier = receives.iter().find(|it| it.1 < 0).map(|it| peer_of(comm, it.0));
        let messages = receives.iter().filter_map(|&(rank, tag)| Some((rank, signal_of(tag)?)));
        let carried = [&self.epochs.completions, &self.epochs.posts];
        let carried = carried.into_iter().flat_map(|it| it.missing(self));
        for (rank, signal) in messages.chain(carried) {
            let peer = peer_of(comm, rank);
            let call = if signal == Signal::POSTED { "MPI_Win_post" } else { "MPI_Win_complete" };
            remarks.add(format!("waiting for {peer} to call {call} on {window}"), Some(peer));
        }
        match self.epochs.awaited.get() {
            Awaited::Nothing => {}
            Awaited::AllRanks => remarks.add(
                format!("waiting for every rank of {window} to make the same call"),
                in_barrier,
            ),
            Awaited::AllLocks => {
                remarks.add(format!("waiting for a shared lock on every rank of {window}"), None)
            }
        }
        if self.epochs.access.get() == (Access::LockAll { is_taken: true }) {
            remarks.add(format!("holding a shared lock on every rank of {window}"), None);
        }
        for (rank, member) in self.members.known() {
            let Some(lock) = member.permit.lock.get().filter(|lock| lock.is_taken) else {
                continue;
            };
            let verb = if member.permit.may_flush() { "holding" } else { "waiting for" };
            let kind = if lock.kind == LockKind::EXCLUSIVE { "an exclusive" } else { "a shared" };
            remarks.add(format!("{verb} {kind} lock on {} of {window}", peer_of(comm, rank)), None);
        }
    }
}
