//! Puts the pml's unfinished operations in the program's terms.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;
use tessera_runtime::wait::{
    self, Collective, LastCollective, Operation, OperationKind, Peer, Remark, Tag,
};
use tessera_sdk::coll::Kind;
use tessera_sdk::pml::{ANY_TAG, Unfinished, UnfinishedKind};

use super::probes::{self, Probe};
use super::remarks::{Remarks, name_of, peer_of};
use crate::collective::Started;
use crate::tags::{TagSpace, turn_and_kind};
use crate::{Communicator, Worker, WorkerObject};

/// The most operations of each kind that are looked at, and the most communicators that are compared.
const LIMIT: usize = 16;

/// What is unfinished in all workers.
#[derive(Default)]
pub struct Survey {
    pub remarks: Vec<Remark>,
    operations: Vec<Operation>,
    /// The last collective that was started on each communicator.
    collectives: Vec<Latest>,
}

struct Latest {
    started: Started,
    has_unfinished_messages: bool,
    communicator: wait::Communicator,
}

impl Survey {
    /// `polled` is a probe of this worker's that has just been in vain.
    pub fn take(own: &Worker, polled: Option<Probe>) -> Self {
        let mut survey = Self::default();
        own.for_all(|worker| {
            let comms = Communicator::table().objects(worker);
            let unfinished = worker.pml().map(|pml| pml.unfinished(LIMIT)).unwrap_or_default();
            let Remarks { made, unfinished } = Remarks::gather(worker, unfinished);
            survey.remarks.extend(made);
            let polled = polled.filter(|_| worker.index() == own.index());
            for Probe { context, source, tag } in probes::waiting(worker).into_iter().chain(polled)
            {
                survey.operations.extend(describe(
                    &comms,
                    OperationKind::Probe,
                    context,
                    source,
                    tag,
                    0,
                ));
            }
            for &Unfinished { kind, context, peer, tag, size, .. } in &unfinished {
                let kind = match kind {
                    UnfinishedKind::SEND => OperationKind::Send,
                    UnfinishedKind::RECEIVE => OperationKind::Receive,
                    _ => OperationKind::Unexpected,
                };
                survey.operations.extend(describe(&comms, kind, context, peer, tag, size));
            }
            for comm in &comms {
                survey.remarks.extend(other_collective(comm, &unfinished));
                survey.collectives.extend(latest_collective(comm, &unfinished));
            }
            false
        });
        survey
    }

    /// The program's own come first.
    pub fn operations(mut self) -> Vec<Operation> {
        self.operations.sort_by_key(|operation| operation.tag == Tag::Internal);
        self.operations
    }

    /// The collective that `call` stands for, if it is one and its communicator can be told.
    pub fn collective(&self, call: &str) -> Option<Collective> {
        let kind = call.strip_prefix("MPI_")?.trim_end_matches("_c");
        let is_it = |it: &&Latest| it.started.kind.to_string().eq_ignore_ascii_case(kind);
        let mut candidates: Vec<_> = self.collectives.iter().filter(is_it).collect();
        if candidates.len() > 1 {
            candidates.retain(|latest| latest.has_unfinished_messages);
        }
        let [Latest { started, communicator, .. }] = candidates[..] else { return None };
        Some(Collective {
            communicator: communicator.clone(),
            root: started.root.0.try_into().ok(),
        })
    }

    pub fn last_collectives(&self) -> Vec<LastCollective> {
        let describe = |Latest { started, communicator, .. }: &Latest| {
            let (turn, kind) = turn_and_kind(started.tag)?;
            Some(LastCollective {
                communicator: communicator.clone(),
                turn,
                kind: with_article(kind),
            })
        };
        self.collectives.iter().filter_map(describe).take(LIMIT).collect()
    }
}

fn describe(
    comms: &[Rc<Communicator>],
    kind: OperationKind,
    context: u32,
    peer: i32,
    tag: i32,
    size: usize,
) -> Option<Operation> {
    let comm = comms.iter().find(|comm| comm.context_id() == context);
    let introduced = TagSpace::PartitionSetup.number_in(tag);
    let tag = match (u32::try_from(tag), introduced) {
        (Ok(tag), _) => Tag::User(tag),
        _ if tag == ANY_TAG => Tag::Any,
        (_, Some(tag)) if kind == OperationKind::Unexpected => Tag::Partitioned(tag),
        // Partitioned requests speak for themselves.
        _ if introduced.or(TagSpace::Partition.number_in(tag)).is_some() => return None,
        _ => Tag::Internal,
    };
    // Files listen all the time on communicators of their own, which say nothing to a user.
    let communicator = match comm {
        Some(comm) => name_of(comm),
        None if peer < 0 => return None,
        None => "a communicator without a handle".into(),
    };
    let peer = u32::try_from(peer).ok().map(|rank| {
        comm.map_or(Peer { rank, world_rank: None }, |comm| peer_of(comm, rank as usize))
    });
    Some(Operation { kind, communicator, peer, tag, size: size as u64 })
}

/// Finds the message of a rank that has made another collective call than this one's last, and may
/// have gone on since.
fn other_collective(comm: &Communicator, unfinished: &[Unfinished]) -> Option<Remark> {
    let (turn, own) = turn_and_kind(comm.last_collective()?.tag)?;
    let mut arrived = unfinished.iter().filter(|it| it.kind == UnfinishedKind::UNEXPECTED);
    arrived.find_map(|message| {
        let (its_turn, kind) = turn_and_kind(message.tag)?;
        let differs = message.context == comm.context_id() && its_turn == turn && kind != own;
        let (peer, comm) = (peer_of(comm, message.peer as usize), name_of(comm));
        let (own, kind) = (with_article(own), with_article(kind));
        let text = format!("different collectives on {comm}: {own} here, and {kind} on {peer}");
        differs.then_some(Remark { text, awaited: None })
    })
}

fn latest_collective(comm: &Communicator, unfinished: &[Unfinished]) -> Option<Latest> {
    let started = comm.last_collective()?;
    let mut members = FxHasher::default();
    comm.group().processes().for_each(|process| process.hash(&mut members));
    let communicator = wait::Communicator { name: name_of(comm), members: members.finish() };
    let is_its_own = |it: &Unfinished| it.context == comm.context_id() && it.tag == started.tag;
    Some(Latest {
        started,
        has_unfinished_messages: unfinished.iter().any(is_its_own),
        communicator,
    })
}

fn with_article(kind: Kind) -> String {
    let name = kind.to_string();
    format!("{} {name}", if name.starts_with(['a', 'e']) { "an" } else { "a" })
}
