//! A buffer with a block for each rank.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Result, ensure};
use crate::plain::zeroed;
use crate::raw::{MPI_Aint, MPI_Count};
use crate::{Buffer, BufferMut, Plain};

/// A buffer that is cut into consecutive blocks of any lengths, one for each rank or neighbour.
///
/// Collectives take and return it where C has counts and displacements. It dereferences to the
/// slice of all its elements.
///
/// ```
/// use tessera_mpi::Blocks;
///
/// let blocks = Blocks::from_iter([vec![1, 2], vec![], vec![3]]);
/// assert_eq!(blocks, Blocks::new(vec![1, 2, 3], [2, 0, 1])?);
/// assert_eq!(blocks.block(2), [3]);
/// assert_eq!(blocks.blocks().map(<[_]>::len).max(), Some(2));
/// assert_eq!(blocks.iter().sum::<i32>(), 6);
/// assert_eq!(blocks.into_inner(), [1, 2, 3]);
/// # Ok::<(), tessera_mpi::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Blocks<B> {
    buffer: B,
    partition: Partition,
}

impl<B: Buffer> Blocks<B> {
    /// Cuts `buffer` into blocks of these lengths, which must add up to its own.
    pub fn new(buffer: B, lens: impl IntoIterator<Item = usize>) -> Result<Self> {
        let lens: Vec<_> = lens.into_iter().collect();
        let (total, len) = (total(&lens), buffer.memory().len());
        ensure!(total == len, Argument, "the blocks have {total} elements, and the buffer {len}");
        Ok(Self { buffer, partition: Partition::new::<B::Item>(&lens) })
    }

    /// The block of one rank.
    ///
    /// # Panics
    ///
    /// If there are not so many blocks.
    pub fn block(&self, index: usize) -> &[B::Item] {
        let start = self.partition.starts[index] as usize / B::Item::UNITS;
        &self[start..][..self.partition.lens[index] as usize]
    }

    /// Each block, in the order of ranks.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = &[B::Item]> {
        (0..self.partition.lens.len()).map(|index| self.block(index))
    }

    /// The buffer, with all the elements.
    pub fn into_inner(self) -> B {
        self.buffer
    }
}

impl<T: Plain> Blocks<Vec<T>> {
    pub(crate) fn zeroed(lens: &[usize]) -> Result<Self> {
        Ok(Self { buffer: zeroed(total(lens))?, partition: Partition::new::<T>(lens) })
    }
}

fn total(lens: &[usize]) -> usize {
    lens.iter().fold(0, |total, &len| total.saturating_add(len))
}

impl<T: Plain, Block: IntoIterator<Item = T>> FromIterator<Block> for Blocks<Vec<T>> {
    fn from_iter<I: IntoIterator<Item = Block>>(blocks: I) -> Self {
        let (mut buffer, mut lens) = (Vec::new(), Vec::new());
        for block in blocks {
            let start = buffer.len();
            buffer.extend(block);
            lens.push(buffer.len() - start);
        }
        Self { buffer, partition: Partition::new::<T>(&lens) }
    }
}

impl<B: Buffer> Deref for Blocks<B> {
    type Target = [B::Item];

    fn deref(&self) -> &[B::Item] {
        // SAFETY: a buffer's elements are valid while it is borrowed.
        unsafe { &*self.buffer.memory() }
    }
}

impl<B: BufferMut> DerefMut for Blocks<B> {
    fn deref_mut(&mut self) -> &mut [B::Item] {
        // SAFETY: nothing else reaches them while it is exclusively borrowed.
        unsafe { &mut *self.buffer.memory_mut() }
    }
}

impl<B: Buffer<Item: fmt::Debug>> fmt::Debug for Blocks<B> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.blocks()).finish()
    }
}

// SAFETY: the memory is the inner buffer's.
unsafe impl<B: Buffer> Buffer for Blocks<B> {
    type Item = B::Item;

    #[inline]
    fn memory(&self) -> *const [B::Item] {
        self.buffer.memory()
    }

    #[inline]
    fn partition(&self) -> Option<&Partition> {
        Some(&self.partition)
    }
}

// SAFETY: the memory is the inner buffer's.
unsafe impl<B: BufferMut> BufferMut for Blocks<B> {
    #[inline]
    fn memory_mut(&mut self) -> *mut [B::Item] {
        self.buffer.memory_mut()
    }
}

/// The blocks' lengths, kept as C wants them so that a call allocates nothing.
#[derive(Clone)]
pub struct Partition {
    /// Tells a persistent request that other lengths have come to the same addresses.
    serial: u64,
    /// In elements.
    lens: Vec<MPI_Count>,
    /// In units of the elements' datatype, as are the starts.
    counts: Vec<MPI_Count>,
    starts: Vec<MPI_Aint>,
    total: usize,
}

/// A [`Partition`] as C gets it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Lists {
    serial: u64,
    pub lens: *const MPI_Count,
    pub counts: *const MPI_Count,
    pub starts: *const MPI_Aint,
    pub blocks: usize,
    pub total: usize,
}

impl PartialEq for Partition {
    fn eq(&self, other: &Self) -> bool {
        self.lens == other.lens
    }
}

impl Partition {
    /// The lengths add up to that of a buffer, so nothing overflows.
    fn new<T: Plain>(lens: &[usize]) -> Self {
        let counts: Vec<_> = lens.iter().map(|len| (len * T::UNITS) as MPI_Count).collect();
        let starts =
            counts.iter().scan(0, |end, &it| Some(std::mem::replace(end, *end + it as MPI_Aint)));
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            serial: MADE.fetch_add(1, Relaxed),
            lens: lens.iter().map(|&len| len as MPI_Count).collect(),
            starts: starts.collect(),
            counts,
            total: total(lens),
        }
    }

    #[inline]
    pub(crate) fn lists(&self) -> Lists {
        Lists {
            serial: self.serial,
            lens: self.lens.as_ptr(),
            counts: self.counts.as_ptr(),
            starts: self.starts.as_ptr(),
            blocks: self.lens.len(),
            total: self.total,
        }
    }
}
