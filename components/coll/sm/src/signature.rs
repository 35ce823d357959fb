//! What a rank thinks the collective is, in one word of its notice, so that a mismatch is an error.

use std::fmt;

use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::{Error, ErrorClass};

const KIND_BITS: u32 = 5;
pub const KINDS: usize = 1 << KIND_BITS;
const SIZE_SHIFT: u32 = KIND_BITS + u16::BITS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature(pub u64);

impl Signature {
    /// `size` is the bytes in each rank's block.
    #[inline(always)]
    pub fn of(call: &Call<'_>, size: usize) -> Self {
        let root = u64::from(call.root.0 as u16);
        Self((size as u64) << SIZE_SHIFT | root << KIND_BITS | call.kind.0 as u64)
    }

    #[inline(always)]
    pub fn kind(self) -> usize {
        self.0 as usize % KINDS
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        (self.0 >> SIZE_SHIFT) as usize
    }

    #[inline(always)]
    pub fn has_kind_and_root_of(self, other: Self) -> bool {
        (self.0 ^ other.0).trailing_zeros() >= SIZE_SHIFT
    }

    #[cold]
    pub fn mismatch(self, theirs: Self, peer: usize) -> Error {
        let is_truncated = self.has_kind_and_root_of(theirs) && theirs.size() > self.size();
        let class = if is_truncated { ErrorClass::TRUNCATE } else { ErrorClass::NOT_SAME };
        Error::new(class, format_args!("this rank is in {self}, but rank {peer} is in {theirs}"))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, size) = (Kind(self.kind() as i32), self.size());
        let root = (self.0 >> KIND_BITS) as u16;
        match kind {
            Kind::BARRIER => write!(out, "a barrier"),
            Kind::BCAST | Kind::REDUCE | Kind::GATHER | Kind::SCATTER => {
                write!(out, "a {kind} of {size} bytes with root {root}")
            }
            Kind::ALLGATHERV | Kind::ALLTOALLV => write!(out, "an {kind}"),
            Kind::NEIGHBOR_ALLGATHER | Kind::NEIGHBOR_ALLTOALL => write!(out, "a {kind}"),
            Kind::SCAN | Kind::REDUCE_SCATTER => write!(out, "a {kind} of {size} bytes"),
            _ => write!(out, "an {kind} of {size} bytes"),
        }
    }
}
