//! One rank of one communicator. A small contiguous message passes through here and no queue,
//! unless it comes before its receive.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_sdk::btl::{EndpointHandle, Frame};
use tessera_sdk::pml::{Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, BufferMut, Result, Span};

use crate::outbox::Label;
use crate::peer::Peer;
use crate::queues::Queues;
use crate::receiving::FRAMES_PER_ROUND;
use crate::wire::Address;
use crate::{Ob1, increment};

/// All that a message to or from that rank needs.
pub struct Route {
    pub endpoint: EndpointHandle,
    pub peer: Rc<Peer>,
    pub pml: Rc<Ob1>,
    pub queues: Rc<Queues>,
    /// The other rank's context, and this rank.
    pub outbound: Address,
    /// This rank's context, and the other rank.
    pub inbound: Address,
}

impl Route {
    /// Whether a message may go as one frame. If so it is counted and paid for.
    #[inline(always)]
    pub fn admits(&self, data: Span<'_>) -> bool {
        let peer = &*self.peer;
        let is_admitted = data.len() < peer.whole_below.get() && peer.credits.try_spend(data.len());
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
        self.peer.credits.refund(buffer.size());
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
        self.pml.host.finish(&completion)
    }

    /// A blocking receive. It is the newest of all, so it is posted only if it must wait behind
    /// something: otherwise it takes the next frame from this rank that no posted receive wants.
    #[inline(always)]
    pub fn receive(&self, buffer: &BufferMut<'_>, tag: i32, envelope: &mut Envelope) -> Result<()> {
        if self.queues.has_messages() {
            return self.post_and_wait(buffer, tag, envelope, None);
        }
        let mut frame = Frame::EMPTY;
        if !self.take_frame(&mut frame) && !self.poll(&mut frame) {
            return self.post_and_sleep(buffer, tag, envelope);
        }
        let (payload, peer) = (frame.payload, &self.peer);
        if !(self.queues.has_receives() && self.is_expected(tag))
            && frame.header == self.inbound.whole(tag)
            && let Some(room) = buffer.contiguous()
            && payload.len() <= room.len()
        {
            let source = self.inbound.with_tag(tag).source;
            *envelope = Envelope { source, tag, size: payload.len() };
            increment(&peer.frames_received);
            let owes_credit = peer.credits.release(payload.len());
            room.copy_short_from(payload);
            if owes_credit {
                self.pml.return_credits(peer);
            }
            return Ok(());
        }
        self.post_and_wait(buffer, tag, envelope, Some(&frame))
    }

    /// Whether a receive that is posted would take this rank's message.
    #[cold]
    #[inline(never)]
    fn is_expected(&self, tag: i32) -> bool {
        self.queues.expects(self.inbound.with_tag(tag))
    }

    #[inline(always)]
    fn take_frame<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        // SAFETY: a frame is dealt with before the next is taken or anything is sent.
        unsafe { self.endpoint.receive(frame) }
    }

    /// Polls this rank alone for a while, which sees a frame sooner than rounds of progress do.
    #[inline(never)]
    fn poll<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        (0..self.pml.spins()).any(|_| self.take_frame(frame))
    }

    /// Posts a receive, and handles a frame that it has `taken` already, and then this rank's next
    /// ones.
    #[cold]
    #[inline(never)]
    pub fn post_and_wait(
        &self,
        buffer: &BufferMut<'_>,
        tag: i32,
        envelope: &mut Envelope,
        taken: Option<&Frame<'_>>,
    ) -> Result<()> {
        self.post_then(buffer, tag, envelope, |completion| {
            taken.inspect(|frame| _ = self.pml.on_frame(&self.peer, frame));
            let mut frame = Frame::EMPTY;
            for _ in 0..FRAMES_PER_ROUND {
                if completion.is_done() || !self.poll(&mut frame) {
                    break;
                }
                self.pml.on_frame(&self.peer, &frame);
            }
        })
    }

    /// Posts a receive that has polled its rank in vain.
    #[cold]
    #[inline(never)]
    fn post_and_sleep(
        &self,
        buffer: &BufferMut<'_>,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        self.post_then(buffer, tag, envelope, |_| {})
    }

    #[inline(always)]
    fn post_then(
        &self,
        buffer: &BufferMut<'_>,
        tag: i32,
        envelope: &mut Envelope,
        before_the_wait: impl FnOnce(&Completion),
    ) -> Result<()> {
        let (pattern, completion) = (self.inbound.with_tag(tag), Completion::new());
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { self.pml.receive(&self.queues, pattern, buffer.detach(), completion.begin()) };
        before_the_wait(&completion);
        let result = self.pml.host.finish(&completion);
        *envelope = completion.envelope();
        result
    }
}

/// How many ranks around this process's own have a place in a table. The others are mostly on other
/// hosts, and their messages take the general way.
const NEAR_RANKS: usize = 1024;

/// A communicator's routes, by rank. It takes no memory until the first is added.
pub struct Routes {
    first_near: usize,
    near: Cell<NonNull<[OnceCell<Box<Route>>]>>,
    far: RefCell<FxHashMap<usize, Rc<Route>>>,
}

impl Routes {
    pub fn new(own_rank: usize, ranks: usize) -> Self {
        let last_start = ranks.saturating_sub(NEAR_RANKS);
        Self {
            first_near: own_rank.saturating_sub(NEAR_RANKS / 2).min(last_start),
            near: Cell::new(NonNull::from(Box::leak(Box::<[_]>::default()))),
            far: RefCell::default(),
        }
    }

    /// Finds only a rank that is near.
    #[inline(always)]
    pub fn get(&self, rank: usize) -> Option<&Route> {
        self.places().get(rank.wrapping_sub(self.first_near))?.get().map(Box::as_ref)
    }

    pub fn get_far(&self, rank: usize) -> Option<&Route> {
        // SAFETY: a route is neither moved nor dropped before the table is.
        self.far.borrow().get(&rank).map(|route| unsafe { &*Rc::as_ptr(route) })
    }

    pub fn add(&self, rank: usize, ranks: usize, route: Route) -> &Route {
        if self.places().is_empty() {
            let places: Box<[_]> = (0..ranks.min(NEAR_RANKS)).map(|_| OnceCell::new()).collect();
            self.near.set(NonNull::from(Box::leak(places)));
        }
        if let Some(place) = self.places().get(rank.wrapping_sub(self.first_near)) {
            return place.get_or_init(|| Box::new(route));
        }
        self.far.borrow_mut().entry(rank).or_insert_with(|| Rc::new(route));
        self.get_far(rank).expect("it has just been added")
    }

    #[inline(always)]
    fn places(&self) -> &[OnceCell<Box<Route>>] {
        // SAFETY: only an empty slice is ever replaced.
        unsafe { self.near.get().as_ref() }
    }
}

impl Drop for Routes {
    fn drop(&mut self) {
        // SAFETY: it is a leaked box, and nothing borrows from it any more.
        drop(unsafe { Box::from_raw(self.near.get().as_ptr()) });
    }
}
