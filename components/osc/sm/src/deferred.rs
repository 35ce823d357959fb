//! Small operations that wait to share a system call, which costs far more than their copy.

use std::cell::RefCell;
use std::rc::Rc;

use tessera_osc_common::Updater;
use tessera_sdk::osc::Update;
use tessera_sdk::{Result, Span, SpanMut, Task, fail, until};

use crate::cross_memory::{Direction, MOST_RUNS, Process, append};

/// The largest operation that waits. The system call costs about as much as a copy of 16 KiB.
pub const LARGEST: usize = 4096;
/// The most data that one kind of operation on one rank has waiting.
const MOST_HELD: usize = 64 << 10;

/// What waits for each rank.
#[derive(Default)]
pub struct Deferred {
    queues: Vec<Queue>,
    /// The ranks whose queues may hold something.
    listed: Vec<usize>,
}

#[derive(Default)]
pub struct Queue {
    puts: Batch,
    get_origins: Vec<SpanMut<'static>>,
    get_targets: Vec<SpanMut<'static>>,
    /// Accumulates that fetch nothing, and what they all do.
    updates: Batch,
    update: Option<Update>,
    is_listed: bool,
    /// How often copies have failed, by which a request learns of a failure that another call met.
    failures: u32,
}

/// Some data, and the runs that it is for.
#[derive(Default)]
struct Batch {
    data: Vec<u8>,
    targets: Vec<SpanMut<'static>>,
}

impl Deferred {
    /// The queue of `rank`, to add to.
    #[inline]
    pub fn list(&mut self, rank: usize) -> &mut Queue {
        if self.queues.len() <= rank {
            self.queues.resize_with(rank + 1, Queue::default);
        }
        if !std::mem::replace(&mut self.queues[rank].is_listed, true) {
            self.listed.push(rank);
        }
        &mut self.queues[rank]
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Whether puts or gets wait for `rank`, and nothing else.
    pub fn has_only_copies(&self, rank: usize) -> bool {
        self.queues.get(rank).is_some_and(|queue| queue.update.is_none() && !queue.is_empty())
    }

    /// What the accumulates that wait for `rank` do, if there are any.
    #[inline]
    pub fn update_for(&self, rank: usize) -> Option<Update> {
        self.queues.get(rank)?.update
    }

    /// A rank for which something waits.
    pub fn next_rank(&mut self) -> Option<usize> {
        while let Some(rank) = self.listed.pop_if(|rank| self.queues[*rank].is_empty()) {
            self.queues[rank].is_listed = false;
        }
        self.listed.last().copied()
    }
}

impl Queue {
    pub fn add_copy(
        &mut self,
        direction: Direction,
        owner: &Process,
        origin: SpanMut<'_>,
        target: SpanMut<'_>,
    ) -> Result<()> {
        // Gets that follow on make one run, which must stay short enough for one call.
        let longest_get = self.get_targets.last().map_or(0, Span::len);
        let gets = self.get_origins.len().max(self.get_targets.len());
        if self.puts.is_full() || longest_get >= MOST_HELD || gets == MOST_RUNS {
            self.perform_copies(owner)?;
        }
        match direction {
            Direction::Read => {
                append(&mut self.get_origins, origin);
                append(&mut self.get_targets, target);
            }
            Direction::Write => self.puts.add(*origin, target),
        }
        Ok(())
    }

    /// Says whether it has, which it cannot while other accumulates or too many wait.
    pub fn add_update(&mut self, update: Update, operands: Span<'_>, target: SpanMut<'_>) -> bool {
        let may_join = *self.update.get_or_insert(update) == update && !self.updates.is_full();
        if may_join {
            self.updates.add(operands, target);
        }
        may_join
    }

    /// Performs the puts and gets, and then has none even if one failed.
    pub fn perform_copies(&mut self, owner: &Process) -> Result<()> {
        let copy = |direction, local: &[SpanMut<'_>], remote: &[SpanMut<'_>]| match remote {
            [] => Ok(()),
            _ => owner.copy(direction, local, remote),
        };
        let put = copy(Direction::Write, &[Span::of_mut(&mut self.puts.data)], &self.puts.targets);
        let got = copy(Direction::Read, &self.get_origins, &self.get_targets);
        self.puts.clear();
        self.get_origins.clear();
        self.get_targets.clear();
        put.and(got).inspect_err(|_| self.failures = self.failures.wrapping_add(1))
    }

    /// The caller holds the owner's update lock, and [forgets](Self::forget_updates) them next.
    pub fn perform_updates(&self, owner: &Process, updater: &Updater) -> Result<()> {
        owner.update(updater, Span::of(&self.updates.data), &self.updates.targets)
    }

    pub fn forget_updates(&mut self) {
        self.updates.clear();
        self.update = None;
    }

    fn is_empty(&self) -> bool {
        self.update.is_none() && self.puts.targets.is_empty() && self.get_targets.is_empty()
    }
}

impl Batch {
    fn add(&mut self, data: Span<'_>, target: SpanMut<'_>) {
        data.append_to(&mut self.data);
        append(&mut self.targets, target);
    }

    fn is_full(&self) -> bool {
        self.data.len() >= MOST_HELD || self.targets.len() == MOST_RUNS
    }

    fn clear(&mut self) {
        self.data.clear();
        self.targets.clear();
    }
}

/// Leaves them to the next round of progress, so that a burst of requests shares one system call.
pub fn perform_copies_later(
    deferred: Rc<RefCell<Deferred>>,
    owner: Process,
    rank: usize,
) -> Task<'static> {
    let failures = deferred.borrow_mut().list(rank).failures;
    Task::new(async move {
        let mut has_waited = false;
        until(|| std::mem::replace(&mut has_waited, true)).await;
        let mut deferred = deferred.borrow_mut();
        let queue = deferred.list(rank);
        queue.perform_copies(&owner)?;
        if queue.failures != failures {
            fail!(OTHER, "an access to rank {rank} failed, which was made together with this one");
        }
        Ok(())
    })
}

/// Whether an accumulate is small, and of values that the pieces of a mailbox hold whole.
#[inline(always)]
pub fn may_wait(update: Update, operands: Span<'_>) -> bool {
    (1..=LARGEST).contains(&operands.len()) && update.primitive.size().is_power_of_two()
}
