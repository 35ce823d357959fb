//! What processes know of each other.
//!
//! Each publishes one card at start-up, which others fetch when they first need it, waiting until it
//! is there. It has the addresses of the first worker. Those of another are a *supplement*, which Tessera's
//! `mpirun` hands out in the same way. Other launchers take nothing after start-up, so under those all members
//! of a communicator swap theirs when that first moves there.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tessera_runtime::{LastingPage, Segment};
use tessera_sdk::{Doorbell, ProcessId, Result, error, fail};

use super::{Library, doorbell, runtime_error};
use crate::hierarchy;

tessera_sdk::metric! {
    /// The workers beyond the first, of any rank, whose addresses this process holds.
    static MPI_KNOWN_WORKERS: Counter;
}

/// What the components of one worker have published, by key.
pub(crate) type Addresses = Vec<(String, Vec<u8>)>;

/// All that a process publishes at start-up.
#[derive(Default, Serialize, Deserialize)]
pub struct Card {
    pub host_name: String,
    /// Equal for processes that can share memory.
    pub memory_domain: u64,
    /// Its NUMA node and its last level of cache, on a host of many ranks.
    pub(crate) locality: (u64, u64),
    /// The topics of its warnings.
    pub(super) warnings: Vec<String>,
    doorbell_name: String,
    /// What it has selected, which must be the same in all processes that talk.
    choices: Vec<(String, String)>,
    pub(crate) addresses: Addresses,
    #[serde(skip)]
    doorbell: OnceLock<(Doorbell, LastingPage)>,
}

impl Card {
    pub(crate) fn doorbell(&self) -> Result<Doorbell> {
        if let Some((doorbell, _)) = self.doorbell.get() {
            return Ok(*doorbell);
        }
        let doorbell = doorbell::open(&self.doorbell_name)?;
        Ok(self.doorbell.get_or_init(|| doorbell).0)
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }
}

fn encode(addresses: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_allocvec(addresses)
        .map_err(|cause| error!(INTERN, "cannot encode a process's addresses: {cause}"))
}

#[derive(Default)]
pub(super) struct Directory {
    own: OnceLock<Arc<Card>>,
    /// Whether every rank is known to have published.
    has_fenced: AtomicBool,
    cards: Mutex<FxHashMap<ProcessId, Arc<Card>>>,
    /// By the index of a worker after the first, and then by rank in this job.
    other_workers: Mutex<FxHashMap<usize, FxHashMap<u32, Addresses>>>,
    /// The processes of other jobs that have exited, for components to ask about.
    departed: Mutex<FxHashSet<ProcessId>>,
}

impl Library {
    pub(crate) fn publish(
        &self,
        addresses: Addresses,
        choices: &[(&str, String)],
        will_fence: bool,
    ) -> Result<()> {
        let card = Arc::new(Card {
            host_name: tessera_runtime::host_name(),
            memory_domain: tessera_runtime::memory_domain(),
            locality: hierarchy::own_locality(&self.job)?,
            warnings: self.warnings.topics(),
            doorbell_name: doorbell::create()?,
            choices: choices
                .iter()
                .map(|(subject, choice)| ((*subject).to_owned(), choice.clone()))
                .collect(),
            addresses,
            doorbell: OnceLock::new(),
        });
        self.job.publish(&card.to_bytes()?, will_fence).map_err(runtime_error)?;
        let Directory { own, cards, .. } = &self.directory;
        cards.lock().insert(self.process, own.get_or_init(|| card).clone());
        Ok(())
    }

    /// Blocks until every rank has published.
    pub(crate) fn fence(&self) -> Result<()> {
        self.job.fence().map_err(runtime_error)?;
        self.directory.has_fenced.store(true, Relaxed);
        Ok(())
    }

    /// Whether a look-up of `process` may have to wait until that initialises MPI.
    pub(crate) fn may_wait_for(&self, process: ProcessId) -> bool {
        process.job == self.process.job
            && !self.directory.has_fenced.load(Relaxed)
            && !self.directory.cards.lock().contains_key(&process)
    }

    /// Blocks until messages can be exchanged with `processes`.
    pub(crate) fn fetch_cards(&self, processes: &[ProcessId]) -> Result<()> {
        processes.iter().try_for_each(|&process| self.card(process).map(drop))?;
        if self.job.owes_fence() { self.fence() } else { Ok(()) }
    }

    pub(crate) fn card(&self, process: ProcessId) -> Result<Arc<Card>> {
        if let Some(card) = self.directory.cards.lock().get(&process) {
            return Ok(card.clone());
        }
        if self.directory.own.get().is_none() {
            fail!(INTERN, "a component looked up an address before they were exchanged");
        }
        if process.job != self.process.job {
            fail!(OTHER, "rank {} of another job is not connected to this process", process.rank);
        }
        self.add_card(process, &self.job.card(process.rank).map_err(runtime_error)?)
    }

