//! A topology's edges, in the order in which their messages match.

use tessera_sdk::coll::{Neighbour, Neighbours};

use crate::topology::Topology;

pub struct Edges {
    /// The blocks on the receive side, those of `MPI_PROC_NULL` included.
    pub in_degree: usize,
    /// The same for the send side.
    pub out_degree: usize,
    /// It points into the lists.
    neighbours: Neighbours<'static>,
    _lists: [Vec<Neighbour>; 2],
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
        let lists = [sources, without_nulls(&all.destinations)];
        // SAFETY: the elements never move or change, and are lent for no longer than they live.
        #[allow(unsafe_code)]
        let [sources, destinations] =
            lists.each_ref().map(|list| unsafe { &*std::ptr::from_ref(list.as_slice()) });
        Self {
            in_degree: all.sources.len(),
            out_degree: all.destinations.len(),
            neighbours: Neighbours::new(sources, destinations),
            _lists: lists,
        }
    }

    #[inline(always)]
    pub fn neighbours(&self) -> &Neighbours<'_> {
        &self.neighbours
    }
}

fn without_nulls(ranks: &[Option<usize>]) -> Vec<Neighbour> {
    ranks
        .iter()
        .enumerate()
        .filter_map(|(block, &rank)| Some(Neighbour { rank: rank?, block }))
        .collect()
}
