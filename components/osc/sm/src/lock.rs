//! A readers-writer lock in shared memory, which never blocks by itself.
//!
//! It has no queue: a queue would hand the lock to a rank that has no core, and would make a reader
//! wait for a writer that waits, perhaps for that reader.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tessera_sdk::osc::LockKind;

const EXCLUSIVE: u32 = u32::MAX;

/// Zeroed memory is a free lock.
#[derive(Default)]
#[repr(C)]
pub struct Lock {
    /// The number of readers, or [`EXCLUSIVE`].
    holders: AtomicU32,
    pub waiters: AtomicU32,
}

impl Lock {
    #[inline]
    pub fn try_acquire(&self, kind: LockKind) -> bool {
        let with_us = |holders| match kind {
            LockKind::EXCLUSIVE => (holders == 0).then_some(EXCLUSIVE),
            _ => u32::checked_add(holders, 1),
        };
        self.holders.fetch_update(Acquire, Relaxed, with_us).is_ok()
    }

    #[inline]
    pub fn release(&self, kind: LockKind) {
        match kind {
            LockKind::EXCLUSIVE => self.holders.store(0, Release),
            _ => _ = self.holders.fetch_sub(1, Release),
        }
    }

    #[inline]
    pub fn is_wanted(&self) -> bool {
        self.waiters.load(Relaxed) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_share_and_a_writer_does_not() {
        let lock = Lock::default();
        assert!(lock.try_acquire(LockKind::SHARED) && lock.try_acquire(LockKind::SHARED));
        lock.release(LockKind::SHARED);
        assert!(!lock.try_acquire(LockKind::EXCLUSIVE));
        lock.release(LockKind::SHARED);
        assert!(lock.try_acquire(LockKind::EXCLUSIVE));
        assert!(!lock.try_acquire(LockKind::SHARED) && !lock.try_acquire(LockKind::EXCLUSIVE));
        lock.release(LockKind::EXCLUSIVE);
        assert!(lock.try_acquire(LockKind::SHARED));
    }
}
