//! Decides which host each rank runs on.

use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use tessera_runtime::{host_name, within_quota};

use crate::agent::topology;
use crate::messages::{HostId, Program, THIS_HOST};
use crate::options::{
    BindRequest, Binding, DefaultSlots, HostEntry, JobOptions, Level, MAX_RANKS, MapBy, Pin,
    RankBy, Rankfile, SeatHost,
};
use crate::remote::Address;

/// A program that wants ranks.
pub struct Demand {
    pub program: Program,
    /// If `None`, as many as there are slots.
    pub ranks: Option<u32>,
    /// If empty, the job's hosts.
    pub hosts: Vec<HostEntry>,
}

pub struct Hosts {
    hosts: Vec<Host>,
    ids: HashMap<String, HostId>,
    /// Where a program goes that names no hosts.
    pool: Vec<Offer>,
    /// The slots of a hostfile's entry that gives none. Hosts are taken to be alike.
    cores: u32,
    /// The slots of every host, if an option says so.
    ranks_per_host: Option<u32>,
    /// How many ranks a host takes before it is the next one's turn, if not all that fit.
    ranks_per_turn: Option<u32>,
    /// It places the first job.
    rankfile: Option<Rankfile>,
}

#[derive(Default)]
struct Host {
    name: String,
    /// How many ranks it has now.
    load: u32,
    has_had_ranks: bool,
    max_slots: Option<u32>,
    ssh_port: Option<u16>,
    /// From the hostfile.
    binding: Option<BindRequest>,
    /// From the rankfile, in the order of its ranks.
    pins: Vec<Pin>,
}

#[derive(Clone, Copy)]
struct Offer {
    host: HostId,
    slots: u32,
}

impl Hosts {
    /// `pool` is the hostfile, or what takes its place.
    pub fn new(options: &JobOptions, pool: &[HostEntry]) -> Result<Self> {
        let (binding, policy) = (options.binding(), options.map_by());
        let processors = binding.processors.unwrap_or_else(topology::allowed_processors);
        let count = |level| topology::parts(&processors, level).len() as u32;
        let level = if binding.threads_are_cores { Level::Thread } else { Level::Core };
        let cores = match options.default_slots {
            Some(DefaultSlots::Count(slots)) => slots,
            Some(DefaultSlots::OneForEach(level)) => count(level),
            None => (within_quota(count(level)) / binding.cores_per_rank.unwrap_or(1)).max(1),
        };
        ensure!(!policy.is_sequence || !pool.is_empty(), "--map-by seq needs a hostfile");
        let sequence = policy.is_sequence.then(|| Rankfile::sequence(pool));
        Ok(Self {
            ranks_per_host: (binding.ranks_per_part)
                .map(|(ranks, level)| ranks.saturating_mul(count(level))),
            ranks_per_turn: policy.spans.then(|| count(policy.across.unwrap_or(level))),
            rankfile: options.rankfile()?.or(sequence),
            ..Self::with_cores(cores, pool)
        })
    }

    fn with_cores(cores: u32, hostfile: &[HostEntry]) -> Self {
        let this_host = Host { name: host_name(), ..Host::default() };
        let mut hosts = Self {
            hosts: vec![this_host],
            ids: HashMap::new(),
            pool: Vec::new(),
            cores,
            ranks_per_host: None,
            ranks_per_turn: None,
            rankfile: None,
        };
        hosts.pool = hosts.offers(hostfile, cores);
        hosts
    }

    pub fn name(&self, host: HostId) -> &str {
        &self.hosts[host].name
    }

