//! The transport framework: frames of bytes between two processes. A btl knows nothing of MPI.
//!
//! Every btl that opens stays open. The first time that the pml needs a peer it asks them to
//! [`connect`](Btl::connect), in falling order of exclusivity. The first that reaches it carries
//! every message's envelope. Others of the same exclusivity share the payload of long messages.
//!
//! # Contract
//!
//! - A btl publishes its address while it is opened, and does nothing for a peer until it is used.
//! - A frame is a [`Header`] and a payload. Frames of one endpoint arrive whole, once and in order.
//! - Nothing blocks. An endpoint with no room refuses a frame, and the pml offers it again in each
//!   round of progress. When room returns, the btl wakes its process if that sleeps.
//! - The pml pulls frames, so a btl never calls it. A frame stays valid until the next call to the
//!   btl or to any of its endpoints.
//! - A frame may come from a process to which this one has no endpoint.
//! - A btl that sleeps on a file descriptor registers a [`Progress`](crate::Progress) source.
//! - Frames for a process that has exited are dropped. Any other failure ends the job. A btl that
//!   [tolerates failures](crate::Host::tolerates_failures) first waits to hear that the process
//!   [has died](Btl::fail_process).
//!
//! # Long messages
//!
//! Frames are all that a btl needs. It has three ways to save their copies:
//!
//! - With access to other processes' memory, it offers [`Btl::remote`].
//! - Within a host, it offers [`Endpoint::neighbour`], by which either process can copy alone.
//! - With a byte stream, it offers [`Endpoint::send_direct`], whose payload goes from the sender's
//!   buffer to one that the receiver has named with [`Btl::open_landing`].

mod neighbour;
mod remote;

use std::rc::Rc;

pub use neighbour::{NOTES_SIZE, Neighbour, NeighbourHandle, NeighbourVtable};
pub use remote::{
    Key, Place, Registration, RegistrationHandle, RegistrationVtable, Remote, RemoteHandle,
    RemoteVtable,
};

use crate::{HostHandle, ProcessId, Result, Span, SpanMut, Version, interface, open_enum, plain};

/// The `btl` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "btl";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = HostHandle;
    type Module = BtlHandle;
}

/// An opened transport.
///
/// - **Threads.** No method is entered by two threads at once, nor again from within itself.
/// - **Ownership.** It stays open until the process exits. A frame's payload is only lent to the
///   pml.
/// - **Progress.** No method waits. The pml calls [`receive`](Btl::receive) in every round.
/// - **Errors.** Only [`connect`](Btl::connect) can return one. A later failure [ends the
///   job](crate::HostHandle::abort).
#[interface]
pub trait Btl {
    /// The component's name, for messages and metrics.
    fn name(&self) -> &str;

    /// How it compares with others.
    fn merit(&self) -> Merit;

    /// Makes the endpoint for `process`, if this transport reaches it. The pml keeps one within its
    /// own job for ever, and holds one at a time for a process of another.
    fn connect(self: &Rc<Self>, process: ProcessId) -> Result<Option<EndpointHandle>>;

    /// Takes the next frame from any process, if there is one. No sender is passed over for long.
    ///
    /// # Safety
    /// The caller does not use the payload after the next call to the btl or to any of its
    /// endpoints, nor after it has dropped the endpoint.
    #[unsafe_to_call]
    fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool;

    /// Whether every frame that it has accepted would arrive even if this process exited now.
    fn is_quiet(&self) -> bool {
        true
    }

    /// Its access to other processes' memory, if it has any.
    fn remote(self: &Rc<Self>) -> Option<RemoteHandle> {
        None
    }

    /// Lets frames from [`Endpoint::send_direct`] land in `room`, until the landing is closed.
    ///
    /// # Safety
    /// The caller keeps the room valid until then.
    #[unsafe_to_call]
    fn open_landing(&self, _landing: u32, _room: SpanMut<'_>) {}

    /// Gives up the room of a landing, and never touches it again.
    fn close_landing(&self, _landing: u32) {}

    /// Says that all ranks of the job are in `MPI_Init`, and have published their addresses. Here alone
    /// it may block for a while, to find out whether it reaches them. A job of sessions has no such time.
    #[since(1)]
    fn meet_job(&self) {}

    /// Says that a process has died or exited, in a job that tolerates failures. The pml next calls
    /// [`receive`](Btl::receive) until that finds nothing. By then the btl has given it the last
    /// frames of that process, and touches no landing or lent payload for it any more.
    #[since(1)]
    fn fail_process(&self, _process: ProcessId) {}
}

/// The way to one process. Dropping it loses no frame that it has accepted.
///
/// - **Ownership.** A payload is only lent for the call, unless the method says otherwise.
/// - **Progress.** No method waits: it refuses a frame instead.
/// - **Errors.** A refusal means only that there is no room yet. Threads and failures are as for
///   its [`Btl`].
#[interface]
pub trait Endpoint {
    /// The sizes that suit it.
    fn sizes(&self) -> Sizes;

