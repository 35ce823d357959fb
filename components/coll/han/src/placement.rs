//! Which ranks are on which host.

use std::collections::HashMap;
use std::ops::Range;

/// Hosts are numbered in the order of their lowest ranks, which are their leaders.
pub struct Placement {
    /// The ranks, host by host. An index into this is a place.
    pub order: Vec<usize>,
    /// Whether each host has a run of ranks, so that places are ranks.
    pub is_in_rank_order: bool,
    host_of: Vec<usize>,
    /// The first place of each host, and the end of the last.
    starts: Vec<usize>,
}

impl Placement {
    /// Takes a label for each rank, which is the same for those on one host.
    pub fn new(labels: &[u64]) -> Self {
        let mut numbers = HashMap::new();
        let number = |label| {
            let next = numbers.len();
            *numbers.entry(label).or_insert(next)
        };
        let host_of: Vec<usize> = labels.iter().map(number).collect();
        let mut order: Vec<usize> = (0..labels.len()).collect();
        order.sort_by_key(|&rank| host_of[rank]);
        let start = |host| order.partition_point(|&rank| host_of[rank] < host);
        let starts = (0..=numbers.len()).map(start).collect();
        Self { is_in_rank_order: host_of.is_sorted(), order, host_of, starts }
    }

    pub fn host_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn host_of(&self, rank: usize) -> usize {
        self.host_of[rank]
    }

    pub fn places(&self, host: usize) -> Range<usize> {
        self.starts[host]..self.starts[host + 1]
    }

    pub fn ranks(&self, host: usize) -> &[usize] {
        &self.order[self.places(host)]
    }

    pub fn leader(&self, host: usize) -> usize {
        self.ranks(host)[0]
    }

    /// Its rank among those of its host.
    pub fn rank_within(&self, rank: usize) -> usize {
        self.ranks(self.host_of(rank)).partition_point(|&other| other < rank)
    }
}
