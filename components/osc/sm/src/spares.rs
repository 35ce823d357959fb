//! The control segments of freed windows. Making and mapping one takes most of a window's set-up, and
//! some programs make a window in every step.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use tessera_sdk::{CommunicatorHandle, SegmentHandle};

const MOST_KEPT: usize = 8;

/// The newest come first.
#[derive(Default)]
pub struct Spares(RefCell<VecDeque<(Members, SegmentHandle)>>);

/// Stands for a window's processes, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Members(u64);

impl Members {
    pub fn of(communicator: &CommunicatorHandle) -> Self {
        Self(hash((0..communicator.size()).map(|rank| communicator.process(rank))))
    }
}

impl Spares {
    /// Takes a segment that no rank of those `members` uses any more, with a number that names it on
    /// them all.
    pub fn take(&self, members: Members) -> Option<(u64, SegmentHandle)> {
        let mut spares = self.0.borrow_mut();
        let place = spares.iter().position(|spare| spare.0 == members)?;
        spares.remove(place).map(|(_, segment)| (hash(segment.name().bytes()) | 1, segment))
    }

    pub fn keep(&self, members: Members, segment: SegmentHandle) {
        let mut spares = self.0.borrow_mut();
        spares.push_front((members, segment));
        spares.truncate(MOST_KEPT);
    }
}

fn hash(values: impl Iterator<Item: Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    values.for_each(|value| value.hash(&mut hasher));
    hasher.finish()
}
