//! The shared memory in which two processes share out the bytes of their messages.
//!
//! A receiver owns its ledger, and opens an entry for each message. One word of the entry holds the
//! range of the message that nobody has taken. The sender takes from its front and the receiver from
//! its back, so each can give back what it has not moved.
//!
//! A receiver may also *advertise* a receive that has no message yet. The sender can then open the
//! entry itself, provided that no other message of its own could match that receive first.

use std::ops::Range;
#[cfg(not(test))]
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

#[cfg(test)]
use loom::sync::atomic::AtomicU64;
use tessera_sdk::SpanMut;

use super::Way;
use crate::wire::Ticket;

pub const ENTRIES: usize = 63;

const UNIT_BITS: u32 = 15;
const MOST_UNITS: usize = (1 << UNIT_BITS) - 1;
const LEAST_UNIT: usize = 4096;

/// Zero bytes are an empty ledger.
#[repr(C)]
pub struct Ledger {
    pub advertisements: Advertisements,
    pub entries: [Entry; ENTRIES],
}

#[repr(C, align(64))]
pub struct Advertisements {
    /// How many of the sender's messages had come when they were made. Any later one voids them all.
    pub messages: AtomicU64,
    /// A bit for each entry that may hold one.
    pub entries: AtomicU64,
}

#[repr(C, align(64))]
#[derive(Default)]
pub struct Entry {
    state: AtomicU64,
    /// The bytes that the sender has written to the receiver's buffer.
    written: AtomicU64,
    address: AtomicU64,
    room: AtomicU64,
    is_direct: AtomicU64,
    /// The context and the tag of an advertised receive.
    label: AtomicU64,
}

/// A receive's buffer, and how the receiver would like it filled.
#[derive(Clone, Copy)]
pub struct Target {
    pub address: usize,
    pub room: usize,
    pub way: Way,
}

#[derive(Clone, Copy, Default)]
struct State {
    generation: u32,
    is_advertised: bool,
    /// The receiver is reading what lies past `back`, and may yet give it back.
    is_being_read: bool,
    front: usize,
    back: usize,
}

impl State {
    fn pack(self) -> u64 {
        u64::from(self.generation) << 32
            | u64::from(self.is_advertised) << 31
            | u64::from(self.is_being_read) << 30
            | (self.front << UNIT_BITS | self.back) as u64
    }

    fn unpack(word: u64) -> Self {
        Self {
            generation: (word >> 32) as u32,
            is_advertised: word >> 31 & 1 != 0,
            is_being_read: word >> 30 & 1 != 0,
            front: word as usize >> UNIT_BITS & MOST_UNITS,
            back: word as usize & MOST_UNITS,
        }
    }
}

impl Ledger {
    /// The ledger in a neighbour's notes.
    #[allow(unsafe_code)]
    pub fn in_notes(notes: SpanMut<'_>) -> &Self {
        assert!(notes.len() >= size_of::<Self>(), "a ledger fits the notes");
        // SAFETY: notes are aligned, start as zeros, and are used only as these atomics.
        unsafe { &*notes.address().cast() }
    }

    pub fn share(&self, ticket: Ticket, size: usize) -> Share<'_> {
        self.entries[usize::from(ticket.entry)].share(ticket.generation, size)
    }
}

impl Entry {
    /// For the receiver: opens it for a message of `size` bytes that has matched. Gives the generation.
    pub fn open(&self, target: Target, size: usize) -> u32 {
        self.renew(
            target,
            State { back: target.room.min(size).div_ceil(unit(size)), ..State::default() },
        )
    }

    /// For the receiver.
    pub fn advertise(&self, target: Target, label: u64) {
        self.label.store(label, Relaxed);
        self.renew(target, State { is_advertised: true, ..State::default() });
    }

    /// For the receiver: takes an advertisement back, unless the sender has answered it.
    pub fn withdraw(&self) -> bool {
        let generation = self.state().generation;
        self.change(generation, |it| {
            it.is_advertised.then_some(State { is_advertised: false, ..it })
        })
        .is_some()
    }

    /// For the sender: opens it for a message of `size` bytes, if it advertises a receive with this
    /// label that has room. Gives the generation.
    pub fn answer(&self, label: u64, size: usize) -> Option<u32> {
        let generation = self.state().generation;
        let back = size.div_ceil(unit(size));
        let open = |state: State| {
            let fits = self.label.load(Relaxed) == label && size <= self.target().room;
            (state.is_advertised && fits).then_some(State { is_advertised: false, back, ..state })
        };
        self.change(generation, open).map(|_| generation)
    }

    fn renew(&self, Target { address, room, way }: Target, state: State) -> u32 {
        let generation = self.state().generation.wrapping_add(1);
        self.written.store(0, Relaxed);
        self.address.store(address as u64, Relaxed);
        self.room.store(room as u64, Relaxed);
        self.is_direct.store((way == Way::Direct).into(), Relaxed);
        self.state.store(State { generation, ..state }.pack(), Release);
        generation
    }

    fn target(&self) -> Target {
        Target {
            address: self.address.load(Relaxed) as usize,
            room: self.room.load(Relaxed) as usize,
            way: if self.is_direct.load(Relaxed) == 0 { Way::Frames } else { Way::Direct },
        }
    }

    fn share(&self, generation: u32, size: usize) -> Share<'_> {
        Share { entry: self, generation, size, unit: unit(size) }
    }

    fn state(&self) -> State {
        State::unpack(self.state.load(Acquire))
    }

    /// Gives the state before the change, if it made one.
    fn change(&self, generation: u32, change: impl Fn(State) -> Option<State>) -> Option<State> {
        let update = |word| {
            Some(State::unpack(word)).filter(|it| it.generation == generation).and_then(&change)
        };
        let before = self.state.fetch_update(AcqRel, Acquire, |word| update(word).map(State::pack));
        before.ok().map(State::unpack)
    }
}

