//! One rank of one communicator. A small contiguous message gets no further than this file.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::hint::cold_path;
use std::ptr::NonNull;
use std::rc::Rc;

use tessera_sdk::btl::{EndpointHandle, Frame, Header};
use tessera_sdk::pml::{Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, Result, Span};

use crate::outbox::Label;
use crate::peer::Peer;
use crate::wire::Address;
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
    /// Where a blocking receive has its frame put, which saves it setting up such a place.
    pub tray: Cell<Frame<'static>>,
}

/// What a blocking receive has been through when it is posted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Since {
    Start,
    /// It has polled its peer in vain.
    Spinning,
    /// It has a frame on the tray that it could not take at once.
    OtherFrame,
}

impl Route {
    /// Whether a message may go as one frame. If so it is counted and paid for.
    #[inline(always)]
    pub fn admits(&self, data: Span<'_>) -> bool {
        let peer = &*self.peer;
        let is_admitted = data.len() < peer.whole_below.get() && peer.account.try_spend(data.len());
        if is_admitted {
            increment(&peer.frames_sent);
        }
        is_admitted
    }

    /// Sends a message that was admitted, unless the transport is full.
    #[inline(always)]
    pub fn send_whole(&self, buffer: &Buffer<'_>, data: Span<'_>, tag: i32) -> bool {
        let is_sent = self.endpoint.send(self.outbound.whole(tag), data);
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
        if !self.poll() {
            cold_path();
            return self.linger(buffer, envelope);
        }
        self.receive_frame(buffer, envelope)
    }

    /// Puts the next frame from this rank on the tray, if there is one.
    #[inline(always)]
    fn poll(&self) -> bool {
        // SAFETY: a btl never calls the pml, so nothing else touches the tray meanwhile. The frame
        // is used before the next call to the btl.
        self.endpoint.receive(unsafe { &mut *self.tray.as_ptr().cast::<Frame<'_>>() })
    }

    #[inline(never)]
    fn linger(&self, buffer: &Buffer<'_>, envelope: &mut Envelope) -> Result<()> {
        if (0..self.pml.spins()).any(|_| self.poll()) {
            return self.receive_frame(buffer, envelope);
        }
        self.receive_and_wait(buffer, envelope, Since::Spinning)
    }

    #[inline(always)]
    fn receive_frame(&self, buffer: &Buffer<'_>, envelope: &mut Envelope) -> Result<()> {
        // SAFETY: it is a reference. Reading it again costs less than keeping it in a register.
        let tag = unsafe { std::ptr::read_volatile(&envelope.tag) };
        let frame = self.tray.get();
        let size = frame.payload.len();
        let Header(first, second) = self.inbound.whole(tag);
        if (frame.header.0 ^ first) | (frame.header.1 ^ second) == 0
            && let Some(room) = buffer.contiguous()
            && size <= room.len()
        {
            let peer = &*self.peer;
            envelope.size = size;
            increment(&peer.frames_received);
            if peer.account.release(size) {
                return self.copy_and_repay(room);
            }
            room.copy_short_from(frame.payload);
            return Ok(());
        }
        cold_path();
        self.receive_and_wait(buffer, envelope, Since::OtherFrame)
    }

    #[cold]
    #[inline(never)]
    fn copy_and_repay(&self, room: Span<'_>) -> Result<()> {
        room.copy_from(self.tray.get().payload);
        self.pml.repay(&self.peer);
        Ok(())
    }

    /// Posts a receive with the tag in `envelope`, and polls this rank alone for a while, which
    /// sees frames sooner than a round of progress.
    #[inline(never)]
    pub fn receive_and_wait(
        &self,
        buffer: &Buffer<'_>,
        envelope: &mut Envelope,
        since: Since,
    ) -> Result<()> {
        let (pattern, completion) = (self.inbound.with_tag(envelope.tag), Completion::new());
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { self.pml.receive(pattern, buffer.detach(), completion.begin()) };
        if since == Since::OtherFrame {
            self.pml.on_frame(&self.peer, &self.tray.get());
        }
        let is_due = since != Since::Spinning && !completion.is_done();
        let mut frame = Frame::EMPTY;
        for _ in 0..if is_due { self.pml.spins() } else { 0 } {
            if self.endpoint.receive(&mut frame) {
                self.pml.on_frame(&self.peer, &frame);
                if completion.is_done() || self.pml.needs_progress() {
                    break;
                }
            }
        }
        self.pml.host.wait_until(|| completion.is_done());
        *envelope = completion.envelope();
        completion.take_result()
    }
}

/// A communicator's routes, by rank. It takes no memory until the first is added.
pub struct Routes(Cell<NonNull<[OnceCell<Box<Route>>]>>);

impl Routes {
    pub fn new() -> Self {
        Self(Cell::new(NonNull::from(Box::leak(Box::<[_]>::default()))))
    }

    #[inline(always)]
    pub fn get(&self, rank: usize) -> Option<&Route> {
        self.places().get(rank)?.get().map(Box::as_ref)
    }

    pub fn add(&self, rank: usize, ranks: usize, route: Route) -> &Route {
        if self.places().is_empty() {
            let places: Box<[_]> = (0..ranks).map(|_| OnceCell::new()).collect();
            self.0.set(NonNull::from(Box::leak(places)));
        }
        self.places()[rank].get_or_init(|| Box::new(route))
    }

    #[inline(always)]
    fn places(&self) -> &[OnceCell<Box<Route>>] {
        // SAFETY: only an empty slice is ever replaced.
        unsafe { self.0.get().as_ref() }
    }
}

impl Drop for Routes {
    fn drop(&mut self) {
        // SAFETY: it is a leaked box, and nothing borrows from it any more.
        drop(unsafe { Box::from_raw(self.0.get().as_ptr()) });
    }
}
