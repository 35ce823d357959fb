//! The messaging framework: matching, and the protocols that move a message.
//!
//! One pml serves a whole job: the one of highest priority that opens. Ranks that choose
//! differently stop at start-up.
//!
//! # Contract
//!
//! - The host has checked every argument, and handles `MPI_PROC_NULL` and the user's attached
//!   buffer.
//! - Messages from one sender on one communicator match in the order in which they were sent.
//! - Each process chooses its own context id for a communicator, and a sender uses the receiver's.
//!   A message may arrive before its communicator is added, and must be kept.
//! - Negative tags are the library's own. [`ANY_TAG`] never matches them.
//! - A buffer that comes with a [`Completer`] stays valid until that is used, and no longer.
//! - A message longer than its buffer fills the buffer and fails with `MPI_ERR_TRUNCATE`. The
//!   sender succeeds.
//! - If the host [demands every byte](crate::Host::demands_every_byte), all data goes through
//!   convertors and their digests are compared. A pml that cannot do so declines.
//!
//! To add to a pml without rewriting it, implement [`Wrapper`].

mod channel;
mod completion;
mod loan;
mod persistent;
mod simulator;
mod wrapper;

use std::rc::Rc;

pub use channel::{Channel, ChannelHandle, ChannelVtable, Claimed, SendMode};
pub use completion::{Completer, Completion, Envelope};
pub use loan::{Loan, LoanMut};
pub use persistent::{Persistent, PersistentHandle, PersistentVtable};
pub use simulator::{Simulator, SimulatorHandle, SimulatorVtable};
pub use wrapper::Wrapper;

use crate::{HostHandle, ProcessId, Result, Version, interface, plain};

/// As a source: any rank.
pub const ANY_SOURCE: i32 = -1;
/// As a tag: any tag that is not negative.
pub const ANY_TAG: i32 = -2;

/// The `pml` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "pml";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = HostHandle;
    type Module = PmlHandle;
}

/// An opened pml. It publishes its addresses while it is opened, and may look up others'
/// afterwards.
///
/// - **Threads.** No method is entered by two threads at once.
/// - **Ownership.** The host keeps it until the process exits. It owns the [`Peers`] that it is
///   given.
/// - **Progress.** The host calls [`progress`](Pml::progress) in every round, on a program's
///   thread or on its own helper thread. Whatever gives it work must wake the process: see
///   [`Progress`](crate::Progress).
/// - **Errors.** The failure of an operation goes to its [`Completer`]. One that belongs to none
///   [ends the job](crate::HostHandle::abort).
#[interface]
pub trait Pml {
    /// What fits its wire format.
    fn limits(&self) -> Limits;

    /// Announces `count` processes of `job`, from rank `first`. A job may be huge, so connect on
    /// first use.
    fn add_processes(&self, job: u64, first: u32, count: u32) -> Result<()>;

    /// Lets go of processes that no communicator holds any more, and to which nothing is on its
    /// way.
    fn remove_processes(&self, processes: &[ProcessId]);

    /// Opens the channel of a communicator in which this process has `rank` and receives on
    /// `context`. The communicator is removed when the channel is dropped.
    fn add_communicator(
        self: &Rc<Self>,
        context: u32,
        rank: usize,
        peers: PeersHandle,
    ) -> Result<ChannelHandle>;

    /// Does whatever can be done without blocking, and says whether anything was.
    fn progress(&self) -> bool;

    /// Whether this process could exit now without losing a message whose send has completed.
    fn is_quiet(&self) -> bool;

    /// What is unfinished, `limit` entries of each kind at most, for a report on a hang.
    fn unfinished(&self, limit: usize) -> Vec<Unfinished>;

    /// How much has crossed the transports. Over a whole job the two sums agree when nothing is in
    /// flight.
    fn traffic(&self) -> Traffic;

    /// The time in seconds for `MPI_Wtime`, if the pml keeps its own.
    fn clock(&self) -> Option<f64> {
        None
    }

    /// What makes that time pass, if the pml simulates the job. The host asks once, after it has
    /// added the job's processes.
    fn simulator(self: &Rc<Self>) -> Option<SimulatorHandle> {
        None
    }

    /// Whether it is [quiet](Pml::is_quiet), and has no unfinished send or receive. The host then runs
    /// no progress while the program is outside MPI.
    #[since(1)]
    fn is_idle(&self) -> bool {
        self.is_quiet() && self.unfinished(1).iter().all(|it| it.kind == UnfinishedKind::UNEXPECTED)
    }

    /// Whether its channels take buffers [on a device](crate::Buffer::is_on_device). It then drops an
    /// operation's conversion in the call in which it uses the completer. If not, it is given a copy
    /// of each such buffer.
    #[since(1)]
    fn takes_device_buffers(&self) -> bool {
        false
    }

    /// Says that a process has died or exited, in a job that tolerates failures. The pml takes what has
    /// arrived from it, [fails](crate::Host::report_failure) every transfer that still needs it, and
    /// leaves it out of its [traffic](Pml::traffic). [`Channel::fail_rank`] follows.
    #[since(1)]
    fn fail_process(&self, _process: ProcessId) {}
}

/// The processes that a communicator's ranks name: the remote group, if it has one.
///
/// - **Ownership.** The host implements it, and its answers never change.
/// - **Progress.** No method blocks.
#[interface]
pub trait Peers {
    /// How many there are.
    fn count(&self) -> usize;

    /// The process that has `rank`.
    fn process(&self, rank: usize) -> ProcessId;

    /// The context id on which that process receives.
    fn context(&self, rank: usize) -> u32;
}

/// The largest values that a pml can carry.
#[plain]
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The largest context id.
    pub max_context: u32,
    /// The largest tag of a user. The library's negative tags use all 32 bits.
    pub max_tag: i32,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

/// A send or receive that is not complete, or a message that nobody has asked for.
#[plain]
#[derive(Clone, Copy, Debug, Default)]
pub struct Unfinished {
    /// Which of those it is.
    pub kind: UnfinishedKind,
    /// This process's context id for the communicator.
    pub context: u32,
    /// The other rank, or [`ANY_SOURCE`].
    pub peer: i32,
    /// The tag, or [`ANY_TAG`].
    pub tag: i32,
    /// The size of the message, or of the receive buffer.
    pub size: usize,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

crate::open_enum! {
    /// What an [`Unfinished`] entry stands for.
    UnfinishedKind {
        /// A send that waits for its receiver.
        SEND = 0,
        /// A receive that waits for its message.
        RECEIVE = 1,
        /// A message that waits for its receive.
        UNEXPECTED = 2,
    }
}

/// Counts of whatever units a pml's transports carry.
#[plain]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Units handed to a transport.
    pub sent: u64,
    /// Units taken from one.
    pub received: u64,
}
