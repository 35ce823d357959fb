//! Virtual topologies. Ranks keep their order, which MPI allows even where it may be changed.

mod cartesian;
mod dimensions;
mod distributed;
mod graph;

use std::rc::Rc;

pub use cartesian::*;
pub use dimensions::*;
pub use distributed::*;
pub use graph::*;
use tessera_arguments::CommId;
use tessera_arguments::constants::{CART, DIST_GRAPH, GRAPH, UNDEFINED};
use tessera_engine::topology::Topology;
use tessera_engine::{Communicator, Outline, create};
use tessera_sdk::{Error, Result, error};

use crate::communicators::creation::register;

#[inline(always)]
pub fn topo_test(comm: Outline) -> Result<i32> {
    Ok(match comm.topology() {
        None => UNDEFINED,
        Some(Topology::Cartesian(_)) => CART,
        Some(Topology::Graph(_)) => GRAPH,
        Some(Topology::Distributed(_)) => DIST_GRAPH,
    })
}

/// Makes a communicator with a topology, of the ranks that give the same color.
fn split_with(comm: &Rc<Communicator>, color: Option<u64>, topology: Topology) -> Result<CommId> {
    let part = comm.worker().block_on(create::split(comm, color, 0))?;
    register(part.inspect(|part| part.set_topology(topology)))
}

/// This process's rank in a topology of `size` nodes, if it has one.
fn place_in(comm: &Communicator, size: usize) -> Option<usize> {
    Some(comm.rank()).filter(|&rank| rank < size)
}

#[cold]
fn lacks(kind: &str) -> Error {
    error!(TOPOLOGY, "the communicator has no {kind} topology")
}

fn as_ints(values: &[usize]) -> Vec<i32> {
    values.iter().map(|&value| value as i32).collect()
}
