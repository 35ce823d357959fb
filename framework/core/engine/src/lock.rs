//! The library lock, which lets core and the components be single-threaded code.
//!
//! Below `MPI_THREAD_MULTIPLE` it is never taken. Otherwise it is biased: the first thread enters
//! with plain stores, until a second thread appears and pays once to end that privilege. It is
//! re-entrant, for callbacks, and a wait gives it up between polls.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::time::Duration;

use parking_lot::RawMutex;
use parking_lot::lock_api::{RawMutex as _, RawMutexFair as _};
use rustix::thread::{MembarrierCommand, membarrier};

const NOBODY: usize = 0;

/// The thread that is inside the library.
static HOLDER: AtomicUsize = AtomicUsize::new(NOBODY);
/// The first thread that ever entered.
static FAVOURITE: AtomicUsize = AtomicUsize::new(NOBODY);
/// Whether that thread is inside without the mutex.
static FAVOURITE_INSIDE: AtomicBool = AtomicBool::new(false);
/// Whether a second thread has appeared, so that all must take the mutex.
static SHARED: AtomicBool = AtomicBool::new(false);
static MUTEX: RawMutex = RawMutex::INIT;
static HOLDS_MUTEX: Global<Cell<bool>> = Global::new(Cell::new(false));

/// Process-wide state, which only code that runs inside [`enter`](crate::enter) may touch.
pub struct Global<T>(T);

// SAFETY: one thread at a time is inside `enter`, by the lock or by the user's thread level.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for Global<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// Takes the lock. Returns false if this thread holds it already.
#[inline]
pub(crate) fn acquire() -> bool {
    let thread = current_thread();
    if HOLDER.load(Relaxed) == thread {
        return false;
    }
    if FAVOURITE.load(Relaxed) != thread || !enter_as_favourite() {
        acquire_mutex(thread);
    }
    HOLDER.store(thread, Relaxed);
    true
}

#[inline]
fn enter_as_favourite() -> bool {
    FAVOURITE_INSIDE.store(true, Relaxed);
    // The thread that sets `SHARED` supplies the processor's half of this fence.
    compiler_fence(SeqCst);
    let is_alone = !SHARED.load(Relaxed);
    if !is_alone {
        FAVOURITE_INSIDE.store(false, Release);
    }
    is_alone
}

#[inline(never)]
fn acquire_mutex(thread: usize) {
    MUTEX.lock();
    if FAVOURITE.load(Relaxed) == NOBODY {
        FAVOURITE.store(thread, Relaxed);
    } else if !SHARED.load(Relaxed) {
        end_favour();
    }
    HOLDS_MUTEX.set(true);
}

#[cold]
fn end_favour() {
    SHARED.store(true, SeqCst);
    let fenced = membarrier(MembarrierCommand::RegisterPrivateExpedited)
        .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited));
    if fenced.is_err() {
        // Where the call is filtered out, wait far longer than any store stays buffered.
        std::thread::sleep(Duration::from_millis(20));
    }
    while FAVOURITE_INSIDE.load(Acquire) {
        std::thread::yield_now();
    }
}

/// Gives up the lock, which this thread holds.
#[inline]
pub(crate) fn release() {
    HOLDER.store(NOBODY, Relaxed);
    if HOLDS_MUTEX.replace(false) {
        // SAFETY: this thread locked it.
        unsafe { MUTEX.unlock() }
    } else {
        FAVOURITE_INSIDE.store(false, Release);
    }
}

/// Whether more than one thread has used the library.
#[inline]
pub(crate) fn is_shared() -> bool {
    SHARED.load(Relaxed)
}

/// Runs `pause`, which must touch nothing of the library's, and lets other threads in meanwhile.
pub fn unlocked<R>(pause: impl FnOnce() -> R) -> R {
    if HOLDER.load(Relaxed) != current_thread() {
        return pause();
    }
    if HOLDS_MUTEX.replace(false) {
        HOLDER.store(NOBODY, Relaxed);
        // SAFETY: this thread locked it. A fair unlock keeps a polling thread from starving the
        // others.
        unsafe { MUTEX.unlock_fair() }
    } else {
        release();
    }
    let result = pause();
    acquire();
    result
}

/// A number that no other live thread has.
#[inline]
pub fn current_thread() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}