    /// A card that is there already stays, since components may use its doorbell.
    pub(crate) fn add_card(&self, process: ProcessId, bytes: &[u8]) -> Result<Arc<Card>> {
        let rank = process.rank;
        let card: Card = postcard::from_bytes(bytes).map_err(|_| {
            error!(
                OTHER,
                "the addresses of rank {rank} are unreadable; does it run another MPI library?"
            )
        })?;
        let own_choices = self.directory.own.get().into_iter().flat_map(|own| &own.choices);
        if let Some(((subject, ours), (_, theirs))) =
            own_choices.zip(&card.choices).find(|(ours, theirs)| ours != theirs)
        {
            let host = &card.host_name;
            fail!(
                OTHER,
                "the ranks disagree on {subject}: this one has {ours}, but rank {rank} on {host} has {theirs}"
            );
        }
        Ok(self.directory.cards.lock().entry(process).or_insert_with(|| Arc::new(card)).clone())
    }

    /// What the worker of that index in `process` has published under `key`.
    pub(crate) fn address(
        &self,
        process: ProcessId,
        worker: usize,
        key: &str,
    ) -> Result<Option<Vec<u8>>> {
        let find = |all: &Addresses| all.iter().find(|it| it.0 == key).map(|it| it.1.clone());
        if worker == 0 {
            return Ok(find(&self.card(process)?.addresses));
        }
        if process.job != self.process.job {
            return Ok(None);
        }
        let rank = process.rank;
        if !self.has_addresses(rank, worker) && self.job.takes_supplements() {
            let bytes = self.job.supplement(rank, worker as u32).map_err(runtime_error)?;
            let unreadable = |_| error!(INTERN, "the addresses of rank {rank} are unreadable");
            self.add_addresses(rank, worker, postcard::from_bytes(&bytes).map_err(unreadable)?);
        }
        let known = self.directory.other_workers.lock();
        Ok(known.get(&worker).and_then(|ranks| ranks.get(&rank)).and_then(find))
    }

    /// Offers the addresses of a further worker, if the launcher can hand them out.
    pub(crate) fn publish_addresses(&self, worker: usize, addresses: &Addresses) -> Result<()> {
        if self.job.takes_supplements() {
            self.job
                .publish_supplement(worker as u32, encode(addresses)?)
                .map_err(runtime_error)?;
            self.add_addresses(self.process.rank, worker, addresses.clone());
        }
        Ok(())
    }

    pub(crate) fn add_addresses(&self, rank: u32, worker: usize, addresses: Addresses) {
        let mut known = self.directory.other_workers.lock();
        if known.entry(worker).or_default().insert(rank, addresses).is_none() {
            MPI_KNOWN_WORKERS.increment();
        }
    }

    fn has_addresses(&self, rank: u32, worker: usize) -> bool {
        let known = self.directory.other_workers.lock();
        known.get(&worker).is_some_and(|ranks| ranks.contains_key(&rank))
    }

    /// Whether it can reach the worker of that index in every process of the job that says the same.
    pub(crate) fn is_ready(&self, worker: usize) -> bool {
        let is_whole_job = |ranks: &FxHashMap<_, _>| ranks.len() == self.job.size() as usize;
        match worker {
            0 => true,
            _ if self.job.takes_supplements() => self.has_addresses(self.process.rank, worker),
            _ => self.directory.other_workers.lock().get(&worker).is_some_and(is_whole_job),
        }
    }

    /// The processes of other jobs that have a card here.
    pub(crate) fn foreign_processes(&self) -> FxHashSet<ProcessId> {
        let cards = self.directory.cards.lock();
        cards.keys().copied().filter(|process| process.job != self.process.job).collect()
    }

    /// For a process of another job.
    pub(crate) fn has_exited(&self, process: ProcessId) -> bool {
        match self.card(process) {
            Ok(card) if card.memory_domain == tessera_runtime::memory_domain() => {
                Segment::owner_has_exited(&card.doorbell_name)
            }
            _ => self.job.has_ended(process.job),
        }
    }

    /// Lets go of the card of a process that has exited.
    pub(crate) fn forget(&self, process: ProcessId) {
        self.directory.cards.lock().remove(&process);
        self.directory.departed.lock().insert(process);
    }

    pub(crate) fn has_forgotten(&self, process: ProcessId) -> bool {
        self.directory.departed.lock().contains(&process)
    }
}
