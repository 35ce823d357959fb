//! For each kind of [`Call`](super::Call), the checks of its lengths and its three C functions.
//!
//! Every function here has the same contract. The spans in the arguments must be valid until the
//! call is complete. The function makes sure that the library keeps within them.
#![allow(clippy::undocumented_unsafe_blocks, reason = "the contract above covers each")]

use std::ffi::{c_int, c_void};

use crate::Peer;
use crate::blocks::Lists;
use crate::buffer::Span;
use crate::error::{Error, Result, check, ensure, error, output};
use crate::peer::Mode;
use crate::plain::Element;
use crate::raw::*;

pub(crate) type Procedure = unsafe fn(&Arguments, Way) -> Result<()>;

pub(crate) struct Arguments<'a> {
    pub(super) peer: Peer<'a>,
    pub(super) element: Element,
    /// What is read.
    pub(super) data: Span,
    /// What is written.
    pub(super) room: Span,
    pub(super) op: MPI_Op,
}

pub(crate) enum Way<'a> {
    Blocking(&'a mut MPI_Status),
    Nonblocking(&'a mut MPI_Request),
    Persistent(&'a mut MPI_Request),
}

/// Calls one of a collective's three forms.
macro_rules! collective {
    ($way:expr, $blocking:ident | $nonblocking:ident | $persistent:ident, $($argument:expr),*) => {
        check(unsafe {
            match $way {
                Way::Blocking(_) => $blocking($($argument),*),
                Way::Nonblocking(request) => $nonblocking($($argument,)* request),
                Way::Persistent(request) => $persistent($($argument,)* MPI_INFO_NULL, request),
            }
        })
    };
}

#[inline(always)]
pub unsafe fn send(it: &Arguments, way: Way) -> Result<()> {
    let ((rank, tag), (data, _, datatype, comm)) = (it.peer.destination()?, it.parts());
    let count = it.count(it.data);
    macro_rules! send {
        ($blocking:ident | $nonblocking:ident | $persistent:ident) => {
            check(unsafe {
                match way {
                    Way::Blocking(_) => $blocking(data, count, datatype, rank, tag, comm),
                    Way::Nonblocking(it) => {
                        $nonblocking(data, count, datatype, rank, tag, comm, it)
                    }
                    Way::Persistent(it) => $persistent(data, count, datatype, rank, tag, comm, it),
                }
            })
        };
    }
    match it.peer.mode {
        Mode::Standard => send!(MPI_Send_c | MPI_Isend_c | MPI_Send_init_c),
        Mode::Synchronous => send!(MPI_Ssend_c | MPI_Issend_c | MPI_Ssend_init_c),
        Mode::Ready => send!(MPI_Rsend_c | MPI_Irsend_c | MPI_Rsend_init_c),
        Mode::Buffered => {
            it.peer.handle.allow_buffered_sends()?;
            send!(MPI_Bsend_c | MPI_Ibsend_c | MPI_Bsend_init_c)
        }
    }
}

#[inline(always)]
pub unsafe fn receive(it: &Arguments, way: Way) -> Result<()> {
    let ((rank, tag), (_, room, datatype, comm)) = (it.peer.source()?, it.parts());
    let count = it.count(it.room);
    check(unsafe {
        match way {
            Way::Blocking(status) => MPI_Recv_c(room, count, datatype, rank, tag, comm, status),
            Way::Nonblocking(it) => MPI_Irecv_c(room, count, datatype, rank, tag, comm, it),
            Way::Persistent(it) => MPI_Recv_init_c(room, count, datatype, rank, tag, comm, it),
        }
    })
}

#[inline(always)]
pub unsafe fn barrier(it: &Arguments, way: Way) -> Result<()> {
    collective!(way, MPI_Barrier | MPI_Ibarrier | MPI_Barrier_init, it.peer.handle.raw)
}

#[inline]
pub unsafe fn broadcast(it: &Arguments, way: Way) -> Result<()> {
    let ((root, _), (_, room, datatype, comm)) = (it.root()?, it.parts());
    collective! { way, MPI_Bcast_c | MPI_Ibcast_c | MPI_Bcast_init_c,
        room, it.count(it.room), datatype, root, comm
    }
}

#[inline]
pub unsafe fn gather(it: &Arguments, way: Way) -> Result<()> {
    let ((root, is_root), (data, room, datatype, comm)) = (it.root()?, it.parts());
    let count = it.count(it.data);
    if is_root {
        holds_blocks(it.room, it.peer.handle.size, it.data.len)?;
        unsafe { is_own_block(it, it.room, it.data) }?;
    }
    match it.room.blocks {
        None => collective! { way, MPI_Gather_c | MPI_Igather_c | MPI_Gather_init_c,
            data, count, datatype, room, count, datatype, root, comm
        },
        Some(to) => collective! { way, MPI_Gatherv_c | MPI_Igatherv_c | MPI_Gatherv_init_c,
            data, count, datatype, room, to.counts, to.starts, datatype, root, comm
        },
    }
}

#[inline]
pub unsafe fn scatter(it: &Arguments, way: Way) -> Result<()> {
    let ((root, is_root), (data, room, datatype, comm)) = (it.root()?, it.parts());
    let count = it.count(it.room);
    if is_root {
        holds_blocks(it.data, it.peer.handle.size, it.room.len)?;
        unsafe { is_own_block(it, it.data, it.room) }?;
    }
    match it.data.blocks {
        None => collective! { way, MPI_Scatter_c | MPI_Iscatter_c | MPI_Scatter_init_c,
            data, count, datatype, room, count, datatype, root, comm
        },
        Some(from) => collective! { way, MPI_Scatterv_c | MPI_Iscatterv_c | MPI_Scatterv_init_c,
            data, from.counts, from.starts, datatype, room, count, datatype, root, comm
        },
    }
}

#[inline]
pub unsafe fn all_gather(it: &Arguments, way: Way) -> Result<()> {
    let ((data, room, datatype, comm), count) = (it.parts(), it.count(it.data));
    holds_blocks(it.room, it.peer.handle.size, it.data.len)?;
    unsafe { is_own_block(it, it.room, it.data) }?;
    match it.room.blocks {
        None => collective! { way, MPI_Allgather_c | MPI_Iallgather_c | MPI_Allgather_init_c,
            data, count, datatype, room, count, datatype, comm
        },
        Some(to) => {
            collective! { way, MPI_Allgatherv_c | MPI_Iallgatherv_c | MPI_Allgatherv_init_c,
                data, count, datatype, room, to.counts, to.starts, datatype, comm
            }
        }
    }
}

#[inline]
pub unsafe fn all_to_all(it: &Arguments, way: Way) -> Result<()> {
    let ((data, room, datatype, comm), size) = (it.parts(), it.peer.handle.size);
    match it.exchange(size, size)? {
        Exchange::Equal(count) => collective! {
            way, MPI_Alltoall_c | MPI_Ialltoall_c | MPI_Alltoall_init_c,
            data, count, datatype, room, count, datatype, comm
        },
        Exchange::Varied(from, to) => collective! {
            way, MPI_Alltoallv_c | MPI_Ialltoallv_c | MPI_Alltoallv_init_c,
            data, from.counts, from.starts, datatype, room, to.counts, to.starts, datatype, comm
        },
    }
}

pub unsafe fn neighbor_all_gather(it: &Arguments, way: Way) -> Result<()> {
    let ((data, room, datatype, comm), count) = (it.parts(), it.count(it.data));
    holds_blocks(it.room, it.degrees()?.0, it.data.len)?;
    match it.room.blocks {
        None => collective! { way,
            MPI_Neighbor_allgather_c | MPI_Ineighbor_allgather_c | MPI_Neighbor_allgather_init_c,
            data, count, datatype, room, count, datatype, comm
        },
        Some(to) => collective! { way,
            MPI_Neighbor_allgatherv_c | MPI_Ineighbor_allgatherv_c | MPI_Neighbor_allgatherv_init_c,
            data, count, datatype, room, to.counts, to.starts, datatype, comm
        },
    }
}

pub unsafe fn neighbor_all_to_all(it: &Arguments, way: Way) -> Result<()> {
    let ((data, room, datatype, comm), (sources, destinations)) = (it.parts(), it.degrees()?);
    match it.exchange(sources, destinations)? {
        Exchange::Equal(count) => collective! { way,
            MPI_Neighbor_alltoall_c | MPI_Ineighbor_alltoall_c | MPI_Neighbor_alltoall_init_c,
            data, count, datatype, room, count, datatype, comm
        },
        Exchange::Varied(from, to) => collective! { way,
            MPI_Neighbor_alltoallv_c | MPI_Ineighbor_alltoallv_c | MPI_Neighbor_alltoallv_init_c,
            data, from.counts, from.starts, datatype, room, to.counts, to.starts, datatype, comm
        },
    }
}

#[inline]
pub unsafe fn reduce(it: &Arguments, way: Way) -> Result<()> {
    let ((root, is_root), (data, room, datatype, comm)) = (it.root()?, it.parts());
    if is_root {
        has_len(it.room, it.data.len)?;
    }
    collective! { way, MPI_Reduce_c | MPI_Ireduce_c | MPI_Reduce_init_c,
        data, room, it.count(it.data), datatype, it.op, root, comm
    }
}

macro_rules! reductions {
    ($($name:ident: $blocking:ident | $nonblocking:ident | $persistent:ident;)*) => {$(
        #[inline(always)]
        pub unsafe fn $name(it: &Arguments, way: Way) -> Result<()> {
            let (data, room, datatype, comm) = it.parts();
            has_len(it.room, it.data.len)?;
            collective! { way, $blocking | $nonblocking | $persistent,
                data, room, it.count(it.data), datatype, it.op, comm
            }
        }
    )*};
}

reductions! {
    all_reduce: MPI_Allreduce_c | MPI_Iallreduce_c | MPI_Allreduce_init_c;
    scan: MPI_Scan_c | MPI_Iscan_c | MPI_Scan_init_c;
    exclusive_scan: MPI_Exscan_c | MPI_Iexscan_c | MPI_Exscan_init_c;
}

#[inline(always)]
pub unsafe fn all_reduce_in_place(it: &Arguments, way: Way) -> Result<()> {
    let (_, room, datatype, comm) = it.parts();
    collective! { way, MPI_Allreduce_c | MPI_Iallreduce_c | MPI_Allreduce_init_c,
        MPI_IN_PLACE, room, it.count(it.room), datatype, it.op, comm
    }
}

#[inline]
pub unsafe fn reduce_scatter(it: &Arguments, way: Way) -> Result<()> {
    let (data, room, datatype, comm) = it.parts();
    holds_blocks(it.data, it.peer.handle.size, it.room.len)?;
    unsafe { is_own_block(it, it.data, it.room) }?;
    let Some(from) = it.data.blocks else {
        return collective! { way,
            MPI_Reduce_scatter_block_c | MPI_Ireduce_scatter_block_c | MPI_Reduce_scatter_block_init_c,
            data, room, it.count(it.room), datatype, it.op, comm
        };
    };
    // A closure's datatype is a whole element.
    let counts = if it.element.units == 1 { from.lens } else { from.counts };
    collective! { way, MPI_Reduce_scatter_c | MPI_Ireduce_scatter_c | MPI_Reduce_scatter_init_c,
        data, room, counts, datatype, it.op, comm
    }
}

/// The blocks of an all-to-all exchange.
enum Exchange {
    Equal(MPI_Count),
    Varied(Lists, Lists),
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub(super) fn new(peer: Peer<'a>, element: Element) -> Self {
        Self { peer, element, data: Span::EMPTY, room: Span::EMPTY, op: MPI_OP_NULL }
    }

    #[inline(always)]
    fn parts(&self) -> (*const c_void, *mut c_void, MPI_Datatype, MPI_Comm) {
        (self.data.address, self.room.address, self.element.datatype, self.peer.handle.raw)
    }

    #[inline(always)]
    fn count(&self, span: Span) -> MPI_Count {
        self.element.count(span.len)
    }

    /// The root, and whether it is this rank.
    #[inline]
    fn root(&self) -> Result<(c_int, bool)> {
        let (root, _) = self.peer.destination()?;
        Ok((root, root as usize == self.peer.handle.rank))
    }

    /// The numbers of a grid's or graph's sources and destinations.
    fn degrees(&self) -> Result<(usize, usize)> {
        let (comm, mut sources, mut destinations) = (self.peer.handle.raw, 0, 0);
        unsafe {
            if output(|kind| MPI_Topo_test(comm, kind))? == MPI_CART {
                sources = 2 * output(|axes| MPI_Cartdim_get(comm, axes))?;
                destinations = sources;
            } else {
                check(MPI_Dist_graph_neighbors_count(
                    comm,
                    &mut sources,
                    &mut destinations,
                    &mut 0,
                ))?;
            }
        }
        Ok((sources as usize, destinations as usize))
    }

    #[inline]
    fn exchange(&self, sources: usize, destinations: usize) -> Result<Exchange> {
        let each = self.data.len.checked_div(destinations);
        let each = each.or(self.room.len.checked_div(sources)).unwrap_or(0);
        holds_blocks(self.data, destinations, each)?;
        holds_blocks(self.room, sources, each)?;
        match (self.data.blocks, self.room.blocks) {
            (None, None) => Ok(Exchange::Equal(self.element.count(each))),
            (Some(from), Some(to)) => Ok(Exchange::Varied(from, to)),
            _ => Err(error!(Argument, "either both buffers must be Blocks, or neither")),
        }
    }
}

/// Checks that it has so many blocks: those that it was cut into, or else of `each` elements.
#[inline]
fn holds_blocks(span: Span, blocks: usize, each: usize) -> Result<()> {
    let Some(lists) = span.blocks else {
        let len = span.len;
        let fits = blocks.checked_mul(each) == Some(len);
        ensure!(fits, Argument, "a buffer has {len} elements, and not {blocks} blocks of {each}");
        return Ok(());
    };
    let given = lists.blocks;
    ensure!(given == blocks, Argument, "a buffer has {given} blocks, where {blocks} are needed");
    has_len(span, lists.total)
}

/// Checks that `own` is as long as this rank's block, of the one for each rank that `all` holds.
#[inline]
unsafe fn is_own_block(it: &Arguments, all: Span, own: Span) -> Result<()> {
    let len = |lists: Lists| unsafe { *lists.lens.add(it.peer.handle.rank) } as usize;
    all.blocks.map_or(Ok(()), |lists| has_len(own, len(lists)))
}

#[inline(always)]
fn has_len(span: Span, needed: usize) -> Result<()> {
    #[cold]
    fn refusal(len: usize, needed: usize) -> Error {
        error!(Argument, "a buffer has {len} elements, where {needed} are needed")
    }
    if span.len == needed { Ok(()) } else { Err(refusal(span.len, needed)) }
}
