//! The sender's side of the protocols.

use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::btl::{Frame, RegistrationHandle};
use tessera_sdk::pml::{Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, Error, ProcessId, Span};

use crate::outbox::{Accepted, Label, Ordered, Send};
use crate::path::Path;
use crate::peer::Peer;
use crate::wire::{MAX_SYNCHRONOUS_ID, Offer, Packet};
use crate::{Ob1, direct, increment};

/// The token of a send that cannot be withdrawn. That of any other is its id.
const NOT_OFFERED: u64 = u64::MAX;

/// How many borrowers of credit are looked at each time that the reserve falls short.
const BORROWERS_PER_SHORTAGE: usize = 4;

/// A send that waits to hear that it has matched.
pub struct Offered {
    pub send: Send,
    /// Lets the receiver read the message.
    pub registration: Option<RegistrationHandle>,
    pub destination: ProcessId,
    /// What it ends with if it is withdrawn, once it has been interrupted.
    pub interruption: Option<Error>,
}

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
        let (path, size) = (self.return_path(peer), buffer.size());
        let cursor = match self.cursor(buffer) {
            Ok(cursor) => cursor,
            Err(error) => return completer.failed(Envelope::EMPTY, error),
        };
        let send = Send { label, cursor, size, has_started: false, completer };
        if (path.one_frame_below..=direct::LONGEST_COPY).contains(&size)
            && self.copy_to_own_receive(peer, &send)
        {
            return send.completer.sent();
        }
        let is_synchronous = mode == SendMode::SYNCHRONOUS;
        // The frames that ask for an answer have no room for a digest, or for a large id.
        let can_ask =
            || !self.checks_bytes && self.offered.borrow().capacity() <= MAX_SYNCHRONOUS_ID;
        let may_be_eager = size <= path.sizes.eager_limit && (!is_synchronous || can_ask());
        let is_eager =
            may_be_eager && (peer.credits.try_spend(size) || self.finds_credit(peer, size));
        if is_eager && !is_synchronous {
            send.completer.set_token(NOT_OFFERED);
            return self.send_in_order(peer, path, Ordered::Eager(send));
        }
        let exposed = send.cursor.plain_bytes().filter(|_| !is_eager);
        let registration = exposed.and_then(|message| path.expose(message));
        let id = self.offer(Offered {
            send,
            registration,
            destination: peer.process,
            interruption: None,
        });
        let entry = match is_eager {
            true => Ordered::Synchronous(id),
            false => Ordered::Offer { send: id, lacked_credit: may_be_eager },
        };
        self.send_in_order(peer, path, entry);
    }

    /// Gives a message to this process itself in one copy, if its receive is posted and no earlier
    /// message is on its way.
    fn copy_to_own_receive(&self, peer: &Peer, send: &Send) -> bool {
        let key = send.label.key;
        if peer.process == self.host.process()
            && peer.traffic().sent == peer.traffic().received
            && peer.outbox.borrow().in_order.is_empty()
            && let Some(bytes) = send.cursor.plain_bytes()
            && let Some(receive) = self.contexts.of(key.context).take_receive(key)
        {
            // Like any message, it voids the advertisements, of which its receive may have one.
            increment(&peer.messages_sent);
            increment(&peer.messages_received);
            self.fill(peer, key, bytes, None, receive);
            self.host.note_progress();
            return true;
        }
        false
    }

    fn offer(&self, send: Offered) -> u32 {
        let offered = &mut *self.offered.borrow_mut();
        send.send.completer.set_token(offered.vacant_key() as u64);
        offered.insert(send) as u32
    }

    /// Sends the offer of the send with this id, if there is room.
    pub fn send_offer(&self, peer: &Rc<Peer>, path: &Path, id: u32, lacked_credit: bool) -> bool {
        let all = self.offered.borrow();
        let Offered { send, registration, .. } = &all[id as usize];
        let (key, size) = (send.label.key, send.size);
        let message = send.cursor.plain_bytes().filter(|_| size >= direct::LEAST_SIZE);
        let direct = message.and_then(|_| self.direct(peer));
        let address = direct.and(message).map(|message| message.address().expose_provenance());
        let offer = Offer { size, send: id, lacked_credit, address, ticket: None };
        let bytes = offer.to_bytes(registration.as_ref().map(|registration| registration.key()));
        drop(all);
        let header = Packet::Offer { key }.header();
        let Some(ledger) = direct.and_then(|direct| direct.their_ledger()) else {
            return peer.count_message(path.endpoint.send_soon(header, Span::of(&bytes)));
        };
        // An advertisement is answered only when the frame that says so is sure to go.
        // SAFETY: the room is filled and committed with no other call to the btl.
        #[allow(unsafe_code)]
        let ticket = unsafe {
            let Some(room) = path.endpoint.reserve(bytes.len()) else { return false };
            let ticket = ledger.answer(peer, key, size);
            room.write(&Offer { ticket, ..offer }.to_bytes(None));
            path.endpoint.commit(header, bytes.len());
            ticket
        };
        let Some(ticket) = ticket else { return peer.count_message(true) };
        let delivery = self.answered(id).and_then(|send| self.deliver_directly(peer, send, ticket));
        peer.count(delivery.is_some())
    }

    /// Asks for a send back, if `completion` belongs to one that waits for its match.
    pub fn cancel_send(&self, completion: &Completion) -> bool {
        let id = completion.token() as usize;
        let is_it = |it: &Offered| it.send.completer.belongs_to(completion);
        let is_offered = self.offered.borrow().get(id).is_some_and(is_it);
        if is_offered {
            self.withdraw_send(id, |key| Packet::Cancel { key });
        }
        is_offered
    }

    pub fn withdraw_send(&self, id: usize, packet: impl FnOnce(Key) -> Packet) {
        let all = self.offered.borrow();
        let (peer, packet) = (self.peer(all[id].destination), packet(all[id].send.label.key));
        drop(all);
        let withdrawal = Ordered::Withdrawal { packet, send: id as u32 };
        self.send_in_order(&peer, self.return_path(&peer), withdrawal);
    }

    /// Ends a send that its receiver has let go of. `None` if there is no such send.
    pub fn on_withdrawn(&self, id: u32) -> Option<()> {
        let Offered { send, interruption, .. } =
            self.offered.borrow_mut().try_remove(id as usize)?;
        match interruption {
            Some(error) => send.completer.failed(Envelope::EMPTY, error),
            None => send.completer.cancelled(),
        }
        Some(())
    }

    /// The send that an answer is about.
    pub fn answered(&self, id: u32) -> Option<Send> {
        self.offered.borrow_mut().try_remove(id as usize).map(|offered| offered.send)
    }

    /// Starts to send the first `size` bytes.
    pub fn on_accept(
        &self,
        peer: &Rc<Peer>,
        send: Send,
        receive: u32,
        size: usize,
        has_landing: bool,
    ) {
        let path = self.return_path(peer);
        let is_striped = |_: &_| has_landing && path.stripes().are_worthwhile();
        let striped =
            send.cursor.plain_bytes().filter(is_striped).map(|message| (message.slice(0..size), 0));
        self.send_accepted(peer, path, Accepted { send: Send { size, ..send }, receive, striped });
    }

    /// Notes that an eager message from `peer` is no longer held.
    #[inline(always)]
    pub fn release(&self, peer: &Peer, size: usize) {
        if peer.credits.release(size) {
            self.return_credits(peer);
        }
    }

    /// Returns credit if there is room, and otherwise leaves it owed: nobody has to wait for it.
    #[cold]
    #[inline(never)]
    pub fn return_credits(&self, peer: &Peer) {
        let bytes = peer.credits.owed();
        if bytes != 0
            && let Ok(path) = self.path(peer)
            && peer.try_send(path, Packet::Credit { bytes }.header())
        {
            peer.credits.note_returned();
        }
    }

    /// Gives more credit to a peer that lacked it. When the reserve is spent, those who have fallen
    /// silent are asked for theirs.
    pub fn widen_window(&self, peer: &Rc<Peer>, size: usize) {
        let (pool, borrowers) = (&self.credit_pool, &mut *self.borrowers.borrow_mut());
        let had_borrowed = peer.credits.borrowed() > 0;
        let is_enough = pool.widen(&peer.credits, size);
        if !had_borrowed && peer.credits.borrowed() > 0 {
            borrowers.push_back((Rc::downgrade(peer), peer.messages_received.get()));
        }
        self.return_credits(peer);
        for _ in 0..if is_enough { 0 } else { BORROWERS_PER_SHORTAGE } {
            let Some((borrower, heard)) = borrowers.pop_front() else { break };
            let Some(other) = borrower.upgrade().filter(|it| it.credits.borrowed() > 0) else {
                continue;
            };
            if other.messages_received.get() == heard && !other.credits.is_recalled.replace(true) {
                self.return_credits(&other);
                let recall = Packet::Recall { bytes: other.credits.borrowed() }.header();
                other.credits.is_recalled.set(other.try_send(self.return_path(&other), recall));
            }
            borrowers.push_back((borrower, other.messages_received.get()));
        }
    }

    /// A process that only sends has not yet read the credit that it was given.
    #[cold]
    fn finds_credit(&self, peer: &Rc<Peer>, size: usize) -> bool {
        let endpoint = &self.return_path(peer).endpoint;
        let mut frame = Frame::EMPTY;
        // SAFETY: a frame is dealt with before the next is taken or anything is sent.
        #[allow(unsafe_code)]
        while unsafe { endpoint.receive(&mut frame) } {
            self.on_frame(peer, &frame);
            if peer.credits.try_spend(size) {
                return true;
            }
        }
        false
    }
}
