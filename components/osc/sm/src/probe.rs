//! Finds out whether the ranks of a window may use cross-memory attach on each other.
//!
//! A container may forbid the system calls, Yama may forbid the peer, and in another PID namespace
//! a process id may be a stranger's. So each rank reads a random token from each other, and only
//! when it has seen the right one writes it back.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use bytemuck::{Pod, Zeroable};
use rustix::process::{PTracer, getppid, set_ptracer};
use tessera_sdk::{CommunicatorHandle, HostHandle, OperationKind, ProcessId, Result, Span};

use crate::cross_memory::{Direction, Process, foreign};

tessera_sdk::parameter! {
    /// Whether to reach memory that is not shared by cross-memory attach. If not, such windows go to another component.
    static CROSS_MEMORY: Flag = true, level 4;
}

#[derive(Default)]
pub struct Probe {
    token: OnceCell<Box<Cell<u64>>>,
    verdicts: RefCell<BTreeMap<ProcessId, bool>>,
}

/// What a rank tells the others about itself.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Invitation {
    process: u64,
    address: u64,
    token: u64,
}

impl Probe {
    /// The process of each other rank, if every rank can reach every other.
    pub async fn reach_all(
        &self,
        host: &HostHandle,
        communicator: &CommunicatorHandle,
    ) -> Result<Option<Vec<Option<Process>>>> {
        let invitations = communicator.allgather(&[self.invitation()]).await?;
        let mut reaches_all = [1_u8];
        let mut owners = vec![None; invitations.len()];
        for (rank, invitation) in invitations.iter().enumerate() {
            if rank != communicator.rank() {
                let owner = Process { id: invitation.process as _, rank: rank as u32 };
                let mut verdicts = self.verdicts.borrow_mut();
                let verdict = verdicts.entry(communicator.process(rank));
                reaches_all[0] &= u8::from(*verdict.or_insert_with(|| reaches(owner, invitation)));
                owners[rank] = Some(owner);
            }
        }
        communicator.allreduce(host, &mut reaches_all, OperationKind::MIN).await?;
        Ok((reaches_all == [1]).then_some(owners))
    }

    fn invitation(&self) -> Invitation {
        let token = self.token.get_or_init(|| {
            // Under Yama this admits the launcher's descendants. Without Yama it fails, and is not needed.
            if let Some(parent) = getppid().filter(|_| CROSS_MEMORY.get()) {
                let _ = set_ptracer(PTracer::ProcessID(parent));
            }
            Box::new(Cell::new(RandomState::new().hash_one(())))
        });
        Invitation {
            process: std::process::id().into(),
            address: token.as_ptr().expose_provenance() as u64,
            token: token.get(),
        }
    }
}

fn reaches(owner: Process, invitation: &Invitation) -> bool {
    let mut token = [0; size_of::<u64>()];
    let remote = [foreign(invitation.address as usize, token.len())];
    CROSS_MEMORY.get()
        && owner.copy(Direction::Read, &[Span::of_mut(&mut token)], &remote).is_ok()
        && token == invitation.token.to_ne_bytes()
        && owner.copy(Direction::Write, &[Span::of(&token)], &remote).is_ok()
}
