//! The receiver's side of a direct transfer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::Release;
use std::time::Instant;

use tessera_matching::Key;
use tessera_sdk::pml::Completion;
use tessera_sdk::{Span, SpanMut};

use super::ledger::{ENTRIES, Ledger, Share, Target};
use super::{Direct, Way};
use crate::Ob1;
use crate::matched::Receive;
use crate::peer::Peer;
use crate::wire::{Offer, Packet, Ticket};

/// A receive that has matched, and has an entry in the ledger.
pub struct Intake {
    pub receive: Receive,
    room: SpanMut<'static>,
    ticket: Ticket,
    /// Where the message lies in the sender's memory, unless this process may not read it.
    source: Option<usize>,
    /// The bytes that have come as frames, or that this process has read.
    moved: usize,
    way: Way,
    start: Instant,
}

/// What the entries of this process's ledger are used for, as a bit for each.
#[derive(Default)]
pub(super) struct Entries {
    open: Cell<u64>,
    advertised: Cell<u64>,
    /// The count of the sender's messages for which the advertisements hold.
    messages: Cell<u64>,
    advertisers: RefCell<Vec<(*const Completion, u8)>>,
}

impl Direct {
    fn own_ledger(&self) -> &Ledger {
        Ledger::in_notes(self.neighbour.own_notes())
    }

    fn share_of(&self, intake: &Intake) -> Share<'_> {
        self.own_ledger().share(intake.ticket, intake.receive.size)
    }

    fn target(&self, room: SpanMut<'_>) -> Target {
        let way = self.choices.way(room.len());
        Target { address: room.address().expose_provenance(), room: room.len(), way }
    }

    fn vacant_entry(&self, peer: &Peer) -> Option<u8> {
        let (Entries { open, advertised, messages, advertisers }, ledger) =
            (&self.entries, self.own_ledger());
        if messages.replace(peer.messages_received.get()) != messages.get() {
            for (_, entry) in advertisers.borrow_mut().drain(..) {
                ledger.entries[usize::from(entry)].withdraw();
            }
            advertised.set(0);
        }
        let entry = (open.get() | advertised.get()).trailing_ones();
        (entry < ENTRIES as u32).then_some(entry as u8)
    }

    /// Lets the sender fill `room` with no more help. No receive that was posted earlier may match
    /// `key`.
    pub fn advertise(&self, peer: &Peer, key: Key, room: SpanMut<'_>, owner: *const Completion) {
        let Some(entry) = self.vacant_entry(peer) else { return };
        let (entries, ledger) = (&self.entries, self.own_ledger());
        ledger.entries[usize::from(entry)]
            .advertise(self.target(room), super::delivery::label(key));
        entries.advertisers.borrow_mut().push((owner, entry));
        entries.advertised.update(|bits| bits | 1 << entry);
        ledger.advertisements.entries.store(entries.advertised.get(), Release);
        ledger.advertisements.messages.store(entries.messages.get(), Release);
    }

    /// Takes back the advertisement of a receive, if it has one. Returns false if the sender has
    /// answered it, and so the receive has matched.
    pub fn withdraw(&self, owner: *const Completion) -> bool {
        let advertisers = self.entries.advertisers.borrow();
        let Some(&(_, entry)) = advertisers.iter().rfind(|(it, _)| *it == owner) else {
            return true;
        };
        drop(advertisers);
        self.own_ledger().entries[usize::from(entry)].withdraw() && self.end_advertisement(entry)
    }

    /// Says whether the entry had one.
    fn end_advertisement(&self, entry: u8) -> bool {
        let Entries { advertised, advertisers, .. } = &self.entries;
        advertisers.borrow_mut().retain(|&(_, other)| other != entry);
        advertised.replace(advertised.get() & !(1 << entry)) != advertised.get()
    }

    /// Takes a piece that has come as a frame. `None` if it breaks the protocol.
    pub fn place(&self, peer: &Peer, entry: u8, offset: usize, piece: Span<'_>) -> Option<()> {
        let mut intakes = self.intakes.borrow_mut();
        let intake = intakes.iter_mut().find(|intake| intake.ticket.entry == entry)?;
        let end = offset.checked_add(piece.len()).filter(|&end| end <= intake.room.len())?;
        peer.fetch(intake.room.slice(offset..end), piece);
        intake.moved += piece.len();
        self.silence.end();
        Some(())
    }

    /// Reads part of the oldest message that has some left, if it is time to, and says whether it was.
    pub(super) fn read_next(&self) -> Option<bool> {
        let mut intakes = self.intakes.borrow_mut();
        let is_readable =
            |it: &&mut Intake| it.source.is_some() && self.share_of(it).has_untaken_bytes();
        let intake = intakes.iter_mut().find(is_readable)?;
        let (share, source, room) = (self.share_of(intake), intake.source?, intake.room);
        let Some(len) = self.next_copy(intake.way, share, &self.silence) else {
            return Some(false);
        };
        let is_read = share.read_back(len, |bytes| {
            let (part, address) = (room.slice(bytes.clone()), source + bytes.start);
            // SAFETY: the send lasts until the ledger shows that nothing is being read.
            #[allow(unsafe_code)]
            let read = || unsafe { self.neighbour.read(part, address) };
            let is_read = self.timed_copy(part.len(), &self.silence, read);
            intake.moved += if is_read { part.len() } else { 0 };
            is_read
        });
        if is_read == Some(false) {
            intake.source = None;
        }
        if intake.source.is_none() || !share.has_untaken_bytes() {
            self.doorbell.ring();
        }
        Some(true)
    }
}

