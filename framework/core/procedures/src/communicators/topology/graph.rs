//! Graph topologies that every rank knows whole.

use std::rc::Rc;

use tessera_arguments::{Array, CommId};
use tessera_engine::topology::{Graph, Topology};
use tessera_engine::{Communicator, Outline};
use tessera_sdk::{Result, fail};

use super::{as_ints, lacks, place_in, split_with};
use crate::communicators::{check_rank, rank_or_undefined};

pub fn graph_create(
    comm: &Rc<Communicator>,
    index: &[i32],
    edges: Array<i32>,
    _reorder: bool,
) -> Result<CommId> {
    let graph = read_graph(comm, index, edges)?;
    split_with(comm, place_in(comm, graph.ends.len()).map(|_| 0), Topology::Graph(graph))
}

pub fn graph_map(comm: &Communicator, index: &[i32], edges: Array<i32>) -> Result<i32> {
    Ok(rank_or_undefined(place_in(comm, read_graph(comm, index, edges)?.ends.len())))
}

fn read_graph(comm: &Communicator, index: &[i32], edges: Array<i32>) -> Result<Graph> {
    comm.require_intra()?;
    let nodes = index.len();
    if nodes > comm.size() {
        fail!(ARG, "the graph has {nodes} nodes, but the communicator has {} ranks", comm.size());
    }
    if !std::iter::once(&0).chain(index).is_sorted() {
        fail!(ARG, "index must hold running totals, which are not negative and never fall");
    }
    let ends: Vec<_> = index.iter().map(|&end| end as usize).collect();
    let edges = edges.read(ends.last().copied().unwrap_or(0))?;
    if let Some(node) = edges.iter().find(|&&node| node as usize >= nodes) {
        fail!(ARG, "an edge leads to node {node}, but the graph has {nodes} nodes");
    }
    Ok(Graph { ends, edges: edges.into_iter().map(|node| node as usize).collect() })
}

pub fn graphdims_get(comm: Outline) -> Result<(i32, i32)> {
    let graph = graph_of(comm)?;
    Ok((graph.ends.len() as i32, graph.edges.len() as i32))
}

pub fn graph_get(comm: Outline, _maxindex: i32, _maxedges: i32) -> Result<(Vec<i32>, Vec<i32>)> {
    let graph = graph_of(comm)?;
    Ok((as_ints(&graph.ends), as_ints(&graph.edges)))
}

pub fn graph_neighbors_count(comm: Outline, rank: i32) -> Result<i32> {
    Ok(graph_of(comm)?.neighbours(check_rank("rank", rank, comm.size())?).len() as i32)
}

pub fn graph_neighbors(comm: Outline, rank: i32, _maxneighbors: i32) -> Result<Vec<i32>> {
    Ok(as_ints(graph_of(comm)?.neighbours(check_rank("rank", rank, comm.size())?)))
}

fn graph_of(comm: Outline<'_>) -> Result<&Graph> {
    match comm.topology() {
        Some(Topology::Graph(graph)) => Ok(graph),
        _ => Err(lacks("graph")),
    }
}
