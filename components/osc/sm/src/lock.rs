//! A readers-writer lock in shared memory, which never blocks by itself.
//!
//! It has no queue: a queue would hand the lock to a rank that has no core, and would make a reader
//! wait for a writer that waits, perhaps for that reader.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use tessera_sdk::osc::LockKind;

use crate::sync::{AtomicBool, AtomicU32, fence, light_fence};

const EXCLUSIVE: u32 = u32::MAX;

/// Zeroed memory is a free lock.
#[derive(Default)]
#[repr(C)]
pub struct Lock {
    /// The number of readers, or [`EXCLUSIVE`].
    holders: AtomicU32,
    pub waiters: Waiters,
}

/// A count of those who may be asleep, and must be woken.
#[derive(Default)]
#[repr(C)]
pub struct Waiters(AtomicU32);

/// One rank's shared hold on all the locks of a window, which writes to none of them. Whoever takes one
/// exclusively must [look for](Lock::try_acquire_unless) such holds.
#[derive(Default)]
#[repr(C)]
pub struct Blanket(AtomicBool);

impl Blanket {
    /// Gives the position of a lock that is held exclusively, if one is. It must then be lifted.
    #[inline]
    pub fn spread<'a>(&self, mut locks: impl Iterator<Item = &'a Lock>) -> Option<usize> {
        self.0.store(true, Relaxed);
        fence(SeqCst);
        locks.position(|lock| lock.holders.load(Acquire) == EXCLUSIVE)
    }

    /// Says whether there are waiters to wake.
    #[inline]
    #[must_use]
    pub fn lift<'a>(&self, mut locks: impl Iterator<Item = &'a Lock>) -> bool {
        self.0.store(false, Release);
        light_fence();
        locks.any(|lock| lock.waiters.are_any())
    }

    #[inline]
    pub fn is_spread(&self) -> bool {
        self.0.load(Acquire)
    }
}

impl Lock {
    /// Takes it exclusively, unless a blanket `is_spread`. It calls `wake` if it has held others up in vain.
    #[inline]
    pub fn try_acquire_unless(&self, is_spread: impl Fn() -> bool, wake: impl FnOnce()) -> bool {
        if is_spread() || !self.try_acquire(LockKind::EXCLUSIVE) {
            return false;
        }
        fence(SeqCst);
        let must_give_way = is_spread();
        if must_give_way && self.release(LockKind::EXCLUSIVE) {
            wake();
        }
        !must_give_way
    }

    #[inline]
    pub fn is_exclusive(&self) -> bool {
        self.holders.load(Relaxed) == EXCLUSIVE
    }

    #[inline]
    pub fn try_acquire(&self, kind: LockKind) -> bool {
        let with_us = |holders| match kind {
            LockKind::EXCLUSIVE => (holders == 0).then_some(EXCLUSIVE),
            _ => u32::checked_add(holders, 1),
        };
        self.holders.fetch_update(Acquire, Relaxed, with_us).is_ok()
    }

    /// Says whether there are waiters to wake.
    #[inline]
    #[must_use]
    pub fn release(&self, kind: LockKind) -> bool {
        match kind {
            LockKind::EXCLUSIVE => self.holders.store(0, Release),
            _ => _ = self.holders.fetch_sub(1, Release),
        }
        light_fence();
        self.waiters.are_any()
    }
}

impl Waiters {
    /// Counts the caller in for as long as it waits.
    pub fn during(&self, wait: impl FnOnce()) {
        self.0.fetch_add(1, SeqCst);
        wait();
        self.0.fetch_sub(1, Relaxed);
    }

    #[inline]
    pub fn are_any(&self) -> bool {
        self.0.load(Relaxed) != 0
    }
}
