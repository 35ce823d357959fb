//! The tree through which many ranks pass a barrier.
//!
//! The ranks of a cache form a tree. So do its roots within a NUMA node, and theirs within the host.
//! Most flags thus stay within a cache, and each has one writer and few readers.

use tessera_sdk::{CommunicatorHandle, Locality, Result};

/// So many ranks in one cache just read each other's flags, which takes one trip and not two.
const MOST_FLAT_RANKS: usize = 16;
/// The children of a rank on each of the three levels. A cache of 8 cores is then one step deep.
const FAN_IN: usize = 7;

#[derive(Debug, Default)]
pub struct Tree {
    pub parent: Option<usize>,
    /// The nearest first.
    pub children: Vec<usize>,
}

impl Tree {
    /// This rank's place, unless the communicator does better with no tree.
    pub fn of(communicator: &CommunicatorHandle) -> Result<Option<Self>> {
        let localities = (0..communicator.size()).map(|rank| communicator.locality(rank));
        let localities = localities.collect::<Result<Vec<_>>>()?;
        let is_flat =
            localities.len() <= MOST_FLAT_RANKS && localities.iter().all(|it| *it == localities[0]);
        Ok((!is_flat).then(|| Self::new(communicator.rank(), &localities)))
    }

    fn new(rank: usize, localities: &[Locality]) -> Self {
        let levels: [fn(Locality) -> (u64, u64); 3] =
            [|it| (it.numa_node, it.cache), |it| (it.numa_node, 0), |_| (0, 0)];
        let (mut tree, mut members) = (Self::default(), Vec::from_iter(0..localities.len()));
        for level in levels {
            let part_of = |rank: usize| level(localities[rank]);
            let fellows = members.iter().copied().filter(|&other| part_of(other) == part_of(rank));
            let fellows: Vec<_> = fellows.collect();
            let place = fellows.iter().take_while(|&&other| other != rank).count();
            tree.children.extend(fellows.iter().skip(place * FAN_IN + 1).take(FAN_IN));
            if place > 0 {
                tree.parent = Some(fellows[(place - 1) / FAN_IN]);
                break;
            }
            members.sort_by_key(|&member| part_of(member));
            members.dedup_by_key(|member| part_of(*member));
            members.sort_unstable();
        }
        tree
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_hangs_from_the_first_and_reads_few_flags() {
        let shapes: [fn(u64) -> (u64, u64); 4] =
            [|_| (0, 0), |it| (it / 64, it / 8), |it| (it % 9, it % 90), |it| (it / 7, it % 3)];
        for shape in shapes {
            let localities =
                (0..600).map(shape).map(|(numa_node, cache)| Locality { numa_node, cache });
            let localities: Vec<_> = localities.collect();
            let trees: Vec<_> = (0..600).map(|rank| Tree::new(rank, &localities)).collect();
            for (rank, tree) in trees.iter().enumerate() {
                assert!(tree.children.len() <= 3 * FAN_IN);
                assert!(tree.children.iter().all(|&child| trees[child].parent == Some(rank)));
                let is_known =
                    |parent: usize| parent < rank && trees[parent].children.contains(&rank);
                assert!(tree.parent.map_or(rank == 0, is_known), "rank {rank} has {tree:?}");
            }
        }
    }
}
