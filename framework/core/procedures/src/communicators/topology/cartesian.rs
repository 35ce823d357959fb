//! Cartesian topologies.

use std::rc::Rc;

use tessera_arguments::constants::PROC_NULL;
use tessera_arguments::{Array, CommId};
use tessera_engine::topology::{Cartesian, Dimension, Topology};
use tessera_engine::{Communicator, Outline};
use tessera_sdk::{Error, Result, error, fail};

use super::{lacks, place_in, split_with};
use crate::communicators::{check_rank, rank_or_undefined};

pub fn cart_create(
    comm: &Rc<Communicator>,
    dims: &[i32],
    periods: &[bool],
    _reorder: bool,
) -> Result<CommId> {
    let color = place_in(comm, grid_size(comm, dims)?).map(|_| 0);
    let dimensions = dims
        .iter()
        .zip(periods)
        .map(|(&size, &is_periodic)| Dimension { size: size as usize, is_periodic });
    split_with(comm, color, Topology::Cartesian(Cartesian::new(dimensions.collect())))
}

pub fn cart_map(comm: &Communicator, dims: &[i32], _periods: &[bool]) -> Result<i32> {
    Ok(rank_or_undefined(place_in(comm, grid_size(comm, dims)?)))
}

fn grid_size(comm: &Communicator, dims: &[i32]) -> Result<usize> {
    comm.require_intra()?;
    if let Some(size) = dims.iter().find(|&&size| size < 0) {
        fail!(DIMS, "a dimension has size {size}, but must not be negative");
    }
    let size = dims.iter().fold(1usize, |product, &size| product.saturating_mul(size as usize));
    if size > comm.size() {
        fail!(ARG, "a grid of {dims:?} needs more ranks than the communicator's {}", comm.size());
    }
    Ok(size)
}

pub fn cart_sub(comm: &Rc<Communicator>, remain_dims: Array<bool>) -> Result<CommId> {
    let (mut dimensions, mut color) = (Vec::new(), 0);
    {
        let grid = grid_of(comm.outline())?;
        let remains = remain_dims.read(grid.dimensions.len())?;
        for ((&dimension, remains), coordinate) in
            grid.dimensions.iter().zip(remains).zip(grid.coordinates(comm.rank()))
        {
            if remains {
                dimensions.push(dimension);
            } else {
                color = color * dimension.size + coordinate;
            }
        }
    }
    split_with(comm, Some(color as u64), Topology::Cartesian(Cartesian::new(dimensions)))
}

#[inline(always)]
pub fn cartdim_get(comm: Outline) -> Result<i32> {
    Ok(grid_of(comm)?.dimensions.len() as i32)
}

pub fn cart_get(comm: Outline, maxdims: i32) -> Result<(Vec<i32>, Vec<bool>, Vec<i32>)> {
    let (sizes, periods) = grid_of(comm)?
        .dimensions
        .iter()
        .map(|dimension| (dimension.size as i32, dimension.is_periodic))
        .unzip();
    Ok((sizes, periods, cart_coords(comm, comm.rank() as i32, maxdims)?.collect()))
}

#[inline(always)]
pub fn cart_coords(comm: Outline, rank: i32, maxdims: i32) -> Result<impl Iterator<Item = i32>> {
    let grid = grid_of(comm)?;
    if (maxdims as usize) < grid.dimensions.len() {
        fail!(ARG, "maxdims is {maxdims}, but the grid has {} dimensions", grid.dimensions.len());
    }
    Ok(grid.coordinates(check_rank("rank", rank, comm.size())?).map(|it| it as i32))
}

#[inline(always)]
pub fn cart_rank(comm: Outline, coords: Array<i32>) -> Result<i32> {
    let grid = grid_of(comm)?;
    match grid.rank_at(coords.iter(grid.dimensions.len())?.map(i64::from)) {
        Some(rank) => Ok(rank as i32),
        None => Err(outside_the_grid(&coords.read(grid.dimensions.len())?)),
    }
}

#[cold]
fn outside_the_grid(coordinates: &[i32]) -> Error {
    error!(ARG, "the coordinates {coordinates:?} are outside the grid")
}

#[inline(always)]
pub fn cart_shift(comm: Outline, direction: i32, disp: i32) -> Result<(i32, i32)> {
    let grid = grid_of(comm)?;
    if direction as usize >= grid.dimensions.len() {
        fail!(
            DIMS,
            "direction is {direction}, but the grid has {} dimensions",
            grid.dimensions.len()
        );
    }
    let shifted = |steps| {
        grid.shifted(comm.rank(), direction as usize, steps).map_or(PROC_NULL, |rank| rank as i32)
    };
    Ok((shifted(-i64::from(disp)), shifted(disp.into())))
}

#[inline(always)]
fn grid_of(comm: Outline<'_>) -> Result<&Cartesian> {
    match comm.topology() {
        Some(Topology::Cartesian(grid)) => Ok(grid),
        _ => Err(lacks("Cartesian")),
    }
}