impl Ob1 {
    /// Begins to fill `room` with an offered message. Gives the receive back if that must take frames
    /// alone.
    pub fn take_in(
        &self,
        peer: &Rc<Peer>,
        offer: Offer,
        room: SpanMut<'static>,
        receive: Receive,
    ) -> Option<Receive> {
        let Some(direct) = offer.address.and_then(|_| self.direct(peer)) else {
            return Some(receive);
        };
        if direct.neighbour.note_use(room.read_only()) {
            direct.choices.reconsider();
        }
        let ticket = match offer.ticket {
            Some(ticket) if direct.end_advertisement(ticket.entry) => ticket,
            Some(_) => self.host.abort("a rank has answered a receive that was not advertised"),
            None => {
                let Some(entry) = direct.vacant_entry(peer) else { return Some(receive) };
                let opened = &direct.own_ledger().entries[usize::from(entry)];
                let ticket =
                    Ticket { entry, generation: opened.open(direct.target(room), offer.size) };
                self.answer(peer, Packet::Share { send: offer.send, ticket });
                ticket
            }
        };
        direct.entries.open.update(|bits| bits | 1 << ticket.entry);
        let way = direct.own_ledger().share(ticket, offer.size).target().way;
        let (mut intakes, start) = (direct.intakes.borrow_mut(), Instant::now());
        if intakes.is_empty() {
            direct.silence.end();
            direct.silence.since.set(Some(start));
        }
        intakes.push_back(Intake {
            receive,
            room,
            ticket,
            source: offer.address,
            moved: 0,
            way,
            start,
        });
        self.list_as_copying(peer, direct);
        None
    }

    /// Finishes the receives that have all their bytes, and says whether there were any.
    pub(super) fn finish_intakes(&self, peer: &Peer, direct: &Direct) -> bool {
        // The sender must hear of its ticket before this process may leave MPI.
        if !peer.outbox.borrow().answers.is_empty() {
            return false;
        }
        let mut intakes = direct.intakes.borrow_mut();
        let is_complete = |it: &Intake| it.moved + direct.share_of(it).written() == it.room.len();
        let before = intakes.len();
        while let Some(intake) =
            intakes.iter().position(is_complete).and_then(|at| intakes.remove(at))
        {
            direct.entries.open.update(|bits| bits & !(1 << intake.ticket.entry));
            direct.choices.record(intake.way, intake.room.len(), intake.start);
            self.finish(peer, intake.receive, None);
        }
        intakes.len() < before
    }
}
