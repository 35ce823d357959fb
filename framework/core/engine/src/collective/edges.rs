//! A topology's edges, in the order in which their messages match.

use tessera_sdk::coll::{Neighbour, Neighbours};

use crate::topology::Topology;

pub struct Edges {
    /// The blocks on the receive side, those of `MPI_PROC_NULL` included.
    pub in_degree: usize,
    /// The same for the send side.
    pub out_degree: usize,
    sources: Vec<Neighbour>,
    destinations: Vec<Neighbour>,
}

impl Edges {
    pub(super) fn new(topology: &Topology, rank: usize) -> Self {
        let all = topology.neighbours(rank);
        let mut sources = without_nulls(&all.sources);
        // In a short periodic dimension one rank is both neighbours, and what it sends downwards,
        // which is first, arrives from above.
        if matches!(topology, Topology::Cartesian(_)) {
            sources.sort_by_key(|source| source.block ^ 1);
        }
        Self {
            in_degree: all.sources.len(),
            out_degree: all.destinations.len(),
            sources,
            destinations: without_nulls(&all.destinations),
        }
    }

    pub fn neighbours(&self) -> Neighbours<'_> {
        Neighbours::new(&self.sources, &self.destinations)
    }
}

fn without_nulls(ranks: &[Option<usize>]) -> Vec<Neighbour> {
    ranks
        .iter()
        .enumerate()
        .filter_map(|(block, &rank)| Some(Neighbour { rank: rank?, block }))
        .collect()
}
