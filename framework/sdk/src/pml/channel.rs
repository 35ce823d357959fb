//! The point-to-point operations of one communicator.
#![allow(unsafe_code)]

use std::rc::Rc;

use super::persistent::{PreparedReceive, PreparedSend};
use super::{Completer, Completion, Envelope, PersistentHandle};
use crate::{Buffer, BufferMut, Error, Result, interface, open_enum, plain};

/// A pml's state for one communicator. A `source` may be [`ANY_SOURCE`](super::ANY_SOURCE) and a
/// receive's `tag` may be [`ANY_TAG`](super::ANY_TAG).
///
/// - **Threads.** Another thread may use it while a blocking method waits.
/// - **Ownership.** It must use each [`Completer`] exactly once. Until then that operation's memory
///   and datatype stay valid, so it may keep a [detached](Buffer::detach) copy of the buffer.
/// - **Progress.** Only the two blocking methods wait, and they run the host's progress meanwhile.
/// - **Errors.** They go to the completer, or are the result of a blocking method.
#[interface]
pub trait Channel: Sized + 'static {
    /// Starts a send, and completes it at once if it can.
    ///
    /// # Safety
    /// The caller keeps the memory and the datatype valid until the completer is used.
    #[unsafe_to_call]
    fn send(
        &self,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
        completer: Completer,
    );

    /// Starts a receive, and completes it at once if it can.
    ///
    /// # Safety
    /// The caller keeps the memory and the datatype valid until the completer is used.
    #[unsafe_to_call]
    fn receive(&self, buffer: &BufferMut<'_>, source: i32, tag: i32, completer: Completer);

    /// Sends, and returns when the buffer is free.
    /// [`HostHandle::send_and_wait`](crate::HostHandle::send_and_wait) does so through
    /// [`send`](Channel::send).
    fn send_blocking(
        &self,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) -> Result<()>;

    /// Receives, and fills in `envelope` even if the message is truncated.
    /// [`HostHandle::receive_and_wait`](crate::HostHandle::receive_and_wait) does so through
    /// [`receive`](Channel::receive).
    fn receive_blocking(
        &self,
        buffer: &BufferMut<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()>;

    /// Prepares a send that can be started many times.
    ///
    /// # Safety
    /// The memory and the datatype outlive the result, and every operation that it starts.
    unsafe fn prepare_send(
        self: &Rc<Self>,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) -> PersistentHandle {
        PersistentHandle::new(PreparedSend {
            channel: self.clone(),
            // SAFETY: the caller vouches for it.
            buffer: *unsafe { buffer.detach() },
            destination,
            tag,
            mode,
        })
    }

    /// Prepares a receive that can be started many times.
    ///
    /// # Safety
    /// The memory and the datatype outlive the result, and every operation that it starts.
    unsafe fn prepare_receive(
        self: &Rc<Self>,
        buffer: &BufferMut<'_>,
        source: i32,
        tag: i32,
    ) -> PersistentHandle {
        PersistentHandle::new(PreparedReceive {
            channel: self.clone(),
            // SAFETY: the caller vouches for it.
            buffer: *unsafe { buffer.detach() },
            source,
            tag,
        })
    }

    /// The envelope of the message that such a receive would match now. It runs no progress.
    fn probe(&self, source: i32, tag: i32) -> Option<Envelope>;

    /// Takes that message out of matching, for [`receive_claimed`](Channel::receive_claimed).
    fn claim(&self, source: i32, tag: i32) -> Option<Claimed>;

    /// Starts to receive a message that this channel has claimed.
    ///
    /// # Safety
    /// The caller keeps the memory and the datatype valid until the completer is used.
    #[unsafe_to_call]
    fn receive_claimed(&self, message: Claimed, buffer: &BufferMut<'_>, completer: Completer);

    /// Withdraws an unfinished operation unless it has matched. Either way it then completes
    /// without a matching call by the other rank.
    fn cancel(&self, completion: &Completion);

    /// Says that the process of `rank` has [failed](super::Pml::fail_process). Pending and later
    /// operations that name it [fail](crate::Host::report_failure), but for receives of messages that
    /// have arrived whole.
    #[since(1)]
    fn fail_rank(&self, _rank: usize) {}

    /// Ends with `error` the operations with a tag from `first_tag` to `last_tag` that have not matched.
    /// A receive that would have matched such a send gets no later message in its place: it stays
    /// pending until it is interrupted too.
    #[since(1)]
    fn interrupt(&self, _first_tag: i32, _last_tag: i32, _error: Error) -> Result<()> {
        Err(crate::error!(UNSUPPORTED_OPERATION, "the job's pml cannot interrupt its operations"))
    }

    /// Whether `completion` is that of a receive from any source that has not matched.
    #[since(1)]
    fn awaits_any_source(&self, _completion: &Completion) -> bool {
        false
    }

    /// Makes a standard send if the buffer is free at once, and says whether it did. A caller that would
    /// otherwise have to copy the message tries this first.
    #[since(1)]
    fn try_send(&self, _buffer: &Buffer<'_>, _destination: usize, _tag: i32) -> bool {
        false
    }
}

open_enum! {
    /// When a send may complete.
    SendMode {
        /// When the buffer is free, whether or not the message has matched.
        STANDARD = 0,
        /// As a standard send; the buffer is a copy in the space that the user attached.
        BUFFERED = 1,
        /// Only after the message has matched.
        SYNCHRONOUS = 2,
        /// As a standard send; the user promises that the receive is posted.
        READY = 3,
    }
}

/// A message that has been taken out of matching.
#[plain]
#[derive(Debug)]
pub struct Claimed {
    /// Its source, tag and size.
    pub envelope: Envelope,
    /// How the pml finds it again.
    pub token: u64,
}
