//! The notices by which ranks keep in step.
//!
//! Rounds are numbered from 1, and every rank posts a notice in every round. A notice says two
//! things: the rank's data for this round is written, and it has finished reading all earlier
//! rounds. So no separate acknowledgement is needed: memory that is used again every `depth` rounds
//! may be written once every rank has posted in the round after its last use.
//!
//! A notice is one cache line with one writer, which also holds the data if that is small.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[cfg(test)]
use loom::sync::atomic::AtomicU64;
#[cfg(not(test))]
use std::sync::atomic::AtomicU64;

/// The most data that a notice holds.
pub const NOTICE_ROOM: usize = 48;

/// The rounds after which a notice is used again. A root can get this far ahead with small data.
pub const NOTICE_DEPTH: u64 = if cfg!(test) { 2 } else { 32 };

/// Zero bytes are a valid notice. Processors fetch cache lines in pairs, so it has a pair to
/// itself.
#[repr(C, align(128))]
pub struct Notice {
    pub data: UnsafeCell<[u8; NOTICE_ROOM]>,
    signature: AtomicU64,
    round: AtomicU64,
    /// The round, once its writer knows that all have posted. It is in the pair's other line.
    released_round: AtomicU64,
}

/// One rank's place in the rounds.
pub struct Protocol<'a> {
    notices: &'a [Notice],
    pub rank: usize,
    pub size: usize,
    round: Cell<u64>,
    /// A round in which every rank is known to have posted.
    complete_round: Cell<u64>,
}

impl<'a> Protocol<'a> {
    /// There are [`NOTICE_DEPTH`] notices for each rank.
    pub fn new(notices: &'a [Notice], rank: usize) -> Self {
        let size = notices.len() / NOTICE_DEPTH as usize;
        Self { notices, rank, size, round: Cell::new(0), complete_round: Cell::new(0) }
    }

    /// Goes on to the next round, and gives its number.
    #[inline(always)]
    pub fn advance(&self) -> u64 {
        self.round.update(|round| round + 1);
        self.round.get()
    }

    pub fn round(&self) -> u64 {
        self.round.get()
    }

    /// Whether this rank may write to memory that is used again every `depth` rounds, two at least.
    #[inline(always)]
    pub fn has_room(&self, depth: u64) -> bool {
        self.complete_round.get() + depth > self.round.get() || self.look_for_room(depth)
    }

    /// Asks for more than is needed, so that one look at the others serves several rounds.
    fn look_for_room(&self, depth: u64) -> bool {
        let wanted = self.round.get() - depth / 2;
        let found =
            self.peers().all(|peer| self.notice(peer, wanted).round.load(Acquire) >= wanted);
        if found {
            self.complete_round.set(wanted);
        }
        found
    }

    /// Posts this rank's notice, for which there must be room.
    #[inline(always)]
    pub fn post(&self, signature: u64) {
        let notice = self.notice(self.rank, self.round.get());
        notice.signature.store(signature, Relaxed);
        notice.round.store(self.round.get(), Release);
    }

    /// Takes the next notice's line back now, so that it is seen one trip sooner. Writing the number that it
    /// has already is quicker than a prefetch.
    #[inline(always)]
    pub fn claim_next(&self) {
        let next = self.round.get() + 1;
        self.notice(self.rank, next).round.store(next.saturating_sub(NOTICE_DEPTH), Release);
    }

    /// The signature that `peer` has posted in this round, if it has.
    #[inline(always)]
    pub fn posted(&self, peer: usize) -> Option<u64> {
        let notice = self.notice(peer, self.round.get());
        (notice.round.load(Acquire) == self.round.get()).then(|| notice.signature.load(Relaxed))
    }

    /// Tells those who watch this rank that every rank has posted in this round.
    pub fn release(&self) {
        self.notice(self.rank, self.round.get()).released_round.store(self.round.get(), Release);
    }

    pub fn has_released(&self, peer: usize) -> bool {
        self.notice(peer, self.round.get()).released_round.load(Acquire) == self.round.get()
    }

    /// Records that this rank has seen every notice of this round.
    #[inline(always)]
    pub fn note_complete(&self) {
        self.complete_round.set(self.round.get());
    }

    #[inline(always)]
    pub fn notice(&self, rank: usize, round: u64) -> &'a Notice {
        &self.notices[(round % NOTICE_DEPTH) as usize * self.size + rank]
    }

    /// The other ranks, starting with the next, so that they do not all turn to the same one.
    #[inline(always)]
    pub fn peers(&self) -> impl Iterator<Item = usize> + use<> {
        let (rank, size) = (self.rank, self.size);
        (rank + 1..rank + size).map(move |peer| if peer < size { peer } else { peer - size })
    }
}

#[cfg(test)]
mod loom_tests {
    #![allow(unsafe_code)]

    use loom::cell::UnsafeCell as CheckedUnsafeCell;
    use loom::thread;

    use super::*;

    const ROUNDS: u64 = 4;

    struct Shared {
        notices: Vec<Notice>,
        /// One value for each notice. Loom fails the test if two ranks race for one.
        values: Vec<CheckedUnsafeCell<u64>>,
    }

    // SAFETY: that the protocol orders all accesses is what the test checks.
    unsafe impl Sync for Shared {}

    /// Runs two ranks, of which `reads(rank, round)` says who waits for the other and reads its
    /// value.
    fn model(reads: fn(usize, u64) -> bool) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            let slots = 0..2 * NOTICE_DEPTH;
            let notice = |_| Notice {
                data: UnsafeCell::new([0; NOTICE_ROOM]),
                signature: AtomicU64::new(0),
                round: AtomicU64::new(0),
                released_round: AtomicU64::new(0),
            };
            let notices = slots.clone().map(notice).collect();
            let values = slots.map(|_| CheckedUnsafeCell::new(0)).collect();
            let shared = std::sync::Arc::new(Shared { notices, values });
            let theirs = shared.clone();
            let other = thread::spawn(move || run(&theirs, 1, reads));
            run(&shared, 0, reads);
            other.join().unwrap();
        });
    }

    fn run(shared: &Shared, rank: usize, reads: fn(usize, u64) -> bool) {
        let protocol = Protocol::new(&shared.notices, rank);
        for _ in 0..ROUNDS {
            let round = protocol.advance();
            let value = |rank: usize| &shared.values[(round % NOTICE_DEPTH) as usize * 2 + rank];
            while !protocol.has_room(NOTICE_DEPTH) {
                thread::yield_now();
            }
            // SAFETY: loom checks the access.
            value(rank).with_mut(|value| unsafe { *value = round });
            protocol.post(round * 10);
            protocol.claim_next();
            if reads(rank, round) {
                while protocol
                    .posted(1 - rank)
                    .inspect(|&seen| assert_eq!(seen, round * 10))
                    .is_none()
                {
                    thread::yield_now();
                }
                protocol.note_complete();
                // SAFETY: loom checks the access.
                assert_eq!(value(1 - rank).with(|value| unsafe { *value }), round);
            }
        }
    }

    #[test]
    fn a_root_that_runs_ahead_overwrites_nothing_unread() {
        model(|rank, _| rank == 1);
    }

    #[test]
    fn exchanges_and_changing_roots_can_be_mixed() {
        model(|rank, round| round == 2 || round as usize % 2 == rank);
    }
}
