//! The accounts of all ranks, added up in memory that does not grow with the job.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::ledger::{Account, MAX_CATEGORIES, OTHER_CATEGORIES, Tally, Times};
use crate::volume::{Flow, Sizes};

/// In a larger job, neighbouring ranks share a bin.
const MAX_BINS: usize = 128;

/// The page reads this as JSON.
#[derive(Default, Serialize)]
pub struct Summary {
    version: u32,
    pub program: String,
    pub ranks: usize,
    pub is_virtual: bool,
    /// The longest that any rank ran.
    pub seconds: f64,
    /// Of all ranks together.
    pub times: Times,
    /// The rank that spent longest outside MPI.
    pub busiest: Record,
    /// The ranks with the smallest and the largest share of time in MPI.
    pub least_in_mpi: Option<Record>,
    pub most_in_mpi: Record,
    pub ranks_per_bin: usize,
    pub bins: Vec<Bin>,
    pub procedures: BTreeMap<String, Procedure>,
    /// A list, since to a script some names are no ordinary keys.
    #[serde(serialize_with = "as_pairs")]
    pub categories: BTreeMap<String, Times>,
    /// By the bins that data flows from and to.
    #[serde(serialize_with = "as_pairs")]
    flows: BTreeMap<(usize, usize), Flow>,
    sizes: Sizes,
}

/// The rank that holds a record, and its value.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Record {
    pub rank: usize,
    pub value: f64,
}

#[derive(Default, Serialize)]
pub struct Bin {
    /// That of its first rank.
    host: String,
    pub times: Times,
}

#[derive(Default, Serialize)]
pub struct Procedure {
    #[serde(flatten)]
    pub tally: Tally,
    /// The rank that spent longest in it.
    pub slowest: Record,
}

impl Summary {
    pub fn new(program: String, ranks: usize, is_virtual: bool) -> Self {
        let ranks_per_bin = ranks.div_ceil(MAX_BINS);
        Self { version: 1, program, ranks, is_virtual, ranks_per_bin, ..Self::default() }
    }

    /// Ranks come in order.
    pub fn add(&mut self, rank: usize, account: Account) {
        let mut times = Times::default();
        for (name, spent) in account.categories {
            times.add(&spent);
            let has_room =
                self.categories.len() < MAX_CATEGORIES || self.categories.contains_key(&name);
            let name = if has_room { name } else { OTHER_CATEGORIES.into() };
            self.categories.entry(name).or_default().add(&spent);
        }
        if rank.is_multiple_of(self.ranks_per_bin) {
            self.bins.push(Bin { host: account.host, ..Bin::default() });
        }
        self.bins[rank / self.ranks_per_bin].times.add(&times);
        self.times.add(&times);
        self.seconds = self.seconds.max(times.total());
        self.busiest.challenge(rank, times.outside());

        let share = Record { rank, value: share_in_mpi(&times) };
        self.most_in_mpi.challenge(rank, share.value);
        self.least_in_mpi = self.least_in_mpi.filter(|it| it.value <= share.value).or(Some(share));

        for (name, tally) in account.procedures {
            let procedure = self.procedures.entry(name).or_default();
            procedure.tally.add(tally);
            procedure.slowest.challenge(rank, tally.seconds);
        }
        for ((from, to), flow) in account.traffic.flows {
            let bins = (from as usize / self.ranks_per_bin, to as usize / self.ranks_per_bin);
            self.flows.entry(bins).or_default().add(flow);
        }
        self.sizes.add(&account.traffic.sizes);
    }

    /// How much longer the busiest rank spends outside MPI than the mean, as a fraction of that.
    pub fn imbalance(&self) -> f64 {
        let mean = self.times.outside() / self.ranks as f64;
        ratio(self.busiest.value - mean, mean).max(0.0)
    }
}

impl Record {
    fn challenge(&mut self, rank: usize, value: f64) {
        if value > self.value {
            *self = Self { rank, value };
        }
    }
}

pub fn share_in_mpi(times: &Times) -> f64 {
    ratio(times.total() - times.outside(), times.total())
}

/// In virtual time, a whole run may take none.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn as_pairs<K: Serialize, V: Serialize, S: Serializer>(
    map: &BTreeMap<K, V>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volume::Traffic;

    #[test]
    fn a_large_job_is_binned_and_keeps_its_totals_and_records() {
        let ranks = 1000;
        let mut summary = Summary::new(String::new(), ranks, false);
        for rank in 0..ranks as u32 {
            let outside = if rank == 777 { 3.0 } else { 1.0 };
            let times = Times([outside, 4.0 - outside, 0.0, 0.0, 0.0, 0.0]);
            let flows = vec![((rank, (rank + 1) % 1000), Flow { messages: 1, bytes: 8 })];
            let account = Account {
                categories: vec![(format!("step {rank}"), times)],
                traffic: Traffic { flows, ..Traffic::default() },
                ..Account::default()
            };
            summary.add(rank as usize, account);
        }
        assert_eq!((summary.ranks_per_bin, summary.bins.len()), (8, 125));
        assert_eq!([(0, 0), (124, 0)].map(|bins| summary.flows[&bins].bytes), [56, 8]);
        assert_eq!(summary.categories.len(), MAX_CATEGORIES + 1);
        assert_eq!(summary.categories.values().map(Times::total).sum::<f64>(), 4000.0);
        assert_eq!(summary.least_in_mpi.map(|it| (it.rank, it.value)), Some((777, 0.25)));
        assert!((summary.imbalance() - (3.0 / 1.002 - 1.0)).abs() < 1e-12);
    }
}
