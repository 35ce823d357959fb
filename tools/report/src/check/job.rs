//! A first reading of the parts: their definitions, and what a replay must know before it gets there.

use std::rc::Rc;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use tessera_hook_parts::Part;
use tessera_hook_records::check::{
    Amount, Blocks, Check, Epoch, Kind, Message, Mode, OperationId, Outcome, Record, ScopeId,
    SiteId,
};

use super::scopes::{self, Definition, Shared};
use super::signature::Datatype;

/// More ranks than any job has.
const MAX_RANKS: u32 = 1 << 24;

#[derive(Default)]
pub struct Job {
    pub ranks: Vec<Rank>,
    pub scopes: Vec<Shared>,
    /// Whether the times of different ranks can be compared exactly.
    pub has_one_clock: bool,
    /// Whether any check has to know what happened before what.
    pub needs_order: bool,
    pub has_hidden_order: bool,
}

#[derive(Default)]
pub struct Rank {
    pub part: Option<Part<Check>>,
    pub sites: Vec<Site>,
    pub datatypes: Vec<Rc<Datatype>>,
    /// For each of its scopes, the index among the job's.
    pub scopes: Vec<usize>,
    /// By that index, the base and the unit of its part of each window.
    pub windows: FxHashMap<usize, (u64, u64)>,
    pub outcomes: FxHashMap<OperationId, Outcome>,
    pub findings: Vec<(Kind, String, Vec<SiteId>)>,
    pub has_wildcards: bool,
    pub has_threads: bool,
    pub has_ended: bool,
}

pub struct Site {
    pub call: String,
    pub stack: Vec<u8>,
}

/// A call that one rank has made.
pub type Call = (u32, SiteId);

#[derive(Default)]
struct Survey {
    job: Job,
    definitions: Vec<Vec<Definition>>,
    datatypes: FxHashMap<(String, bool, Vec<i64>), Rc<Datatype>>,
}

impl Job {
    pub fn read(parts: Vec<Part<Check>>, size: u32) -> Result<Self> {
        ensure!(
            size <= MAX_RANKS && parts.iter().all(|it| it.header.ranks == size),
            "the parts are not those of one job"
        );
        let mut survey = Survey::default();
        survey.job.ranks.resize_with(size as usize, Rank::default);
        survey.definitions.resize_with(size as usize, Vec::new);
        survey.job.has_one_clock =
            parts.iter().all(|part| part.header.clock == parts[0].header.clock);
        for part in parts {
            let (rank, mut records) = (part.header.rank as usize, part.records()?);
            while let Some(record) = records.next()? {
                ensure!(survey.is_sound(rank, &record), records.damaged());
                survey.add(rank, record);
            }
            survey.job.ranks[rank].part = Some(part);
        }
        scopes::unite(&mut survey.job, survey.definitions);
        Ok(survey.job)
    }

    pub fn rank(&self, rank: u32) -> &Rank {
        &self.ranks[rank as usize]
    }

    pub fn site(&self, (rank, site): Call) -> &Site {
        &self.rank(rank).sites[site as usize]
    }

    pub fn datatype(&self, rank: u32, amount: Amount) -> &Datatype {
        &self.rank(rank).datatypes[amount.datatype as usize]
    }

    pub fn scope_of(&self, rank: u32, scope: ScopeId) -> usize {
        self.rank(rank).scopes[scope as usize]
    }
}

impl Survey {
    fn add(&mut self, rank: usize, record: Record) {
        let (job, definitions) = (&mut self.job, &mut self.definitions[rank]);
        let own = &mut job.ranks[rank];
        match record {
            Record::Site { call, stack } => own.sites.push(Site { call, stack }),
            Record::Datatype { name, has_packed_data, program } => {
                let make = |(name, has_packed_data, program): &(String, bool, Vec<i64>)| {
                    Datatype::new(name, *has_packed_data, program).into()
                };
                own.datatypes.push(
                    self.datatypes
                        .entry((name, has_packed_data, program))
                        .or_insert_with_key(make)
                        .clone(),
                );
            }
            Record::Scope(scope) => definitions.push(Definition::Whole(scope, None)),
            Record::Subscope { parent, name } => definitions.push(Definition::Within(parent, name)),
            Record::Window { scope, base, unit } => {
                if let Definition::Whole(_, window) = &mut definitions[scope as usize] {
                    *window = Some((base, unit));
                }
            }
            Record::Threads => own.has_threads = true,
            Record::HiddenOrder => job.has_hidden_order = true,
            Record::Finding { kind, text, sites } => own.findings.push((kind, text, sites)),
            Record::Outcome(operation, outcome) => _ = own.outcomes.insert(operation, outcome),
            Record::Receive(Message { peer: None, .. }) => {
                (own.has_wildcards, job.needs_order) = (true, true)
            }
            Record::Send(Message { mode: Mode::Ready, .. }) | Record::Freed(..) => {
                job.needs_order = true
            }
            Record::Access(access) => {
                job.needs_order = true;
                // Only times tell whether a rank has seen what another has written under a lock.
                job.has_hidden_order |= access.epoch != Epoch::Active && !job.has_one_clock;
            }
            Record::End => own.has_ended = true,
            _ => {}
        }
    }

    /// Whether all that a record names exists, so that a replay need not ask.
    fn is_sound(&self, rank: usize, record: &Record) -> bool {
        let own = &self.job.ranks[rank];
        let site = |site: &SiteId| (*site as usize) < own.sites.len();
        let scope = |scope: &ScopeId| (*scope as usize) < self.definitions[rank].len();
        let data = |amount: &Amount| (amount.datatype as usize) < own.datatypes.len();
        let peer = |rank: &u32| (*rank as usize) < self.job.ranks.len();
        let blocks = |blocks: &Blocks| match blocks {
            Blocks::None => true,
            Blocks::Each(each) => data(each),
            Blocks::ByPeer(all) => all.iter().all(data),
        };
        match record {
            Record::Scope(it) => {
                it.members.iter().chain(it.remote.iter()).all(|it| peer(&it))
                    && it.members.iter().any(|it| it as usize == rank)
            }
            Record::Subscope { parent: it, .. }
            | Record::Window { scope: it, .. }
            | Record::Flush { scope: it, .. }
            | Record::Lock { scope: it, .. }
            | Record::Fetched(it) => scope(it),
            Record::Finding { sites, .. } => sites.iter().all(site),
            Record::Send(Message { peer: None, .. } | Message { tag: None, .. }) => false,
            Record::Send(it) | Record::Receive(it) => {
                site(&it.site)
                    && scope(&it.scope)
                    && it.peer.iter().all(peer)
                    && it.data.iter().all(data)
            }
            Record::Collective(it) => {
                site(&it.site) && scope(&it.scope) && blocks(&it.sent) && blocks(&it.received)
            }
            Record::Access(it) => {
                site(&it.site)
                    && scope(&it.scope)
                    && peer(&it.target)
                    && [Some(it.data), it.given, it.fetched].iter().flatten().all(data)
            }
            Record::Complete { site: it, .. } | Record::Freed(_, it) => site(it),
            Record::Unpack { site: it, data: amount, .. }
            | Record::LocalAccess { site: it, data: amount, .. } => site(it) && data(amount),
            Record::Outcome(_, Outcome::Matched { source, .. }) => peer(source),
            _ => true,
        }
    }
}
