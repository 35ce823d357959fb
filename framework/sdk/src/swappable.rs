//! A `static`'s reference to something that is chosen at run time.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// An atomic `Option<&'static T>`.
#[repr(transparent)]
#[derive(abi_stable::StableAbi)]
pub(crate) struct Swappable<T>(AtomicPtr<T>);

impl<T: Sync> Swappable<T> {
    pub(crate) const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: `set` stores only null or a reference that lives for ever.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    pub(crate) fn set(&self, target: Option<&'static T>) {
        self.0.store(target.map_or(ptr::null(), ptr::from_ref).cast_mut(), Ordering::Release);
    }
}
