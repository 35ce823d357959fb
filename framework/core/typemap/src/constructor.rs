//! MPI's datatype constructors, as values.

use tessera_sdk::{Result, fail};

use crate::arrays::{self, Dimension, DistributedDimension, Order};
use crate::checked::multiply;
use crate::typemap::Typemap;

/// A constructor with all its arguments but the older types.
///
/// A datatype keeps its constructor, to answer `MPI_Type_get_contents` and to work out its layout
/// in a file whose primitives have other sizes.
#[derive(Clone, Debug)]
pub enum Constructor {
    Duplicate,
    Contiguous {
        count: i64,
    },
    Vector {
        count: i64,
        length: i64,
        stride: i64,
        unit: Unit,
    },
    Indexed {
        lengths: Vec<i64>,
        displacements: Vec<i64>,
        unit: Unit,
    },
    IndexedBlock {
        length: i64,
        displacements: Vec<i64>,
        unit: Unit,
    },
    /// The only constructor that takes several older types: one for each block.
    Struct {
        lengths: Vec<i64>,
        displacements: Vec<i64>,
    },
    Subarray {
        dimensions: Vec<Dimension>,
        order: Order,
    },
    Darray {
        size: i64,
        rank: i64,
        dimensions: Vec<DistributedDimension>,
        order: Order,
    },
    Resized {
        lower_bound: i64,
        extent: i64,
    },
}

/// What a stride or a displacement counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Extents of the older type.
    Extents,
    Bytes,
}

impl Constructor {
    /// Checks the arguments and builds the type map.
    pub fn apply(&self, older: &[&Typemap]) -> Result<Typemap> {
        let typemap = match (self, older) {
            (Self::Duplicate, &[old]) => old.clone(),
            (&Self::Contiguous { count }, [old]) => old.array(checked_count(count)?)?,
            (&Self::Vector { count, length, stride, unit }, [old]) => {
                let block = old.array(checked_length(length)?)?;
                block.repeat(checked_count(count)?, unit.in_bytes(stride, old)?)?
            }
            (Self::Indexed { lengths, displacements, unit }, [old]) => {
                indexed(old, lengths.iter().copied(), displacements, *unit)?
            }
            (Self::IndexedBlock { length, displacements, unit }, [old]) => {
                indexed(old, std::iter::repeat(checked_length(*length)?), displacements, *unit)?
            }
            (Self::Struct { lengths, displacements }, _) => {
                structure(older, lengths, displacements)?
            }
            (Self::Subarray { dimensions, order }, [old]) => {
                arrays::subarray(old, dimensions, *order)?
            }
            (Self::Darray { size, rank, dimensions, order }, [old]) => {
                arrays::darray(old, *size, *rank, dimensions, *order)?
            }
            (&Self::Resized { lower_bound, extent }, [old]) => old.resized(lower_bound, extent)?,
            _ => fail!(INTERN, "a constructor that takes one datatype was given {}", older.len()),
        };
        typemap.nested_above(older)
    }
}

fn indexed(
    old: &Typemap,
    lengths: impl Iterator<Item = i64>,
    displacements: &[i64],
    unit: Unit,
) -> Result<Typemap> {
    let block = |(&displacement, length)| match checked_length(length)? {
        // The displacement of an empty block may be anything.
        0 => Result::Ok((0, 0)),
        _ => Ok((unit.in_bytes(displacement, old)?, length)),
    };
    let mut blocks = Vec::with_capacity(displacements.len());
    for given in displacements.iter().zip(lengths) {
        blocks.push(block(given)?);
    }
    old.arrays_at(blocks)
}

fn structure(older: &[&Typemap], lengths: &[i64], displacements: &[i64]) -> Result<Typemap> {
    let field = |((old, &length), &offset): ((&&Typemap, _), _)| {
        old.array(checked_length(length)?)?.shifted(offset)
    };
    Typemap::concatenate(older.iter().zip(lengths).zip(displacements).map(field))
}

impl Unit {
    fn in_bytes(self, amount: i64, old: &Typemap) -> Result<i64> {
        match self {
            Self::Extents => multiply(amount, old.extent()),
            Self::Bytes => Ok(amount),
        }
    }
}

fn checked_count(count: i64) -> Result<i64> {
    if count < 0 {
        fail!(COUNT, "count is {count}, but must not be negative");
    }
    Ok(count)
}

fn checked_length(length: i64) -> Result<i64> {
    if length < 0 {
        fail!(ARG, "a block length is {length}, but must not be negative");
    }
    Ok(length)
}
