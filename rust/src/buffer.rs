//! The memory that a call reads or writes.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use crate::Plain;
use crate::blocks::Partition;

/// Consecutive plain elements that a [`Call`](crate::Call) can read: a slice, an array, a `Vec`, a
/// `Box` or `Arc` of a slice, [`Blocks`](crate::Blocks), or a reference to one of those.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// // Many requests can read the same memory.
/// let table: std::sync::Arc<[f32]> = [1.0, 2.0].into();
/// for rank in 0..world.size() {
///     world.peer(rank).send_from(table.clone()).start()?;
/// }
/// for rank in 0..world.size() {
///     assert_eq!(world.peer(rank).receive::<f32>()?.0, [1.0, 2.0]);
/// }
/// # Ok(()) });
/// ```
///
/// # Safety
///
/// [`memory`](Self::memory) must give initialised elements, which stay valid until the value is
/// moved, dropped or mutably borrowed. No Rust code may write to them meanwhile.
pub unsafe trait Buffer {
    /// The type of the elements.
    type Item: Plain;

    /// Where the elements are.
    fn memory(&self) -> *const [Self::Item];

    #[doc(hidden)]
    #[inline]
    fn partition(&self) -> Option<&Partition> {
        None
    }
}

/// A [`Buffer`] that a call can also write to.
///
/// # Safety
///
/// [`memory_mut`](Self::memory_mut) must give the same elements as [`Buffer::memory`], and allow
/// writing to them. No Rust code may reach them except through this value.
pub unsafe trait BufferMut: Buffer {
    /// Where the elements are.
    fn memory_mut(&mut self) -> *mut [Self::Item];
}

macro_rules! slices {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        // SAFETY: the pointer comes from a borrow of the elements.
        unsafe impl<T: Plain, $($generics)*> Buffer for $type {
            type Item = T;

            #[inline]
            fn memory(&self) -> *const [T] {
                &self[..]
            }
        }
    )*};
}

macro_rules! mutable_slices {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        // SAFETY: the pointer comes from an exclusive borrow of the elements.
        unsafe impl<T: Plain, $($generics)*> BufferMut for $type {
            #[inline]
            fn memory_mut(&mut self) -> *mut [T] {
                &mut self[..]
            }
        }
    )*};
}

slices!([] [T], [const N: usize] [T; N], [] Vec<T>, [] Box<[T]>, [] Arc<[T]>);
mutable_slices!([] [T], [const N: usize] [T; N], [] Vec<T>, [] Box<[T]>);

macro_rules! references {
    ($($type:ty),*) => {$(
        // SAFETY: the buffer stays borrowed for as long as the reference lives.
        unsafe impl<B: Buffer + ?Sized> Buffer for $type {
            type Item = B::Item;

            #[inline]
            fn memory(&self) -> *const [B::Item] {
                (**self).memory()
            }

            #[inline]
            fn partition(&self) -> Option<&Partition> {
                (**self).partition()
            }
        }
    )*};
}

references!(&B, &mut B);

// SAFETY: the buffer stays exclusively borrowed for as long as the reference lives.
unsafe impl<B: BufferMut + ?Sized> BufferMut for &mut B {
    #[inline]
    fn memory_mut(&mut self) -> *mut [B::Item] {
        (**self).memory_mut()
    }
}

/// A buffer as C gets it. It does not borrow the buffer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub address: *mut c_void,
    pub len: usize,
    pub blocks: Option<crate::blocks::Lists>,
}

impl Span {
    pub const EMPTY: Self = Self { address: ptr::null_mut(), len: 0, blocks: None };

    #[inline]
    pub fn of(buffer: &(impl Buffer + ?Sized)) -> Self {
        let (blocks, memory) = (buffer.partition().map(Partition::lists), buffer.memory());
        Self { address: address(memory.cast_mut()), len: memory.len(), blocks }
    }

    #[inline]
    pub fn of_mut(buffer: &mut (impl BufferMut + ?Sized)) -> Self {
        let (blocks, memory) = (buffer.partition().map(Partition::lists), buffer.memory_mut());
        Self { address: address(memory), len: memory.len(), blocks }
    }
}

/// An empty slice of bytes is at address 1, which MPI would take for `MPI_IN_PLACE`.
#[inline]
fn address<T>(memory: *mut [T]) -> *mut c_void {
    if align_of::<T>() == 1 && memory.is_empty() { ptr::null_mut() } else { memory.cast() }
}
