//! In a job that tolerates failures: notes each death, and tells the ranks that live.

use std::collections::BTreeSet;

use tessera_runtime::protocol::{Departure, Reply, encode};

use super::Head;
use super::ending::frames_of;
use super::job::Stage;
use crate::messages::{Audience, HostId, Order, ProcessId};

#[derive(Default)]
pub struct Departures {
    all: Vec<Departure>,
    /// How many of them the ranks that listen have been told of.
    told: usize,
    first_deaths_status: Option<u8>,
    pub has_any_ended_well: bool,
}

impl Departures {
    /// The job's exit status, unless something else has failed.
    pub fn status(&self) -> u8 {
        self.first_deaths_status.filter(|_| !self.has_any_ended_well).unwrap_or(0)
    }
}

impl Head {
    /// Says that a rank has died, and ends the job unless that goes on without it.
    pub(super) fn mourn(&mut self, process: ProcessId, status: u8, fate: &str) {
        if !self.options.is_tolerant() || self.is_ending {
            return self.blame(process, status, fate);
        }
        let Some(rank) = self.rank(process) else { return };
        rank.has_died = true;
        let frames = frames_of(&std::mem::take(&mut rank.crash));
        self.say(&format!("{} {fate}; the job goes on without it{frames}", self.describe(process)));
        self.departures.first_deaths_status.get_or_insert(status);
    }

    /// Counts the ranks of a host that is out of reach as dead, and its slots as gone.
    pub(super) fn mourn_host(&mut self, host: HostId, job: u32, cause: &str) {
        let Some(state) = self.jobs.get(&job) else { return };
        let is_lost = |&rank: &u32| {
            state.host_of(rank) == host && state.ranks[rank as usize].stage != Stage::Exited
        };
        let lost = Vec::from_iter((0..state.layout.size()).filter(is_lost));
        let names = super::picture::name_ranks(&Vec::from_iter(lost.iter().map(|&it| it as usize)));
        let spawned = if job == 0 { String::new() } else { format!(" of spawned job {job}") };
        self.say(&format!("{cause}; the job goes on without {names}{spawned}"));
        self.departures.first_deaths_status.get_or_insert(1);
        for process in lost.into_iter().map(|rank| ProcessId { job, rank }) {
            self.rank(process).into_iter().for_each(|rank| rank.has_died = true);
            self.strike_off(process);
        }
    }

    pub(super) fn note_departure(&mut self, ProcessId { job, rank }: ProcessId, has_died: bool) {
        self.departures.all.push(Departure { job: self.jobs[&job].id, rank, has_died });
        // A rank must hear of a death before a fence that it has cut short ends. The rest can gather.
        if has_died {
            self.tell_of_departures();
        }
    }

    pub(super) fn tell_of_departures(&mut self) {
        let Departures { all, told, .. } = &mut self.departures;
        let news = &all[std::mem::replace(told, all.len())..];
        for (&number, job) in self.jobs.iter().filter(|_| !news.is_empty()) {
            let listeners =
                (0..).zip(&job.ranks).filter(|it| it.1.hears_of_departures).map(|it| it.0);
            let hosts: BTreeSet<_> = listeners.clone().map(|rank| job.host_of(rank)).collect();
            let bytes = encode(&Reply::Departed(news.to_vec()));
            self.orders.give(hosts, Order::Tell { to: Audience::new(number, listeners), bytes });
        }
    }

    /// A rank listens while MPI is initialised in it, and first hears what it has missed.
    pub(super) fn set_listening(&mut self, process: ProcessId, is_active: bool) {
        let listens = is_active && self.options.is_tolerant();
        let rank = self.rank(process).filter(|rank| rank.stage != Stage::Exited);
        rank.into_iter().for_each(|rank| rank.hears_of_departures = listens);
        if listens && !self.departures.all.is_empty() {
            self.tell(process, encode(&Reply::Departed(self.departures.all.clone())));
        }
    }
}
