//! The accounts of all ranks, added up in memory that does not grow with the job.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Serialize, Serializer};
use tessera_hook_records::profile::{Flow, Identity, MAX_NAMES, OTHER_CATEGORIES, Tally, Times};

use super::account::{Account, Site};
use super::losses::{self, Loss};

/// In a larger job, neighbouring ranks share a bin.
const MAX_BINS: usize = 128;

/// The most lines, and the most communicators, that the page lists.
const MAX_ROWS: usize = 1000;

/// The page reads this as JSON, and so do scripts. Fields may be added within a version.
#[derive(Default, Serialize)]
pub struct Summary {
    version: u32,
    pub program: String,
    pub ranks: usize,
    pub is_virtual: bool,
    /// It is false for a job that has died.
    pub has_finished: bool,
    /// The longest that any rank ran.
    pub seconds: f64,
    /// Of all ranks together.
    pub times: Times,
    /// For how long all their helper threads have worked, which is a part of the time outside MPI.
    pub helper_seconds: f64,
    /// The rank that spent longest outside MPI.
    pub busiest: Record,
    /// The ranks with the smallest and the largest share of time in MPI.
    pub least_in_mpi: Option<Record>,
    pub most_in_mpi: Record,
    pub ranks_per_bin: usize,
    pub bins: Vec<Bin>,
    pub procedures: BTreeMap<String, Spent>,
    pub losses: Vec<Loss>,
    /// These two are made at the end, costliest first, from the two that follow.
    pub lines: Vec<Line>,
    communicators: Vec<(String, Spent)>,
    #[serde(skip)]
    by_site: BTreeMap<Site, Line>,
    #[serde(skip)]
    by_object: BTreeMap<String, Spent>,
    /// A list, since to a script some names are no ordinary keys.
    #[serde(serialize_with = "as_pairs")]
    pub categories: BTreeMap<String, Times>,
    /// By the bins that data flows from and to.
    #[serde(serialize_with = "as_pairs")]
    flows: BTreeMap<(usize, usize), Flow>,
    sizes: Vec<[u64; 2]>,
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
pub struct Spent {
    #[serde(flatten)]
    pub tally: Tally,
    /// The rank that spent longest in it.
    pub slowest: Record,
}

/// The calls that one line makes.
#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub site: Site,
    #[serde(flatten)]
    pub spent: Spent,
    /// How many ranks make them, and the one that waits least.
    pub ranks: usize,
    pub least_waiting: Option<Record>,
}

impl Summary {
    pub fn new(
        &Identity { ref program, ranks, is_virtual, .. }: &Identity,
        has_finished: bool,
    ) -> Self {
        let (program, ranks_per_bin) = (program.clone(), ranks.div_ceil(MAX_BINS).max(1));
        let bins = (0..ranks.div_ceil(ranks_per_bin)).map(|_| Bin::default()).collect();
        Self {
            version: 1,
            program,
            ranks,
            is_virtual,
            has_finished,
            ranks_per_bin,
            bins,
            ..Self::default()
        }
    }

