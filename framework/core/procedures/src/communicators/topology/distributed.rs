//! Graph topologies of which each rank knows only its own edges.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_arguments::{Array, CommId, List};
use tessera_engine::topology::{Distributed, Edge, Topology};
use tessera_engine::{Communicator, Info, Outline, Shared, create};
use tessera_sdk::{Buffer, Result, fail};

use super::lacks;
use crate::communicators::check_rank;
use crate::communicators::creation::register_with_hints;

pub fn dist_graph_create_adjacent(
    comm: &Rc<Communicator>,
    sources: &[i32],
    source_weights: Option<Array<i32>>,
    destinations: &[i32],
    destination_weights: Option<Array<i32>>,
    hints: Option<&Shared<Info>>,
    _reorder: bool,
) -> Result<CommId> {
    comm.require_intra()?;
    let graph = Distributed {
        is_weighted: source_weights.is_some() || destination_weights.is_some(),
        sources: read_edges(comm, sources, source_weights)?,
        destinations: read_edges(comm, destinations, destination_weights)?,
    };
    duplicate_with(comm, graph, hints)
}

pub fn dist_graph_create(
    comm: &Rc<Communicator>,
    sources: &[i32],
    degrees: &[i32],
    destinations: Array<i32>,
    weights: Option<Array<i32>>,
    hints: Option<&Shared<Info>>,
    _reorder: bool,
) -> Result<CommId> {
    comm.require_intra()?;
    if let Some(degree) = degrees.iter().find(|&&degree| degree < 0) {
        fail!(ARG, "a degree is {degree}, but must not be negative");
    }
    let destinations = destinations.read(degrees.iter().map(|&degree| degree as usize).sum())?;
    let mut edges = read_edges(comm, &destinations, weights)?.into_iter();
    let mut notices = vec![Vec::new(); comm.size()];
    for (&source, &degree) in sources.iter().zip(degrees) {
        let source = check_rank("a source", source, comm.size())?;
        for Edge { rank, weight } in edges.by_ref().take(degree as usize) {
            notices[source].push(Notice { other: rank as u32, weight, is_incoming: 0 });
            notices[rank].push(Notice { other: source as u32, weight, is_incoming: 1 });
        }
    }

    let mut graph = Distributed {
        sources: Vec::new(),
        destinations: Vec::new(),
        is_weighted: weights.is_some(),
    };
    for notice in comm.worker().block_on(deliver(comm, &notices))?.into_iter().flatten() {
        let edges =
            if notice.is_incoming != 0 { &mut graph.sources } else { &mut graph.destinations };
        edges.push(Edge { rank: notice.other as usize, weight: notice.weight });
    }
    duplicate_with(comm, graph, hints)
}

/// An edge, as it is sent to the rank at one of its ends.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Notice {
    other: u32,
    weight: i32,
    is_incoming: u32,
}

async fn deliver(comm: &Rc<Communicator>, outgoing: &[Vec<Notice>]) -> Result<Vec<Vec<Notice>>> {
    let comm = comm.to_handle();
    let counts = comm.alltoall(&outgoing.iter().map(Vec::len).collect::<Vec<_>>()).await?;
    let mut incoming: Vec<_> =
        counts.into_iter().map(|count| vec![Notice::zeroed(); count]).collect();
    let send: Vec<_> = outgoing.iter().map(|notices| Buffer::of(notices)).collect();
    let receive: Vec<_> = incoming.iter_mut().map(|notices| Buffer::of_mut(notices)).collect();
    comm.alltoallv(&send, &receive).await?;
    Ok(incoming)
}

fn read_edges(
    comm: &Communicator,
    ranks: &[i32],
    weights: Option<Array<i32>>,
) -> Result<Vec<Edge>> {
    let ones = || Ok(List::from_elem(1, ranks.len()));
    let weights = weights.map_or_else(ones, |weights| weights.read(ranks.len()))?;
    let edge = |(&rank, weight)| {
        if weight < 0 {
            fail!(ARG, "a weight is {weight}, but must not be negative");
        }
        Ok(Edge { rank: check_rank("a neighbour", rank, comm.size())?, weight })
    };
    ranks.iter().zip(weights).map(edge).collect()
}

fn duplicate_with(
    comm: &Rc<Communicator>,
    graph: Distributed,
    hints: Option<&Shared<Info>>,
) -> Result<CommId> {
    let duplicate = comm.worker().block_on(create::duplicate(comm))?;
    duplicate.set_topology(Topology::Distributed(graph));
    register_with_hints(Some(duplicate), hints)
}

pub fn dist_graph_neighbors_count(comm: Outline) -> Result<(i32, i32, bool)> {
    let graph = graph_of(comm)?;
    Ok((graph.sources.len() as i32, graph.destinations.len() as i32, graph.is_weighted))
}

type Ints = Vec<i32>;

pub fn dist_graph_neighbors(
    comm: Outline,
    _maxindegree: i32,
    _maxoutdegree: i32,
) -> Result<(Ints, Ints, Ints, Ints)> {
    let graph = graph_of(comm)?;
    let ranks = |edges: &[Edge]| edges.iter().map(|edge| edge.rank as i32).collect();
    let weights = |edges: &[Edge]| {
        edges.iter().map(|edge| edge.weight).filter(|_| graph.is_weighted).collect()
    };
    Ok((
        ranks(&graph.sources),
        weights(&graph.sources),
        ranks(&graph.destinations),
        weights(&graph.destinations),
    ))
}

fn graph_of(comm: Outline<'_>) -> Result<&Distributed> {
    match comm.topology() {
        Some(Topology::Distributed(graph)) => Ok(graph),
        _ => Err(lacks("distributed graph")),
    }
}
