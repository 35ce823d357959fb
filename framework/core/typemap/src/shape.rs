//! The graph of loops that stands for a type map's data.

use std::sync::Arc;

use tessera_sdk::Result;
use tessera_sdk::datatype::Primitive;

use crate::checked::{Interval, add, multiply};

/// Some data, never empty, whose first byte lies at displacement zero.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Run(Run),
    /// Loops are shared, so a type that uses an older one many times holds it once.
    Loop(Arc<Loop>),
}

/// Adjacent values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub primitive: Primitive,
    pub count: i64,
    size: i64,
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub kind: Kind,
    size: i64,
    external32_size: i64,
    elements: i64,
    span: Interval,
    is_contiguous: bool,
    depth: u32,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// Evenly spaced copies of the child.
    Stride { child: Shape, count: i64, stride: i64 },
    /// A copy of the child at each offset.
    Index { child: Shape, offsets: Vec<i64> },
    /// At each offset, its own count of evenly spaced copies of the child.
    Blocks { child: Shape, stride: i64, offsets: Vec<i64>, counts: Vec<i64> },
    /// Different shapes, one after another.
    Sequence { parts: Vec<Placed> },
}

/// A shape, and the displacement of its first byte.
#[derive(Clone, Debug)]
pub(crate) struct Placed {
    pub offset: i64,
    pub shape: Shape,
}

impl Shape {
    /// Measures `kind`, which is taken as it is.
    #[inline(always)]
    pub fn of_loop(kind: Kind) -> Result<Self> {
        let span = kind.span()?;
        span.length()?;
        let [size, external32_size, elements] = kind.totals()?;
        let (is_contiguous, depth) = (kind.is_contiguous(), kind.depth());
        let measured = Loop { kind, size, external32_size, elements, span, is_contiguous, depth };
        Ok(Self::Loop(Arc::new(measured)))
    }

    #[inline(always)]
    pub fn run(primitive: Primitive, count: i64) -> Result<Self> {
        multiply(primitive.external32_size() as i64, count)?;
        Ok(Self::Run(Run { primitive, count, size: multiply(primitive.size() as i64, count)? }))
    }

    pub fn as_run(&self) -> Option<Run> {
        match *self {
            Self::Run(run) => Some(run),
            Self::Loop(_) => None,
        }
    }

    pub fn kind(&self) -> Option<&Kind> {
        self.either(|_| None, |it| Some(&it.kind))
    }

    /// Bytes of data.
    pub fn size(&self) -> i64 {
        self.either(|run| run.size, |it| it.size)
    }

    pub fn external32_size(&self) -> i64 {
        let of_run = |run: &Run| run.primitive.external32_size() as i64 * run.count;
        self.either(of_run, |it| it.external32_size)
    }

    /// Primitive values.
    pub fn elements(&self) -> i64 {
        self.either(|run| run.count, |it| it.elements)
    }

    /// Whether each byte lies just after the one before it.
    pub fn is_contiguous(&self) -> bool {
        self.either(|_| true, |it| it.is_contiguous)
    }

    pub fn depth(&self) -> u32 {
        self.either(|_| 0, |it| it.depth)
    }

    /// From the lowest byte to just past the highest.
    pub fn span(&self) -> Interval {
        self.either(|run| Interval { low: 0, high: run.size }, |it| it.span)
    }

    #[inline(always)]
    fn totals(&self) -> [i64; 3] {
        [self.size(), self.external32_size(), self.elements()]
    }

    #[inline(always)]
    fn either<'a, T>(&'a self, of_run: impl Fn(&Run) -> T, of_loop: impl Fn(&'a Loop) -> T) -> T {
        match self {
            Self::Run(run) => of_run(run),
            Self::Loop(it) => of_loop(it),
        }
    }
}

impl Kind {
    /// The size, the size in external32 and the number of values.
    #[inline(always)]
    fn totals(&self) -> Result<[i64; 3]> {
        let (child, copies) = match self {
            Self::Stride { child, count, .. } => (child, *count),
            Self::Index { child, offsets } => (child, offsets.len() as i64),
            Self::Blocks { child, counts, .. } => (child, counts.iter().copied().try_fold(0, add)?),
            Self::Sequence { parts } => {
                let mut totals = parts.iter().map(|part| part.shape.totals());
                return totals.try_fold([0; 3], |all, next| pairwise(all, next, add));
            }
        };
        pairwise(child.totals(), [copies; 3], multiply)
    }

    #[inline(always)]
    fn span(&self) -> Result<Interval> {
        let (body, places) = match self {
            Self::Stride { child, count, stride } => {
                (child.span(), Interval::progression(0, *count, *stride)?)
            }
            Self::Index { child, offsets } => {
                let points = offsets.iter().map(|&at| Ok(Interval::point(at)));
                (child.span(), Interval::covering(points)?)
            }
            Self::Blocks { child, stride, offsets, counts } => {
                let block = |(&offset, &count)| Interval::progression(offset, count, *stride);
                (child.span(), Interval::covering(offsets.iter().zip(counts).map(block))?)
            }
            Self::Sequence { parts } => {
                (Interval::point(0), Interval::covering(parts.iter().map(Placed::span))?)
            }
        };
        body.plus(places)
    }

    #[inline(always)]
    fn is_contiguous(&self) -> bool {
        match self {
            Self::Stride { child, stride, .. } => child.is_contiguous() && child.size() == *stride,
            // A list with no gap is normalised into a stride.
            Self::Index { .. } | Self::Blocks { .. } => false,
            Self::Sequence { parts } => {
                let follow = |end: i64, Placed { offset, shape }: &Placed| {
                    end.checked_add(shape.size())
                        .filter(|_| shape.is_contiguous() && *offset == end)
                };
                parts.iter().try_fold(0, follow).is_some()
            }
        }
    }

    #[inline(always)]
    fn depth(&self) -> u32 {
        match self {
            Self::Stride { child, .. } | Self::Index { child, .. } | Self::Blocks { child, .. } => {
                child.depth() + 1
            }
            Self::Sequence { parts } => {
                parts.iter().map(|part| part.shape.depth() + 1).max().unwrap_or(0)
            }
        }
    }
}

impl Placed {
    #[inline(always)]
    pub fn span(&self) -> Result<Interval> {
        self.shape.span().plus(Interval::point(self.offset))
    }

    pub fn shifted(self, by: i64) -> Result<Self> {
        Ok(Self { offset: add(self.offset, by)?, shape: self.shape })
    }
}

#[inline(always)]
fn pairwise(
    left: [i64; 3],
    right: [i64; 3],
    combine: impl Fn(i64, i64) -> Result<i64>,
) -> Result<[i64; 3]> {
    Ok([combine(left[0], right[0])?, combine(left[1], right[1])?, combine(left[2], right[2])?])
}
