//! Puts the pml's unfinished operations in the program's terms.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;
use tessera_runtime::wait::{self, Collective, Operation, OperationKind, Peer, Tag};
use tessera_sdk::pml::{ANY_TAG, Unfinished, UnfinishedKind};

use crate::{Communicator, instance};

/// The most operations of each kind that are looked at.
pub const LIMIT: usize = 16;

/// The program's own operations come first.
pub fn describe(comms: &[Rc<Communicator>], unfinished: &[Unfinished]) -> Vec<Operation> {
    let describe = |entry: &Unfinished| {
        let comm = comms.iter().find(|comm| comm.context_id() == entry.context);
        let kind = match entry.kind {
            UnfinishedKind::SEND => OperationKind::Send,
            UnfinishedKind::RECEIVE => OperationKind::Receive,
            _ => OperationKind::Unexpected,
        };
        let tag = match u32::try_from(entry.tag) {
            Ok(tag) => Tag::User(tag),
            Err(_) if entry.tag == ANY_TAG => Tag::Any,
            Err(_) => Tag::Internal,
        };
        // Windows and files listen all the time on communicators of their own, which say nothing to
        // a user.
        let communicator = match comm {
            Some(comm) => name(comm),
            None if entry.peer < 0 => return None,
            None => "a communicator without a handle".into(),
        };
        let peer = u32::try_from(entry.peer)
            .ok()
            .map(|rank| Peer { rank, world_rank: comm.and_then(|comm| world_rank(comm, rank)) });
        Some(Operation { kind, communicator, peer, tag, size: entry.size as u64 })
    };
    let mut operations: Vec<_> = unfinished.iter().filter_map(describe).collect();
    operations.sort_by_key(|operation| operation.tag == Tag::Internal);
    operations
}

/// The collective that `call` stands for, if it is one and its communicator can be told.
pub fn collective(
    call: &str,
    comms: &[Rc<Communicator>],
    unfinished: &[Unfinished],
) -> Option<Collective> {
    let kind = call.strip_prefix("MPI_")?.trim_end_matches("_c");
    let started = comms.iter().filter_map(|comm| Some((comm, comm.collectives.last_started()?)));
    let mut candidates: Vec<_> =
        started.filter(|(_, last)| format!("{:?}", last.kind).eq_ignore_ascii_case(kind)).collect();
    if candidates.len() > 1 {
        candidates.retain(|(comm, last)| {
            unfinished.iter().any(|it| it.context == comm.context_id() && it.tag == last.tag)
        });
    }
    let [(comm, last)] = candidates[..] else { return None };
    let mut members = FxHasher::default();
    comm.group().processes().for_each(|process| process.hash(&mut members));
    let communicator = wait::Communicator { name: name(comm), members: members.finish() };
    Some(Collective { communicator, root: u32::try_from(last.root.0).ok() })
}

fn name(comm: &Communicator) -> String {
    match comm.name.get() {
        name if name.is_empty() => {
            format!("unnamed communicator {} of {} ranks", comm.context_id(), comm.size())
        }
        name => name,
    }
}

fn world_rank(comm: &Communicator, rank: u32) -> Option<u32> {
    let process =
        ((rank as usize) < comm.peer_count()).then(|| comm.peer_group().process(rank as usize))?;
    (process.job == instance::library().ok()?.process.job).then_some(process.rank)
}
