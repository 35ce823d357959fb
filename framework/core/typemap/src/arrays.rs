//! Parts of multidimensional arrays: `MPI_Type_create_subarray` and `MPI_Type_create_darray`.

use tessera_sdk::{Result, fail};

use crate::checked::multiply;
use crate::typemap::Typemap;

/// Which dimension varies fastest in memory: the last in C, the first in Fortran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    C,
    Fortran,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub size: i64,
    pub subsize: i64,
    pub start: i64,
}

/// One dimension of an array that is spread over a grid of processes.
#[derive(Clone, Copy, Debug)]
pub struct DistributedDimension {
    pub size: i64,
    pub distribution: Distribution,
    /// The length of a block, or `None` for the distribution's default.
    pub block: Option<i64>,
    pub processes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    None,
    Block,
    Cyclic,
}

pub(crate) fn subarray(old: &Typemap, dimensions: &[Dimension], order: Order) -> Result<Typemap> {
    nest(old, dimensions, order, |row, axis, &Dimension { size, subsize, start }| {
        check_size(axis, size)?;
        if !(0..=size).contains(&subsize) {
            fail!(
                ARG,
                "the subsize of dimension {axis} is {subsize}, but must be from 0 to {size}"
            );
        }
        let last_start = size - subsize;
        if !(0..=last_start).contains(&start) {
            fail!(
                ARG,
                "the start of dimension {axis} is {start}, but must be from 0 to {last_start}"
            );
        }
        let whole = multiply(size, row.extent())?;
        row.array(subsize)?.shifted(start * row.extent())?.resized(0, whole)
    })
}

pub(crate) fn darray(
    old: &Typemap,
    size: i64,
    rank: i64,
    dimensions: &[DistributedDimension],
    order: Order,
) -> Result<Typemap> {
    let coordinates = grid_coordinates(size, rank, dimensions)?;
    nest(old, dimensions, order, |row, axis, dimension| {
        check_size(axis, dimension.size)?;
        let whole = multiply(dimension.size, row.extent())?;
        let block = dimension.block_length(axis)?;
        dimension.share(row, block, coordinates[axis])?.resized(0, whole)
    })
}

/// Applies `select` to each dimension, from the fastest outwards.
fn nest<D>(
    old: &Typemap,
    dimensions: &[D],
    order: Order,
    select: impl Fn(&Typemap, usize, &D) -> Result<Typemap>,
) -> Result<Typemap> {
    if dimensions.is_empty() {
        fail!(ARG, "ndims is 0, but an array has at least one dimension");
    }
    let select = |row, (axis, dimension)| select(&row, axis, dimension);
    let mut axes = dimensions.iter().enumerate();
    match order {
        Order::C => axes.try_rfold(old.clone(), select),
        Order::Fortran => axes.try_fold(old.clone(), select),
    }
}

fn check_size(axis: usize, size: i64) -> Result<()> {
    if size < 0 {
        fail!(ARG, "the size of dimension {axis} is {size}, but must not be negative");
    }
    Ok(())
}

/// The grid of processes is in row-major order, whatever the array's.
fn grid_coordinates(size: i64, rank: i64, dimensions: &[DistributedDimension]) -> Result<Vec<i64>> {
    if size < 1 {
        fail!(ARG, "size is {size}, but must be positive");
    }
    if !(0..size).contains(&rank) {
        fail!(RANK, "rank is {rank}, but must be from 0 to {}", size - 1);
    }
    let grid: Vec<_> = dimensions.iter().map(|dimension| dimension.processes).collect();
    let product =
        grid.iter().try_fold(1_i64, |all, &side| all.checked_mul(side).filter(|_| side > 0));
    if product != Some(size) {
        fail!(ARG, "the grid of processes is {grid:?}, which does not hold size = {size} of them");
    }
    let mut stride = size;
    let coordinate = |side: &i64| {
        stride /= side;
        rank / stride % side
    };
    Ok(grid.iter().map(coordinate).collect())
}

impl DistributedDimension {
    /// Every distribution is a cyclic one with some length of block.
    fn block_length(&self, axis: usize) -> Result<i64> {
        let Self { size, processes, .. } = *self;
        let even_share = size.unsigned_abs().div_ceil(processes.unsigned_abs()) as i64;
        Ok(match (self.distribution, self.block) {
            (Distribution::None, _) if processes != 1 => {
                fail!(ARG, "dimension {axis} is not distributed, but has {processes} processes")
            }
            (Distribution::None, _) | (Distribution::Block, None) => even_share.max(1),
            (Distribution::Cyclic, None) => 1,
            (_, Some(block)) if block < 1 => {
                fail!(ARG, "the block length of dimension {axis} is {block}, but must be positive")
            }
            (Distribution::Block, Some(block)) if block < even_share => {
                fail!(
                    ARG,
                    "{processes} blocks of {block} do not cover the {size} elements of dimension {axis}"
                )
            }
            (_, Some(block)) => block,
        })
    }

    /// The rows that are dealt, `block` at a time, to the process at `coordinate`.
    fn share(&self, row: &Typemap, block: i64, coordinate: i64) -> Result<Typemap> {
        let (full_blocks, remainder) = (self.size / block, self.size % block);
        let (rounds, next_owner) = (full_blocks / self.processes, full_blocks % self.processes);
        let owned = rounds + i64::from(coordinate < next_owner);
        // Every product below is an offset inside the array, whose extent is known to fit.
        let start_of = |index: i64| index * block * row.extent();

        let mut parts = Vec::new();
        if owned > 0 {
            let stride = if owned > 1 { start_of(self.processes) } else { 0 };
            parts.push(row.array(block)?.repeat(owned, stride)?.shifted(start_of(coordinate))?);
        }
        if coordinate == next_owner {
            parts.push(row.array(remainder)?.shifted(start_of(full_blocks))?);
        }
        Typemap::concatenate(parts.into_iter().map(Ok))
    }
}
