//! Arguments that the binding cannot convert beforehand, because only the procedure knows how long
//! they are or whether this rank has to give them at all.

use smallvec::SmallVec;
use tessera_sdk::Result;

/// An array that takes no allocation while it is short.
pub type List<T> = SmallVec<[T; 8]>;

/// An input array of the user's.
pub type Array<'a, T> = &'a dyn ReadArray<T>;

/// An output array of the user's.
pub type OutArray<'a, T> = &'a dyn WriteArray<T>;

/// An argument that only the root has to give. Call it there, and nowhere else.
pub type AtRoot<'a, T> = &'a dyn Fn() -> Result<T>;

pub trait ReadArray<T> {
    /// The first `len` elements. A null array is an error, unless `len` is zero.
    fn read(&self, len: usize) -> Result<List<T>>;
}

pub trait WriteArray<T> {
    /// Stores the first elements, unless the user asked for the array to be ignored.
    fn write(&self, values: &[T]);
}
