//! The guards during which a window may be used.

use std::ffi::c_int;
use std::ops::{Deref, DerefMut};
use std::slice;

use super::Window;
use crate::buffer::Span;
use crate::error::{Result, check, ensure};
use crate::op::{Integer, Predefined};
use crate::plain::Element;
use crate::raw::*;
use crate::{Plain, job};

#[derive(Clone, Copy, Debug)]
pub(super) enum Access {
    One { rank: usize, kind: c_int },
    All { is_collective: bool },
}

/// A time during which this rank may reach the elements of a [`Window`].
///
/// Each call names a rank and the index of an element there, and is done with its buffer when it
/// returns. What it writes is at that rank by the next [`flush`](Self::flush), or when the epoch
/// closes. Elements that several ranks use at once get unspecified values, unless all only read
/// them, or all update them atomically with the same operation.
///
/// ```
/// use tessera_mpi::{Window, op};
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let mut window = Window::<u64>::new(world, 3)?;
/// let epoch = window.lock_all()?;
/// epoch.update(0, 1, &[10, 20], op::Sum)?;
/// let is_first = epoch.compare_and_swap(0, 0, 0, 1)? == 0;
/// epoch.flush()?;
/// assert!(epoch.fetch_and_update(0, 2, 0, op::Sum)? >= 20);
/// epoch.close()?;
/// assert_eq!(world.all_reduce(u8::from(is_first), op::Sum)?, 1);
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct Epoch<'a, T> {
    window: &'a mut Window<T>,
}

/// This rank's own elements of a [`Window`], locked. It dereferences to them.
#[derive(Debug)]
pub struct Local<'a, T>(Epoch<'a, T>);

impl<'a, T: Plain> Epoch<'a, T> {
    /// Writes `data` to a rank's elements, from `index` on.
    pub fn put(&self, rank: usize, index: usize, data: &[T]) -> Result<()> {
        let (from, datatype, window) = (Span::of(data).address, T::DATATYPE, self.window.raw);
        // SAFETY: the count is the slice's.
        unsafe {
            self.access(rank, index, data.len(), |rank, at, count| {
                MPI_Put_c(from, count, datatype, rank, at, count, datatype, window)
            })
        }
    }

    /// Fills `room` from a rank's elements, from `index` on.
    pub fn get(&self, rank: usize, index: usize, room: &mut [T]) -> Result<()> {
        let (into, datatype, window) = (Span::of_mut(room), T::DATATYPE, self.window.raw);
        // SAFETY: the count is the slice's.
        unsafe {
            self.access(rank, index, into.len, |rank, at, count| {
                MPI_Get_c(into.address, count, datatype, rank, at, count, datatype, window)
            })
        }
    }

    /// Combines `data` into a rank's elements, from `index` on. Each number changes atomically.
    pub fn update<O: Predefined<T>>(
        &self,
        rank: usize,
        index: usize,
        data: &[T],
        _op: O,
    ) -> Result<()> {
        let (from, datatype, window) = (Span::of(data).address, T::DATATYPE, self.window.raw);
        // SAFETY: the count is the slice's, and the operation suits the type.
        unsafe {
            self.access(rank, index, data.len(), |rank, at, count| {
                MPI_Accumulate_c(
                    from,
                    count,
                    datatype,
                    rank,
                    at,
                    count,
                    datatype,
                    O::HANDLE,
                    window,
                )
            })
        }
    }

    /// Combines `value` into one element atomically, and gives what that was before.
    pub fn fetch_and_update<O>(&self, rank: usize, index: usize, value: T, _op: O) -> Result<T>
    where
        O: Predefined<T>,
    {
        let (mut before, datatype, op, window) = (value, T::DATATYPE, O::HANDLE, self.window.raw);
        let (from, into) = ((&raw const value).cast(), (&raw mut before).cast());
        // SAFETY: each buffer is one element, and the operation suits the type.
        unsafe {
            self.access(rank, index, 1, |rank, at, count| match count {
                1 => MPI_Fetch_and_op(from, into, datatype, rank, at, op, window),
                _ => MPI_Get_accumulate_c(
                    from, count, datatype, into, count, datatype, rank, at, count, datatype, op,
                    window,
                ),
            })
        }?;
        Ok(before)
    }

    /// Stores `new` in one integer if that is `expected`, atomically, and gives what it was before.
    pub fn compare_and_swap(&self, rank: usize, index: usize, expected: T, new: T) -> Result<T>
    where
        T: Integer,
    {
        const { assert!(T::UNITS == 1, "an array cannot be compared and swapped atomically") };
        let (mut before, datatype, window) = (new, T::DATATYPE, self.window.raw);
        let (from, like) = ((&raw const new).cast(), (&raw const expected).cast());
        let into = (&raw mut before).cast();
        // SAFETY: each buffer is one integer.
        unsafe {
            self.access(rank, index, 1, |rank, at, _| {
                MPI_Compare_and_swap(from, like, into, datatype, rank, at, window)
            })
        }?;
        Ok(before)
    }

    /// Returns when all that this epoch has written is at its ranks.
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the window has an epoch of locks.
        check(unsafe { MPI_Win_flush_all(self.window.raw) })
    }

    /// Completes and ends the epoch. Dropping it does too, but then a failure ends the job.
    pub fn close(self) -> Result<()> {
        self.window.close_epoch()
    }

    pub(super) fn new(window: &'a mut Window<T>) -> Self {
        Self { window }
    }

    /// Checks a target, which a library need not, and completes the operation here.
    ///
    /// # Safety
    ///
    /// Given a rank, a displacement and a count, `start` must make a valid one-sided call.
    #[inline]
    unsafe fn access(
        &self,
        rank: usize,
        index: usize,
        len: usize,
        start: impl FnOnce(c_int, MPI_Aint, MPI_Count) -> c_int,
    ) -> Result<()> {
        let (window, element) = (&*self.window, Element::of::<T>());
        let target = window.communicator.handle.rank(rank)?;
        if let Some(Access::One { rank: locked, .. }) = window.access {
            ensure!(rank == locked, Epoch, "this epoch is on rank {locked}, not on rank {rank}");
        }
        let [offset, bytes] = window.extents[rank];
        let (end, has) = (index.saturating_add(len), bytes / element.size);
        ensure!(
            end <= has,
            Argument,
            "rank {rank} has {has} elements, so {index}..{end} is outside"
        );
        check(start(target, (offset + index * element.size) as MPI_Aint, element.count(len)))?;
        // SAFETY: the rank is locked.
        check(unsafe { MPI_Win_flush_local(target, window.raw) })
    }
}

impl<T> Drop for Epoch<'_, T> {
    fn drop(&mut self) {
        job::check_drop("closing an epoch", self.window.close_epoch());
    }
}

impl<'a, T> Local<'a, T> {
    /// The epoch holds this rank's own exclusive lock.
    pub(super) fn new(epoch: Epoch<'a, T>) -> Self {
        Self(epoch)
    }
}

impl<T> Deref for Local<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are aligned and initialised, and the lock keeps other ranks out.
        unsafe { slice::from_raw_parts(self.0.window.start, self.0.window.len) }
    }
}

impl<T> DerefMut for Local<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the elements are aligned and initialised, and the lock keeps other ranks out.
        unsafe { slice::from_raw_parts_mut(self.0.window.start, self.0.window.len) }
    }
}
