//! What waits for room in the transport to one peer.

use std::collections::VecDeque;
use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::Span;
use tessera_sdk::btl::{Header, Sizes};
use tessera_sdk::pml::Completer;

use crate::payload::Cursor;
use crate::peer::{Lane, Peer};
use crate::wire::{Address, Offer, Packet};
use crate::{Ob1, increment};

/// Into how many pieces a message of middling size is cut. The receiver starts after the first.
const PIECES: usize = 4;

/// Three queues, which are served in this order so that a long message holds up no other.
#[derive(Default)]
pub struct Outbox {
    answers: VecDeque<Header>,
    pub in_order: VecDeque<Ordered>,
    /// Sends whose offers were accepted, each with the id of its receive.
    pub accepted: VecDeque<(Send, u32)>,
    is_backlogged: bool,
}

/// Frames that must keep the order of their sends.
pub enum Ordered {
    Eager(Send),
    /// An offer, or its withdrawal.
    Envelope(Header, Offer),
}

/// A send that could not finish in one frame.
pub struct Send {
    pub label: Label,
    pub cursor: Cursor,
    /// The bytes to send, which for an accepted offer are those that the receiver has room for.
    pub size: usize,
    pub has_started: bool,
    pub completer: Completer,
}

/// Whom a send is for.
#[derive(Clone, Copy)]
pub struct Label {
    /// As the receiver will match it.
    pub key: Key,
    pub inbound: Address,
}

impl Label {
    /// With this process's context, and the destination in place of a source.
    pub fn as_sent(&self) -> Key {
        self.inbound.with_tag(self.key.tag)
    }
}

impl Ob1 {
    /// Sends a frame that has no payload and no place in the order of messages.
    pub fn answer(&self, peer: &Rc<Peer>, packet: Packet) {
        if !peer.try_send(self.return_lane(peer), packet.header(), Span::EMPTY) {
            self.hold_back(peer, |outbox| outbox.answers.push_back(packet.header()));
        }
    }

    #[inline]
    pub fn send_in_order(&self, peer: &Rc<Peer>, lane: &Lane, mut entry: Ordered) {
        if peer.outbox.borrow().in_order.is_empty() && self.advance(peer, lane, &mut entry) {
            return entry.finish();
        }
        peer.whole_below.set(0);
        self.hold_back(peer, |outbox| outbox.in_order.push_back(entry));
    }

    pub fn send_accepted(&self, peer: &Rc<Peer>, send: Send, receive: u32) {
        self.hold_back(peer, |outbox| outbox.accepted.push_back((send, receive)));
        self.flush_to(peer);
    }

    /// Sends what now fits, and says whether anything did.
    #[inline(never)]
    pub fn flush(&self) -> bool {
        let mut has_sent = false;
        self.backlogged.borrow_mut().retain(|peer| {
            let frames_before = peer.frames_sent.get();
            let is_backlogged = self.flush_to(peer).is_none();
            has_sent |= peer.frames_sent.get() != frames_before;
            peer.outbox.borrow_mut().is_backlogged = is_backlogged;
            is_backlogged
        });
        has_sent
    }

    fn hold_back(&self, peer: &Rc<Peer>, add: impl FnOnce(&mut Outbox)) {
        let outbox = &mut *peer.outbox.borrow_mut();
        add(outbox);
        if !std::mem::replace(&mut outbox.is_backlogged, true) {
            self.backlogged.borrow_mut().push(peer.clone());
        }
    }

    /// `None` if the transport is full and something is left.
    pub fn flush_to(&self, peer: &Peer) -> Option<()> {
        let (lane, outbox) = (self.return_lane(peer), &mut *peer.outbox.borrow_mut());
        while let Some(&header) = outbox.answers.front() {
            peer.try_send(lane, header, Span::EMPTY).then(|| outbox.answers.pop_front())?;
        }
        while let Some(entry) = outbox.in_order.front_mut() {
            self.advance(peer, lane, entry).then(|| outbox.in_order.pop_front())??.finish();
        }
        peer.whole_below.set(lane.whole_below);
        while let Some((send, receive)) = outbox.accepted.front_mut() {
            let receive = *receive;
            let is_sent =
                self.send_pieces(peer, lane, send, |digest| Packet::Data { receive, digest });
            is_sent.then(|| outbox.accepted.pop_front())??.0.completer.sent();
        }
        Some(())
    }

    /// Sends as much as fits, and says whether that was all.
    #[inline]
    fn advance(&self, peer: &Peer, lane: &Lane, entry: &mut Ordered) -> bool {
        match entry {
            Ordered::Envelope(header, offer) => {
                peer.try_send(lane, *header, Span::of(&offer.to_bytes()))
            }
            Ordered::Eager(send) => {
                (send.has_started || self.start(peer, lane, send))
                    && self.send_pieces(peer, lane, send, |digest| Packet::More { digest })
            }
        }
    }

    #[inline]
    fn start(&self, peer: &Peer, lane: &Lane, send: &mut Send) -> bool {
        let (key, size) = (send.label.key, send.size);
        // A header with a key has no room for a digest.
        let len = if self.checked_bytes.is_some() { 0 } else { piece(&lane.sizes, size).min(size) };
        let packet = if len == size { Packet::Whole { key } } else { Packet::Start { key, size } };
        send.has_started = send.cursor.send(&lane.endpoint, len, |_| packet.header());
        if send.has_started {
            increment(&peer.frames_sent);
        }
        send.has_started
    }

    #[inline]
    fn send_pieces(
        &self,
        peer: &Peer,
        lane: &Lane,
        send: &mut Send,
        packet: impl Fn(Option<u32>) -> Packet,
    ) -> bool {
        let piece = piece(&lane.sizes, send.size);
        while let left @ 1.. = send.size - send.cursor.position() {
            if !send.cursor.send(&lane.endpoint, piece.min(left), |digest| packet(digest).header())
            {
                return false;
            }
            increment(&peer.frames_sent);
        }
        lane.endpoint.is_flushed()
    }
}

impl Ordered {
    #[inline]
    fn finish(self) {
        if let Self::Eager(send) = self {
            send.completer.sent();
        }
    }
}

/// The size of the pieces of a message: equal, and in whole cache lines where they can be.
#[inline]
fn piece(sizes: &Sizes, size: usize) -> usize {
    let halvings = (0..PIECES.ilog2()).take_while(|step| size >> (step + 1) >= sizes.min_piece);
    size.div_ceil(1 << halvings.count()).next_multiple_of(64).clamp(1, sizes.max_payload)
}
