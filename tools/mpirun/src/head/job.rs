//! What the head knows about one job.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tessera_runtime::stack::Stack;
use tessera_runtime::wait::{Traffic, Wait};
use tessera_runtime::{Layout, random_id};

use super::cards::Round;
use crate::messages::{CardId, HostId, ProcessId, Program};

pub struct Job {
    pub id: u64,
    pub programs: Vec<Program>,
    pub layout: Layout,
    /// The host behind each of `layout`'s numbers.
    pub hosts: Vec<HostId>,
    pub universe_size: u32,
    /// The process that spawned it.
    pub parent: Option<ProcessId>,
    pub hosts_started: usize,
    pub ranks: Vec<Rank>,
    pub ranks_asleep: usize,
    pub rounds: Vec<Round>,
    /// The earliest round that a rank has missed by exiting, and that rank.
    pub first_missed: Option<(usize, u32)>,
    /// Those that wait in the barrier of plain PMI-1.
    pub in_barrier: Vec<ProcessId>,
    /// In the order of their exits.
    pub exited: Vec<u32>,
    /// The store of other MPI libraries, which use plain PMI-1.
    pub values: HashMap<String, String>,
}

#[derive(Default)]
pub struct Rank {
    pub stage: Stage,
    /// How many cards it has published.
    pub rounds: usize,
    pub is_in_fence: bool,
    /// Whether the fence of its round need not wait for it.
    pub is_excused: bool,
    /// Whether it has entered that fence, and has not parted since.
    pub is_member: bool,
    pub hears_of_departures: bool,
    /// Whether the job has gone on without it.
    pub has_died: bool,
    /// The ranks that wait for one of its cards.
    pub wanted_by: Vec<(u32, CardId)>,
    /// What it has been asleep in for a while.
    pub wait: Option<Box<Wait>>,
    /// How often it has said so again since the whole job stalled.
    pub confirmations: u32,
    /// As of its last word on the matter.
    pub traffic: Traffic,
    /// What it last said that it polls for, and when.
    pub polling: Option<(Instant, Box<Wait>)>,
    /// Where it was just now, if it has been asked.
    pub sample: Stack,
    /// Where it has crashed.
    pub crash: Stack,
}

impl Rank {
    /// Whether it is "waiting" or "polling", and for what.
    pub fn activity(&self) -> Option<(&'static str, &Wait)> {
        /// A rank that goes on polling says so again sooner than this.
        const STALE: Duration = Duration::from_millis(1500);
        let is_current =
            |time: &Instant| self.stage == Stage::Initialised && time.elapsed() < STALE;
        match (&self.wait, &self.polling) {
            (Some(wait), _) => Some(("waiting", wait)),
            (_, Some((time, wait))) if is_current(time) => Some(("polling", wait)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Started,
    Initialised,
    Finalised,
    Exited,
}

impl Job {
    pub fn new(
        programs: Vec<Program>,
        host_of_rank: &[HostId],
        universe_size: u32,
        parent: Option<ProcessId>,
    ) -> Self {
        let layout = Layout::from_hosts(host_of_rank.iter().map(|&host| host as u64));
        let mut hosts = Vec::new();
        for (rank, &host) in (0..).zip(host_of_rank) {
            if layout.host_of(rank) as usize == hosts.len() {
                hosts.push(host);
            }
        }
        Self {
            id: random_id(),
            programs,
            layout,
            hosts,
            universe_size,
            ranks: host_of_rank.iter().map(|_| Rank::default()).collect(),
            parent,
            hosts_started: 0,
            ranks_asleep: 0,
            rounds: Vec::new(),
            first_missed: None,
            in_barrier: Vec::new(),
            exited: Vec::new(),
            values: HashMap::new(),
        }
    }

    pub fn host_of(&self, rank: u32) -> HostId {
        self.hosts[self.layout.host_of(rank) as usize]
    }
}
