//! Which rank is on which host.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The host of every rank, as in PMI's `PMI_process_mapping`: a few blocks that repeat.
///
/// `(vector,(0,4,2))` puts two ranks on each of the hosts 0 to 3, then starts again. Hosts are
/// numbered from 0 without gaps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    size: u32,
    blocks: Vec<Block>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Block {
    first_rank: u32,
    first_host: u32,
    hosts: u32,
    ranks_per_host: u32,
}

impl Block {
    fn end(&self) -> u32 {
        self.first_rank.saturating_add(self.hosts.saturating_mul(self.ranks_per_host))
    }
}

impl Layout {
    /// `size` ranks on one host.
    pub fn one_host(size: u32) -> Self {
        let block = Block { first_rank: 0, first_host: 0, hosts: 1, ranks_per_host: size.max(1) };
        Self { size, blocks: vec![block] }
    }

    /// From a label for each rank's host. Hosts are numbered in the order of their first ranks.
    pub fn from_hosts(labels: impl IntoIterator<Item = u64>) -> Self {
        let mut numbers = HashMap::new();
        let number = |label| {
            let next = numbers.len() as u32;
            *numbers.entry(label).or_insert(next)
        };
        let hosts: Vec<u32> = labels.into_iter().map(number).collect();
        if hosts.is_empty() {
            return Self::one_host(0);
        }
        let mut blocks: Vec<Block> = Vec::new();
        for run in hosts[..period(&hosts)].chunk_by(|a, b| a == b) {
            let (host, ranks_per_host) = (run[0], run.len() as u32);
            match blocks.last_mut() {
                Some(last)
                    if last.ranks_per_host == ranks_per_host
                        && last.first_host + last.hosts == host =>
                {
                    last.hosts += 1;
                }
                last => {
                    let first_rank = last.map_or(0, |last| last.end());
                    blocks.push(Block { first_rank, first_host: host, hosts: 1, ranks_per_host });
                }
            }
        }
        Self { size: hosts.len() as u32, blocks }
    }

    /// Reads PMI's notation for a job of `size` ranks.
    pub fn parse(text: &str, size: u32) -> Option<Self> {
        let triples = text.strip_prefix("(vector,(")?.strip_suffix("))")?;
        let mut blocks: Vec<Block> = Vec::new();
        for triple in triples.split("),(") {
            let numbers: Option<Vec<u32>> = triple.split(',').map(|n| n.parse().ok()).collect();
            let [first_host, hosts @ (1..), ranks_per_host @ (1..)] = numbers?[..] else {
                return None;
            };
            first_host.checked_add(hosts)?;
            let first_rank = blocks.last().map_or(0, Block::end);
            blocks.push(Block { first_rank, first_host, hosts, ranks_per_host });
        }
        let layout = Self { size, blocks };
        if layout.is_numbered_in_order() {
            return Some(layout);
        }
        Some(Self::from_hosts((0..size).map(|rank| layout.host_of(rank).into())))
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// How many hosts have ranks.
    pub fn hosts(&self) -> u32 {
        let hosts_up_to = |block: &Block| {
            let ranks = self.size.saturating_sub(block.first_rank);
            (ranks > 0)
                .then(|| block.first_host + block.hosts.min(ranks.div_ceil(block.ranks_per_host)))
        };
        self.blocks.iter().filter_map(hosts_up_to).max().unwrap_or(0)
    }

    pub fn host_of(&self, rank: u32) -> u32 {
        let position = rank % self.blocks[self.blocks.len() - 1].end();
        let block = self.blocks[self.blocks.partition_point(|block| block.end() <= position)];
        block.first_host + (position - block.first_rank) / block.ranks_per_host
    }

    /// The ranks on `host`, in order.
    pub fn ranks_on(&self, host: u32) -> impl Iterator<Item = u32> {
        let (size, period) = (u64::from(self.size), self.blocks[self.blocks.len() - 1].end());
        let runs = self.blocks.iter().filter_map(move |block| {
            let place = host.checked_sub(block.first_host).filter(|&place| place < block.hosts)?;
            let ranks = u64::from(block.ranks_per_host);
            let first = u64::from(block.first_rank) + u64::from(place) * ranks;
            Some(first..first + ranks)
        });
        let round = move |start| {
            runs.clone().flat_map(move |run| start + run.start..size.min(start + run.end))
        };
        (0..size).step_by(period as usize).flat_map(round).map(|rank| rank as u32)
    }

    fn is_numbered_in_order(&self) -> bool {
        let next_host = |seen: u32, block: &Block| {
            (block.first_host <= seen).then(|| seen.max(block.first_host + block.hosts))
        };
        self.blocks.iter().try_fold(0, next_host).is_some()
    }
}

/// The length of the first round over the hosts if the rest repeats it, or else of all of `hosts`.
fn period(hosts: &[u32]) -> usize {
    (1..hosts.len())
        .find(|&rank| hosts[rank] == 0 && hosts[rank - 1] != 0)
        .filter(|&round| hosts[round..] == hosts[..hosts.len() - round])
        .unwrap_or(hosts.len())
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "(vector")?;
        for block in &self.blocks {
            write!(out, ",({},{},{})", block.first_host, block.hosts, block.ranks_per_host)?;
        }
        write!(out, ")")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(text: &str, size: u32) -> Vec<u32> {
        let layout = Layout::parse(text, size).unwrap();
        let hosts: Vec<u32> = (0..size).map(|rank| layout.host_of(rank)).collect();
        assert_eq!(hosts.iter().max(), Some(&(layout.hosts() - 1)));
        for host in 0..layout.hosts() {
            let expected = (0..size).filter(|&rank| hosts[rank as usize] == host);
            assert!(layout.ranks_on(host).eq(expected), "host {host} of {text}");
        }
        hosts
    }

    #[test]
    fn blocks_repeat_until_every_rank_is_placed() {
        assert_eq!(hosts("(vector,(0,1,1))", 3), [0, 0, 0]);
        assert_eq!(hosts("(vector,(0,9,2))", 3), [0, 0, 1]);
        assert_eq!(hosts("(vector,(0,2,2))", 6), [0, 0, 1, 1, 0, 0]);
        assert_eq!(hosts("(vector,(0,1,3),(1,2,1))", 5), [0, 0, 0, 1, 2]);
    }

    #[test]
    fn gaps_in_host_numbers_are_closed() {
        assert_eq!(hosts("(vector,(5,1,2),(2,1,1))", 3), [0, 0, 1]);
    }

    #[test]
    fn malformed_mappings_are_refused() {
        for text in ["", "(vector)", "(vector,(0,0,1))", "(vector,(0,1))", "(vector,(0,1,x))"] {
            assert_eq!(Layout::parse(text, 2), None, "{text}");
        }
    }

    #[test]
    fn regular_layouts_take_one_block() {
        let by_slot = Layout::from_hosts((0..100_000).map(|rank| rank / 100));
        let by_node = Layout::from_hosts((0..100_000).map(|rank| rank % 1000));
        assert_eq!(by_slot.to_string(), "(vector,(0,1000,100))");
        assert_eq!(by_node.to_string(), "(vector,(0,1000,1))");
    }

    #[test]
    fn any_layout_survives_its_notation() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let labels: Vec<u64> = (0..random.u32(1..12)).map(|_| random.u64(..3)).collect();
            let text = Layout::from_hosts(labels.iter().copied()).to_string();
            let read = hosts(&text, labels.len() as u32);
            for (a, b) in (0..labels.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                assert_eq!(labels[a] == labels[b], read[a] == read[b], "{labels:?} as {text}");
            }
        }
    }
}