    pub fn add(&mut self, account: Account) -> Result<()> {
        let rank = account.identity.rank;
        ensure!(rank < self.ranks, "the ranks' profiles are not those of one job");
        let mut times = Times::default();
        for (name, spent) in account.categories {
            times.add(&spent);
            let has_room = self.categories.len() < MAX_NAMES || self.categories.contains_key(&name);
            let name = if has_room { name } else { OTHER_CATEGORIES.into() };
            self.categories.entry(name).or_default().add(&spent);
        }
        if rank.is_multiple_of(self.ranks_per_bin) {
            self.bins[rank / self.ranks_per_bin].host = account.identity.host;
        }
        self.bins[rank / self.ranks_per_bin].times.add(&times);
        self.times.add(&times);
        self.helper_seconds += account.helper_seconds;
        self.seconds = self.seconds.max(times.total());
        self.busiest.challenge(rank, times.outside());

        let share = Record { rank, value: share_in_mpi(&times) };
        self.most_in_mpi.challenge(rank, share.value);
        self.least_in_mpi = self.least_in_mpi.filter(|it| it.value <= share.value).or(Some(share));

        let mut procedures = BTreeMap::<String, Tally>::new();
        for (site, tally) in account.sites {
            procedures.entry(site.call.clone()).or_default().add(tally);
            let new = |site: &Site| Line {
                site: site.clone(),
                spent: Spent::default(),
                ranks: 0,
                least_waiting: None,
            };
            let line = self.by_site.entry(site).or_insert_with_key(new);
            line.spent.add(rank, tally);
            line.ranks += 1;
            line.least_waiting = line
                .least_waiting
                .filter(|it| it.value <= tally.waiting)
                .or(Some(Record { rank, value: tally.waiting }));
        }
        procedures
            .into_iter()
            .for_each(|(name, tally)| self.procedures.entry(name).or_default().add(rank, tally));
        account
            .objects
            .into_iter()
            .for_each(|(name, tally)| self.by_object.entry(name).or_default().add(rank, tally));
        for ((from, to), flow) in account.flows {
            self.flows
                .entry((from / self.ranks_per_bin, to / self.ranks_per_bin))
                .or_default()
                .add(flow);
        }
        self.sizes.resize(self.sizes.len().max(account.sizes.len()), [0, 0]);
        for (sum, [messages, collectives]) in self.sizes.iter_mut().zip(account.sizes) {
            *sum = [sum[0] + messages, sum[1] + collectives];
        }
        Ok(())
    }

    /// It is for after the last rank.
    pub fn close(&mut self) {
        self.lines = std::mem::take(&mut self.by_site).into_values().collect();
        self.lines.sort_by(|a, b| b.spent.tally.seconds.total_cmp(&a.spent.tally.seconds));
        self.lines.truncate(MAX_ROWS);
        self.communicators = std::mem::take(&mut self.by_object).into_iter().collect();
        self.communicators.sort_by(|(_, a), (_, b)| b.tally.seconds.total_cmp(&a.tally.seconds));
        self.communicators.truncate(MAX_ROWS);
        self.losses = losses::of(self);
    }

    /// How much longer the busiest rank spends outside MPI than the mean, as a fraction of that.
    pub fn imbalance(&self) -> f64 {
        let mean = self.times.outside() / self.ranks as f64;
        ratio(self.busiest.value - mean, mean).max(0.0)
    }
}

impl Spent {
    fn add(&mut self, rank: usize, tally: Tally) {
        self.tally.add(tally);
        self.slowest.challenge(rank, tally.seconds);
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

    #[test]
    fn a_large_job_is_binned_and_keeps_its_totals_and_records() {
        let ranks = 1000;
        let mut summary = Summary::new(&Identity { ranks, ..Identity::default() }, true);
        for rank in 0..ranks {
            let outside = if rank == 777 { 3.0 } else { 1.0 };
            let times = Times([outside, 4.0 - outside, 0.0, 0.0, 0.0, 0.0]);
            let flows = vec![((rank, (rank + 1) % 1000), Flow { messages: 1, bytes: 8 })];
            let account = Account {
                categories: vec![(format!("step {rank}"), times)],
                identity: Identity { rank, ..Identity::default() },
                flows,
                ..Account::default()
            };
            summary.add(account).unwrap();
        }
        assert_eq!((summary.ranks_per_bin, summary.bins.len()), (8, 125));
        assert_eq!([(0, 0), (124, 0)].map(|bins| summary.flows[&bins].bytes), [56, 8]);
        assert_eq!(summary.categories.len(), MAX_NAMES + 1);
        assert_eq!(summary.categories.values().map(Times::total).sum::<f64>(), 4000.0);
        assert_eq!(summary.least_in_mpi.map(|it| (it.rank, it.value)), Some((777, 0.25)));
        assert!((summary.imbalance() - (3.0 / 1.002 - 1.0)).abs() < 1e-12);
    }
}
