//! How components take part in the host's one wait loop.
//!
//! A waiting rank polls, then yields, then sleeps. Before it sleeps it raises a flag in shared
//! memory, arms every [`Progress`] source and polls once more. Its first sleep is short, so that a
//! peer that wrote just as the flag went up is seen too; that is why [`Doorbell::ring`] needs no
//! fence.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{interface, plain};

/// Something that the host polls whenever the program waits or tests.
///
/// - **Ownership.** The host keeps it until
///   [`Host::remove_progress`](crate::Host::remove_progress).
/// - **Threads.** Whichever thread waits polls it, or else the host's helper thread, one at a time.
/// - **Progress.** No method blocks or waits.
/// - **Errors.** It gives a failure to the operation concerned, or else [ends the
///   job](crate::HostHandle::abort).
#[interface]
pub trait Progress {
    /// Does whatever can be done without blocking, and says whether anything was.
    fn poll(&self) -> bool;

    /// Prepares for the process to sleep. Returns false if there is work that nothing would wake it
    /// for.
    fn arm(&self) -> bool {
        true
    }

    /// A file descriptor that ends the sleep when it becomes readable.
    fn descriptor(&self) -> Option<i32> {
        None
    }

    /// Whether it has something under way, such as a connection or a remote write, that may finish
    /// with no further call by any rank. No job is ended as deadlocked meanwhile.
    #[since(1)]
    fn has_work_under_way(&self) -> bool {
        false
    }
}

/// What a wait waits for: a borrowed closure that is called until it returns true.
#[plain]
pub struct Condition<'a> {
    state: *mut c_void,
    holds: unsafe extern "C" fn(*mut c_void) -> bool,
    borrows: PhantomData<&'a mut ()>,
}

impl<'a> Condition<'a> {
    /// Wraps a closure.
    #[inline]
    pub fn new<F: FnMut() -> bool>(closure: &'a mut F) -> Self {
        unsafe extern "C" fn holds<F: FnMut() -> bool>(state: *mut c_void) -> bool {
            // SAFETY: the state is the closure, which is still borrowed.
            unsafe { (*state.cast::<F>())() }
        }
        Self { state: std::ptr::from_mut(closure).cast(), holds: holds::<F>, borrows: PhantomData }
    }

    /// Calls the closure.
    #[inline]
    pub fn holds(&mut self) -> bool {
        // SAFETY: the function and the state belong together.
        unsafe { (self.holds)(self.state) }
    }
}

/// Wakes a process of this host if it sleeps in a wait. It stays valid until this process exits.
#[plain]
#[derive(Clone, Copy)]
pub struct Doorbell {
    asleep: &'static AtomicU32,
    wake: extern "C" fn(asleep: &'static AtomicU32),
}

impl Doorbell {
    /// For the host: `wake` is called when `asleep` is not zero.
    pub const fn new(asleep: &'static AtomicU32, wake: extern "C" fn(&'static AtomicU32)) -> Self {
        Self { asleep, wake }
    }

    /// Whether [`ring`](Doorbell::ring) would do anything, for a caller that keeps it out of line.
    #[inline(always)]
    pub fn is_needed(&self) -> bool {
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
        self.asleep.load(Ordering::Relaxed) != 0
    }

    /// Call this after writing something that the process may wait for. It costs one load unless it
    /// sleeps.
    #[inline(always)]
    pub fn ring(&self) {
        if self.is_needed() {
            std::hint::cold_path();
            (self.wake)(self.asleep);
        }
    }
}
