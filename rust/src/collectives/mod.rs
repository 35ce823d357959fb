//! The collectives that return their results, and work out the lengths for them.

mod calls;

use crate::error::{Result, ensure, error};
use crate::op::Operation;
use crate::plain::zeroed;
use crate::{Blocks, Buffer, Communicator, Plain};

/// # Collectives that return their result
///
/// The ranks may give different numbers of elements. A short exchange tells the others how many,
/// and of what type, before the data moves. What only the root gives or gets is an `Option`.
impl Communicator {
    /// Returns once every rank has called it.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.barrier_call().run()
    }

    /// Gives every rank a copy of the root's data.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let primes = world.broadcast(0, (world.rank() == 0).then_some(&[2, 3, 5][..]))?;
    /// assert_eq!(primes, [2, 3, 5]);
    /// # Ok(()) });
    /// ```
    pub fn broadcast<T: Plain>(&self, root: usize, data: Option<&[T]>) -> Result<Vec<T>> {
        let data = self.at_root(root, data)?;
        let mut header = [announce::<T>(data.map_or(0, <[T]>::len))];
        self.broadcast_into(root, &mut header).run()?;
        let len = announced::<T>(header[0])?;
        let mut copy = data.map_or_else(|| zeroed(len), |data| Ok(data.to_vec()))?;
        self.broadcast_into(root, &mut copy).run()?;
        Ok(copy)
    }

    /// Gives the root every rank's data.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// if let Some(all) = world.gather(0, &vec![1.0; world.rank() + 1])? {
    ///     assert_eq!(all.block(world.size() - 1).len(), world.size());
    /// }
    /// # Ok(()) });
    /// ```
    pub fn gather<T: Plain>(&self, root: usize, data: &[T]) -> Result<Option<Blocks<Vec<T>>>> {
        let is_root = self.rank() == root;
        let mut headers = vec![Header::default(); if is_root { self.size() } else { 0 }];
        self.gather_into(root, [announce::<T>(data.len())], &mut headers).run()?;
        let mut all = room_for(&headers)?;
        self.gather_into(root, data, &mut all).run()?;
        Ok(is_root.then_some(all))
    }

    /// Gives each rank its block of the root's data.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let shares = (0..world.size()).map(|rank| 0..=rank);
    /// let shares = (world.rank() == 0).then(|| tessera_mpi::Blocks::from_iter(shares));
    /// assert_eq!(world.scatter(0, shares.as_ref())?.len(), world.rank() + 1);
    /// # Ok(()) });
    /// ```
    pub fn scatter<B: Buffer>(
        &self,
        root: usize,
        data: Option<&Blocks<B>>,
    ) -> Result<Vec<B::Item>> {
        let data = self.at_root(root, data)?;
        let mut header = [Header::default()];
        let headers = data.map_or(Ok(Vec::new()), |data| announce_blocks(data, self.size()))?;
        self.scatter_into(root, headers, &mut header).run()?;
        let mut own = zeroed(announced::<B::Item>(header[0])?)?;
        match data {
            Some(data) => self.scatter_into(root, data, &mut own).run()?,
            None => self.scatter_into(root, Blocks::zeroed(&[])?, &mut own).run()?,
        }
        Ok(own)
    }

    /// Gives every rank every rank's data.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let ranks = world.all_gather(&[world.rank()])?;
    /// assert!(ranks.iter().copied().eq(0..world.size()));
    /// # Ok(()) });
    /// ```
    pub fn all_gather<T: Plain>(&self, data: &[T]) -> Result<Blocks<Vec<T>>> {
        let mut headers = vec![Header::default(); self.size()];
        self.all_gather_into([announce::<T>(data.len())], &mut headers).run()?;
        let mut all = room_for(&headers)?;
        self.all_gather_into(data, &mut all).run()?;
        Ok(all)
    }

    /// Sends each rank its block, and gives the blocks that the ranks sent here.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let letters = (0..world.size()).map(|to| format!("for rank {to}").into_bytes());
    /// let mail = world.all_to_all(&tessera_mpi::Blocks::from_iter(letters))?;
    /// assert_eq!(mail.block(0), format!("for rank {}", world.rank()).as_bytes());
    /// # Ok(()) });
    /// ```
    pub fn all_to_all<B: Buffer>(&self, data: &Blocks<B>) -> Result<Blocks<Vec<B::Item>>> {
        let mut headers = vec![Header::default(); self.size()];
        self.all_to_all_into(announce_blocks(data, self.size())?, &mut headers).run()?;
        let mut all = room_for(&headers)?;
        self.all_to_all_into(data, &mut all).run()?;
        Ok(all)
    }

    /// Combines every rank's value, for the root.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// if let Some(slowest) = world.reduce(0, 0.25, tessera_mpi::op::Max)? {
    ///     assert_eq!(slowest, 0.25);
    /// }
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn reduce<T: Plain>(
        &self,
        root: usize,
        value: T,
        op: impl Operation<T>,
    ) -> Result<Option<T>> {
        let mut result = [value];
        self.reduce_into(root, &[value], &mut result, op).run()?;
        Ok((self.rank() == root).then_some(result[0]))
    }

    /// Combines every rank's value, for all. The module [`op`](crate::op) has examples.
    #[inline]
    pub fn all_reduce<T: Plain>(&self, value: T, op: impl Operation<T>) -> Result<T> {
        let mut result = [value];
        self.all_reduce_into(&[value], &mut result, op).run()?;
        Ok(result[0])
    }

    /// Combines the values of the ranks up to and including this one.
    ///
    /// ```
    /// use tessera_mpi::op::Sum;
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let start = world.exclusive_scan(10, Sum)?.unwrap_or(0);
    /// assert_eq!((start, world.scan(10, Sum)?), (10 * world.rank(), 10 * world.rank() + 10));
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn scan<T: Plain>(&self, value: T, op: impl Operation<T>) -> Result<T> {
        let mut result = [value];
        self.scan_into(&[value], &mut result, op).run()?;
        Ok(result[0])
    }

    /// Combines the values of the ranks before this one, of which rank 0 has none.
    #[inline]
    pub fn exclusive_scan<T: Plain>(&self, value: T, op: impl Operation<T>) -> Result<Option<T>> {
        let mut result = [value];
        self.exclusive_scan_into(&[value], &mut result, op).run()?;
        Ok((self.rank() > 0).then_some(result[0]))
    }

    /// Combines the ranks' data element by element, and gives each rank its block of the result.
    /// All ranks must cut their data alike.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let votes = tessera_mpi::Blocks::from_iter(vec![[1, 0]; world.size()]);
    /// assert_eq!(world.reduce_scatter(&votes, tessera_mpi::op::Sum)?, [world.size(), 0]);
    /// # Ok(()) });
    /// ```
    pub fn reduce_scatter<B: Buffer>(
        &self,
        data: &Blocks<B>,
        op: impl Operation<B::Item>,
    ) -> Result<Vec<B::Item>> {
        let mut own = zeroed(data.blocks().nth(self.rank()).map_or(0, <[_]>::len))?;
        self.reduce_scatter_into(data, &mut own, op).run()?;
        Ok(own)
    }

    /// The root must give something. What another rank gives is ignored.
    pub(crate) fn at_root<T>(&self, root: usize, given: Option<T>) -> Result<Option<T>> {
        if self.rank() != root {
            return Ok(None);
        }
        given.map(Some).ok_or_else(|| error!(Argument, "the root, rank {root}, gave no data"))
    }
}

/// What comes ahead of a block: its length, and its elements' size and datatype.
pub(crate) type Header = [usize; 3];

pub(crate) fn announce<T: Plain>(len: usize) -> Header {
    [len, size_of::<T>(), T::DATATYPE.0]
}

pub(crate) fn announce_blocks<B: Buffer>(data: &Blocks<B>, needed: usize) -> Result<Vec<Header>> {
    let given = data.blocks().len();
    ensure!(given == needed, Argument, "a buffer has {given} blocks, where {needed} are needed");
    Ok(data.blocks().map(|block| announce::<B::Item>(block.len())).collect())
}

fn announced<T: Plain>(header: Header) -> Result<usize> {
    let (len, name) = (header[0], std::any::type_name::<T>());
    let is_right = len == 0 || header == announce::<T>(len);
    ensure!(is_right, Type, "another rank gave elements that are not of type {name}");
    Ok(len)
}

pub(crate) fn room_for<T: Plain>(headers: &[Header]) -> Result<Blocks<Vec<T>>> {
    let lens = headers.iter().map(|&header| announced::<T>(header));
    Blocks::zeroed(&lens.collect::<Result<Vec<_>>>()?)
}
