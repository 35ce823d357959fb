//! How ranks are arranged: over hosts, and within one by NUMA node and last level of cache.

use rustc_hash::FxHashSet;
use tessera_runtime::{Job, stable_hash};
use tessera_sdk::{HostPattern, Result, fail};

use crate::hardware::Level;

const USUAL_FLAT_RANKS: usize = 16;

tessera_sdk::parameter! {
    /// The most ranks of one host that collectives treat alike. More are arranged by their NUMA nodes
    /// and caches.
    static COLL_BASE_FLAT_RANKS: Size = USUAL_FLAT_RANKS, level 5, range 2..=1 << 20;
    /// A host to assume in place of the real one, such as "4x2x16": its NUMA nodes, the L3 caches of
    /// each, and the cores of each cache. Ranks are taken to have the cores in order.
    static COLL_BASE_TOPOLOGY: Text = "", level 6;
}

/// Whether so many ranks of one host are arranged in a hierarchy.
pub(crate) fn suits(ranks: usize) -> bool {
    ranks > COLL_BASE_FLAT_RANKS.get()
}

/// What all ranks must have set alike, if it is not the usual.
pub(crate) fn fingerprint() -> String {
    match COLL_BASE_FLAT_RANKS.get() {
        USUAL_FLAT_RANKS => String::new(),
        ranks => format!(" coll_base_flat_ranks={ranks}"),
    }
}

/// Numbers for this process's NUMA node and cache, where they are of use.
pub(crate) fn own_locality(job: &Job) -> Result<(u64, u64)> {
    let label =
        |level: Level| level.confining_resource().map_or(0, |it| stable_hash(it.as_bytes()));
    Ok(match COLL_BASE_TOPOLOGY.get() {
        "" if suits(job.local_size() as usize) => (label(Level::NumaNode), label(Level::L3Cache)),
        "" => (0, 0),
        described => described_locality(described, job.lower_ranks_on_host().len() as u64)?,
    })
}

fn described_locality(topology: &str, local_rank: u64) -> Result<(u64, u64)> {
    let count = |text: &str| text.trim().parse::<u16>().ok().filter(|&it| it > 0).map(u64::from);
    let counts: Option<Vec<_>> = topology.split('x').map(count).collect();
    let Some(&[nodes, caches, cores]) = counts.as_deref() else {
        fail!(
            ARG,
            "coll_base_topology is '{topology:.50}', but must be three counts such as 4x2x16: NUMA \
             nodes, caches in each, and cores in each cache"
        );
    };
    let cache = local_rank / cores % (nodes * caches);
    Ok((1 + cache / caches, 1 + cache))
}

/// The NUMA node that this process is confined to, if its host has several.
pub(crate) fn own_numa_node() -> Option<usize> {
    let online = std::fs::read_to_string("/sys/devices/system/node/online").ok()?;
    let node = online.contains(['-', ',']).then(|| Level::NumaNode.confining_resource())??;
    node.strip_prefix("node")?.parse().ok()
}

/// Finds the pattern of `size` ranks, given the host of each.
pub(crate) fn host_pattern(
    size: usize,
    host_of: impl Fn(usize) -> Result<u32>,
) -> Result<HostPattern> {
    let first = host_of(0)?;
    let mut pattern = HostPattern { ranks_in_a_row: 1, hosts: 1 };
    while pattern.ranks_in_a_row < size && host_of(pattern.ranks_in_a_row)? == first {
        pattern.ranks_in_a_row += 1;
    }
    let (row, mut previous, mut is_rising) = (pattern.ranks_in_a_row, first, true);
    for leader in (row..size).step_by(row) {
        let host = host_of(leader)?;
        if host == first {
            break;
        }
        (pattern.hosts, is_rising, previous) =
            (pattern.hosts + 1, is_rising && host > previous, host);
    }
    let leaders = (0..pattern.hosts).map(|host| host_of(host * row));
    if !is_rising && leaders.collect::<Result<FxHashSet<_>>>()?.len() < pattern.hosts {
        return Ok(HostPattern::default());
    }
    for rank in row..size {
        let leader = rank / row % pattern.hosts * row;
        if leader != rank && host_of(rank)? != host_of(leader)? {
            return Ok(HostPattern::default());
        }
    }
    Ok(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(hosts: &[u32]) -> (usize, usize) {
        let pattern = host_pattern(hosts.len(), |rank| Ok(hosts[rank])).unwrap();
        (pattern.ranks_in_a_row, pattern.hosts)
    }

    #[test]
    fn blocks_and_cycles_are_patterns() {
        assert_eq!(pattern(&[4, 4, 4]), (3, 1));
        assert_eq!(pattern(&[7, 7, 3, 3, 5]), (2, 3));
        assert_eq!(pattern(&[0, 1, 2, 0, 1]), (1, 3));
        assert_eq!(pattern(&[0, 0, 1, 1, 0, 0, 1]), (2, 2));
    }

    #[test]
    fn nothing_else_is() {
        for hosts in [&[0, 1, 1][..], &[0, 0, 1, 2], &[0, 1, 0, 2], &[0, 1, 2, 1], &[0, 0, 1, 0]] {
            assert_eq!(pattern(hosts), (0, 0), "{hosts:?}");
        }
    }

    #[test]
    fn a_described_host_is_filled_in_order() {
        let of = |rank| described_locality("2x2x3", rank).unwrap();
        assert_eq!([0, 2, 3, 6, 11, 12].map(of), [(1, 1), (1, 1), (1, 2), (2, 3), (2, 4), (1, 1)]);
        for bad in ["2x2", "2x0x2", "axbxc", "1x1x1x1"] {
            assert!(described_locality(bad, 0).is_err(), "{bad}");
        }
    }
}
