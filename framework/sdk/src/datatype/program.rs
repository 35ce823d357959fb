//! Loop programs: datatypes in normal form, as arrays of 64-bit words.
//!
//! ```text
//! program  = origin extent step...
//! step     = 0 primitive count                      run
//!          | 1 child count stride                   stride
//!          | 2 child n offset[n]                    index
//!          | 3 child stride n offset[n] count[n]    blocks
//!          | 4 n offset[n] child[n]                 sequence
//! ```
//!
//! A child is the number of an earlier step, which any number of later ones may share. The last
//! step is one element; a datatype with no data has no step. Offsets and strides count bytes. Each
//! step's first byte lies at its own offset zero.

use super::Primitive;
use crate::{Result, error, fail};

/// A program, read in place.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a> {
    /// The displacement of an element's first byte.
    pub origin: i64,
    /// The distance from one element to the next.
    pub extent: i64,
    steps: &'a [i64],
}

/// One loop, or its innermost body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Step<'a> {
    /// `count` adjacent values. They are never pairs.
    Run { primitive: Primitive, count: i64 },
    /// `count` copies of the child, `stride` apart.
    Stride { child: i64, count: i64, stride: i64 },
    /// A copy of the child at each offset.
    Index { child: i64, offsets: &'a [i64] },
    /// At each offset, its own count of copies of the child, `stride` apart.
    Blocks { child: i64, stride: i64, offsets: &'a [i64], counts: &'a [i64] },
    /// At each offset, its own child.
    Sequence { offsets: &'a [i64], children: &'a [i64] },
}

const RUN: i64 = 0;
const STRIDE: i64 = 1;
const INDEX: i64 = 2;
const BLOCKS: i64 = 3;
const SEQUENCE: i64 = 4;

impl<'a> Program<'a> {
    /// Reads the head of a program.
    pub fn parse(mut words: &'a [i64]) -> Result<Self> {
        let [origin, extent] = take_array(&mut words)?;
        Ok(Self { origin, extent, steps: words })
    }

    /// The steps, children first. Only their syntax is checked.
    pub fn steps(&self) -> impl Iterator<Item = Result<Step<'a>>> + use<'a> {
        let mut words = self.steps;
        std::iter::from_fn(move || (!words.is_empty()).then(|| Step::read(&mut words)))
    }
}

impl<'a> Step<'a> {
    /// Appends the step to a program.
    pub fn write(&self, words: &mut Vec<i64>) {
        let mut write = |head: &[i64], lists: &[&[i64]]| {
            words.extend(head);
            words.extend(lists.first().map(|list| list.len() as i64));
            lists.iter().for_each(|list| words.extend(*list));
        };
        match *self {
            Self::Run { primitive, count } => write(&[RUN, primitive.0.into(), count], &[]),
            Self::Stride { child, count, stride } => write(&[STRIDE, child, count, stride], &[]),
            Self::Index { child, offsets } => write(&[INDEX, child], &[offsets]),
            Self::Blocks { child, stride, offsets, counts } => {
                write(&[BLOCKS, child, stride], &[offsets, counts])
            }
            Self::Sequence { offsets, children } => write(&[SEQUENCE], &[offsets, children]),
        }
    }

    fn read(words: &mut &'a [i64]) -> Result<Self> {
        Ok(match take_array(words)? {
            [RUN] => {
                let [primitive, count] = take_array(words)?;
                Self::Run {
                    primitive: primitive.try_into().map_or(Primitive::MIXED, Primitive),
                    count,
                }
            }
            [STRIDE] => {
                let [child, count, stride] = take_array(words)?;
                Self::Stride { child, count, stride }
            }
            [INDEX] => {
                let [child, len] = take_array(words)?;
                Self::Index { child, offsets: take(words, len)? }
            }
            [BLOCKS] => {
                let [child, stride, len] = take_array(words)?;
                Self::Blocks {
                    child,
                    stride,
                    offsets: take(words, len)?,
                    counts: take(words, len)?,
                }
            }
            [SEQUENCE] => {
                let [len] = take_array(words)?;
                Self::Sequence { offsets: take(words, len)?, children: take(words, len)? }
            }
            [unknown] => fail!(TYPE, "a loop program has a step of the unknown kind {unknown}"),
        })
    }
}

fn take<'a>(words: &mut &'a [i64], len: i64) -> Result<&'a [i64]> {
    let taken = usize::try_from(len).ok().and_then(|len| words.split_off(..len));
    taken.ok_or_else(|| error!(TYPE, "a loop program ends in the middle of a step"))
}

fn take_array<const N: usize>(words: &mut &[i64]) -> Result<[i64; N]> {
    take(words, N as i64).map(|taken| std::array::from_fn(|index| taken[index]))
}
