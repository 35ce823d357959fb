//! The way into the library, for every MPI call.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tessera_sdk::Result;

use crate::{instance, lock, progress};

/// Whether MPI is running for one thread at a time, so that a call needs no lock and no check.
static IS_DIRECT: AtomicBool = AtomicBool::new(false);
static IS_UNDISTURBED: AtomicBool = AtomicBool::new(false);
static ALWAYS_LOCKS: AtomicBool = AtomicBool::new(false);

/// When a procedure may be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// At any time.
    Nothing,
    /// While the world model or a session is initialised.
    Instance,
}

/// Runs the body of a procedure, as the only thread in the library.
#[inline(always)]
pub fn enter<R>(needs: Needs, body: impl FnOnce() -> Result<R>) -> Result<R> {
    let took_lock = !IS_DIRECT.load(Relaxed) && lock_and_check(needs)?;
    let result = body();
    if took_lock {
        leave();
    }
    result
}

/// The same, for a caller that expects to need the lock.
#[inline(always)]
pub fn enter_locked<R>(body: impl FnOnce() -> R) -> R {
    let took_lock = lock::acquire();
    let result = body();
    if took_lock {
        leave();
    }
    result
}

/// Whether a procedure may run without [`enter`], and a wait in it would run nothing but the pml.
/// Neither another thread nor a user's callback could then free an object during the wait.
#[inline(always)]
pub fn is_undisturbed() -> bool {
    IS_UNDISTURBED.load(Relaxed)
}

/// Whether other threads may be waiting for the lock, in order to communicate.
#[inline]
pub(crate) fn threads_take_turns() -> bool {
    lock::is_shared() && !IS_DIRECT.load(Relaxed)
}

pub(crate) fn update_undisturbed() {
    IS_UNDISTURBED.store(IS_DIRECT.load(Relaxed) && progress::has_only_the_pml(), Relaxed);
}

#[cold]
#[inline(never)]
fn lock_and_check(needs: Needs) -> Result<bool> {
    // Between hooks every call comes this way, and so it saves no registers.
    if lock::is_held() && instance::is_running() { Ok(false) } else { acquire_and_check(needs) }
}

#[inline(never)]
fn acquire_and_check(needs: Needs) -> Result<bool> {
    let took_lock = lock::acquire();
    if needs == Needs::Instance && !instance::is_running() {
        let error = instance::not_running();
        if took_lock {
            lock::release();
        }
        return Err(error);
    }
    Ok(took_lock)
}

#[cold]
#[inline(never)]
fn leave() {
    // This call may have finished what another thread sleeps for.
    if threads_take_turns() {
        progress::wake_this_process();
    }
    lock::release();
}

pub(crate) fn set_direct(is_direct: bool) {
    IS_DIRECT.store(is_direct && !ALWAYS_LOCKS.load(Relaxed), Relaxed);
    update_undisturbed();
}

/// Makes every later call take the lock, for a tool that uses threads in a program that may not.
pub fn always_lock() {
    ALWAYS_LOCKS.store(true, Relaxed);
    set_direct(false);
}
