//! Arguments that the binding cannot convert beforehand, because only the procedure knows how long
//! they are or whether this rank has to give them at all.

use tessera_sdk::{Result, fail};

use crate::Kind;

/// An input array of the user's. In a test, `&vec![1, 2]` is one.
pub type Array<'a, T> = &'a dyn ReadArray<T>;

/// An output array of the user's.
pub type OutArray<'a, T> = &'a dyn WriteArray<T>;

/// An argument that only the root has to give. Call it there, and nowhere else.
pub type AtRoot<'a, T> = &'a dyn Fn() -> Result<T>;

/// MPI_T's pointer to a handle, whose kind depends on the variable or event.
pub type BoundObject<'a> = &'a dyn ReadHandle;

pub trait ReadArray<T> {
    /// The first `len` elements. A null array is an error, unless `len` is zero.
    fn read(&self, len: usize) -> Result<Vec<T>>;
}

pub trait WriteArray<T> {
    /// Stores the first elements, unless the user asked for the array to be ignored.
    fn write(&self, values: &[T]);
}

pub trait ReadHandle {
    /// The bits of the handle, taken as one of this kind. A null pointer is an error.
    fn read(&self, kind: Kind) -> Result<u32>;
}

impl<T: Clone> ReadArray<T> for Vec<T> {
    fn read(&self, len: usize) -> Result<Vec<T>> {
        let Some(values) = self.get(..len) else {
            fail!(ARG, "the array has {} elements, but needs {len}", self.len());
        };
        Ok(values.to_vec())
    }
}