    /// Copies a frame on its way. Returns false, having done nothing, if there is no room.
    fn send(&self, header: Header, payload: Span<'_>) -> bool;

    /// Makes room for a payload of `len` bytes, which the caller fills and then commits.
    ///
    /// # Safety
    /// The caller commits before any other call to the btl or its endpoints, and does not use the
    /// room afterwards.
    #[unsafe_to_call]
    fn reserve(&self, len: usize) -> Option<SpanMut<'_>>;

    /// Sends the payload of `len` bytes that was just reserved.
    ///
    /// # Safety
    /// The caller has reserved and filled just that many bytes.
    #[unsafe_to_call]
    fn commit(&self, header: Header, len: usize);

    /// Takes the next frame from this process. It may miss one that [`Btl::receive`] would find,
    /// and the pml calls it in a loop while it waits for that process alone.
    ///
    /// # Safety
    /// The caller does not use the payload after the next call to the btl or to any of its
    /// endpoints, nor after it has dropped the endpoint.
    #[unsafe_to_call]
    fn receive<'a>(&'a self, frame: &mut Frame<'a>) -> bool;

    /// Whether the frames that it has accepted go on with no more progress by this process. A long
    /// send completes only then, or its end would wait for the sender's next call.
    fn is_flushed(&self) -> bool {
        true
    }

    /// Moves on the frames that it has accepted. The pml calls it in each round of progress while
    /// a send waits for it to be [flushed](Endpoint::is_flushed).
    fn flush(&self) {}

    /// Whether [`send_soon`](Endpoint::send_soon) may hold frames back. Then even the shortest send
    /// completes only when the endpoint is flushed.
    fn gathers(&self) -> bool {
        false
    }

    /// As [`send`](Endpoint::send), but the frame may wait to share a packet with later ones, until
    /// the next [`flush`](Endpoint::flush) at the latest.
    fn send_soon(&self, header: Header, payload: Span<'_>) -> bool {
        self.send(header, payload)
    }

    /// The largest payload of [`send_direct`](Endpoint::send_direct), if that saves copies.
    fn max_direct(&self) -> Option<usize> {
        None
    }

    /// As [`send`](Endpoint::send), but `payload` is lent until the endpoint next says that it
    /// [is flushed](Endpoint::is_flushed). The frame may arrive with its payload in place, `offset`
    /// bytes into a landing that the other process has opened.
    ///
    /// # Safety
    /// The caller keeps the payload valid and unchanged until then.
    #[unsafe_to_call]
    fn send_direct(
        &self,
        header: Header,
        payload: Span<'_>,
        _landing: u32,
        _offset: usize,
    ) -> bool {
        self.send(header, payload)
    }

    /// Other ways to the same process, such as a second network, that add to this one's bandwidth.
    /// Their frames come through [`Btl::receive`]. One that proves useless refuses every frame.
    /// The pml asks at its first long message, when frames have passed both ways.
    fn parallels(&self) -> Vec<EndpointHandle> {
        Vec::new()
    }

    /// Direct access to the other process, if it has that to this one too. The pml asks once, at its
    /// first long message or receive.
    #[since(1)]
    fn neighbour(self: &Rc<Self>) -> Option<NeighbourHandle> {
        None
    }
}

/// What decides between transports that reach the same process.
#[plain]
#[derive(Clone, Copy, Debug, Default)]
pub struct Merit {
    /// The farthest that it can go, so that a job that lacks a transport stops at start-up.
    pub reach: Reach,
    /// The highest wins: 65536 within a host, 100 for TCP.
    pub exclusivity: u32,
    /// Among equals the lowest wins. In nanoseconds.
    pub latency: u32,
    /// In megabytes a second. Equals share a long message in this proportion.
    pub bandwidth: u32,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

open_enum! {
    /// Whom a transport can reach at best.
    Reach {
        /// This process alone.
        PROCESS = 0,
        /// The other processes of this host.
        HOST = 1,
        /// Other processes, on any host.
        NETWORK = 2,
    }
}

/// How a message should be cut into frames, in bytes.
#[plain]
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// The largest message that is sent before its receive is known to be posted.
    pub eager_limit: usize,
    /// The smallest piece that is worth a frame, so that the receiver can start while the sender
    /// goes on.
    pub min_piece: usize,
    /// The largest payload of a frame, which is at least [`Sizes::LEAST_PAYLOAD`].
    pub max_payload: usize,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

impl Sizes {
    /// Every transport carries a payload of this size.
    pub const LEAST_PAYLOAD: usize = 64;
}

/// The part of a frame that travels in registers. Only the pml knows what it means.
#[plain]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header(pub u64, pub u64);

/// A frame that has arrived.
#[plain]
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// As it was sent.
    pub header: Header,
    /// In the transport's own memory, or in a landing.
    pub payload: Span<'a>,
}

impl Frame<'_> {
    /// A place to receive one.
    pub const EMPTY: Self = Self { header: Header(0, 0), payload: Span::NULL };
}

/// A frame and its sender.
#[plain]
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    /// The frame.
    pub frame: Frame<'a>,
    /// The process that sent it.
    pub sender: ProcessId,
}

impl Arrival<'_> {
    /// A place to receive one.
    pub const EMPTY: Self = Self { frame: Frame::EMPTY, sender: ProcessId { job: 0, rank: 0 } };
}
