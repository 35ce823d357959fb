//! Frames as they arrive, and the matching of messages with receives.

use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::btl::{self, Arrival, BtlHandle, Frame};
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{BufferMut, Span};

use crate::matched::Receive;
use crate::peer::Peer;
use crate::queues::{Body, Message, PostedReceive, Queues, SHORT_MESSAGE};
use crate::wire::{Offer, Packet};
use crate::{Ob1, increment};

/// The most frames that one round of progress takes from a transport, so that others get a turn.
pub const FRAMES_PER_ROUND: usize = 256;

/// An eager message of several frames.
pub enum Incoming {
    Matched(Receive),
    /// It is matched again when it is complete. No later message can overtake it meanwhile.
    Unmatched {
        key: Key,
        size: usize,
        bytes: Vec<u8>,
    },
}

impl Ob1 {
    /// Starts any receive.
    #[inline(always)]
    pub fn receive(
        &self,
        queues: &Queues,
        pattern: Key,
        buffer: &BufferMut<'static>,
        completer: Completer,
    ) {
        if queues.needs_a_look() {
            return self.match_or_post(queues, pattern, buffer, completer);
        }
        queues.post(pattern, PostedReceive { buffer: *buffer, completer });
    }

    #[inline(never)]
    fn match_or_post(
        &self,
        queues: &Queues,
        pattern: Key,
        buffer: &BufferMut<'static>,
        completer: Completer,
    ) {
        let held = match self.copy_held(queues, pattern, buffer) {
            Some(Some(envelope)) => return completer.received(envelope),
            Some(None) => queues.take_message(pattern),
            None => None,
        };
        let receive = PostedReceive { buffer: *buffer, completer };
        match held {
            Some((key, message)) => self.receive_held(key, message, receive),
            None if let Some(process) = queues.failed_process(pattern.source) => {
                self.fail_posted(process, pattern, receive);
            }
            None => queues.post(pattern, receive),
        }
    }

    /// Looks for a message that came first, and receives it if that takes only a copy.
    #[inline(always)]
    pub fn copy_held(
        &self,
        queues: &Queues,
        pattern: Key,
        buffer: &BufferMut<'_>,
    ) -> Option<Option<Envelope>> {
        let mut creditor = None;
        let outcome = queues.consume_message(
            pattern,
            #[inline(always)]
            |Key { source, tag, .. }, message| {
                let bytes = message.plain_bytes()?;
                buffer
                    .contiguous()
                    .filter(|it| bytes.len() <= it.len())?
                    .copy_short_from(Span::of(bytes));
                creditor =
                    message.sender.credits.release(bytes.len()).then(|| message.sender.clone());
                Some(Envelope { source, tag, size: bytes.len() })
            },
        );
        creditor.inspect(|peer| self.return_credits(peer));
        outcome
    }

