//! Where the outcome of a send or receive goes.
//!
//! The caller owns the [`Completion`] and keeps it in place. While it is pending, only the holder
//! of its [`Completer`] writes to it. So a send that finishes at once costs the pml no memory.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;

use super::{ANY_SOURCE, ANY_TAG, Channel, SendMode};
use crate::{Buffer, BufferMut, Error, HostHandle, Result, Waker, plain, until};

/// What a receiver learns about a message.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The sender's rank.
    pub source: i32,
    /// Its tag.
    pub tag: i32,
    /// The bytes received, or for a probe the bytes sent.
    pub size: usize,
}

impl Envelope {
    /// That of an operation that received nothing.
    pub const EMPTY: Self = Self { source: ANY_SOURCE, tag: ANY_TAG, size: 0 };
}

/// A pending operation has no envelope yet, so a waker's address lies in its size, with this source.
const HOLDS_WAKER: i32 = i32::MIN;

/// The state and outcome of one operation.
#[plain]
pub struct Completion {
    envelope: Cell<Envelope>,
    error: Cell<Option<Error>>,
    token: Cell<u64>,
    is_pending: Cell<bool>,
    was_cancelled: Cell<bool>,
}

impl Completion {
    /// One with no operation yet, which counts as done.
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            envelope: Cell::new(Envelope::EMPTY),
            error: Cell::new(None),
            token: Cell::new(0),
            is_pending: Cell::new(false),
            was_cancelled: Cell::new(false),
        }
    }

    /// Begins an operation.
    ///
    /// # Safety
    /// It must be done now, and must neither move nor be dropped until it is done again.
    #[inline(always)]
    pub unsafe fn begin(&self) -> Completer {
        self.is_pending.set(true);
        self.was_cancelled.set(false);
        Completer(NonNull::from(self))
    }

    /// Whether the operation has finished, in any way.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        !self.is_pending.get()
    }

    /// Suspends a task until the operation has finished, which then wakes it. `waker` asks the host.
    #[inline]
    pub async fn finished(&self, waker: impl Fn() -> Option<Waker>) {
        until(|| {
            if !self.is_done() {
                self.wake_when_done(waker());
            }
            self.is_done()
        })
        .await
    }

    /// Has the end of a pending operation wake a task.
    #[inline]
    pub fn wake_when_done(&self, waker: Option<Waker>) {
        if let (Some(Waker(record)), false) = (waker, self.is_done()) {
            let size = std::ptr::from_ref(record).expose_provenance();
            self.envelope.set(Envelope { source: HOLDS_WAKER, size, ..Envelope::EMPTY });
        }
    }

    #[cold]
    #[inline(never)]
    fn wake(&self) {
        let record = std::ptr::with_exposed_provenance(self.envelope.replace(Envelope::EMPTY).size);
        // SAFETY: only `wake_when_done` leaves that source in an envelope.
        Waker(unsafe { &*record }).wake();
    }

    /// Whether it ended by being cancelled.
    #[inline(always)]
    pub fn was_cancelled(&self) -> bool {
        self.was_cancelled.get()
    }

    /// What a finished receive got.
    #[inline(always)]
    pub fn envelope(&self) -> Envelope {
        self.envelope.get()
    }

    /// Takes the error of a finished operation.
    #[inline(always)]
    pub fn take_result(&self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Takes the error of an operation that failed before it met a message or a receive.
    #[inline(always)]
    pub(crate) fn take_refusal(&self) -> Result<()> {
        match self.error.take() {
            Some(error) if self.envelope().source == ANY_SOURCE => Err(error),
            other => {
                self.error.set(other);
                Ok(())
            }
        }
    }

    /// What the pml noted with [`Completer::set_token`].
    #[inline(always)]
    pub fn token(&self) -> u64 {
        self.token.get()
    }
}

impl Default for Completion {
    fn default() -> Self {
        Self::new()
    }
}

/// The right, and the duty, to finish one operation.
#[plain]
#[repr(transparent)]
#[must_use = "the operation never finishes unless its completer is used"]
pub struct Completer(NonNull<Completion>);

impl Completer {
    /// Finishes a send.
    #[inline(always)]
    pub fn sent(self) {
        self.completion().is_pending.set(false);
        if self.completion().envelope.get().source == HOLDS_WAKER {
            self.completion().wake();
        }
    }

    /// Finishes a receive.
    #[inline(always)]
    pub fn received(self, envelope: Envelope) {
        let completion = self.0;
        self.sent();
        // SAFETY: its owner has not run since, so it is still in place.
        let completion = unsafe { completion.as_ref() };
        completion
            .envelope
            .set(Envelope { source: envelope.source.max(HOLDS_WAKER + 1), ..envelope });
    }

    /// Finishes with an error. A send gives [`Envelope::EMPTY`].
    #[cold]
    pub fn failed(self, envelope: Envelope, error: Error) {
        self.completion().error.set(Some(error));
        self.received(envelope);
    }

    /// Finishes an operation that was withdrawn.
    pub fn cancelled(self) {
        self.completion().was_cancelled.set(true);
        self.received(Envelope::EMPTY);
    }

    /// Notes how to find the operation again, should it be cancelled.
    #[inline(always)]
    pub fn set_token(&self, token: u64) {
        self.completion().token.set(token);
    }

    /// Whether this finishes `completion`.
    #[inline]
    pub fn belongs_to(&self, completion: &Completion) -> bool {
        std::ptr::eq(self.completion(), completion)
    }

    /// The address of its completion, which tells it from every other unfinished operation.
    #[inline]
    pub fn address(&self) -> *const Completion {
        self.0.as_ptr()
    }

    #[inline(always)]
    fn completion(&self) -> &Completion {
        // SAFETY: it stays in place until it is done, and making it done consumes the completer.
        unsafe { self.0.as_ref() }
    }
}

impl HostHandle {
    /// A blocking send, as a nonblocking one and a wait.
    #[inline]
    pub fn send_and_wait(
        &self,
        channel: &impl Channel,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) -> Result<()> {
        let completion = Completion::new();
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { channel.send(buffer, destination, tag, mode, completion.begin()) };
        self.finish(&completion)
    }

    /// A blocking receive, as a nonblocking one and a wait.
    #[inline]
    pub fn receive_and_wait(
        &self,
        channel: &impl Channel,
        buffer: &BufferMut<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        let completion = Completion::new();
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { channel.receive(buffer, source, tag, completion.begin()) };
        let result = self.finish(&completion);
        *envelope = completion.envelope();
        result
    }
}
