//! A re-entrant lock that one favoured thread enters with plain stores.
//!
//! Any other thread takes a mutex, and pays once to end the favour. A thread that then takes the
//! mutex many times in a row is favoured in its turn. One thread may be a *guest*, which never is, and after
//! whose visits the others go on as if it had not come.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::platform::{AtomicUsize, Mutex, constant, heavy_fence, light_fence, pause};

/// A former favourite may still write to its count of entries, so each keeps a seat for good. Once
/// all are taken, further threads stay with the mutex.
const SEATS: usize = 8;
/// The seat of whoever holds the mutex.
const MUTEX_SEAT: usize = 0;
const NOBODY: usize = 0;
/// That many turns at the mutex cost about as much as ending a favour.
const TURNS_FOR_FAVOUR: usize = if cfg!(test) { 1 } else { 256 };

/// Each thread names itself by a multiple of 8 that is not zero, and that no other live thread has.
pub struct BiasedLock {
    /// The favoured thread, with its seat in the low bits.
    favourite: AtomicUsize,
    /// That seat alone, for the favourite's second look.
    favoured_seat: AtomicUsize,
    /// The thread that holds it or held it last, and the seat that it uses.
    last_holder: AtomicUsize,
    seat: AtomicUsize,
    /// The turns in a row that would make a thread the favourite. It is zero until a second thread
    /// has entered.
    turns_for_favour: AtomicUsize,
    guest: AtomicUsize,
    /// The last holder that was not the guest.
    last_regular: AtomicUsize,
    owners: [AtomicUsize; SEATS],
    busy: Busy,
}

/// What changes at each entry, apart from what other threads only read.
#[repr(align(64))]
struct Busy {
    /// How many times the thread in each seat has entered and not left.
    depths: [AtomicUsize; SEATS],
    waiting: AtomicUsize,
    turns: AtomicUsize,
    mutex: Mutex,
}

macro_rules! zeroes {
    () => {
        [zero(), zero(), zero(), zero(), zero(), zero(), zero(), zero()]
    };
}

constant! {
    fn zero() -> AtomicUsize {
        AtomicUsize::new(0)
    }
}

impl BiasedLock {
    constant! {
        pub fn new() -> Self {
            Self {
                favourite: zero(),
                favoured_seat: zero(),
                last_holder: zero(),
                seat: zero(),
                turns_for_favour: zero(),
                guest: zero(),
                last_regular: zero(),
                owners: zeroes!(),
                busy: Busy { depths: zeroes!(), waiting: zero(), turns: zero(), mutex: Mutex::new() },
            }
        }
    }

    #[inline]
    pub fn is_held_by(&self, thread: usize) -> bool {
        // A newcomer names itself before it sets its depth, so the second look exposes it.
        self.was_last_held_by(thread)
            && self.depth().load(Acquire) > 0
            && self.was_last_held_by(thread)
    }

    #[inline]
    pub fn was_last_held_by(&self, thread: usize) -> bool {
        self.last_holder.load(Relaxed) == thread
    }

    pub fn admit_guest(&self, thread: usize) {
        self.guest.store(thread, Relaxed);
    }

    /// Whether nobody held it a moment ago.
    pub fn seems_free(&self) -> bool {
        self.depth().load(Relaxed) == 0
    }