    pub fn address(&self, host: HostId) -> Address<'_> {
        Address { name: self.name(host), ssh_port: self.hosts[host].ssh_port }
    }

    /// The job's hosts, with their slots.
    pub fn pool(&self) -> impl Iterator<Item = (&str, u32)> {
        self.pool.iter().map(|offer| (self.name(offer.host), offer.slots))
    }

    pub fn in_use(&self) -> impl Iterator<Item = HostId> {
        (0..self.hosts.len()).filter(|&host| self.hosts[host].has_had_ranks)
    }

    /// How many hosts have, or may be given, ranks.
    pub fn count(&self) -> u32 {
        let has_this_host = self.hosts[THIS_HOST].has_had_ranks
            || self.pool.iter().any(|offer| offer.host == THIS_HOST);
        self.ids.len() as u32 + u32::from(has_this_host)
    }

    /// How the first job is bound on `host`, where a file may overrule the options.
    pub fn binding_on(&self, host: HostId, by_options: Binding) -> Binding {
        let Host { binding, pins, .. } = &self.hosts[host];
        if pins.is_empty() {
            return binding.iter().fold(by_options, Binding::with);
        }
        Binding { pins: pins.clone(), ..by_options }
    }

    /// Frees a slot for jobs that are spawned later.
    pub fn vacate(&mut self, host: HostId) {
        self.hosts[host].load = self.hosts[host].load.saturating_sub(1);
    }

    /// Puts no later job on a host, unless that names it.
    pub fn withdraw(&mut self, host: HostId) {
        if self.pool.iter().any(|offer| offer.host != host) {
            self.pool.retain(|offer| offer.host != host);
        }
    }

    /// How many ranks the job's hosts are meant to hold.
    pub fn slots(&self) -> u32 {
        total(&self.pool)
    }

    /// Returns the programs with their numbers of ranks, and the host of each rank. A job that does
    /// not fit takes no slot.
    pub fn place(
        &mut self,
        demands: Vec<Demand>,
        options: &JobOptions,
    ) -> Result<(Vec<Program>, Vec<HostId>)> {
        let before: Vec<_> = self.hosts.iter().map(|it| (it.load, it.has_had_ranks)).collect();
        self.place_in_turn(demands, options).inspect_err(|_| {
            for (id, host) in self.hosts.iter_mut().enumerate() {
                (host.load, host.has_had_ranks) = before.get(id).copied().unwrap_or_default();
            }
        })
    }

    fn place_in_turn(
        &mut self,
        demands: Vec<Demand>,
        options: &JobOptions,
    ) -> Result<(Vec<Program>, Vec<HostId>)> {
        let (policy, rankfile) = (options.map_by(), self.rankfile.take());
        let (mut programs, mut placed) = (Vec::new(), Vec::new());
        for Demand { program, ranks, hosts } in demands {
            let mut offers = self.offers_to_program(&hosts);
            offers.retain(|offer| !policy.nolocal || offer.host != THIS_HOST);
            ensure!(!offers.is_empty(), "--nolocal leaves no host to run on");
            if let Some(slots) = policy.ranks_per_host.or(self.ranks_per_host) {
                offers.iter_mut().for_each(|offer| offer.slots = slots);
            }
            let first = placed.len() as u32;
            let seats = rankfile.as_ref().map(|file| file.ranks().saturating_sub(first).max(1));
            let ranks = ranks.or(seats).unwrap_or_else(|| total(&offers));
            ensure!(
                placed.len() + ranks as usize <= MAX_RANKS as usize,
                "a job may have at most {MAX_RANKS} ranks"
            );
            placed.extend(match &rankfile {
                Some(file) => self.seat(file, first..first + ranks, &offers)?,
                None => number(self.fill(&offers, ranks, &policy)?, options.rank_by),
            });
            programs.push(Program { ranks, ..program });
        }
        Ok((programs, placed))
    }

    fn offers_to_program(&mut self, named: &[HostEntry]) -> Vec<Offer> {
        let mut offers = self.offers(named, 1);
        if offers.is_empty() {
            offers.clone_from(&self.pool);
        }
        if offers.is_empty() {
            offers.push(Offer { host: THIS_HOST, slots: self.cores });
        }
        if self.pool.is_empty() {
            self.pool.clone_from(&offers);
        }
        offers
    }

    /// One offer for each host. A host that is named several times has a slot for each mention.
    fn offers(&mut self, entries: &[HostEntry], default_slots: u32) -> Vec<Offer> {
        let mut offers: Vec<Offer> = Vec::new();
        // For each host, its offer and the slots of its mentions so far.
        let mut seen: HashMap<HostId, (usize, u32)> = HashMap::new();
        for entry in entries {
            let host = self.identify(&entry.name);
            self.hosts[host].max_slots = entry.max_slots.or(self.hosts[host].max_slots);
            self.hosts[host].binding = entry.binding.clone().or(self.hosts[host].binding.take());
            self.hosts[host].ssh_port = entry.port.or(self.hosts[host].ssh_port);
            let default_slots = if entry.has_all_cores { self.cores } else { default_slots };
            let (index, slots) = seen.entry(host).or_insert((offers.len(), 0));
            *slots = slots.saturating_add(entry.slots.unwrap_or(1));
            match offers.get_mut(*index) {
                Some(offer) => offer.slots = *slots,
                None => offers.push(Offer { host, slots: entry.slots.unwrap_or(default_slots) }),
            }
        }
        offers
    }

    /// Asks no name service, which may take long to answer.
    fn identify(&mut self, name: &str) -> HostId {
        let own = self.name(THIS_HOST);
        let is_short_for = |short, long: &str| long.split('.').next() == Some(short);
        let is_loopback =
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback());
        if is_loopback || name == own || is_short_for(name, own) || is_short_for(own, name) {
            return THIS_HOST;
        }
        *self.ids.entry(name.into()).or_insert_with(|| {
            self.hosts.push(Host { name: name.into(), ..Host::default() });
            self.hosts.len() - 1
        })
    }

    /// Puts `ranks` where the rankfile says, whatever the slots.
    fn seat(
        &mut self,
        file: &Rankfile,
        ranks: Range<u32>,
        offers: &[Offer],
    ) -> Result<Vec<HostId>> {
        let seat_one = |rank| {
            let seat = file.seat(rank)?;
            let id = match seat.host {
                SeatHost::Named(ref name) => self.identify(name),
                SeatHost::Nth(index) => {
                    offers.get(index).map(|offer| offer.host).with_context(|| {
                        format!(
                            "the rankfile puts rank {rank} on +n{index}, but the last host is +n{}",
                            offers.len() - 1
                        )
                    })?
                }
            };
            let host = &mut self.hosts[id];
            host.load += 1;
            host.has_had_ranks = true;
            host.pins.extend(seat.pin.clone());
            Ok(id)
        };
        ranks.map(seat_one).collect()
    }

    /// Fills the free slots, then goes round again as if each host had as many more.
    fn fill(&mut self, offers: &[Offer], ranks: u32, policy: &MapBy) -> Result<Vec<HostId>> {
        let ranks = ranks as usize;
        let mut placed = Vec::with_capacity(ranks);
        let ranks_per_turn = if policy.node { 1 } else { self.ranks_per_turn.unwrap_or(u32::MAX) };
        let mut round = 1;
        while placed.len() < ranks {
            let before = placed.len();
            for offer in offers {
                let host = &mut self.hosts[offer.host];
                let limit =
                    offer.slots.saturating_mul(round).min(host.max_slots.unwrap_or(u32::MAX));
                let free = limit.saturating_sub(host.load).min((ranks - placed.len()) as u32);
                let taken = free.min(ranks_per_turn);
                host.load += taken;
                host.has_had_ranks |= taken > 0;
                placed.extend(std::iter::repeat_n(offer.host, taken as usize));
            }
            if placed.len() == before {
                let has_room = |offer: &Offer| {
                    let host = &self.hosts[offer.host];
                    host.max_slots.is_none_or(|limit| host.load < limit)
                };
                ensure!(
                    offers.iter().any(has_room),
                    "max_slots leaves room for only {before} of {ranks} ranks"
                );
                ensure!(
                    policy.may_oversubscribe != Some(false),
                    "there are slots for only {before} of {ranks} ranks; --oversubscribe allows more"
                );
                round += 1;
            }
        }
        Ok(placed)
    }
}

