//! A re-entrant lock that the first thread enters with plain stores, until a second thread appears
//! and pays once to end that privilege.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::platform::{
    AtomicBool, AtomicUsize, Mutex, constant, heavy_fence, light_fence, yield_now,
};

const NOBODY: usize = 0;

/// Each thread names itself by a number that is not zero, and that no other live thread has.
pub struct BiasedLock {
    holder: AtomicUsize,
    /// The first thread that ever entered.
    favourite: AtomicUsize,
    /// Whether that thread is inside without the mutex.
    favourite_is_inside: AtomicBool,
    /// Whether a second thread has appeared, so that all must take the mutex.
    is_shared: AtomicBool,
    /// Only the holder touches this.
    holder_has_mutex: AtomicBool,
    mutex: Mutex,
}

impl BiasedLock {
    constant! {
        pub fn new() -> Self {
            Self {
                holder: AtomicUsize::new(NOBODY),
                favourite: AtomicUsize::new(NOBODY),
                favourite_is_inside: AtomicBool::new(false),
                is_shared: AtomicBool::new(false),
                holder_has_mutex: AtomicBool::new(false),
                mutex: Mutex::new(),
            }
        }
    }

    #[inline(always)]
    pub fn is_held_by(&self, thread: usize) -> bool {
        self.holder.load(Relaxed) == thread
    }

    /// Whether more than one thread has used it.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    /// Takes the lock. Returns false if `thread` holds it already.
    #[inline(always)]
    pub fn acquire(&self, thread: usize) -> bool {
        if self.is_held_by(thread) {
            return false;
        }
        if self.favourite.load(Relaxed) != thread || !self.enter_as_favourite() {
            self.acquire_mutex(thread);
        }
        self.holder.store(thread, Relaxed);
        true
    }

    #[inline(always)]
    fn enter_as_favourite(&self) -> bool {
        self.favourite_is_inside.store(true, Relaxed);
        light_fence();
        let is_alone = !self.is_shared();
        if !is_alone {
            self.favourite_is_inside.store(false, Release);
        }
        is_alone
    }

    #[inline(never)]
    fn acquire_mutex(&self, thread: usize) {
        self.mutex.lock();
        if self.favourite.load(Relaxed) == NOBODY {
            self.favourite.store(thread, Relaxed);
        } else if !self.is_shared() {
            self.end_favour();
        }
        self.holder_has_mutex.store(true, Relaxed);
    }

    #[cold]
    fn end_favour(&self) {
        self.is_shared.store(true, Relaxed);
        heavy_fence();
        while self.favourite_is_inside.load(Acquire) {
            yield_now();
        }
    }

    /// Gives up the lock. If `is_fair`, a waiting thread gets it before this one can again.
    ///
    /// # Safety
    /// This thread holds it.
    #[inline(always)]
    pub unsafe fn release(&self, is_fair: bool) {
        self.holder.store(NOBODY, Relaxed);
        if self.holder_has_mutex.load(Relaxed) {
            self.holder_has_mutex.store(false, Relaxed);
            // SAFETY: the holder locked it.
            unsafe { self.mutex.unlock(is_fair) }
        } else {
            self.favourite_is_inside.store(false, Release);
        }
    }
}

impl Default for BiasedLock {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use loom::cell::Cell;
    use loom::sync::Arc;
    use loom::thread;

    use super::*;

    #[derive(Default)]
    struct Counter {
        lock: BiasedLock,
        /// `loom` fails a test in which two accesses to it are not ordered.
        count: Cell<usize>,
    }

    // SAFETY: that the lock makes this so is what the tests check.
    unsafe impl Sync for Counter {}

    impl Counter {
        fn add(&self, thread: usize) -> usize {
            assert!(self.lock.acquire(thread));
            assert!(!self.lock.acquire(thread), "it is re-entrant");
            let count = self.count.get() + 1;
            self.count.set(count);
            // SAFETY: it was acquired above.
            unsafe { self.lock.release(false) };
            count
        }
    }

    /// Thread 1 enters three times, and each of the others once.
    fn explore(others: usize, preemptions: usize) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(preemptions);
        model.check(move || {
            let counter = Arc::new(Counter::default());
            let threads: Vec<_> = (0..others)
                .map(|index| (index + 2, counter.clone()))
                .map(|(name, counter)| thread::spawn(move || counter.add(name)))
                .collect();
            counter.add(1);
            counter.add(1);
            threads.into_iter().for_each(|thread| _ = thread.join().unwrap());
            assert_eq!(counter.add(1), 3 + others);
            assert!(counter.lock.is_shared());
        });
    }

    #[test]
    fn the_favourite_and_a_newcomer_exclude_each_other() {
        explore(1, 4);
    }

    #[test]
    fn so_do_two_newcomers() {
        explore(2, 1);
    }
}
