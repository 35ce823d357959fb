//! One side of a collective: a buffer, or one buffer for each peer.

use std::ops::Range;

use abi_stable::std_types::RSlice;

use crate::{Buffer, plain};

/// The data that a call sends or receives, as one block for each peer.
#[plain]
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    whole: Buffer<'a>,
    /// The elements in each block, unless they are listed.
    each: usize,
    list: RSlice<'a, Buffer<'a>>,
}

impl<'a> Blocks<'a> {
    /// A side that has no meaning on this rank.
    pub const NONE: Self = Self::one(Buffer::EMPTY);

    /// A single block.
    #[inline(always)]
    pub const fn one(buffer: Buffer<'a>) -> Self {
        Self { whole: buffer, each: 0, list: RSlice::from_slice(&[]) }
    }

    /// Consecutive blocks of `each` elements, which make up `whole`.
    #[inline(always)]
    pub const fn equal(whole: Buffer<'a>, each: usize) -> Self {
        Self { whole, each, list: RSlice::from_slice(&[]) }
    }

    /// Blocks of any size, place and datatype, as the `v` and `w` procedures have.
    #[inline]
    pub const fn listed(list: &'a [Buffer<'a>]) -> Self {
        Self::partition(Buffer::EMPTY, list)
    }

    /// Consecutive blocks of any size, which make up `whole`.
    #[inline]
    pub const fn partition(whole: Buffer<'a>, list: &'a [Buffer<'a>]) -> Self {
        Self { whole, each: 0, list: RSlice::from_slice(list) }
    }

    /// The single block, or all the blocks as one buffer. It is empty if they are
    /// [listed](Self::listed).
    #[inline(always)]
    pub fn whole(&self) -> Buffer<'a> {
        self.whole
    }

    /// The block of one peer, on a side that has one for each.
    ///
    /// # Panics
    /// If there is no such block.
    #[inline]
    pub fn block(&self, index: usize) -> Buffer<'a> {
        if self.is_equal() { self.range(index..index + 1) } else { self.list[index] }
    }

    /// Several [equal](Self::equal) blocks as one buffer.
    ///
    /// # Panics
    /// If there are no such blocks.
    #[inline]
    pub fn range(&self, blocks: Range<usize>) -> Buffer<'a> {
        assert!(self.is_equal(), "listed blocks are not one buffer");
        self.whole.elements(blocks.start * self.each..blocks.end * self.each)
    }

    /// Whether the blocks are consecutive and of one size.
    #[inline(always)]
    pub fn is_equal(&self) -> bool {
        self.list.is_empty()
    }
}
