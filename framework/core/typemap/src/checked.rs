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
    pub const fn point(at: i64) -> Self {
        Self { low: at, high: at }
    }

    /// Covers the `count` displacements `first`, `first + stride`, ...; `count` is positive.
    #[inline(always)]
    pub fn progression(first: i64, count: i64, stride: i64) -> Result<Self> {
        let last = add(first, multiply(count - 1, stride)?)?;
        Ok(Self::point(first).union(Self::point(last)))
    }

    /// Covers all of `intervals`, if there are any.
    pub fn covering(intervals: impl IntoIterator<Item = Result<Self>>) -> Result<Option<Self>> {
        intervals.into_iter().try_fold(None, |all: Option<Self>, next| {
            let next = next?;
            Ok(Some(all.map_or(next, |all| all.union(next))))
        })
    }

    #[inline(always)]
    pub fn union_of(intervals: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        intervals.into_iter().fold(None, |all, next| match (all, next) {
            (Some(all), Some(next)) => Some(all.union(next)),
            _ => all.or(next),
        })
    }

    /// Covers every sum of a displacement from each interval.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Result<Self> {
        Ok(Self { low: add(self.low, other.low)?, high: add(self.high, other.high)? })
    }

    pub fn length(self) -> Result<i64> {
        subtract(self.high, self.low)
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}
