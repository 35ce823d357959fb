//! Context ids, which keep the messages of different communicators apart.
//!
//! Each process numbers its own, and tells the other members. So no agreement is needed, and
//! creations in any number of threads never compete. The members all prefer one id, which follows
//! from the parent. Unless that is in use, what they tell each other is therefore a single run.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use tessera_sdk::pml::Peers;
use tessera_sdk::{ErrorClass, ProcessId, Result, fail};

use crate::numbering::next_unused;
use crate::runs::Runs;
use crate::tags::MAX_TAG;
use crate::{Group, Shared, Worker, library};

const BOOTSTRAP_ID: u32 = 0;
const FIRST_FREE_ID: u32 = 3;

struct Ids {
    in_use: BTreeSet<u32>,
    /// Ids go round before one is used again, so that a stray message finds no new communicator.
    next: u32,
}

static IDS: Mutex<Ids> = Mutex::new(Ids { in_use: BTreeSet::new(), next: FIRST_FREE_ID });

/// An id on which this process receives. Dropping it frees the id.
pub struct Context(u32);

/// A number that all members of a new communicator work out alike.
#[derive(Clone, Copy)]
pub(super) struct Preference(u64);

impl Preference {
    /// The tags of one `origin` count up, and so its ids too go round before one is used again.
    pub fn new(origin: impl Hash, tag: i32) -> Self {
        let start = FxBuildHasher.hash_one(origin);
        Self(start.wrapping_add((tag & MAX_TAG) as u64))
    }

    pub fn id(self, worker: &Worker) -> Result<u32> {
        let count = u64::from(worker.pml()?.limits().max_context.saturating_sub(FIRST_FREE_ID)) + 1;
        Ok(FIRST_FREE_ID + (self.0 % count) as u32)
    }
}

impl Context {
    pub(super) const BOOTSTRAP: Self = Self(BOOTSTRAP_ID);
    pub(super) const WORLD: Self = Self(1);
    pub(super) const SELF: Self = Self(2);

    /// Takes the id that `preference` stands for if that is free, and otherwise this process's next.
    pub(super) fn allocate(worker: &Worker, preference: Option<Preference>) -> Result<Self> {
        let max = worker.pml()?.limits().max_context;
        let preferred = preference.map(|preference| preference.id(worker)).transpose()?;
        let Ids { in_use, next } = &mut *IDS.lock();
        let own_next = || next_unused(FIRST_FREE_ID..=max, next, |id| in_use.contains(&id));
        let Some(id) = preferred.filter(|id| !in_use.contains(id)).or_else(own_next) else {
            fail!(
                NO_MEM,
                "all {} communicator contexts that the pml can address are in use",
                in_use.len()
            );
        };
        in_use.insert(id);
        Ok(Self(id))
    }

    pub fn id(&self) -> u32 {
        self.0
    }

    /// Whether this process has a communicator with that id, or is about to.
    pub(super) fn is_in_use(id: u32) -> bool {
        id < FIRST_FREE_ID || IDS.lock().in_use.contains(&id)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        IDS.lock().in_use.remove(&self.0);
    }
}

/// The context ids of a group's members. Those of a duplicate are unknown until its members have
/// exchanged them.
#[derive(Clone, Default)]
pub struct Contexts(OnceCell<Runs<u32>>);

impl Contexts {
    pub(super) fn settle(&self, ids: Runs<u32>) {
        self.0.get_or_init(|| ids);
    }

    /// Whether they are known, and not the bootstrap context.
    pub(super) fn are_own(&self) -> bool {
        self.0.get().is_some_and(|ids| ids.get(0) != BOOTSTRAP_ID)
    }

    pub(super) fn of(&self, rank: usize) -> u32 {
        let Some(ids) = self.0.get() else {
            library::abort(
                ErrorClass::COMM.0,
                "a communicator was used before the request of its MPI_Comm_idup had completed",
            )
        };
        ids.get(rank)
    }
}

impl From<Runs<u32>> for Contexts {
    fn from(ids: Runs<u32>) -> Self {
        Self(ids.into())
    }
}

impl FromIterator<u32> for Contexts {
    fn from_iter<I: IntoIterator<Item = u32>>(ids: I) -> Self {
        Runs::from_iter(ids).into()
    }
}

/// A group, and the contexts on which its members receive.
#[derive(Clone)]
pub struct Members {
    pub group: Shared<Group>,
    pub contexts: Contexts,
}

impl Members {
    pub(super) fn all_on(group: Shared<Group>, context: &Context) -> Self {
        Self { contexts: Runs::repeated(context.id(), group.size()).into(), group }
    }
}

impl Peers for Members {
    fn count(&self) -> usize {
        self.group.size()
    }

    fn process(&self, rank: usize) -> ProcessId {
        self.group.process(rank)
    }

    fn context(&self, rank: usize) -> u32 {
        self.contexts.of(rank)
    }
}
