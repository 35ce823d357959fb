//! Communicators whose ranks have neighbours.
#![allow(unsafe_code)]

use std::array;
use std::ffi::c_int;
use std::ops::Deref;

use crate::call::procedures;
use crate::collectives::{Header, announce, announce_blocks, room_for};
use crate::communicator::integer;
use crate::error::{Result, check, ensure};
use crate::raw::*;
use crate::{Blocks, Buffer, BufferMut, Call, Communicator, Peer, Plain};

/// A communicator in which each rank receives from some neighbours and sends to some. Its
/// collectives have a block for each neighbour, in order.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let (rank, size) = (world.rank(), world.size());
/// let (previous, next) = ((rank + size - 1) % size, (rank + 1) % size);
/// let ring = world.graph(&[previous], &[next])?;
/// assert_eq!(ring.neighbor_all_gather(&[rank])?.block(0), [previous]);
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct Graph {
    communicator: Communicator,
    sources: usize,
    destinations: usize,
}

/// A [`Graph`] whose ranks fill a grid of `N` axes, the last of which varies fastest.
///
/// A rank has two neighbours on each axis, the lower first. Nothing is sent past the end of an
/// axis that is not periodic, and nothing comes from there.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let grid = world.grid([0, 0], [false, true])?;
/// let ([rows, columns], [row, column]) = (grid.shape(), grid.coordinates());
/// assert_eq!((rows * columns, row * columns + column), (grid.size(), grid.rank()));
/// let [above, _below] = grid.neighbors(0);
/// assert_eq!(above.is_none(), row == 0);
/// assert_eq!(grid.shifted([0, columns as isize]).unwrap().rank(), Some(grid.rank()));
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct Grid<const N: usize> {
    graph: Graph,
    shape: [usize; N],
    periodic: [bool; N],
}

/// # Topologies
impl Communicator {
    /// Makes a [`Graph`] of the same ranks. Each edge must be named by both its ends.
    pub fn graph(&self, sources: &[usize], destinations: &[usize]) -> Result<Graph> {
        let (from, to) = (self.handle.ranks(sources)?, self.handle.ranks(destinations)?);
        let (ins, outs) = (integer("a degree", from.len())?, integer("a degree", to.len())?);
        // SAFETY: the call makes a communicator, and the lists have those lengths.
        let communicator = unsafe {
            self.derive(|new| {
                MPI_Dist_graph_create_adjacent(
                    self.as_raw(),
                    ins,
                    from.as_ptr(),
                    MPI_UNWEIGHTED,
                    outs,
                    to.as_ptr(),
                    MPI_UNWEIGHTED,
                    MPI_INFO_NULL,
                    0,
                    new,
                )
            })
        }?;
        Ok(Graph { communicator, sources: from.len(), destinations: to.len() })
    }

    /// Makes a [`Grid`] of all the ranks. An axis of length 0 gets a length that keeps the grid as
    /// square as it can be. The library may give the ranks other numbers in it.
    pub fn grid<const N: usize>(&self, shape: [usize; N], periodic: [bool; N]) -> Result<Grid<N>> {
        let size = self.size();
        let given = shape.iter().fold(1_usize, |cells, &len| cells.saturating_mul(len.max(1)));
        let fits = if shape.contains(&0) { size.is_multiple_of(given) } else { size == given };
        ensure!(fits, Argument, "{size} ranks cannot fill a grid of shape {shape:?}");
        let (mut lens, periods) = (shape.map(|len| len as c_int), periodic.map(c_int::from));
        let (raw, axes) = (self.as_raw(), integer("the number of axes", N)?);
        // SAFETY: the lists have an entry for each axis, and the new communicator has every rank.
        let communicator = unsafe {
            check(MPI_Dims_create(size as c_int, axes, lens.as_mut_ptr()))?;
            self.derive(|new| MPI_Cart_create(raw, axes, lens.as_ptr(), periods.as_ptr(), 1, new))
        }?;
        let graph = Graph { communicator, sources: 2 * N, destinations: 2 * N };
        Ok(Grid { graph, shape: lens.map(|len| len as usize), periodic })
    }
}

impl Graph {
    /// Sends `data` to each destination, and gives what each source sent.
    pub fn neighbor_all_gather<T: Plain>(&self, data: &[T]) -> Result<Blocks<Vec<T>>> {
        let mut headers = vec![Header::default(); self.sources];
        self.neighbor_all_gather_into([announce::<T>(data.len())], &mut headers).run()?;
        let mut all = room_for(&headers)?;
        self.neighbor_all_gather_into(data, &mut all).run()?;
        Ok(all)
    }

    /// Sends each destination its block, and gives what each source sent.
    pub fn neighbor_all_to_all<B: Buffer>(&self, data: &Blocks<B>) -> Result<Blocks<Vec<B::Item>>> {
        let (own, mut headers) =
            (announce_blocks(data, self.destinations)?, vec![Header::default(); self.sources]);
        self.neighbor_all_to_all_into(own, &mut headers).run()?;
        let mut all = room_for(&headers)?;
        self.neighbor_all_to_all_into(data, &mut all).run()?;
        Ok(all)
    }

    /// Describes sending `data` to each destination, with each source's in its part of `room`.
    pub fn neighbor_all_gather_into<S: Buffer, R>(&self, data: S, room: R) -> Call<'_, (S, R)>
    where
        R: BufferMut<Item = S::Item>,
    {
        Call::moving(self.any_peer(), data, room, procedures::neighbor_all_gather)
    }

    /// Describes sending each destination its part of `data`, with each source's in its part of
    /// `room`.
    pub fn neighbor_all_to_all_into<S: Buffer, R>(&self, data: S, room: R) -> Call<'_, (S, R)>
    where
        R: BufferMut<Item = S::Item>,
    {
        Call::moving(self.any_peer(), data, room, procedures::neighbor_all_to_all)
    }
}

impl<const N: usize> Grid<N> {
    /// The length of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// This rank's place on each axis.
    pub fn coordinates(&self) -> [usize; N] {
        let stride = |axis: usize| self.shape[axis + 1..].iter().product::<usize>();
        array::from_fn(|axis| self.rank() / stride(axis) % self.shape[axis])
    }

    /// The ranks before and after this one on an axis.
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    pub fn neighbors(&self, axis: usize) -> [Option<Peer<'_>>; 2] {
        [-1, 1].map(|step| {
            let mut offset = [0; N];
            offset[axis] = step;
            self.shifted(offset)
        })
    }

    /// The rank that is `offset` away from this one, unless that is off the grid.
    pub fn shifted(&self, offset: [isize; N]) -> Option<Peer<'_>> {
        let mut rank = 0;
        for (axis, own) in self.coordinates().into_iter().enumerate() {
            let len = self.shape[axis];
            let place = match self.periodic[axis] {
                true => (own + offset[axis].rem_euclid(len as isize) as usize) % len,
                false => own.checked_add_signed(offset[axis]).filter(|&place| place < len)?,
            };
            rank = rank * len + place;
        }
        Some(self.peer(rank))
    }
}

impl Deref for Graph {
    type Target = Communicator;

    fn deref(&self) -> &Communicator {
        &self.communicator
    }
}

impl<const N: usize> Deref for Grid<N> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}
