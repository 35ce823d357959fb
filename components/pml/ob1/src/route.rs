//! One rank of one communicator. A small contiguous message passes through here and no queue,
//! unless it comes before its receive.
#![allow(unsafe_code)]

use std::rc::Rc;

use tessera_sdk::btl::{EndpointHandle, Frame};
use tessera_sdk::pml::{ANY_TAG, Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, BufferMut, Result, Span, SpanMut};

use crate::outbox::Label;
use crate::peer::Peer;
use crate::queues::Queues;
use crate::receiving::FRAMES_PER_ROUND;
use crate::wire::Address;
use crate::{Ob1, increment};

/// The most frames that a long receive handles before it is advertised.
const FRAMES_BEFORE_ADVERTISING: usize = 16;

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
            increment(&peer.messages_sent);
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
        self.peer.messages_sent.update(|messages| messages - 1);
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

    /// Starts a long receive, and tells a neighbour where it is, so that the message can come while this
    /// process is outside MPI.
    pub fn receive_long(&self, buffer: &BufferMut<'static>, tag: i32, completer: Completer) {
        let Self { pml, peer, queues, .. } = self;
        let (pattern, owner) = (self.inbound.with_tag(tag), completer.address());
        let is_first = tag != ANY_TAG && !queues.expects(pattern);
        pml.receive(queues, pattern, buffer, completer);
        let room = buffer.contiguous().filter(|_| is_first);
        let Some((room, direct)) = room.and_then(|room| Some((room, pml.direct(peer)?))) else {
            return;
        };
        let mut frame = Frame::EMPTY;
        for _ in 0..FRAMES_BEFORE_ADVERTISING {
            // A message that is still coming in pieces is matched only at its end.
            if !queues.expects(pattern) || peer.incoming.borrow().is_some() {
                break;
            }
            if !self.take_frame(&mut frame) {
                return direct.advertise(peer, pattern, room, owner);
            }
            pml.on_frame(peer, &frame);
            pml.host.note_progress();
        }
    }

    /// A blocking receive. It is the newest of all, so it is posted only if it must wait behind
    /// something: otherwise it takes the next frame from this rank that no posted receive wants.
    #[inline(always)]
    pub fn receive(&self, buffer: &BufferMut<'_>, tag: i32, envelope: &mut Envelope) -> Result<()> {
        if !self.queues.is_empty() {
            return self.receive_among_others(buffer, tag, envelope);
        }
        self.receive_next(buffer, tag, envelope)
    }

    #[cold]
    #[inline(never)]
    fn receive_among_others(
        &self,
        buffer: &BufferMut<'_>,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        if self.queues.needs_a_look() {
            return self.receive_held(buffer, tag, envelope);
        }
        if self.queues.expects(self.inbound.with_tag(tag)) {
            return self.post_and_wait(buffer, tag, envelope, None);
        }
        self.receive_next(buffer, tag, envelope)
    }

    /// For a receive whose message may have come, as it has after a probe.
    #[inline(never)]
    fn receive_held(
        &self,
        buffer: &BufferMut<'_>,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        let Some(Some(copied)) =
            self.pml.copy_held(&self.queues, self.inbound.with_tag(tag), buffer)
        else {
            return self.post_and_wait(buffer, tag, envelope, None);
        };
        *envelope = copied;
        Ok(())
    }

    /// For a receive whose message is neither held already nor wanted by an earlier receive.
    #[inline(always)]
    fn receive_next(
        &self,
        buffer: &BufferMut<'_>,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        let mut frame = Frame::EMPTY;
        if !self.take_frame(&mut frame) && !self.poll(&mut frame) {
            return self.post_and_sleep(buffer, tag, envelope);
        }
        let (payload, peer) = (frame.payload, &self.peer);
        if self.inbound.is_whole(frame.header, tag)
            && let Some(room) = buffer.contiguous()
            && payload.len() <= room.len()
        {
            let source = self.inbound.with_tag(tag).source;
            *envelope = Envelope { source, tag, size: payload.len() };
            increment(&peer.messages_received);
            if peer.credits.release(payload.len()) {
                return self.copy_and_return_credits(room.slice(0..payload.len()), payload);
            }
            room.copy_short_from(payload);
            return Ok(());
        }
        self.post_and_wait(buffer, tag, envelope, Some(&frame))
    }

    /// In that order, since a frame lasts only until something is sent.
    #[cold]
    #[inline(never)]
    fn copy_and_return_credits(&self, room: SpanMut<'_>, payload: Span<'_>) -> Result<()> {
        room.copy_short_from(payload);
        self.pml.return_credits(&self.peer);
        Ok(())
    }

    #[inline(always)]
    fn take_frame<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        // SAFETY: a frame is dealt with before the next is taken or anything is sent.
        unsafe { self.endpoint.receive(frame) }
    }

    /// Polls this rank alone for a while, which sees a frame sooner than rounds of progress do.
    #[inline(never)]
    fn poll<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        // The processor's hint would delay a quick reply, so only the last polls give it. Those are slower.
        let spins = self.pml.spins();
        (0..spins - spins / 4).any(|_| self.take_frame(frame))
            || (0..spins / 16).any(|_| {
                std::hint::spin_loop();
                self.take_frame(frame)
            })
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