/// The bytes that are taken as one, in a message of `size`.
fn unit(size: usize) -> usize {
    size.div_ceil(MOST_UNITS).next_multiple_of(LEAST_UNIT)
}

/// One side's view of one message.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    entry: &'a Entry,
    generation: u32,
    size: usize,
    pub unit: usize,
}

impl Share<'_> {
    /// The sender may rely on it only while it holds bytes, since the entry may be in other use by now.
    pub fn target(self) -> Target {
        self.entry.target()
    }

    /// About how many bytes nobody has taken.
    pub fn untaken(self) -> usize {
        let state = self.entry.state();
        if state.generation == self.generation { (state.back - state.front) * self.unit } else { 0 }
    }

    pub fn has_untaken_bytes(self) -> bool {
        self.untaken() > 0
    }

    /// For the sender, while it holds no bytes: whether its buffer is free.
    pub fn is_delivered(self) -> bool {
        let state = self.entry.state();
        state.generation != self.generation || state.front == state.back && !state.is_being_read
    }

    /// For the sender: takes about `len` bytes.
    pub fn take_front(self, len: usize) -> Option<Range<usize>> {
        let end = |state: State| state.back.min(state.front + len.div_ceil(self.unit));
        let take = |it: State| (it.front < it.back).then(|| State { front: end(it), ..it });
        self.entry.change(self.generation, take).map(|before| self.bytes(before.front..end(before)))
    }

    /// For the sender: gives back what it has taken from `offset` on, which is at a whole unit.
    pub fn give_back_from(self, offset: usize) {
        self.entry.change(self.generation, |it| Some(State { front: offset / self.unit, ..it }));
    }

    /// For the sender, once it has written bytes that it has taken.
    pub fn add_written(self, len: usize) {
        self.entry.written.fetch_add(len as u64, Release);
    }

    pub fn written(self) -> usize {
        self.entry.written.load(Acquire) as usize
    }

    /// For the receiver: has `read` move about `len` bytes, and says whether it did. There is no answer
    /// if none are left.
    pub fn read_back(self, len: usize, read: impl FnOnce(Range<usize>) -> bool) -> Option<bool> {
        let start = |it: State| it.front.max(it.back.saturating_sub(len.div_ceil(self.unit)));
        let take = |it: State| {
            (it.front < it.back).then(|| State { back: start(it), is_being_read: true, ..it })
        };
        let before = self.entry.change(self.generation, take)?;
        let is_read = read(self.bytes(start(before)..before.back));
        let back = if is_read { start(before) } else { before.back };
        self.entry.change(self.generation, |it| Some(State { back, is_being_read: false, ..it }));
        Some(is_read)
    }

    fn bytes(self, units: Range<usize>) -> Range<usize> {
        units.start * self.unit..(units.end * self.unit).min(self.size).min(self.target().room)
    }
}

#[cfg(test)]
mod tests {
    use loom::sync::Arc;
    use loom::thread;

    use super::*;

    const SIZE: usize = 2 * LEAST_UNIT + 1;
    const TARGET: Target = Target { address: 0, room: SIZE, way: Way::Direct };

    fn explore(test: fn(Arc<Entry>)) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || test(Arc::default()));
    }

    #[test]
    fn each_byte_moves_once_though_both_sides_give_some_back() {
        explore(|entry| {
            let (generation, theirs) = (entry.open(TARGET, SIZE), entry.clone());
            let receiver = thread::spawn(move || {
                let (share, mut read) = (theirs.share(generation, SIZE), Vec::new());
                share.read_back(1, |bytes| {
                    read.push(bytes);
                    true
                });
                share.read_back(SIZE, |_| false);
                read
            });
            let (share, mut moved) = (entry.share(generation, SIZE), Vec::new());
            share.take_front(SIZE).inspect(|bytes| share.give_back_from(bytes.start));
            while !share.is_delivered() {
                moved.extend(share.take_front(1));
                thread::yield_now();
            }
            moved.extend(receiver.join().unwrap());
            assert!(moved.windows(2).all(|pair| pair[0].end == pair[1].start), "{moved:?}");
            assert_eq!((moved[0].start, moved.last().unwrap().end), (0, SIZE));
        });
    }

    #[test]
    fn an_advertisement_is_answered_or_withdrawn_and_never_mistaken_for_the_next() {
        explore(|entry| {
            entry.advertise(TARGET, 7);
            let theirs = entry.clone();
            let sender = thread::spawn(move || theirs.answer(7, SIZE));
            let is_withdrawn = entry.withdraw();
            if is_withdrawn {
                entry.advertise(TARGET, 8);
            }
            assert_eq!(sender.join().unwrap().is_none(), is_withdrawn);
        });
    }

    #[test]
    fn a_sender_that_comes_late_leaves_the_next_message_alone() {
        explore(|entry| {
            let late = entry.share(entry.open(TARGET, SIZE), SIZE);
            entry.open(TARGET, SIZE);
            assert!(late.is_delivered() && late.take_front(SIZE).is_none());
        });
    }

    #[test]
    fn a_huge_message_ends_where_its_buffer_does() {
        explore(|entry| {
            let (size, room) = (5 << 40, (3 << 40) + 1);
            let share = entry.share(entry.open(Target { room, ..TARGET }, size), size);
            assert_eq!(share.take_front(size), Some(0..room));
        });
    }
}
