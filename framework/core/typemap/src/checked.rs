//! Arithmetic on sizes and displacements in which overflow is the user's error.

use tessera_sdk::{Error, Result, error};

pub(crate) fn add(left: i64, right: i64) -> Result<i64> {
    fits(left.checked_add(right))
}

pub(crate) fn subtract(left: i64, right: i64) -> Result<i64> {
    fits(left.checked_sub(right))
}

pub(crate) fn multiply(left: i64, right: i64) -> Result<i64> {
    fits(left.checked_mul(right))
}

#[inline(always)]
fn fits(value: Option<i64>) -> Result<i64> {
    #[cold]
    fn overflow() -> Error {
        error!(ARG, "the datatype's size or bounds do not fit in 64 bits")
    }
    value.ok_or_else(overflow)
}

/// The least and the greatest of some displacements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    /// That of none.
    pub const EMPTY: Self = Self { low: i64::MAX, high: i64::MIN };

    pub const fn point(at: i64) -> Self {
        Self { low: at, high: at }
    }

    /// Covers the `count` displacements `first`, `first + stride`, ...; `count` is positive.
    #[inline(always)]
    pub fn progression(first: i64, count: i64, stride: i64) -> Result<Self> {
        let last = add(first, multiply(count - 1, stride)?)?;
        Ok(Self::point(first).union(Self::point(last)))
    }

    #[inline(always)]
    pub fn covering(intervals: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        intervals.into_iter().try_fold(Self::EMPTY, |all, next| Ok(all.union(next?)))
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }

    /// Covers every sum of a displacement from each interval. `other` is not empty.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Result<Self> {
        if self.is_empty() {
            return Ok(self);
        }
        Ok(Self { low: add(self.low, other.low)?, high: add(self.high, other.high)? })
    }

    #[inline(always)]
    pub fn length(self) -> Result<i64> {
        subtract(self.high, self.low)
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}
