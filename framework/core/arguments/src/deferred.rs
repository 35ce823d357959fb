//! Arguments that the binding cannot convert beforehand, because only the procedure knows how long
//! they are, whether this rank has to give them at all, or which of their elements it needs.
#![allow(unsafe_code)]

use smallvec::SmallVec;
use tessera_sdk::Result;

use crate::RequestId;

/// An array that takes no allocation while it is short.
pub type List<T> = SmallVec<[T; 8]>;

/// An input array of the user's.
pub type Array<'a, T> = &'a dyn ReadArray<T>;

/// An output array of the user's.
pub type OutArray<'a, T> = &'a dyn WriteArray<T>;

/// An argument that only the root has to give. Call it there, and nowhere else.
pub type AtRoot<'a, T> = &'a dyn Fn() -> Result<T>;

/// Stores an output after its call has returned.
pub type Later<T> = Box<dyn FnOnce(T) -> Result<()>>;

pub trait ReadArray<T> {
    /// The first `len` elements. A null array is an error, unless `len` is zero.
    fn read(&self, len: usize) -> Result<List<T>>;

    /// Fails if [`read`](Self::read) would.
    fn check(&self, len: usize) -> Result<()>;

    /// # Safety
    /// A greater length has passed the check.
    unsafe fn get(&self, index: usize) -> T;
}

impl<T> dyn ReadArray<T> + '_ {
    /// As [`read`](ReadArray::read), with no copy.
    #[inline(always)]
    pub fn iter(&self, len: usize) -> Result<impl ExactSizeIterator<Item = T>> {
        // SAFETY: each index is below the length that was checked.
        self.check(len).map(|()| (0..len).map(|index| unsafe { self.get(index) }))
    }
}

pub trait WriteArray<T> {
    /// Stores the first elements, unless the user asked for the array to be ignored.
    fn write(&self, values: &[T]);
}

/// An element of the user's array of requests, where it lies. A call that finishes one of many requests
/// thus converts few.
pub trait RequestSlot {
    fn is_null(&self) -> bool;

    fn get(&self) -> RequestId;

    fn set(&self, request: RequestId);

    /// Lets `change` have the handle. It is stored only if it differs, as some arrays are read-only.
    #[inline(always)]
    fn update<R>(&self, change: impl FnOnce(&mut RequestId) -> R) -> R {
        let (old, mut new) = (self.get(), self.get());
        let outcome = change(&mut new);
        if new != old {
            self.set(new);
        }
        outcome
    }
}
