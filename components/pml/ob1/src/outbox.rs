//! What waits for the transport to one peer: for room in it, or for it to be flushed.

use std::collections::VecDeque;
use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::Span;
use tessera_sdk::btl::{Header, Sizes};
use tessera_sdk::pml::Completer;

use crate::Ob1;
use crate::path::Path;
use crate::payload::Cursor;
use crate::peer::Peer;
use crate::wire::{Address, Packet};

/// Into how many pieces a message of middling size is cut. The receiver starts after the first.
const PIECES: usize = 4;

/// The first three queues are served in this order, so that a long message holds up no other.
#[derive(Default)]
pub struct Outbox {
    pub answers: VecDeque<Header>,
    pub in_order: VecDeque<Ordered>,
    pub accepted: VecDeque<Accepted>,
    /// Sends whose frames the endpoint has taken, and still needs this process for.
    pub unflushed: Vec<Send>,
    is_backlogged: bool,
}

/// Frames that must keep the order of their sends.
pub enum Ordered {
    Eager(Send),
    /// The frames of the synchronous send with this id.
    Synchronous(u32),
    /// The offer of the send with this id.
    Offer {
        send: u32,
        lacked_credit: bool,
    },
    /// A [`Packet::Cancel`] or [`Packet::Abandon`] for the send with this id.
    Withdrawal {
        packet: Packet,
        send: u32,
    },
}

/// A send whose offer was accepted.
pub struct Accepted {
    pub send: Send,
    pub receive: u32,
    /// If its pieces are striped: the message, and how much of it has gone.
    pub striped: Option<(Span<'static>, usize)>,
}

/// A send that could not finish at once.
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
        if !peer.has_failed.get() && !peer.try_send(self.return_path(peer), packet.header()) {
            self.hold_back(peer, |outbox| outbox.answers.push_back(packet.header()));
        }
    }

    /// As [`answer`](Self::answer), for an operation that goes on, so that progress is sure to run.
    pub fn answer_soon(&self, peer: &Rc<Peer>, packet: Packet) {
        let path = self.return_path(peer);
        if !peer.try_send_soon(path, packet.header(), Span::EMPTY) {
            self.hold_back(peer, |outbox| outbox.answers.push_back(packet.header()));
        } else if path.holds_frames() {
            self.hold_back(peer, |_| {});
        }
    }

    #[inline]
    pub fn send_in_order(&self, peer: &Rc<Peer>, path: &Path, mut entry: Ordered) {
        if !self.catch_up(peer, path) || !self.advance(peer, path, &mut entry) {
            peer.whole_below.set(0);
            return self.hold_back(peer, |outbox| outbox.in_order.push_back(entry));
        }
        match entry {
            Ordered::Eager(send) if path.endpoint.is_flushed() => send.completer.sent(),
            Ordered::Eager(send) => self.hold_back(peer, |outbox| outbox.unflushed.push(send)),
            _ if path.holds_frames() => self.hold_back(peer, |_| {}),
            _ => {}
        }
    }

    /// Sends what fits of the earlier messages, which would otherwise wait for a round of progress. Says
    /// whether that was all.
    #[inline]
    fn catch_up(&self, peer: &Rc<Peer>, path: &Path) -> bool {
        let outbox = &mut *peer.outbox.borrow_mut();
        outbox.in_order.is_empty() || self.send_ordered(peer, path, outbox).is_some()
    }

    pub fn send_accepted(&self, peer: &Rc<Peer>, path: &Path, accepted: Accepted) {
        self.hold_back(peer, |outbox| outbox.accepted.push_back(accepted));
        let outbox = &mut *peer.outbox.borrow_mut();
        // Behind another it would have to wait, and progress comes to it in time.
        if outbox.accepted.len() == 1 {
            self.send_queued(peer, path, outbox);
        }
    }

    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.backlogged.borrow().is_empty()
    }

    /// Sends what now fits, and says whether anything did or has finished.
    #[inline(never)]
    pub fn flush(&self) -> bool {
        let mut has_moved = false;
        self.backlogged.borrow_mut().retain(|peer| {
            let (path, outbox) = (self.return_path(peer), &mut *peer.outbox.borrow_mut());
            let state = |outbox: &Outbox| {
                (peer.traffic().sent, outbox.accepted.len(), outbox.unflushed.len())
            };
            let before = state(outbox);
            let mut is_flushed = outbox.flush(path);
            let is_all_sent = self.send_queued(peer, path, outbox).is_some();
            if peer.traffic().sent != before.0 {
                is_flushed = outbox.flush(path);
            }
            has_moved |= state(outbox) != before;
            outbox.is_backlogged = !(is_all_sent && is_flushed);
            outbox.is_backlogged
        });
        has_moved
    }

    fn hold_back(&self, peer: &Rc<Peer>, add: impl FnOnce(&mut Outbox)) {
        let outbox = &mut *peer.outbox.borrow_mut();
        add(outbox);
        if !std::mem::replace(&mut outbox.is_backlogged, true) {
            self.backlogged.borrow_mut().push(peer.clone());
        }
    }

    /// `None` if the transport is full and something is left.
    fn send_queued(&self, peer: &Rc<Peer>, path: &Path, outbox: &mut Outbox) -> Option<()> {
        while let Some(&header) = outbox.answers.front() {
            peer.try_send_soon(path, header, Span::EMPTY).then(|| outbox.answers.pop_front())?;
        }
        self.send_ordered(peer, path, outbox)?;
        while let Some(Accepted { send, receive, striped }) = outbox.accepted.front_mut() {
            let receive = *receive;
            let is_sent = match striped {
                Some((message, sent)) => path.stripes().send(peer, *message, sent, receive),
                None => send_pieces(peer, path, send, |digest, _| Packet::Data { receive, digest }),
            };
            let accepted = is_sent.then(|| outbox.accepted.pop_front())??;
            outbox.finish(path, accepted.send);
        }
        Some(())
    }

    fn send_ordered(&self, peer: &Rc<Peer>, path: &Path, outbox: &mut Outbox) -> Option<()> {
        while let Some(entry) = outbox.in_order.front_mut() {
            if let Ordered::Eager(send) = entry
                && let Some(data) = send.cursor.plain_bytes()
                && data.len() < path.whole_below
                && !send.has_started
            {
                let header = Packet::Whole { key: send.label.key }.header();
                peer.count_message(path.endpoint.send(header, data)).then_some(())?;
                if let Some(Ordered::Eager(send)) = outbox.in_order.pop_front() {
                    send.completer.sent();
                }
                continue;
            }
            let sent = self.advance(peer, path, entry).then(|| outbox.in_order.pop_front())?;
            if let Some(Ordered::Eager(send)) = sent {
                outbox.finish(path, send);
            }
        }
        peer.whole_below.set(path.whole_below);
        Some(())
    }

    /// Sends as much as fits, and says whether that was all.
    #[inline]
    fn advance(&self, peer: &Rc<Peer>, path: &Path, entry: &mut Ordered) -> bool {
        match *entry {
            Ordered::Eager(ref mut send) => {
                (send.has_started || self.start(peer, path, send))
                    && send_pieces(peer, path, send, |digest, _| Packet::More { digest })
            }
            Ordered::Synchronous(id) => {
                let send = &mut self.offered.borrow_mut()[id as usize].send;
                if send.size <= piece(&path.sizes, send.size) {
                    let packet = Packet::Synchronous { key: send.label.key, send: id };
                    return peer.count_message(send_frame(path, send, send.size, |_| packet));
                }
                let packet = |digest, is_last| match is_last {
                    true => Packet::Last { send: id },
                    false => Packet::More { digest },
                };
                (send.has_started || self.start(peer, path, send))
                    && send_pieces(peer, path, send, packet)
            }
            Ordered::Offer { send, lacked_credit } => {
                self.send_offer(peer, path, send, lacked_credit)
            }
            Ordered::Withdrawal { packet, send } => {
                peer.try_send_soon(path, packet.header(), Span::of(&send.to_le_bytes()))
            }
        }
    }

    #[inline]
    fn start(&self, peer: &Peer, path: &Path, send: &mut Send) -> bool {
        let (key, size) = (send.label.key, send.size);
        // A header with a key has no room for a digest.
        let len = if self.checks_bytes { 0 } else { piece(&path.sizes, size).min(size) };
        let packet = if len == size { Packet::Whole { key } } else { Packet::Start { key, size } };
        send.has_started = peer.count_message(send_frame(path, send, len, |_| packet));
        send.has_started
    }
}

