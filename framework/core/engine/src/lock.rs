//! The library lock, which lets core and the components be single-threaded code.
//!
//! Below `MPI_THREAD_MULTIPLE` it is never taken. It is re-entrant, for callbacks, and a wait gives
//! it up between polls.
#![allow(unsafe_code)]

use std::ops::Deref;

use tessera_sync::BiasedLock;

static LOCK: BiasedLock = BiasedLock::new();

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
    LOCK.acquire(current_thread())
}

/// Gives up the lock, which this thread holds.
#[inline]
pub(crate) fn release() {
    // SAFETY: only a caller for which `acquire` returned true gets here.
    unsafe { LOCK.release(false) }
}

/// Whether more than one thread has used the library.
#[inline]
pub(crate) fn is_shared() -> bool {
    LOCK.is_shared()
}

/// Runs `pause`, which must touch nothing of the library's, and lets other threads in meanwhile.
pub fn unlocked<R>(pause: impl FnOnce() -> R) -> R {
    if !LOCK.is_held_by(current_thread()) {
        return pause();
    }
    // SAFETY: this thread holds it. Fairness keeps a polling thread from starving the others.
    unsafe { LOCK.release(true) };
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