fn total(offers: &[Offer]) -> u32 {
    offers.iter().fold(0, |sum, offer| sum.saturating_add(offer.slots))
}

/// Puts placed processes in the order of their ranks.
fn number(placed: Vec<HostId>, policy: Option<RankBy>) -> Vec<HostId> {
    let Some(policy) = policy else { return placed };
    // For each host, its place among the hosts and how many of its processes have been seen.
    let mut seen: HashMap<HostId, (usize, usize)> = HashMap::new();
    let with_key = |host| {
        let hosts_seen = seen.len();
        let (place, turn) = seen.entry(host).or_insert((hosts_seen, 0));
        *turn += 1;
        (if policy == RankBy::Node { (*turn, *place) } else { (*place, *turn) }, host)
    };
    let mut keyed: Vec<_> = placed.into_iter().map(with_key).collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, host)| host).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{CommandLine, parse_host_list, read_rankfile};

    /// The host of each rank, where hosts have three cores.
    fn place(hostfile: &str, options: &str) -> Result<String> {
        place_by(None, hostfile, options)
    }

    fn place_by(rankfile: Option<Rankfile>, hostfile: &str, options: &str) -> Result<String> {
        let line = CommandLine::parse(options.split(' ').map(Into::into))?;
        let mut hostfile = parse_host_list(hostfile)?;
        hostfile.iter_mut().filter(|it| it.name == "m").for_each(|it| it.max_slots = it.slots);
        let mut hosts = Hosts { rankfile, ..Hosts::with_cores(3, &hostfile) };
        let demands = line.programs.iter().map(|options| Demand {
            program: Program::default(),
            ranks: options.ranks,
            hosts: options.host.iter().flat_map(|list| parse_host_list(list).unwrap()).collect(),
        });
        let (_, placed) = hosts.place(demands.collect(), &line.job)?;
        Ok(placed.into_iter().map(|host| hosts.name(host)).collect())
    }

    #[test]
    fn ranks_fill_slots_and_then_go_round_again() {
        for (hostfile, options, expected) in [
            ("a:2,b", "x", "aabbb"),
            ("a,b:1,a", "x", "aab"),
            ("a:2,b:1", "-n 7 x", "aabaaba"),
            ("a:2,b:2", "-n 1 x : -n 2 y", "aab"),
            ("a:3,b:1", "--map-by node x", "abaa"),
            ("a,b", "-ppn 2 x", "aabb"),
            ("a,b", "-ppn 2 --rank-by node x", "abab"),
            ("a,b", "-n 4 --map-by node --rank-by slot x", "aabb"),
            ("a", "-H c,d:2 x : -n 1 y", "cdda"),
            ("a", "-H b:*,c x", "bbbc"),
            ("localhost,a:1", "--nolocal -n 2 x", "aa"),
            ("m:1,a:1", "-n 3 x", "maa"),
        ] {
            assert_eq!(place(hostfile, options).unwrap(), expected, "{hostfile} {options}");
        }
    }

    #[test]
    fn a_rankfile_decides_every_ranks_host() {
        let place = |hostfile, options| {
            let rankfile = read_rankfile("rank 0=c\nrank 1=+n1\nrank 2=+n0").ok();
            place_by(rankfile, hostfile, options).unwrap_or_else(|error| error.to_string())
        };
        assert_eq!(place("a,b", "x"), "cba");
        assert_eq!(place("a,b", "-n 1 x : -H d,e y"), "ced");
        assert_eq!(place("a,b", "-n 4 x"), "ranks has no line for rank 3");
        assert_eq!(place("a", "x"), "the rankfile puts rank 1 on +n1, but the last host is +n0");
    }

    #[test]
    fn max_slots_is_a_hard_limit() {
        let message = place("m:2", "-n 3 x").unwrap_err().to_string();
        assert_eq!(message, "max_slots leaves room for only 2 of 3 ranks");
    }

    #[test]
    fn slots_are_a_hard_limit_on_request() {
        assert!(place("a:2", "--nooversubscribe -n 3 x").is_err());
        assert!(place("a:2", "--map-by node:nooversubscribe -n 3 x").is_err());
        assert_eq!(place("a:2,b:1", "--map-by node:nooversubscribe -n 3 x").unwrap(), "aba");
    }

    #[test]
    fn a_refused_job_leaves_its_slots_free() {
        let options = CommandLine::parse(["x".into()].into_iter()).unwrap().job;
        let mut hostfile = parse_host_list("m:2").unwrap();
        hostfile[0].max_slots = Some(2);
        let mut hosts = Hosts::with_cores(3, &hostfile);
        let demand = |ranks| Demand { program: Program::default(), ranks, hosts: Vec::new() };
        assert!(hosts.place(vec![demand(Some(3))], &options).is_err());
        assert_eq!(hosts.in_use().count(), 0);
        assert_eq!(hosts.place(vec![demand(Some(2))], &options).unwrap().1.len(), 2);
    }
}
