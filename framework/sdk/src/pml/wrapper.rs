//! A pml that adds something to the one below it.
#![allow(unsafe_code)]

use std::rc::Rc;

use super::{
    Channel, ChannelHandle, Claimed, Completer, Completion, Envelope, Limits, Loan, LoanMut,
    PeersHandle, Pml, PmlHandle, SendMode, SimulatorHandle, Traffic, Unfinished,
};
use crate::{Buffer, BufferMut, Error, HostHandle, ProcessId, Result};

/// What a wrapping pml does on one communicator. Each method is as in [`Channel`], and leaves its
/// work to `below` unless it is overridden. A [`Loan`] stands for a buffer and its completer.
///
/// Blocking and persistent operations come through [`send`](Wrapper::send) and
/// [`receive`](Wrapper::receive) too, as do the library's own messages, whose tags are negative.
///
/// ```
/// use tessera_sdk::pml::{ChannelHandle, Loan, PmlHandle, SendMode, Wrapper};
///
/// tessera_sdk::export_component! {
///     /// Makes every send wait for its receive, to expose programs that rely on buffering.
///     framework: pml, name: "strict", priority: 90,
///     open: |host| PmlHandle::wrapping(host, |_rank, _peers| Strict),
/// }
///
/// struct Strict;
///
/// impl Wrapper for Strict {
///     fn send(
///         &self,
///         below: &ChannelHandle,
///         loan: Loan,
///         destination: usize,
///         tag: i32,
///         mode: SendMode,
///     ) {
///         let is_users = tag >= 0 && mode == SendMode::STANDARD;
///         let mode = if is_users { SendMode::SYNCHRONOUS } else { mode };
///         loan.send(below, destination, tag, mode);
///     }
/// }
/// ```
pub trait Wrapper: 'static {
    /// Starts a send.
    fn send(
        &self,
        below: &ChannelHandle,
        loan: Loan,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) {
        loan.send(below, destination, tag, mode);
    }

    /// Starts a receive.
    fn receive(&self, below: &ChannelHandle, loan: LoanMut, source: i32, tag: i32) {
        loan.receive(below, source, tag);
    }

    /// Looks for a message.
    fn probe(&self, below: &ChannelHandle, source: i32, tag: i32) -> Option<Envelope> {
        below.probe(source, tag)
    }

    /// Takes a message out of matching.
    fn claim(&self, below: &ChannelHandle, source: i32, tag: i32) -> Option<Claimed> {
        below.claim(source, tag)
    }

    /// Starts to receive a claimed message.
    fn receive_claimed(&self, below: &ChannelHandle, message: Claimed, loan: LoanMut) {
        loan.receive_claimed(below, message);
    }

    /// Withdraws an operation.
    fn cancel(&self, below: &ChannelHandle, completion: &Completion) {
        below.cancel(completion);
    }
}

impl PmlHandle {
    /// Opens the [pml below](crate::Host::pml_below), and puts a [`Wrapper`] round each of its
    /// channels. `wrap` is given this process's rank in the communicator, and the peers.
    pub fn wrapping<W: Wrapper>(
        host: &'static HostHandle,
        wrap: impl Fn(usize, &PeersHandle) -> W + 'static,
    ) -> Result<Self> {
        Ok(Self::new(WrappedPml { host, below: host.pml_below()?, wrap }))
    }
}

impl ChannelHandle {
    /// Puts a [`Wrapper`] round one channel.
    pub fn wrapped(self, host: &'static HostHandle, wrapper: impl Wrapper) -> Self {
        Self::new(WrappedChannel { host, wrapper, below: self })
    }
}

struct WrappedPml<F> {
    host: &'static HostHandle,
    below: PmlHandle,
    wrap: F,
}

impl<W: Wrapper, F: Fn(usize, &PeersHandle) -> W> Pml for WrappedPml<F> {
    fn limits(&self) -> Limits {
        self.below.limits()
    }

    fn add_processes(&self, job: u64, first: u32, count: u32) -> Result<()> {
        self.below.add_processes(job, first, count)
    }

    fn remove_processes(&self, processes: &[ProcessId]) {
        self.below.remove_processes(processes);
    }

    fn add_communicator(
        self: &Rc<Self>,
        context: u32,
        rank: usize,
        peers: PeersHandle,
    ) -> Result<ChannelHandle> {
        let wrapper = (self.wrap)(rank, &peers);
        let below = self.below.add_communicator(context, rank, peers)?;
        Ok(below.wrapped(self.host, wrapper))
    }

    fn progress(&self) -> bool {
        self.below.progress()
    }

    fn is_quiet(&self) -> bool {
        self.below.is_quiet()
    }

    fn is_idle(&self) -> bool {
        self.below.is_idle()
    }

    fn unfinished(&self, limit: usize) -> Vec<Unfinished> {
        self.below.unfinished(limit)
    }

    fn traffic(&self) -> Traffic {
        self.below.traffic()
    }

    fn clock(&self) -> Option<f64> {
        self.below.clock()
    }

    fn simulator(self: &Rc<Self>) -> Option<SimulatorHandle> {
        self.below.simulator()
    }

    fn fail_process(&self, process: ProcessId) {
        self.below.fail_process(process);
    }
}

struct WrappedChannel<W> {
    host: &'static HostHandle,
    wrapper: W,
    below: ChannelHandle,
}

impl<W: Wrapper> Channel for WrappedChannel<W> {
    fn send(
        &self,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
        completer: Completer,
    ) {
        // SAFETY: these are the buffer and the completer of one operation.
        let loan = unsafe { Loan::new(buffer, completer) };
        self.wrapper.send(&self.below, loan, destination, tag, mode);
    }

    fn receive(&self, buffer: &BufferMut<'_>, source: i32, tag: i32, completer: Completer) {
        // SAFETY: these are the buffer and the completer of one operation.
        let loan = unsafe { Loan::new(buffer, completer) };
        self.wrapper.receive(&self.below, loan, source, tag);
    }

    fn send_blocking(
        &self,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) -> Result<()> {
        self.host.send_and_wait(self, buffer, destination, tag, mode)
    }

    fn receive_blocking(
        &self,
        buffer: &BufferMut<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        self.host.receive_and_wait(self, buffer, source, tag, envelope)
    }

    fn probe(&self, source: i32, tag: i32) -> Option<Envelope> {
        self.wrapper.probe(&self.below, source, tag)
    }

    fn claim(&self, source: i32, tag: i32) -> Option<Claimed> {
        self.wrapper.claim(&self.below, source, tag)
    }

    fn receive_claimed(&self, message: Claimed, buffer: &BufferMut<'_>, completer: Completer) {
        // SAFETY: these are the buffer and the completer of one operation.
        let loan = unsafe { Loan::new(buffer, completer) };
        self.wrapper.receive_claimed(&self.below, message, loan);
    }

    fn cancel(&self, completion: &Completion) {
        self.wrapper.cancel(&self.below, completion);
    }

    fn fail_rank(&self, rank: usize) {
        self.below.fail_rank(rank);
    }

    fn interrupt(&self, first_tag: i32, last_tag: i32, error: Error) -> Result<()> {
        self.below.interrupt(first_tag, last_tag, error)
    }

    fn awaits_any_source(&self, completion: &Completion) -> bool {
        self.below.awaits_any_source(completion)
    }
}
