//! A mutex for what the whole process shares, and mostly one thread uses.
#![allow(unsafe_code)]

use std::cell::{RefCell, RefMut};
use std::ops::{Deref, DerefMut};

use tessera_sdk::current_thread;
use tessera_sync::BiasedLock;

/// It takes no atomic instruction while one thread keeps coming back. It is several cache lines
/// long, and slow to pass to another thread for the first time, so it suits tables and not objects.
#[derive(Default)]
pub struct BiasedMutex<T> {
    lock: BiasedLock,
    value: RefCell<T>,
}

// SAFETY: the value is reached only under the lock.
unsafe impl<T: Send> Sync for BiasedMutex<T> {}

pub struct Guard<'a, T> {
    // Fields drop in this order.
    value: RefMut<'a, T>,
    _locked: Locked<'a>,
}

struct Locked<'a>(&'a BiasedLock);

impl<T> BiasedMutex<T> {
    pub const fn new(value: T) -> Self {
        Self { lock: BiasedLock::new(), value: RefCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        self.lock.acquire(current_thread());
        Guard { _locked: Locked(&self.lock), value: self.value.borrow_mut() }
    }
}

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this thread has acquired it, since a guard cannot pass to another.
        unsafe { self.0.release(|| true) }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
