//! One rank of one communicator. A small contiguous message gets no further than this file.

use std::rc::Rc;

use tessera_sdk::btl::{EndpointHandle, Frame, Header};
use tessera_sdk::pml::{Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, Result, Span};

use crate::outbox::Label;
use crate::peer::Peer;
use crate::wire::{Address, Packet};
use crate::{Ob1, increment};

/// All that a message needs, so that little else has to stay in registers across a call.
pub struct Route {
    pub endpoint: EndpointHandle,
    pub peer: Rc<Peer>,
    pub pml: Rc<Ob1>,
    /// The other rank's context, and this rank.
    pub outbound: Address,
    /// This rank's context, and the other rank.
    pub inbound: Address,
}

impl Route {
    /// Takes the credit for a message that may go as one frame.
    #[inline(always)]
    pub fn admits(&self, data: Span<'_>) -> bool {
        data.len() < self.peer.whole_below.get() && self.peer.account.try_spend(data.len())
    }

    /// Sends a message that was admitted, unless the transport is full.
    #[inline(always)]
    pub fn send_whole(&self, buffer: &Buffer<'_>, data: Span<'_>, tag: i32) -> bool {
        increment(&self.peer.frames_sent);
        let is_sent = self.endpoint.send(whole(self.outbound, tag), data);
        if !is_sent {
            self.take_back(buffer);
        }
        is_sent
    }

    #[cold]
    #[inline(never)]
    fn take_back(&self, buffer: &Buffer<'_>) {
        self.peer.frames_sent.update(|frames| frames - 1);
        self.peer.account.refund(buffer.size());
    }

    #[inline(never)]
    pub fn send(&self, buffer: &Buffer<'static>, tag: i32, mode: SendMode, completer: Completer) {
        let label = Label { key: self.outbound.with_tag(tag), inbound: self.inbound };
        self.pml.send(&self.peer, label, buffer, mode, completer);
    }

    #[inline(never)]
    #[allow(unsafe_code)]
    pub fn send_and_wait(&self, buffer: &Buffer<'_>, tag: i32, mode: SendMode) -> Result<()> {
        let completion = Completion::new();
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { self.send(buffer.detach(), tag, mode, completion.begin()) };
        self.pml.host.wait_until(|| completion.is_done());
        completion.take_result()
    }

    /// Receives with the tag in `envelope`, while both queues are empty. The next frame from this
    /// rank is then either the message, and goes straight to the buffer, or it is not.
    #[inline(always)]
    pub fn receive_next(&self, buffer: &Buffer<'_>, envelope: &mut Envelope) -> Result<()> {
        let mut frame = Frame::EMPTY;
        if !self.endpoint.receive(&mut frame) {
            return self.linger(buffer, envelope);
        }
        self.receive_frame(buffer, envelope, &frame)
    }

    #[inline(never)]
    fn linger(&self, buffer: &Buffer<'_>, envelope: &mut Envelope) -> Result<()> {
        let mut frame = Frame::EMPTY;
        if (0..self.pml.spins).any(|_| self.endpoint.receive(&mut frame)) {
            return self.receive_frame(buffer, envelope, &frame);
        }
        self.receive_and_wait(buffer, envelope, None, 0)
    }

    #[inline(always)]
    fn receive_frame(
        &self,
        buffer: &Buffer<'_>,
        envelope: &mut Envelope,
        frame: &Frame<'_>,
    ) -> Result<()> {
        let size = frame.payload.len();
        if frame.header == whole(self.inbound, envelope.tag)
            && let Some(room) = buffer.contiguous()
            && size <= room.len()
        {
            envelope.size = size;
            room.copy_short_from(frame.payload);
            increment(&self.peer.frames_received);
            if self.peer.account.release(size) {
                self.repay();
            }
            return Ok(());
        }
        self.receive_and_wait(buffer, envelope, Some(frame), self.pml.spins)
    }

    #[cold]
    #[inline(never)]
    fn repay(&self) {
        self.pml.repay(&self.peer);
    }

    /// Posts a receive with the tag in `envelope`, and handles a `frame` that was just taken. Then
    /// it polls this rank alone for a while, which sees frames sooner than a round of progress.
    #[inline(never)]
    #[allow(unsafe_code)]
    pub fn receive_and_wait(
        &self,
        buffer: &Buffer<'_>,
        envelope: &mut Envelope,
        frame: Option<&Frame<'_>>,
        spins: usize,
    ) -> Result<()> {
        let (pattern, completion) = (self.inbound.with_tag(envelope.tag), Completion::new());
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { self.pml.receive(pattern, buffer.detach(), completion.begin()) };
        if let Some(frame) = frame {
            self.pml.on_frame(&self.peer, frame);
        }
        let mut frame = Frame::EMPTY;
        for _ in (0..spins).take_while(|_| !completion.is_done()) {
            if self.endpoint.receive(&mut frame) {
                self.pml.on_frame(&self.peer, &frame);
            }
        }
        self.pml.host.wait_until(|| completion.is_done());
        *envelope = completion.envelope();
        completion.take_result()
    }
}

#[inline(always)]
fn whole(address: Address, tag: i32) -> Header {
    Packet::Whole { key: address.with_tag(tag) }.header()
}
