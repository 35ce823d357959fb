//! Mutexes for what the whole process shares, and mostly one thread uses.
#![allow(unsafe_code)]

use std::cell::{RefCell, RefMut};
use std::ops::{Deref, DerefMut};

use tessera_sdk::current_thread;
use tessera_sync::BiasedLock;

/// It takes no atomic instruction while one thread keeps coming back. It is several cache lines
/// long, and slow to pass to another thread for the first time, so it suits what lives long.
#[derive(Default)]
pub struct BiasedMutex<T> {
    lock: BiasedLock,
    value: RefCell<T>,
}

// SAFETY: the value is reached only under the lock.
unsafe impl<T: Send> Sync for BiasedMutex<T> {}

/// The same for small objects that are seldom busy. One lock serves them all, so it takes no room.
#[derive(Default)]
pub struct CommonMutex<T>(RefCell<T>);

// SAFETY: as above.
unsafe impl<T: Send> Sync for CommonMutex<T> {}

pub struct Guard<'a, T: ?Sized> {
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
        Guard::new(&self.lock, &self.value)
    }
}

impl<T> CommonMutex<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// Its holder must wait for nothing, since all the others are locked too.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        static LOCK: BiasedLock = BiasedLock::new();
        Guard::new(&LOCK, &self.0)
    }
}

impl<'a, T> Guard<'a, T> {
    #[inline(always)]
    fn new(lock: &'a BiasedLock, value: &'a RefCell<T>) -> Self {
        lock.acquire(current_thread());
        Self { _locked: Locked(lock), value: value.borrow_mut() }
    }

    /// Keeps the lock for a part of the value, if there is one.
    #[inline(always)]
    pub fn part<U: ?Sized>(
        self,
        find: impl FnOnce(&mut T) -> Option<&mut U>,
    ) -> Option<Guard<'a, U>> {
        let Self { value, _locked } = self;
        let value = RefMut::filter_map(value, find).ok()?;
        Some(Guard { value, _locked })
    }
}

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this thread has acquired it, since a guard cannot pass to another.
        unsafe { self.0.release(|| true) }
    }
}

impl<T: ?Sized> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: ?Sized> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