    /// Handles frames until there is none, or until the program has what it asked for. Taking more
    /// then would only copy messages aside whose receives may be about to come.
    #[inline(never)]
    pub fn drain<'a>(&self, transport: &'a BtlHandle, arrival: &mut Arrival<'a>) {
        let mut peer = self.peer(arrival.sender);
        for frames_left in (0..FRAMES_PER_ROUND).rev() {
            let has_finished = !peer.has_failed.get() && self.on_frame(&peer, &arrival.frame);
            // SAFETY: a frame is dealt with before the next is taken or anything is sent.
            #[allow(unsafe_code)]
            let mut take_next = || unsafe { transport.receive(arrival) };
            if frames_left == 0 || has_finished && self.awaits_nothing() || !take_next() {
                break;
            }
            if arrival.sender != peer.process {
                peer = self.peer(arrival.sender);
            }
        }
        if self.has_backlog() {
            self.flush();
        }
    }

    #[inline]
    pub fn awaits_nothing(&self) -> bool {
        !self.contexts.have_receives()
            && self.accepted.borrow().is_empty()
            && self.copying.borrow().is_empty()
    }

    /// Handles any frame, and says whether it finished an operation.
    #[inline(always)]
    pub fn on_frame(&self, peer: &Rc<Peer>, frame: &Frame<'_>) -> bool {
        let Some(key) = Packet::whole(frame.header) else {
            return self.on_other_frame(peer, frame).unwrap_or_else(|| self.reject(peer, frame));
        };
        increment(&peer.messages_received);
        let queues = self.contexts.of(key.context);
        match queues.take_receive(key) {
            Some(receive) => {
                self.deliver(peer, key, frame.payload, None, receive);
                true
            }
            None => {
                self.hold_whole(peer, &queues, key, frame.payload);
                false
            }
        }
    }

    /// Starts a receive of a message that came first.
    #[inline]
    pub fn receive_held(&self, key: Key, message: Message, receive: PostedReceive) {
        match &message.body {
            Body::Short { bytes, len } => {
                self.deliver(&message.sender, key, Span::of(&bytes[..*len]), None, receive);
            }
            Body::Eager { bytes, digest } => {
                self.deliver(&message.sender, key, Span::of(bytes), *digest, receive);
            }
            Body::Synchronous { bytes, send } => {
                self.deliver_synchronous(&message.sender, key, Span::of(bytes), *send, receive);
            }
            Body::Offered(offered) => {
                self.accept(&message.sender, key, offered.0, offered.1.as_ref(), receive);
            }
            Body::Abandoned { .. } => self.strand(key, receive),
        }
    }

    /// Drops a message that can no longer be received, and lets its sender finish.
    pub fn discard(&self, message: Message) {
        self.release_held(&message);
        if let Some(send) = message.waiting_send() {
            self.answer(&message.sender, Packet::Taken { send });
        }
    }

    pub fn release_held(&self, message: &Message) {
        match &message.body {
            Body::Short { len, .. } => self.release(&message.sender, *len),
            Body::Eager { bytes, .. } | Body::Synchronous { bytes, .. } => {
                self.release(&message.sender, bytes.len());
            }
            Body::Offered(_) | Body::Abandoned { .. } => {}
        }
    }

    /// `None` if the frame breaks the protocol.
    #[inline(never)]
    fn on_other_frame(&self, peer: &Rc<Peer>, frame: &Frame<'_>) -> Option<bool> {
        let packet = Packet::parse(frame.header)?;
        match packet {
            Packet::Start { .. } | Packet::Synchronous { .. } => increment(&peer.messages_received),
            Packet::Offer { .. } => {}
            _ => increment(&peer.other_frames_received),
        }
        match packet {
            Packet::Whole { .. } => return None,
            Packet::Start { key, size } => {
                self.on_start(peer, key, size)?;
                return self.on_more(peer, frame.payload, None, None);
            }
            Packet::More { digest } => return self.on_more(peer, frame.payload, digest, None),
            Packet::Last { send } => return self.on_more(peer, frame.payload, None, Some(send)),
            Packet::Data { receive, digest } => {
                return self
                    .on_data(peer, receive, digest, |receive| receive.write(frame.payload, peer));
            }
            Packet::Placed { receive, offset } => {
                let place = |receive: &mut Receive| receive.place(offset, frame.payload);
                return self.on_data(peer, receive, None, place);
            }
            Packet::Synchronous { key, send } => {
                return Some(self.on_synchronous(peer, key, send, frame.payload));
            }
            Packet::Offer { key } => {
                let (offer, memory) = Offer::parse(bytes_of(frame.payload))?;
                self.on_offer(peer, key, offer, memory);
            }
            Packet::Cancel { key } => {
                let send = send_id(frame)?;
                if let Some(message) =
                    self.contexts.of(key.context).withdraw_message(key, peer, send)
                {
                    self.release_held(&message);
                    self.answer(peer, Packet::Cancelled { send });
                }
            }
            Packet::Abandon { key } => self.on_abandon(peer, key, send_id(frame)?),
            Packet::Accept { send, receive, size, has_landing } => {
                let send = self.answered(send).filter(|send| size <= send.size)?;
                self.on_accept(peer, send, receive, size, has_landing);
                return Some(self.offered.borrow().is_empty());
            }
            Packet::Taken { send } => {
                self.answered(send)?.completer.sent();
                return Some(self.offered.borrow().is_empty());
            }
            Packet::Share { send, ticket } => {
                self.deliver_directly(peer, self.answered(send)?, ticket)?
            }
            Packet::Piece { entry, offset } => {
                self.direct(peer)?.place(peer, entry, offset, frame.payload)?
            }
            Packet::Recall { bytes } => {
                self.answer(peer, Packet::Surrender { bytes: peer.credits.surrender(bytes) });
            }
            Packet::Surrender { bytes } => self.credit_pool.take_back(&peer.credits, bytes),
            Packet::Cancelled { send } => self.on_withdrawn(send)?,
            Packet::Credit { bytes } => peer.credits.deposit(bytes),
        }
        Some(false)
    }

    #[cold]
    fn reject(&self, peer: &Peer, frame: &Frame<'_>) -> ! {
        let (sender, len) = (self.describe(peer.process), frame.payload.len());
        self.host.abort(format_args!(
            "{sender} sent a frame that breaks ob1's protocol ({:x?}, {len} bytes)",
            frame.header
        ))
    }

    /// Finishes a receive with the whole of an eager message.
    #[inline(always)]
    pub fn deliver(
        &self,
        peer: &Peer,
        key: Key,
        bytes: Span<'_>,
        digest: Option<u32>,
        receive: PostedReceive,
    ) {
        self.fill(peer, key, bytes, digest, receive);
        self.release(peer, bytes.len());
    }

    /// The same for one that has cost no credit.
    #[inline(always)]
    pub fn fill(
        &self,
        peer: &Peer,
        key: Key,
        bytes: Span<'_>,
        digest: Option<u32>,
        receive: PostedReceive,
    ) {
        match receive.buffer.contiguous() {
            Some(room) if bytes.len() <= room.len() && digest.is_none() => {
                room.copy_short_from(bytes);
                let envelope = Envelope { source: key.source, tag: key.tag, size: bytes.len() };
                receive.completer.received(envelope);
            }
            _ => self.deliver_slowly(peer, key, bytes, digest, receive),
        }
    }

    #[inline(never)]
    fn deliver_slowly(
        &self,
        peer: &Peer,
        key: Key,
        bytes: Span<'_>,
        digest: Option<u32>,
        receive: PostedReceive,
    ) {
        let mut receive = self.begin(key, bytes.len(), receive);
        receive.write(bytes, peer);
        self.finish(peer, receive, digest);
    }

    #[inline(never)]
    fn deliver_synchronous(
        &self,
        peer: &Rc<Peer>,
        key: Key,
        bytes: Span<'_>,
        send: u32,
        receive: PostedReceive,
    ) {
        self.deliver(peer, key, bytes, None, receive);
        self.answer(peer, Packet::Taken { send });
    }

    fn on_synchronous(&self, peer: &Rc<Peer>, key: Key, send: u32, payload: Span<'_>) -> bool {
        let Some(receive) = self.contexts.of(key.context).take_receive(key) else {
            let body = Body::Synchronous { bytes: self.copy_to_hold(peer, payload), send };
            self.contexts.of(key.context).hold(key, Message { sender: peer.clone(), body });
            return false;
        };
        self.deliver_synchronous(peer, key, payload, send, receive);
        true
    }

    #[inline(never)]
    fn hold_whole(&self, peer: &Rc<Peer>, queues: &Queues, key: Key, payload: Span<'_>) {
        if payload.len() <= SHORT_MESSAGE {
            return queues.hold_short(key, peer, payload);
        }
        let body = Body::Eager { bytes: self.copy_to_hold(peer, payload), digest: None };
        queues.hold(key, Message { sender: peer.clone(), body });
    }

    #[inline(always)]
    fn copy_to_hold(&self, peer: &Peer, payload: Span<'_>) -> Vec<u8> {
        let mut bytes = self.room_to_hold(payload.len());
        peer.append(&mut bytes, payload);
        bytes
    }

    #[inline]
    fn room_to_hold(&self, size: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(size).is_err() {
            self.host.abort(format_args!(
                "no memory for a message of {size} bytes that came before its receive: lower \
                 pml_ob1_unexpected_limit"
            ));
        }
        bytes
    }

    #[inline]
    fn on_start(&self, peer: &Peer, key: Key, size: usize) -> Option<()> {
        let incoming = match self.contexts.of(key.context).take_receive(key) {
            Some(receive) => {
                self.half_filled.update(|count| count + 1);
                Incoming::Matched(self.begin(key, size, receive))
            }
            None => Incoming::Unmatched { key, size, bytes: self.room_to_hold(size) },
        };
        peer.incoming.replace(Some(incoming)).is_none().then_some(())
    }

    /// The last piece of a synchronous message comes with the id of its send.
    #[inline]
    fn on_more(
        &self,
        peer: &Rc<Peer>,
        piece: Span<'_>,
        digest: Option<u32>,
        waiting_send: Option<u32>,
    ) -> Option<bool> {
        let left = match peer.incoming.borrow_mut().as_mut()? {
            Incoming::Matched(receive) => receive.write(piece, peer)?,
            Incoming::Unmatched { size, bytes, .. } => {
                peer.append(bytes, piece);
                size.checked_sub(bytes.len())?
            }
        };
        if left != 0 {
            return waiting_send.is_none().then_some(false);
        }
        match peer.incoming.take()? {
            Incoming::Matched(receive) => {
                self.half_filled.update(|count| count - 1);
                self.release(peer, receive.size);
                self.finish(peer, receive, digest);
                waiting_send.inspect(|&send| self.answer(peer, Packet::Taken { send }));
            }
            Incoming::Unmatched { key, bytes, .. } => {
                let body = match waiting_send {
                    Some(send) => Body::Synchronous { bytes, send },
                    None => Body::Eager { bytes, digest },
                };
                return Some(self.match_or_hold(key, Message { sender: peer.clone(), body }));
            }
        }
        Some(true)
    }

    fn on_offer(&self, peer: &Rc<Peer>, key: Key, offer: Offer, memory: Option<btl::Key>) {
        // One that answers an advertisement can match no other receive, so the others still hold.
        increment(if offer.ticket.is_some() {
            &peer.other_frames_received
        } else {
            &peer.messages_received
        });
        if offer.lacked_credit {
            self.widen_window(peer, offer.size);
        }
        let queues = self.contexts.of(key.context);
        match queues.take_receive(key) {
            Some(receive) => self.accept(peer, key, offer, memory.as_ref(), receive),
            None => {
                let body = Body::Offered(Box::new((offer, memory)));
                queues.hold(key, Message { sender: peer.clone(), body });
            }
        }
    }

    fn match_or_hold(&self, key: Key, message: Message) -> bool {
        let Some(receive) = self.contexts.of(key.context).take_receive(key) else {
            self.contexts.of(key.context).hold(key, message);
            return false;
        };
        self.receive_held(key, message, receive);
        true
    }
}

fn send_id(withdrawal: &Frame<'_>) -> Option<u32> {
    bytes_of(withdrawal.payload).try_into().ok().map(u32::from_le_bytes)
}

#[inline(always)]
#[allow(unsafe_code)]
fn bytes_of(payload: Span<'_>) -> &[u8] {
    // SAFETY: nothing writes to a frame while the pml has it.
    unsafe { payload.as_slice() }
}
