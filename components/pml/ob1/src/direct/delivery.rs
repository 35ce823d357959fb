//! The sender's side of a direct transfer.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::Acquire;

use tessera_matching::Key;
use tessera_sdk::Span;

use super::ledger::{ENTRIES, Ledger, Share};
use super::{Direct, LONGEST_COPY, Way};
use crate::Ob1;
use crate::outbox::{Send, piece};
use crate::peer::Peer;
use crate::wire::{Packet, Ticket};

/// A send that has matched, and has an entry in its receiver's ledger.
pub struct Delivery {
    pub send: Send,
    message: Span<'static>,
    ticket: Ticket,
    /// The rest of a unit of which some has gone.
    held: Option<Range<usize>>,
    may_write: bool,
}

/// What an advertisement says of its receive. The source is the ledger's one sender.
pub(super) fn label(key: Key) -> u64 {
    u64::from(key.context) << 32 | u64::from(key.tag as u32)
}

impl Ledger {
    /// Opens the entry of the advertised receive that the next message would match, if there is one.
    pub fn answer(&self, peer: &Peer, key: Key, size: usize) -> Option<Ticket> {
        let are_valid = self.advertisements.messages.load(Acquire) == peer.messages_sent.get();
        let listed = are_valid.then(|| self.advertisements.entries.load(Acquire))?;
        let entries = (0..ENTRIES).take_while(|entry| listed >> entry != 0);
        entries.filter(|entry| listed >> entry & 1 != 0).find_map(|entry| {
            let generation = self.entries[entry].answer(label(key), size)?;
            Some(Ticket { entry: entry as u8, generation })
        })
    }
}

impl Direct {
    pub fn their_ledger(&self) -> Option<&Ledger> {
        self.neighbour.their_notes().map(Ledger::in_notes)
    }

    fn share_for(&self, delivery: &Delivery) -> Share<'_> {
        let ledger = self.their_ledger().expect("a ticket comes from that ledger");
        ledger.share(delivery.ticket, delivery.message.len())
    }

    /// Finishes the sends whose buffers are free, and says whether there were any.
    pub(super) fn finish_deliveries(&self) -> bool {
        let mut all = self.deliveries.borrow_mut();
        let (before, is_over) =
            (all.len(), |it: &Delivery| it.held.is_none() && self.share_for(it).is_delivered());
        while let Some(delivery) = all.iter().position(is_over).and_then(|at| all.remove(at)) {
            delivery.send.completer.sent();
        }
        all.len() < before
    }

    /// Writes about `len` bytes straight to the receiver's buffer.
    fn write(&self, delivery: &mut Delivery, len: usize) {
        let share = self.share_for(delivery);
        let Some(bytes) = delivery.take(share, len) else { return };
        let (part, address) = (delivery.message.slice(bytes.clone()), share.target().address);
        // SAFETY: the receive lasts until it has these bytes.
        #[allow(unsafe_code)]
        let write = || unsafe { self.neighbour.write(part, address + bytes.start) };
        delivery.may_write = self.timed_copy(part.len(), &self.congestion, write);
        if delivery.may_write {
            share.add_written(part.len())
        } else {
            delivery.give_back(share, bytes)
        }
        if !share.has_untaken_bytes() || !delivery.may_write {
            self.doorbell.ring();
        }
    }
}

impl Ob1 {
    /// Begins to deliver a send whose receiver has an entry for it. `None` if it could not have one.
    pub fn deliver_directly(&self, peer: &Rc<Peer>, send: Send, ticket: Ticket) -> Option<()> {
        let (direct, message) = (self.direct(peer)?, send.cursor.plain_bytes()?);
        let ledger = direct.their_ledger()?;
        ledger.entries.get(usize::from(ticket.entry))?;
        direct.choices.note_theirs(ledger.share(ticket, message.len()).target().way, message.len());
        if direct.neighbour.note_use(message) {
            direct.choices.reconsider();
        }
        let mut deliveries = direct.deliveries.borrow_mut();
        if deliveries.is_empty() {
            direct.congestion.end();
        }
        deliveries.push_back(Delivery { send, message, ticket, held: None, may_write: true });
        self.list_as_copying(peer, direct);
        Some(())
    }

    /// Moves part of the oldest message that has some left, and says whether there is more to try soon.
    pub(super) fn deliver_next(&self, peer: &Peer, direct: &Direct, may_copy: bool) -> bool {
        let mut deliveries = direct.deliveries.borrow_mut();
        let has_bytes =
            |it: &&mut Delivery| it.held.is_some() || direct.share_for(it).has_untaken_bytes();
        let Some(delivery) = deliveries.iter_mut().find(has_bytes) else { return false };
        let way =
            if delivery.may_write { direct.share_for(delivery).target().way } else { Way::Frames };
        if way == Way::Frames && self.send_as_frames(peer, direct, delivery) {
            direct.congestion.end();
            return true;
        }
        let due = || direct.next_copy(way, direct.share_for(delivery), &direct.congestion);
        let is_writable = delivery.may_write;
        if let Some(len) = (is_writable && may_copy).then(due).flatten() {
            direct.write(delivery, len);
        }
        is_writable
    }

    /// Sends what the transport has room for, and says whether that was anything.
    fn send_as_frames(&self, peer: &Peer, direct: &Direct, delivery: &mut Delivery) -> bool {
        let (path, share) = (self.return_path(peer), direct.share_for(delivery));
        let len = piece(&path.sizes, delivery.message.len()).next_multiple_of(share.unit);
        let Some(Range { start, end }) = delivery.take(share, LONGEST_COPY) else { return false };
        let mut offset = start;
        while offset < end {
            let piece =
                delivery.message.slice(offset..end.min(offset + len.min(path.sizes.max_payload)));
            let header = Packet::Piece { entry: delivery.ticket.entry, offset }.header();
            if !peer.count(path.endpoint.send(header, piece)) {
                break;
            }
            offset += piece.len();
        }
        delivery.give_back(share, offset..end);
        if (start + 1..end).contains(&offset) {
            direct.doorbell.ring();
        }
        offset > start
    }
}

impl Delivery {
    fn take(&mut self, share: Share<'_>, len: usize) -> Option<Range<usize>> {
        self.held.take().or_else(|| share.take_front(len))
    }

    /// Gives back the end of what it has taken, so that the receiver may read it.
    fn give_back(&mut self, share: Share<'_>, bytes: Range<usize>) {
        let whole_units = bytes.start.next_multiple_of(share.unit).min(bytes.end);
        if whole_units < bytes.end {
            share.give_back_from(whole_units);
        }
        self.held = Some(bytes.start..whole_units).filter(|held| !held.is_empty());
    }
}
