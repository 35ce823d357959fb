//! How a rank that has waited long describes its wait, for a report on a hang.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::stack::Stack;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    /// The procedure that the program called, such as `MPI_Recv`.
    pub call: String,
    /// From the place of that call outwards.
    pub callers: Stack,
    pub collective: Option<Collective>,
    /// The last collective that it has started on each of some communicators.
    pub last_collectives: Vec<LastCollective>,
    pub operations: Vec<Operation>,
    pub remarks: Vec<Remark>,
    pub traffic: Traffic,
    /// Why something that the launcher cannot see might yet end the wait.
    pub doubt: Option<String>,
    /// Whether the program has a thread that is in no wait, and so may yet start a session.
    pub has_free_threads: bool,
}

/// What holds a rank up, other than the program's messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub text: String,
    /// The rank of the job that has to act, if that is known.
    pub awaited: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastCollective {
    pub communicator: Communicator,
    /// It is equal in the ranks whose calls should belong together.
    pub turn: u32,
    /// Such as "a bcast".
    pub kind: String,
}

/// The blocking collective operation that a rank is in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Collective {
    pub communicator: Communicator,
    pub root: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Communicator {
    pub name: String,
    /// The same in all its members, and most likely not in a communicator of other processes.
    pub members: u64,
}

/// A send or receive that is not complete, or a message that nobody has asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    pub kind: OperationKind,
    pub communicator: String,
    /// `None` stands for any rank.
    pub peer: Option<Peer>,
    pub tag: Tag,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OperationKind {
    Send,
    Receive,
    Probe,
    Unexpected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// In the operation's communicator.
    pub rank: u32,
    /// In the job, if it is known to belong to it.
    pub world_rank: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tag {
    Any,
    User(u32),
    /// The user's, in a partitioned operation.
    Partitioned(u32),
    /// The library's own, as in a collective operation.
    Internal,
}

/// What has crossed a rank's transports. A job's two sums agree when nothing is in flight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

/// The most operations that are shown for one rank.
const SHOWN: usize = 6;

impl Wait {
    /// "MPI_Bcast with root 1 on MPI_COMM_WORLD"
    pub fn headline(&self) -> String {
        let Some(Collective { communicator, root }) = &self.collective else {
            return self.call.clone();
        };
        let root = root.map_or_else(String::new, |root| format!(" with root {root}"));
        format!("{}{root} on {}", self.call, communicator.name)
    }

    /// A line on each remark and each operation.
    pub fn details(&self) -> Vec<String> {
        let describe = |operation: &Operation| match self.near_miss(operation) {
            Some(difference) => {
                format!("{operation}; only its {difference} keeps it from matching")
            }
            None => operation.to_string(),
        };
        let remarks = self.remarks.iter().map(|remark| remark.text.clone());
        let mut all = remarks.chain(self.operations.iter().map(describe));
        let mut lines: Vec<String> = all.by_ref().take(SHOWN).collect();
        lines.extend(all.next().map(|_| "and more".into()));
        lines
    }

    /// The ranks of the job that it is known to wait for.
    pub fn awaited(&self) -> impl Iterator<Item = u32> {
        let pending = self.operations.iter().filter(|it| it.kind != OperationKind::Unexpected);
        let remarked = self.remarks.iter().filter_map(|remark| remark.awaited);
        remarked.chain(pending.filter_map(|operation| operation.peer?.world_rank))
    }

    /// The one respect in which an unexpected message differs from a receive, if there is such a
    /// receive.
    fn near_miss(&self, message: &Operation) -> Option<&'static str> {
        if message.kind != OperationKind::Unexpected || !matches!(message.tag, Tag::User(_)) {
            return None;
        }
        let is_users_receive = |it: &&Operation| {
            matches!(it.kind, OperationKind::Receive | OperationKind::Probe)
                && it.tag != Tag::Internal
        };
        self.operations.iter().filter(is_users_receive).find_map(|receive| {
            let tag = receive.tag == Tag::Any || receive.tag == message.tag;
            let source = receive.peer.is_none() || receive.peer == message.peer;
            match (tag, source, receive.communicator == message.communicator) {
                (false, true, true) => Some("tag"),
                (true, false, true) => Some("source"),
                (true, true, false) => Some("communicator"),
                _ => None,
            }
        })
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            OperationKind::Send => write!(out, "sending {} bytes to ", self.size)?,
            OperationKind::Receive => write!(out, "receiving from ")?,
            OperationKind::Probe => write!(out, "probing for a message from ")?,
            OperationKind::Unexpected => write!(out, "holding an unreceived message from ")?,
        }
        match self.peer {
            None => write!(out, "any rank")?,
            Some(peer) => write!(out, "{peer}")?,
        }
        match self.tag {
            Tag::Any => write!(out, " with any tag")?,
            Tag::User(tag) => write!(out, " with tag {tag}")?,
            Tag::Partitioned(tag) => write!(out, " for a partitioned receive with tag {tag}")?,
            Tag::Internal => write!(out, " for a collective call")?,
        }
        write!(out, " on {}", self.communicator)
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.world_rank.filter(|&world| world != self.rank) {
            Some(world) => write!(out, "rank {} (world rank {world})", self.rank),
            None => write!(out, "rank {}", self.rank),
        }
    }
}
