//! Arithmetic on sizes and displacements in which overflow is the user's error.

use tessera_sdk::{Result, fail};

pub(crate) fn add(left: i64, right: i64) -> Result<i64> {
    fits(left.checked_add(right))
}

pub(crate) fn subtract(left: i64, right: i64) -> Result<i64> {
    fits(left.checked_sub(right))
}

pub(crate) fn multiply(left: i64, right: i64) -> Result<i64> {
    fits(left.checked_mul(right))
}

fn fits(value: Option<i64>) -> Result<i64> {
    let Some(value) = value else {
        fail!(ARG, "the datatype's size or bounds do not fit in 64 bits");
    };
    Ok(value)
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

    pub fn union_of(intervals: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        intervals.into_iter().flatten().reduce(Self::union)
    }

    /// Covers every sum of a displacement from each interval.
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