    /// Whether more than one thread has used it, apart from the guest.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.turns_for_favour.load(Relaxed) > 0
    }

    /// Whether another thread is waiting for it.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.busy.waiting.load(Relaxed) > 0
    }

    #[inline(always)]
    pub fn acquire(&self, thread: usize) {
        if !self.acquire_if_favoured(thread) {
            self.acquire_unfavoured(thread);
        }
    }

    #[inline(always)]
    pub fn acquire_if_favoured(&self, thread: usize) -> bool {
        let seat = self.favourite.load(Relaxed) ^ thread;
        if let Some(depth) = self.busy.depths.get(seat) {
            depth.store(depth.load(Relaxed) + 1, Relaxed);
            light_fence();
            if self.favoured_seat.load(Relaxed) == seat {
                return true;
            }
            std::hint::cold_path();
            depth.store(depth.load(Relaxed) - 1, Release);
        }
        false
    }

    #[cold]
    #[inline(never)]
    fn acquire_unfavoured(&self, thread: usize) {
        if !self.is_held_by(thread) {
            self.take_mutex(thread);
        }
        self.depth().store(self.depth().load(Relaxed) + 1, Release);
    }

    fn take_mutex(&self, thread: usize) {
        if !self.busy.mutex.try_lock() {
            self.waiting_for(|| self.busy.mutex.lock());
        }
        let favourite = self.favourite.load(Relaxed);
        if favourite != NOBODY {
            self.waiting_for(|| self.end_favour(favourite % SEATS));
        }
        if !self.was_last_held_by(thread) {
            if thread != self.guest.load(Relaxed) {
                let previous = self.last_regular.load(Relaxed);
                if ![NOBODY, thread].contains(&previous) && !self.is_shared() {
                    self.turns_for_favour.store(TURNS_FOR_FAVOUR, Relaxed);
                }
                self.last_regular.store(thread, Relaxed);
            }
            self.busy.turns.store(0, Relaxed);
            self.last_holder.store(thread, Relaxed);
        }
        if favourite != NOBODY {
            self.seat.store(MUTEX_SEAT, Release);
        }
    }

    fn waiting_for(&self, wait: impl FnOnce()) {
        self.busy.waiting.fetch_add(1, Relaxed);
        wait();
        self.busy.waiting.fetch_sub(1, Relaxed);
    }

    fn end_favour(&self, seat: usize) {
        self.favourite.store(NOBODY, Relaxed);
        self.favoured_seat.store(MUTEX_SEAT, Relaxed);
        if !heavy_fence() {
            self.turns_for_favour.store(usize::MAX, Relaxed);
        }
        let mut pauses = 0;
        while self.busy.depths[seat].load(Acquire) > 0 {
            pause(pauses);
            pauses += 1;
        }
    }

    /// Undoes one [`acquire`](Self::acquire). A thread that is about to give up the mutex first runs
    /// `on_leaving`, which says whether it may leave as the favourite from now on.
    ///
    /// # Safety
    /// This thread holds it.
    #[inline(always)]
    pub unsafe fn release(&self, on_leaving: impl FnOnce() -> bool) {
        let seat = self.seat.load(Relaxed);
        if seat == MUTEX_SEAT {
            // SAFETY: the caller vouches for it.
            return unsafe { self.release_unfavoured(on_leaving) };
        }
        // SAFETY: only seats are ever stored there.
        let depth = unsafe { self.busy.depths.get_unchecked(seat) };
        depth.store(depth.load(Relaxed) - 1, Release);
    }

    #[cold]
    #[inline(never)]
    unsafe fn release_unfavoured(&self, on_leaving: impl FnOnce() -> bool) {
        let depth = &self.busy.depths[MUTEX_SEAT];
        if depth.load(Relaxed) > 1 {
            return depth.store(depth.load(Relaxed) - 1, Release);
        }
        let turns = if on_leaving() { self.busy.turns.load(Relaxed) + 1 } else { 0 };
        self.busy.turns.store(turns, Relaxed);
        depth.store(0, Relaxed);
        if turns > self.turns_for_favour.load(Relaxed)
            && !self.was_last_held_by(self.guest.load(Relaxed))
        {
            self.favour(self.last_holder.load(Relaxed));
        }
        // SAFETY: the thread in this seat has locked it.
        unsafe { self.busy.mutex.unlock(false) }
    }

    #[cold]
    fn favour(&self, thread: usize) {
        self.busy.turns.store(0, Relaxed);
        let is_vacant = |&seat: &usize| [thread, NOBODY].contains(&self.owners[seat].load(Relaxed));
        if let Some(seat) = (MUTEX_SEAT + 1..SEATS).find(is_vacant) {
            self.owners[seat].store(thread, Relaxed);
            self.seat.store(seat, Release);
            self.favoured_seat.store(seat, Relaxed);
            self.favourite.store(thread | seat, Relaxed);
        }
    }

    /// Gives it up altogether while `pause` runs. A thread that waits gets it first.
    ///
    /// # Safety
    /// `thread` is this one, and holds it.
    #[inline]
    pub unsafe fn suspend<R>(&self, thread: usize, pause: impl FnOnce() -> R) -> R {
        let (seat, depth) = (self.seat.load(Relaxed), self.depth().load(Relaxed));
        self.depth().store(0, Release);
        if seat == MUTEX_SEAT {
            // SAFETY: the thread in this seat has locked it.
            unsafe { self.busy.mutex.unlock(true) }
        }
        let result = pause();
        self.acquire(thread);
        self.depth().store(depth, Release);
        result
    }

    #[inline(always)]
    fn depth(&self) -> &AtomicUsize {
        &self.busy.depths[self.seat.load(Acquire) % SEATS]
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
            assert!(!self.lock.is_held_by(thread));
            self.lock.acquire(thread);
            let count = self.count.get() + 1;
            self.count.set(count);
            // SAFETY: it was acquired above.
            unsafe { self.lock.release(|| true) };
            count
        }

        /// As a wait does, from two calls deep.
        fn add_after_a_pause(&self, thread: usize) {
            self.lock.acquire(thread);
            self.lock.acquire(thread);
            // SAFETY: it was acquired twice above.
            unsafe {
                self.lock.suspend(thread, || assert!(!self.lock.is_held_by(thread)));
                self.lock.release(|| true);
                self.count.set(self.count.get() + 1);
                self.lock.release(|| true);
            }
        }
    }

    /// Thread 8 is the favourite when `first` and the `others` begin. Together they add `total`.
    fn explore(preemptions: usize, first: fn(&Counter), others: &'static [usize], total: usize) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(preemptions);
        model.check(move || {
            let counter = Arc::new(Counter::default());
            counter.add(8);
            let threads: Vec<_> = (others.iter().zip([16, 24]))
                .map(|(&entries, name)| (entries, name, counter.clone()))
                .map(|(entries, name, counter)| {
                    thread::spawn(move || (0..entries).for_each(|_| _ = counter.add(name)))
                })
                .collect();
            first(&counter);
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            assert_eq!(counter.add(8), 2 + total);
            assert!(counter.lock.is_shared());
        });
    }

    #[test]
    fn the_favourite_and_a_newcomer_exclude_each_other() {
        explore(3, |counter| _ = counter.add(8), &[1], 2);
    }

    #[test]
    fn the_favour_comes_back_after_a_guest() {
        loom::model(|| {
            let counter = Arc::new(Counter::default());
            counter.lock.admit_guest(16);
            counter.add(8);
            let theirs = counter.clone();
            let guest = thread::spawn(move || theirs.add(16));
            counter.add(8);
            guest.join().unwrap();
            assert_eq!(counter.add(8), 4);
            assert!(!counter.lock.is_shared() && counter.lock.acquire_if_favoured(8));
        });
    }

    #[test]
    fn two_newcomers_exclude_each_other() {
        explore(1, |counter| _ = counter.add(8), &[1, 1], 3);
    }

    #[test]
    fn the_favour_passes_to_a_newcomer_and_ends_again() {
        explore(2, |counter| _ = counter.add(8), &[3], 4);
    }

    #[test]
    fn a_waiting_thread_hands_over_and_comes_back() {
        explore(2, |counter| counter.add_after_a_pause(8), &[1], 2);
    }
}
