//! A readers-writer lock in one word of any rank's memory, which needs no help from that rank.
//!
//! A rank that must wait does not poll the network. It writes its name into the word, remembers the
//! name that was there, and waits for a message. Whoever frees the lock takes the name out and
//! sends that message, and each waiter passes it on. So a waiter can sleep, and a deadlock is seen.
//!
//! A reader counts itself in at once, and then waits only for the writer that it found.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use tessera_sdk::osc::{FIRST_HOST_TAG, LockKind, Update};
use tessera_sdk::{
    Buffer, CommunicatorHandle, OperationKind, Primitive, Result, Span, SpanMut, pml,
};

use crate::cards;
use crate::fabric::{Fabric, Spot};

/// The lowest bits count the readers.
const READERS: u64 = (1 << 28) - 1;
const WRITER: u64 = READERS + 1;
const HOLDERS: u64 = READERS | WRITER;
/// Above those are the tag that the last waiter listens on, and one more than its rank.
const TAG_SHIFT: u32 = HOLDERS.count_ones();
const RANK_SHIFT: u32 = TAG_SHIFT + FIRST_HOST_TAG.ilog2();

/// The most ranks whose names fit the word.
pub const MOST_RANKS: usize = (u64::MAX >> RANK_SHIFT) as usize;
/// The operations on `U64` that locks need, apart from a compare-and-swap.
pub const OPERATIONS: [OperationKind; 2] = [OperationKind::SUM, OperationKind::BAND];
/// The round trips for which a rank that has freed a wanted lock stays away from it. One that polls
/// a location by locking it again and again must let its writer in.
const COURTESY_TRIPS: usize = 4;

pub struct Locks {
    fabric: Rc<Fabric>,
    communicator: CommunicatorHandle,
    /// One for each thread that is waiting.
    tags_in_use: RefCell<BTreeSet<i32>>,
}

impl Locks {
    pub fn new(fabric: Rc<Fabric>, communicator: CommunicatorHandle) -> Self {
        Self { fabric, communicator, tags_in_use: RefCell::default() }
    }

    pub fn acquire(&self, lock: &Spot, kind: LockKind) -> Result<()> {
        if kind == LockKind::SHARED {
            let mut seen = self.update(lock, OperationKind::SUM, 1)? + 1;
            while seen & WRITER != 0 {
                seen = self.wait_for_release(lock, seen)?;
            }
            return Ok(());
        }
        let mut seen = 0;
        loop {
            seen = if seen & HOLDERS != 0 {
                self.wait_for_release(lock, seen)?
            } else {
                match self.swap(lock, seen, seen | WRITER)? {
                    found if found == seen => return Ok(()),
                    found => found,
                }
            };
        }
    }

    pub fn release(&self, lock: &Spot, kind: LockKind) -> Result<()> {
        let (left, must_wake) = if kind == LockKind::SHARED {
            let left = self.update(lock, OperationKind::SUM, u64::MAX)? - 1;
            // If the swap fails the lock has a new holder, who inherits the waiters.
            (left, left != 0 && left & HOLDERS == 0 && self.swap(lock, left, 0)? == left)
        } else {
            (self.update(lock, OperationKind::BAND, READERS)?, true)
        };
        if must_wake {
            self.wake(left)?;
        }
        for _ in 0..if waiter_in(left).is_some() { COURTESY_TRIPS } else { 0 } {
            if self.update(lock, OperationKind::SUM, 0)? & WRITER != 0 {
                break;
            }
        }
        Ok(())
    }

    /// Runs `work` while no other rank or thread holds `lock`.
    pub fn exclusively<T>(&self, lock: &Spot, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.acquire(lock, LockKind::EXCLUSIVE)?;
        let outcome = work();
        let released = self.release(lock, LockKind::EXCLUSIVE);
        outcome.and_then(|value| released.map(|()| value))
    }

    /// Waits until the lock is next freed and gives zero, if its word is still as it was `seen`.
    /// Otherwise it gives the word.
    fn wait_for_release(&self, lock: &Spot, seen: u64) -> Result<u64> {
        let mut tag = None;
        self.fabric.host.wait_until(|| {
            tag = (0..cards::QUESTION).find(|&tag| self.tags_in_use.borrow_mut().insert(tag));
            tag.is_some()
        });
        let tag = tag.expect("a wait ends only when its condition holds");
        let outcome = self.enlist_and_wait(lock, seen, tag);
        self.tags_in_use.borrow_mut().remove(&tag);
        outcome
    }

    fn enlist_and_wait(&self, lock: &Spot, seen: u64, tag: i32) -> Result<u64> {
        let found = self.swap(lock, seen, with_waiter(seen, self.communicator.rank(), tag))?;
        if found != seen {
            return Ok(found);
        }
        let message = self.communicator.receive_matching(Buffer::EMPTY, pml::ANY_SOURCE, tag);
        self.fabric.host.block_on(message)?;
        self.wake(seen).map(|()| 0)
    }

    fn wake(&self, word: u64) -> Result<()> {
        let Some((rank, tag)) = waiter_in(word) else { return Ok(()) };
        self.fabric.host.block_on(self.communicator.send(Buffer::EMPTY, rank, tag))
    }

    fn update(&self, lock: &Spot, operation: OperationKind, operand: u64) -> Result<u64> {
        let update = Update { operation, primitive: Primitive::U64 };
        let operand = operand.to_ne_bytes();
        self.fetch(lock, |former| self.fabric.accumulate(update, Span::of(&operand), former, lock))
    }

    fn swap(&self, lock: &Spot, expected: u64, new: u64) -> Result<u64> {
        let (expected, new) = (expected.to_ne_bytes(), new.to_ne_bytes());
        self.fetch(lock, |former| {
            self.fabric.compare_and_swap(Span::of(&new), Span::of(&expected), former, lock);
        })
    }

    fn fetch(&self, lock: &Spot, start: impl FnOnce(SpanMut<'_>)) -> Result<u64> {
        let mut former = 0;
        start(Span::of_mut(bytemuck::bytes_of_mut(&mut former)));
        self.fabric.complete(Some(lock.rank)).map(|()| former)
    }
}

fn with_waiter(word: u64, rank: usize, tag: i32) -> u64 {
    word & HOLDERS | (tag as u64) << TAG_SHIFT | (rank as u64 + 1) << RANK_SHIFT
}

fn waiter_in(word: u64) -> Option<(usize, i32)> {
    let rank = ((word >> RANK_SHIFT) as usize).checked_sub(1)?;
    Some((rank, (word >> TAG_SHIFT) as i32 & (FIRST_HOST_TAG - 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_replaces_the_last_and_leaves_the_holders() {
        assert_eq!(waiter_in(HOLDERS), None);
        let last = with_waiter(HOLDERS, MOST_RANKS - 1, FIRST_HOST_TAG - 1);
        assert_eq!(waiter_in(last), Some((MOST_RANKS - 1, FIRST_HOST_TAG - 1)));
        let first = with_waiter(last - 1, 0, 0);
        assert_eq!((waiter_in(first), first & HOLDERS), (Some((0, 0)), HOLDERS - 1));
    }
}
