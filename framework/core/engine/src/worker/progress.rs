//! Rounds of progress.
//!
//! A worker's pml, its components' sources and its tasks are polled by whichever thread waits or tests.
//! That thread also serves the workers that nobody else does.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tessera_sdk::ProgressHandle;
use tessera_sdk::pml::PmlHandle;

use super::{Worker, WorkerRef};

/// After so many rounds of its own a thread looks at another worker.
const ROUNDS_PER_LOOK: u32 = 8;
/// Another thread's worker counts as neglected when it has had no round for this long.
const NEGLECT: Duration = Duration::from_micros(100);

/// It has a cache line of its own, which other threads seldom read.
#[repr(align(64))]
pub(super) struct RoundCount(AtomicU32);

impl RoundCount {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }
}

/// The list is replaced whole, so that a source may be added or removed while they are polled.
pub(super) struct Sources(RefCell<Option<Rc<[ProgressHandle]>>>);

impl Sources {
    pub const fn new() -> Self {
        Self(RefCell::new(None))
    }

    #[inline]
    pub fn get(&self) -> Option<Rc<[ProgressHandle]>> {
        self.0.borrow().clone()
    }

    fn change(&self, change: impl FnOnce(&mut Vec<ProgressHandle>)) {
        let mut list = self.get().as_deref().unwrap_or_default().to_vec();
        change(&mut list);
        self.0.replace((!list.is_empty()).then(|| list.into()));
    }
}

/// How far the threads of one worker are with serving the others.
pub(super) struct Helping {
    rounds_until_look: Cell<u32>,
    next: Cell<usize>,
    /// For each worker, when its count of rounds was last read, and what it was.
    seen: RefCell<Vec<Option<(Instant, u32)>>>,
}

impl Helping {
    pub const fn new() -> Self {
        Self { rounds_until_look: Cell::new(0), next: Cell::new(0), seen: RefCell::new(Vec::new()) }
    }

    fn finds_neglected(&self, index: usize, other: WorkerRef) -> bool {
        if other.was_last_entered_by_this_thread() {
            return true;
        }
        let (mut seen, now) = (self.seen.borrow_mut(), Instant::now());
        seen.resize(WorkerRef::end(), None);
        if seen[index].is_some_and(|(time, _)| now - time < NEGLECT) {
            return false;
        }
        let rounds = other.rounds().0.load(Relaxed);
        seen[index].replace((now, rounds)).is_some_and(|(_, before)| before == rounds)
    }
}

impl Worker {
    /// Runs one round of progress, and says whether anything happened.
    #[inline]
    pub fn progress(&self) -> bool {
        let has_moved = self.own_round();
        if WorkerRef::is_the_only_one() { has_moved } else { self.help_now_and_then() | has_moved }
    }

    #[inline(always)]
    pub fn own_round(&self) -> bool {
        self.rounds.0.store(self.rounds.0.load(Relaxed).wrapping_add(1), Relaxed);
        let mut has_moved = self.pml.get().is_some_and(PmlHandle::progress);
        if self.sources.0.borrow().is_some() || !self.tasks.are_none() {
            has_moved |= self.poll_sources_and_tasks();
        }
        has_moved |= self.has_noted_progress.take();
        self.wake_sleepers(has_moved);
        has_moved
    }

    /// A round that polls the sleeping tasks too.
    pub(crate) fn thorough_round(&self) -> bool {
        self.tasks.wake_all();
        self.own_round()
    }

    #[inline(never)]
    fn poll_sources_and_tasks(&self) -> bool {
        let sources = self.sources.get();
        let sources = sources.as_deref().unwrap_or_default().iter();
        let has_moved = sources.fold(false, |has_moved, source| source.poll() | has_moved);
        has_moved | (!self.tasks.are_none() && self.tasks.poll())
    }

    #[inline]
    fn help_now_and_then(&self) -> bool {
        match self.helping.rounds_until_look.get().checked_sub(1) {
            Some(left) => self.helping.rounds_until_look.set(left),
            None => return self.help(),
        }
        false
    }

    /// Runs a round for the next of the other workers, if it needs one, and stays with it while it
    /// is busy. MPI promises progress for every operation, whichever one a thread waits for.
    #[inline(never)]
    pub(super) fn help(&self) -> bool {
        let Helping { rounds_until_look, next, .. } = &self.helping;
        let index = Some(next.get() % WorkerRef::end()).filter(|&index| index != self.index);
        let index = index.unwrap_or((self.index + 1) % WorkerRef::end());
        let has_moved = WorkerRef::existing(index).is_some_and(|other| {
            self.helping.finds_neglected(index, other) && self.serve(other, Self::own_round)
        });
        next.set(index + usize::from(!has_moved));
        rounds_until_look.set(if has_moved { 0 } else { ROUNDS_PER_LOOK });
        has_moved
    }

    /// Whether a source has something under way that may finish with no call by any rank.
    pub(crate) fn has_work_under_way(&self) -> bool {
        self.sources.get().unwrap_or_default().iter().any(ProgressHandle::has_work_under_way)
    }

    /// Keeps a wait from going to sleep just yet.
    #[inline]
    pub fn note_progress(&self) {
        self.has_noted_progress.set(true);
    }

    pub fn add_source(&self, source: ProgressHandle) {
        self.sources.change(|sources| sources.push(source));
    }

    pub fn remove_source(&self, source: &ProgressHandle) {
        self.sources.change(|sources| sources.retain(|other| !other.is_same_object(source)));
    }
}
