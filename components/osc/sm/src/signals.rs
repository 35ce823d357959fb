//! The signals of post/start/complete/wait, as counts in shared memory.
//!
//! Both directions between two ranks lie on one cache line. A rank that fetches it to see its partner's
//! signal can then give its own at no further cost.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use tessera_sdk::osc::Signal;

/// How many of each signal the lower rank of a pair has given, and how many the higher.
#[repr(C)]
pub struct Pair([[AtomicU32; 2]; 2]);

pub struct Signals<'a> {
    /// A row for each rank, with its pairs with itself and with the higher ranks.
    pairs: &'a [Pair],
    rank: usize,
    /// How many of each this rank has taken from each other.
    taken: Box<[[Cell<u32>; 2]]>,
}

impl<'a> Signals<'a> {
    /// The pairs in a row, which shares no cache line with another.
    pub fn row_len(ranks: usize) -> usize {
        ranks.next_multiple_of(128 / size_of::<Pair>())
    }

    pub fn new(pairs: &'a [Pair], rank: usize, ranks: usize) -> Self {
        Self { pairs, rank, taken: vec![Default::default(); ranks].into() }
    }

    pub fn give(&self, to: usize, signal: Signal) {
        let count = self.count(self.rank, to, signal);
        // A load would first fetch the line only to read it.
        count.fetch_add(1, Release);
    }

    pub fn take(&self, from: usize, signal: Signal) -> bool {
        let taken = &self.taken[from][signal.0 as usize];
        let is_there = self.count(from, self.rank, signal).load(Acquire) != taken.get();
        taken.update(|count| count.wrapping_add(is_there.into()));
        is_there
    }

    fn count(&self, from: usize, to: usize, signal: Signal) -> &AtomicU32 {
        let pair = &self.pairs[from.min(to) * Self::row_len(self.taken.len()) + from.max(to)];
        &pair.0[usize::from(from > to)][signal.0 as usize]
    }
}
