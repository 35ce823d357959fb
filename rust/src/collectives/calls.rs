//! The collectives on the caller's buffers.

use crate::call::procedures;
use crate::op::Operation;
use crate::{Buffer, BufferMut, Call, Communicator};

/// # Collectives on your buffers
///
/// Each gives a [`Call`], to run, start or persist. The ranks must agree on the lengths.
///
/// A buffer with a part for each rank is cut into equal parts, unless it is
/// [`Blocks`](crate::Blocks). Then it must be that on every rank. A buffer that only the root uses
/// may be empty on the others.
///
/// ```
/// use tessera_mpi::{Blocks, op};
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let (rank, size) = (world.rank(), world.size());
/// let mut pairs = vec![0; 2 * size];
/// world.all_gather_into(&[rank, rank], &mut pairs).run()?;
///
/// let mut runs = Blocks::new(vec![0; size * (size + 1) / 2], 1..=size)?;
/// world.all_gather_into(vec![rank; rank + 1], &mut runs).run()?;
/// assert_eq!(runs.block(size - 1), vec![size - 1; size]);
///
/// world.all_reduce_in_place(&mut pairs, op::Sum).run()?;
/// assert_eq!(pairs[2 * rank], rank * size);
/// # Ok(()) });
/// ```
impl Communicator {
    /// Describes a barrier, which is done once every rank has started it.
    #[inline]
    pub fn barrier_call(&self) -> Call<'_, ()> {
        Call::without_data(self.any_peer(), procedures::barrier)
    }

    /// Describes copying the root's `buffer` to every other rank's.
    #[inline]
    pub fn broadcast_into<B: BufferMut>(&self, root: usize, buffer: B) -> Call<'_, B> {
        Call::writing(self.peer(root), buffer, procedures::broadcast)
    }

    /// Describes copying each rank's `data` to its part of the root's `room`.
    #[inline]
    pub fn gather_into<S: Buffer, R>(&self, root: usize, data: S, room: R) -> Call<'_, (S, R)>
    where
        R: BufferMut<Item = S::Item>,
    {
        Call::moving(self.peer(root), data, room, procedures::gather)
    }

    /// Describes copying each rank's part of the root's `data` to that rank's `room`.
    #[inline]
    pub fn scatter_into<S: Buffer, R>(&self, root: usize, data: S, room: R) -> Call<'_, (S, R)>
    where
        R: BufferMut<Item = S::Item>,
    {
        Call::moving(self.peer(root), data, room, procedures::scatter)
    }

    /// Describes copying each rank's `data` to its part of every rank's `room`.
    #[inline]
    pub fn all_gather_into<S: Buffer, R>(&self, data: S, room: R) -> Call<'_, (S, R)>
    where
        R: BufferMut<Item = S::Item>,
    {
        Call::moving(self.any_peer(), data, room, procedures::all_gather)
    }

    /// Describes copying part `j` of rank `i`'s `data` to part `i` of rank `j`'s `room`.
    #[inline]
    pub fn all_to_all_into<S: Buffer, R>(&self, data: S, room: R) -> Call<'_, (S, R)>
    where
        R: BufferMut<Item = S::Item>,
    {
        Call::moving(self.any_peer(), data, room, procedures::all_to_all)
    }

    /// Describes combining the ranks' `data`, element by element, into the root's `room`.
    #[inline]
    pub fn reduce_into<S: Buffer, R: BufferMut<Item = S::Item>>(
        &self,
        root: usize,
        data: S,
        room: R,
        op: impl Operation<S::Item>,
    ) -> Call<'_, (S, R)> {
        Call::moving(self.peer(root), data, room, procedures::reduce).reducing(op.into_reduction())
    }

    /// Describes combining the ranks' `data`, element by element, into every rank's `room`.
    #[inline]
    pub fn all_reduce_into<S: Buffer, R: BufferMut<Item = S::Item>>(
        &self,
        data: S,
        room: R,
        op: impl Operation<S::Item>,
    ) -> Call<'_, (S, R)> {
        let call = Call::moving(self.any_peer(), data, room, procedures::all_reduce);
        call.reducing(op.into_reduction())
    }

    /// Describes replacing each rank's `buffer` with the combination of them all.
    #[inline]
    pub fn all_reduce_in_place<B: BufferMut>(
        &self,
        buffer: B,
        op: impl Operation<B::Item>,
    ) -> Call<'_, B> {
        let call = Call::writing(self.any_peer(), buffer, procedures::all_reduce_in_place);
        call.reducing(op.into_reduction())
    }

    /// Describes combining the `data` of the ranks up to and including this one into `room`.
    #[inline]
    pub fn scan_into<S: Buffer, R: BufferMut<Item = S::Item>>(
        &self,
        data: S,
        room: R,
        op: impl Operation<S::Item>,
    ) -> Call<'_, (S, R)> {
        Call::moving(self.any_peer(), data, room, procedures::scan).reducing(op.into_reduction())
    }

    /// Describes combining the `data` of the ranks before this one into `room`, whose elements
    /// mean nothing on rank 0.
    #[inline]
    pub fn exclusive_scan_into<S: Buffer, R: BufferMut<Item = S::Item>>(
        &self,
        data: S,
        room: R,
        op: impl Operation<S::Item>,
    ) -> Call<'_, (S, R)> {
        let call = Call::moving(self.any_peer(), data, room, procedures::exclusive_scan);
        call.reducing(op.into_reduction())
    }

    /// Describes combining the ranks' `data`, with each rank's part of the result in its `room`.
    #[inline]
    pub fn reduce_scatter_into<S: Buffer, R: BufferMut<Item = S::Item>>(
        &self,
        data: S,
        room: R,
        op: impl Operation<S::Item>,
    ) -> Call<'_, (S, R)> {
        let call = Call::moving(self.any_peer(), data, room, procedures::reduce_scatter);
        call.reducing(op.into_reduction())
    }
}