impl Outbox {
    /// The sends that it holds. Those that wait for their match are kept elsewhere.
    pub fn into_sends(self) -> impl Iterator<Item = Send> {
        let eager = self.in_order.into_iter().filter_map(|entry| match entry {
            Ordered::Eager(send) => Some(send),
            _ => None,
        });
        eager.chain(self.accepted.into_iter().map(|it| it.send)).chain(self.unflushed)
    }

    /// Completes a send whose last frame has been taken, now or when the endpoint is flushed.
    fn finish(&mut self, path: &Path, send: Send) {
        if path.endpoint.is_flushed() { send.completer.sent() } else { self.unflushed.push(send) }
    }

    /// Says whether the endpoint is flushed.
    fn flush(&mut self, path: &Path) -> bool {
        path.endpoint.flush();
        let is_flushed = path.endpoint.is_flushed();
        if is_flushed {
            self.unflushed.drain(..).for_each(|send| send.completer.sent());
        }
        is_flushed
    }
}

impl Path {
    #[inline]
    fn holds_frames(&self) -> bool {
        self.gathers && !self.endpoint.is_flushed()
    }
}

/// `packet` is given a piece's digest, and whether that is the last.
#[inline]
fn send_pieces(
    peer: &Peer,
    path: &Path,
    send: &mut Send,
    packet: impl Fn(Option<u32>, bool) -> Packet,
) -> bool {
    let piece = piece(&path.sizes, send.size);
    while let left @ 1.. = send.size - send.cursor.position() {
        if !peer.count(send_frame(path, send, piece.min(left), |it| packet(it, left <= piece))) {
            return false;
        }
    }
    true
}

#[inline]
fn send_frame(
    path: &Path,
    send: &mut Send,
    len: usize,
    packet: impl FnOnce(Option<u32>) -> Packet,
) -> bool {
    send.cursor.send(&path.endpoint, len, |digest| packet(digest).header())
}

/// The size of the pieces of a message: equal, and in whole cache lines where they can be.
#[inline]
pub fn piece(sizes: &Sizes, size: usize) -> usize {
    let halvings = (0..PIECES.ilog2()).take_while(|step| size >> (step + 1) >= sizes.min_piece);
    size.div_ceil(1 << halvings.count()).next_multiple_of(64).clamp(1, sizes.max_payload)
}
