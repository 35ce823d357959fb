//! The sender's side of the protocols.

use std::rc::Rc;

use tessera_sdk::btl::Frame;
use tessera_sdk::pml::{Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, Span};

use crate::Ob1;
use crate::outbox::{Label, Ordered, Send};
use crate::peer::Peer;
use crate::wire::{Offer, Packet};

/// The token of a send that cannot be withdrawn. That of an offer is its id.
const NOT_OFFERED: u64 = u64::MAX;

impl Ob1 {
    /// Starts any send.
    pub fn send(
        &self,
        peer: &Rc<Peer>,
        label: Label,
        buffer: &Buffer<'static>,
        mode: SendMode,
        completer: Completer,
    ) {
        let (lane, size) = (self.return_lane(peer), buffer.size());
        let cursor = match self.cursor(buffer) {
            Ok(cursor) => cursor,
            Err(error) => return completer.failed(Envelope::EMPTY, error),
        };
        let send = Send { label, cursor, size, has_started: false, completer };
        let may_be_eager = size <= lane.sizes.eager_limit && mode != SendMode::SYNCHRONOUS;
        if may_be_eager && (peer.account.try_spend(size) || self.finds_credit(peer, size)) {
            send.completer.set_token(NOT_OFFERED);
            return self.send_in_order(peer, lane, Ordered::Eager(send));
        }
        let id = self.offered.borrow().vacant_key();
        send.completer.set_token(id as u64);
        self.offered.borrow_mut().insert(send);
        let offer = Offer { size, send: id as u32, lacked_credit: may_be_eager };
        let header = Packet::Offer { key: label.key }.header();
        self.send_in_order(peer, lane, Ordered::Envelope(header, offer));
    }

    /// Asks for an offer back, if `completion` belongs to one. `peer_of` finds its destination.
    pub fn cancel_send(
        &self,
        completion: &Completion,
        peer_of: impl FnOnce(usize) -> Rc<Peer>,
    ) -> bool {
        let id = completion.token() as usize;
        let (label, size) = match self.offered.borrow().get(id) {
            Some(send) if send.completer.belongs_to(completion) => (send.label, send.size),
            _ => return false,
        };
        let (peer, header) =
            (peer_of(label.as_sent().source as usize), Packet::Cancel { key: label.key });
        let offer = Offer { size, send: id as u32, lacked_credit: false };
        self.send_in_order(
            &peer,
            self.return_lane(&peer),
            Ordered::Envelope(header.header(), offer),
        );
        true
    }

    pub fn on_accept(&self, peer: &Rc<Peer>, id: u32, receive: u32, size: usize) -> Option<()> {
        let send = self.offered.borrow_mut().try_remove(id as usize)?;
        (size <= send.size).then(|| self.send_accepted(peer, Send { size, ..send }, receive))
    }

    pub fn on_cancelled(&self, id: u32) -> Option<()> {
        self.offered.borrow_mut().try_remove(id as usize).map(|send| send.completer.cancelled())
    }

    /// Notes that an eager message from `peer` is no longer held.
    #[inline(always)]
    pub fn release(&self, peer: &Peer, size: usize) {
        if peer.account.release(size) {
            self.repay(peer);
        }
    }

    /// Returns credit if there is room, and otherwise leaves it owed: nobody has to wait for it.
    #[cold]
    #[inline(never)]
    pub fn repay(&self, peer: &Peer) {
        let bytes = peer.account.owed();
        if bytes != 0
            && let Ok(lane) = self.lane(peer)
            && peer.try_send(lane, Packet::Credit { bytes }.header(), Span::EMPTY)
        {
            peer.account.note_repaid();
        }
    }

    /// A process that only sends has not yet read the credit that it was given.
    #[cold]
    fn finds_credit(&self, peer: &Rc<Peer>, size: usize) -> bool {
        let endpoint = &self.return_lane(peer).endpoint;
        let mut frame = Frame::EMPTY;
        while endpoint.receive(&mut frame) {
            self.on_frame(peer, &frame);
            if peer.account.try_spend(size) {
                return true;
            }
        }
        false
    }
}
