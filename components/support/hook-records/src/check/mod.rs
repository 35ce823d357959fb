//! What a rank records for the checker.
//!
//! An operation is recorded before it starts, and its completion after that has happened. So the order
//! of times across ranks never contradicts what caused what. Sites, datatypes, scopes and operations are
//! each numbered from 0, in the order of their records.

mod intervals;
mod kind;
mod layout;
mod region;

pub use intervals::Intervals;
pub use kind::{Ignored, Kind};
pub use layout::Layout;
pub use region::{Piece, Region};
use serde::{Deserialize, Serialize};
use tessera_hook_parts::Recording;

pub struct Check;

impl Recording for Check {
    const NAME: &str = "check";
    const MAGICS: &[&[u8]] = &[b"Tessera check part 1\n"];
    type Header = Header;
    type Record = Record;

    fn place(header: &Header) -> (u32, u32) {
        (header.rank, header.ranks)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    pub rank: u32,
    pub ranks: u32,
    pub program: String,
    /// Ranks with equal names read the same clock.
    pub clock: String,
    /// When the rank began to record, in nanoseconds.
    pub start: u64,
    /// The name of the JSON file, beside the folder of parts.
    pub output: String,
    /// Whether the user has asked for that file, and so gets it even with nothing in it.
    pub is_output_wanted: bool,
    /// A list for [`Ignored`].
    pub ignored: String,
}

pub type SiteId = u32;
pub type ScopeId = u32;
pub type OperationId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    /// A call, and the stack that made it.
    Site {
        call: String,
        stack: Vec<u8>,
    },
    Datatype {
        name: String,
        has_packed_data: bool,
        program: Vec<i64>,
    },
    Scope(Scope),
    /// A file or a persistent collective. All members of its parent make those in the same order.
    Subscope {
        parent: ScopeId,
        name: String,
    },
    /// Where this rank's part of the window with that scope is.
    Window {
        scope: ScopeId,
        base: u64,
        unit: u64,
    },
    /// So many nanoseconds have passed.
    Time(u64),
    /// The program's calls come from more than one thread.
    Threads,
    /// The rank may learn of others' progress in a way that no record shows.
    HiddenOrder,
    /// What the rank has found by itself.
    Finding {
        kind: Kind,
        text: String,
        sites: Vec<SiteId>,
    },

    // These four start an operation.
    Send(Message),
    Receive(Message),
    Collective(Collective),
    Access(Access),

    Complete {
        operation: OperationId,
        site: SiteId,
        completion: Completion,
    },
    Outcome(OperationId, Outcome),
    /// The request of an operation has been freed while it was active.
    Freed(OperationId, SiteId),
    /// A message that a probe has claimed is received.
    Unpack {
        operation: OperationId,
        site: SiteId,
        data: Amount,
    },

    /// A call reads or writes a buffer that lies in one of the rank's windows.
    LocalAccess {
        site: SiteId,
        address: u64,
        data: Amount,
        is_write: bool,
    },
    /// Completes the accesses to one target, or to all. If it `is_local`, only those that fetch.
    Flush {
        scope: ScopeId,
        target: Option<u32>,
        is_local: bool,
    },
    /// The rank has, or is about to give up, a lock on a window.
    Lock {
        scope: ScopeId,
        is_exclusive: bool,
        is_released: bool,
    },
    /// Data that the rank has fetched from a window has arrived.
    Fetched(ScopeId),

    /// The rank has come to the end of MPI.
    End,
}

/// A communicator, or that of a window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    pub name: String,
    pub members: Ranks,
    /// Empty unless it is an intercommunicator.
    pub remote: Ranks,
    /// The context on which this rank receives, and that of the first rank that it can send to.
    pub context: u32,
    pub first_context: u32,
}

/// Ranks of the job, as runs: each a first rank, a step and a length.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ranks(Vec<(u32, i32, u32)>);

/// So many elements of a datatype.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Amount {
    pub count: u64,
    pub datatype: u32,
}

/// One end of a message. A receive has no peer or no tag where it has a wildcard.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Message {
    pub site: SiteId,
    pub scope: ScopeId,
    /// The receiver's.
    pub context: u32,
    /// A rank of the job.
    pub peer: Option<u32>,
    /// It is negative unless the message is an ordinary one of the program's.
    pub tag: Option<i32>,
    pub mode: Mode,
    pub data: Option<Amount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Standard,
    Buffered,
    Synchronous,
    Ready,
    /// A probe that leaves the message where it is.
    Peek,
    /// One that takes it out of matching.
    Claim,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Collective {
    pub site: SiteId,
    pub scope: ScopeId,
    /// A rank of the job.
    pub root: Option<u32>,
    /// The number of an `OperationKind`.
    pub reduction: Option<i32>,
    /// Flags that all ranks must give alike.
    pub flags: Option<i64>,
    pub sent: Blocks,
    pub received: Blocks,
    /// Whether it cannot end before every rank has begun it.
    pub synchronises: bool,
}

/// What a rank sends to its peers in a collective, or receives from them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Blocks {
    #[default]
    None,
    Each(Amount),
    ByPeer(Vec<Amount>),
}

/// A one-sided operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub site: SiteId,
    pub scope: ScopeId,
    /// A rank of the job.
    pub target: u32,
    pub displacement: i64,
    pub data: Amount,
    /// What the origin gives, and what it has room for.
    pub given: Option<Amount>,
    pub fetched: Option<Amount>,
    pub is_atomic: bool,
    pub has_request: bool,
    pub epoch: Epoch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Epoch {
    /// One that the target takes part in.
    Active,
    SharedLock,
    ExclusiveLock,
}

/// How the program has learnt that an operation is complete.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Completion {
    /// Whether it could not have gone on otherwise, as it can after a test or `MPI_Waitany`.
    pub was_awaited: bool,
    pub ignores_status: bool,
}

/// What became of an operation, where its record does not say.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// What a receive with a wildcard has matched.
    Matched { source: u32, tag: i32 },
    /// It was refused or cancelled.
    Withdrawn,
    /// The program has tried to cancel it, and never learns how that went.
    Unknown,
}

impl Ranks {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let run = |&(first, step, len): &(u32, i32, u32)| {
            (0..len).map(move |index| first.wrapping_add(index.wrapping_mul(step as u32)))
        };
        self.0.iter().flat_map(run)
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let (mut runs, mut last) = (Vec::new(), 0);
        for rank in ranks {
            let distance = rank.wrapping_sub(std::mem::replace(&mut last, rank)) as i32;
            match runs.last_mut() {
                Some((_, step, len)) if *len == 1 || *step == distance => {
                    (*step, *len) = (distance, *len + 1)
                }
                _ => runs.push((rank, 0, 1)),
            }
        }
        Self(runs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_come_back_from_few_runs() {
        let ranks: Vec<u32> = (0..1000).chain([9, 6, 3, 0]).chain([5000]).collect();
        let runs: Ranks = ranks.iter().copied().collect();
        assert_eq!((runs.0.len(), runs.iter().collect::<Vec<_>>()), (3, ranks));
    }
}
