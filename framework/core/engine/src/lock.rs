//! The library lock, which lets core and the components be single-threaded code.
//!
//! Below `MPI_THREAD_MULTIPLE` only hooks, MPI_T and info objects make calls take it. It is
//! re-entrant, for callbacks, and a wait gives it up between polls.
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

#[inline(always)]
pub(crate) fn is_held() -> bool {
    LOCK.is_held_by(current_thread())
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
    if !is_held() {
        return pause();
    }
    // SAFETY: this thread holds it. Fairness keeps a polling thread from starving the others.
    unsafe { LOCK.release(true) };
    let result = pause();
    acquire();
    result
}

/// A number that no other live thread has.
#[inline(always)]
pub fn current_thread() -> usize {
    let thread;
    // A call, or a thread-local in a shared library, would make each caller save its registers.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: by the ABI for thread-local storage, a thread's control block starts with its address.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) thread, options(pure, nomem, nostack, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: it has no preconditions.
    unsafe {
        thread = libc::pthread_self() as usize;
    }
    thread
}
