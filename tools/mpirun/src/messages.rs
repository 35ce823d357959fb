//! What the head and the agents say to each other.

use std::ffi::OsString;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tessera_runtime::Layout;
use tessera_runtime::protocol::{Message, Request};
use tessera_runtime::stack::Stack;

use crate::options::Binding;

pub type HostId = usize;

/// The host that the launcher runs on, whether or not it has ranks.
pub const THIS_HOST: HostId = 0;

/// A rank of the first job, 0, or of one that was spawned later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessId {
    pub job: u32,
    pub rank: u32,
}

impl ProcessId {
    /// The process that started the launcher, if it did so only to spawn jobs.
    pub const CLIENT: Self = Self { job: 0, rank: 0 };
}

/// Some ranks of a job, on any hosts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audience {
    pub job: u32,
    /// In order.
    ranks: Vec<Range<u32>>,
}

impl Audience {
    pub fn new(job: u32, ranks: impl IntoIterator<Item = u32>) -> Self {
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_unstable();
        let runs = ranks.chunk_by(|rank, next| rank + 1 == *next);
        Self { job, ranks: runs.map(|run| run[0]..run[0] + run.len() as u32).collect() }
    }

    pub fn includes(&self, rank: u32) -> bool {
        let run = self.ranks.get(self.ranks.partition_point(|run| run.end <= rank));
        run.is_some_and(|run| run.contains(&rank))
    }
}

/// The card that a rank has published in one of its programs, which are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CardId {
    pub job: u32,
    pub round: usize,
    pub rank: u32,
    /// The number of a supplement, or 0 for the card itself.
    pub supplement: u32,
}

/// Orders in sequence, each for any number of hosts.
#[derive(Default)]
pub struct Orders(Vec<(Vec<HostId>, Order)>);

impl Orders {
    pub fn give(&mut self, hosts: impl IntoIterator<Item = HostId>, order: Order) {
        let hosts = Vec::from_iter(hosts);
        if !hosts.is_empty() {
            self.0.push((hosts, order));
        }
    }

    pub fn append(&mut self, mut later: Self) {
        self.0.append(&mut later.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hosts(&self) -> impl Iterator<Item = HostId> {
        self.0.iter().flat_map(|(hosts, _)| hosts).copied()
    }
}

/// Takes orders that are for one host each.
impl Extend<(HostId, Order)> for Orders {
    fn extend<I: IntoIterator<Item = (HostId, Order)>>(&mut self, orders: I) {
        orders.into_iter().for_each(|(host, order)| self.give([host], order));
    }
}

impl IntoIterator for Orders {
    type Item = (Vec<HostId>, Order);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// From the head to an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Answered by [`Event::Started`].
    Start(Box<Launch>),
    /// Bytes for the PMI connections of some processes.
    Tell { to: Audience, bytes: Vec<u8> },
    /// Ends the fence of some processes. They get `cards`, and those of their own host.
    EndFence { to: Audience, round: usize, cards: Vec<(u32, Vec<u8>)>, has_every_rank: bool },
    /// Answers a request for a card. There is none if its rank has exited without.
    Card { id: CardId, card: Option<Vec<u8>> },
    /// Standard input, or its end if empty. Answered by [`Event::InputTaken`].
    Input(Vec<u8>),
    /// Whether to leave output in the pipes, because the console is behind.
    HoldOutput(bool),
    /// Passes a signal on to every process.
    Signal(i32),
    /// Passes a signal on to the processes that have a handler for it.
    SignalHandlers(i32),
    /// Sends `signal` to the processes of `job`, and after its grace time kills those that remain.
    End { job: u32, signal: i32 },
    /// Answered by [`Event::CaughtUp`], behind all that the processes have said so far.
    CatchUp { stall: u64 },
    /// Asks where some processes are in their code. Answered by [`Event::Sampled`].
    Sample(Vec<ProcessId>),
}

/// From an agent to the head.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Started {
        job: u32,
        failure: Option<Failure>,
    },
    /// Whole lines, except at the end of a stream and for a prompt.
    Output {
        from: ProcessId,
        stream: Stream,
        bytes: Vec<u8>,
    },
    Said {
        from: ProcessId,
        message: Message<Request>,
    },
    Garbled {
        from: ProcessId,
        reason: String,
    },
    InputTaken,
    /// Follows everything that the process wrote and said.
    Exited {
        process: ProcessId,
        how: Exit,
    },
    /// Something to show the user.
    Note(String),
    CaughtUp {
        stall: u64,
    },
    Sampled(Vec<(ProcessId, Stack)>),
    /// The ranks of the first job that have started here: each rank, its process id and its program's file.
    Identified(Vec<(u32, u32, OsString)>),
}

/// One host's part of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub job: u32,
    /// The job's identity among all jobs anywhere.
    pub id: u64,
    pub layout: Layout,
    /// This host's number in `layout`.
    pub host: u32,
    /// How many hosts the launcher knows of.
    pub hosts: u32,
    pub universe_size: u32,
    /// In the order of their ranks.
    pub programs: Vec<Program>,
    pub binding: Binding,
    pub input: Input,
    /// How long a rank has to obey the signal that ends it.
    pub grace: Duration,
    pub parent_port: Option<String>,
    /// Whether the job goes on when a rank dies.
    pub is_tolerant: bool,
}

/// A command, and how many ranks run it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub ranks: u32,
    pub command: OsString,
    pub arguments: Vec<OsString>,
    pub directory: Option<OsString>,
    /// Folders to search for `command` before `PATH`, separated by colons.
    pub path: Option<OsString>,
    pub inherits_environment: bool,
    /// The variables that it does not inherit even so.
    pub unset: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
}

/// Which rank reads standard input, and how it gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Nobody,
    Inherited(u32),
    Forwarded(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Status(u8),
    Signal(i32),
    /// The process is not the launcher's child, so its status is unknown.
    Vanished,
}

/// Why a job ends, and the status that `mpirun` then exits with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl Failure {
    pub fn new(status: u8, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }
}

/// Which of `programs` a rank runs.
pub fn appnum_of(programs: &[Program], rank: u32) -> usize {
    let mut end = 0;
    let is_before_rank = |program: &&Program| {
        end += program.ranks;
        end <= rank
    };
    programs.iter().take_while(is_before_rank).count()
}
