//! A reference to an object that all workers share.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// Like an `Arc`, with fewer atomic instructions. The last reference takes none to drop, and those to
/// a permanent object are not counted. Threads that all use `MPI_INT` would otherwise fight over its count.
pub struct Shared<T>(NonNull<Counted<T>>, PhantomData<T>);

/// The value comes first, so that reaching it takes no addition.
#[repr(C)]
pub(super) struct Counted<T> {
    value: T,
    is_permanent: bool,
    /// Each reference takes memory, so this cannot overflow.
    references: AtomicUsize,
}

// SAFETY: as for an `Arc`.
unsafe impl<T: Send + Sync> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T> Shared<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        Self::boxed(value, false)
    }

    /// Makes one that is never freed.
    pub fn permanent(value: T) -> Self {
        Self::boxed(value, true)
    }

    #[inline]
    fn boxed(value: T, is_permanent: bool) -> Self {
        let counted = Counted { is_permanent, references: AtomicUsize::new(1), value };
        Self(NonNull::from(Box::leak(Box::new(counted))), PhantomData)
    }

    /// The object, if it is permanent.
    pub fn as_static(this: &Self) -> Option<&'static T> {
        // SAFETY: it is never freed.
        this.counted().is_permanent.then_some(unsafe { &this.0.as_ref().value })
    }

    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        this.0 == other.0
    }

    pub(super) fn into_raw(this: Self) -> *mut Counted<T> {
        ManuallyDrop::new(this).0.as_ptr()
    }

    /// # Safety
    /// It came from [`into_raw`](Self::into_raw), and the result takes over that reference.
    #[inline(always)]
    pub(super) unsafe fn from_raw(raw: NonNull<Counted<T>>) -> Self {
        Self(raw, PhantomData)
    }

    #[inline(always)]
    fn counted(&self) -> &Counted<T> {
        // SAFETY: this reference keeps it.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Shared<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        if !self.counted().is_permanent {
            std::hint::cold_path();
            self.counted().references.fetch_add(1, Relaxed);
        }
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for Shared<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        unsafe fn release<T>(counted: NonNull<Counted<T>>) {
            // SAFETY: the caller gives up a reference. Only a reference makes another, so the last
            // one meets no other thread.
            unsafe {
                let references = &(*counted.as_ptr()).references;
                if references.load(Acquire) == 1 || references.fetch_sub(1, AcqRel) == 1 {
                    drop(Box::from_raw(counted.as_ptr()));
                }
            }
        }
        if !self.counted().is_permanent {
            // SAFETY: it is not used again.
            unsafe { release(self.0) }
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.counted().value
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::Shared;

    #[test]
    fn the_last_of_several_threads_drops_the_value_once() {
        let witness = Arc::new(());
        for _ in 0..100 {
            let shared = Shared::new(witness.clone());
            std::thread::scope(|scope| {
                for own in [shared.clone(), shared.clone(), shared] {
                    scope.spawn(move || assert!(Arc::strong_count(&own.clone()) == 2));
                }
            });
            assert_eq!(Arc::strong_count(&witness), 1);
        }
    }
}
