//! The segment by which a window's ranks keep out of each other's way.
#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::rc::Rc;
use std::slice::from_raw_parts;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustix::thread::{MembarrierCommand, membarrier};
use tessera_sdk::osc::{self, LockKind};
use tessera_sdk::{
    CommunicatorHandle, Doorbell, HostHandle, Lease, ProcessId, Result, SpareSegments,
};

use crate::lock::{Blanket, Lock, Waiters};
use crate::signals::{Pair, Signals};
use crate::switch::{Signal, Switch};

tessera_sdk::parameter! {
    /// Whether single elements are updated by processor atomics. If not, each update takes a lock.
    static ATOMICS: Flag = true, level 6;
}

/// Whether this process can take part in a switch from atomics to the lock.
fn allow_atomics() -> bool {
    static IS_REGISTERED: OnceLock<bool> = OnceLock::new();
    let register = || membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok();
    ATOMICS.get() && *IS_REGISTERED.get_or_init(register)
}

pub struct Control {
    host: &'static HostHandle,
    communicator: CommunicatorHandle,
    /// They live as long as `segment`, and are only lent out for as long as `self`.
    slots: &'static [Slot],
    own: &'static Slot,
    signals: Signals<'static>,
    pub rank: usize,
    doorbells: Vec<(ProcessId, OnceCell<Option<Doorbell>>)>,
    /// Whether every rank does.
    pub allows_atomics: bool,
    segment: Lease,
}

/// One rank's share of the segment. Fields with different writers are on different cache lines.
#[repr(C)]
struct Slot {
    epoch_lock: Line<Lock>,
    update_lock: Line<Lock>,
    part: Line<PartState>,
    activity: Line<Activity>,
    blanket: Line<Blanket>,
    /// Whether any rank has ever spread its blanket. Only the first slot's counts.
    has_blankets: Line<AtomicBool>,
}

#[repr(C, align(128))]
struct Line<T>(T);

/// What origins read about a part. It changes only under the update lock.
#[repr(C)]
pub struct PartState {
    needs_lock: Switch,
    /// Where the owner of a dynamic window keeps the journal of its regions, in its own memory.
    pub journal_address: AtomicUsize,
    pub journal_len: AtomicUsize,
    /// How often that has started again.
    pub journal_edition: AtomicUsize,
    pub detachments: AtomicUsize,
}

/// What a rank is doing as an origin.
#[repr(C)]
struct Activity {
    is_in_atomic: Signal,
    waiting_threads: Waiters,
}

impl Control {
    pub async fn new(
        host: &'static HostHandle,
        communicator: &CommunicatorHandle,
        spares: &Rc<SpareSegments>,
    ) -> Result<Self> {
        let (rank, size) = (communicator.rank(), communicator.size());
        let mut all_allow_atomics = allow_atomics().into();
        let row_len = Signals::row_len(size);
        let share = size_of::<Slot>() + row_len * size_of::<Pair>();
        let segment = spares.lease(host, communicator, share, &mut all_allow_atomics).await?;
        // SAFETY: the segment is that large, page-aligned and zeroed, and these hold only atomics.
        let (slots, pairs) = unsafe {
            let first = segment.address().cast::<Slot>();
            (from_raw_parts(first, size), from_raw_parts(first.add(size).cast(), size * row_len))
        };
        let signals = Signals::new(pairs, rank, size);
        let doorbells =
            (0..size).map(|rank| (communicator.process(rank), OnceCell::new())).collect();
        let (own, allows_atomics) = (&slots[rank], all_allow_atomics == 1);
        let communicator = communicator.clone();
        Ok(Self {
            host,
            communicator,
            slots,
            own,
            signals,
            rank,
            doorbells,
            allows_atomics,
            segment,
        })
    }

    /// Offers the segment to later windows, once no rank uses this one.
    pub fn close(&self) {
        self.segment.give_back();
    }

    pub fn part(&self, rank: usize) -> &PartState {
        &self.slots[rank].part.0
    }

    /// Runs `atomic`, which must not wait, unless the part of `rank` has switched to its lock.
    /// Says whether it ran and succeeded.
    #[inline(always)]
    pub fn without_lock(&self, rank: usize, atomic: impl FnOnce() -> bool) -> bool {
        self.part(rank).needs_lock.unless_thrown(&self.own.activity.0.is_in_atomic, atomic)
    }

    /// Runs `work`, which must not wait, under the update lock of `rank`.
    pub fn with_lock<T>(&self, rank: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = &self.slots[rank].update_lock.0;
        self.acquire(lock, || lock.try_acquire(LockKind::EXCLUSIVE))?;
        let result = work();
        self.release(lock, LockKind::EXCLUSIVE);
        result
    }

    /// Ends the use of atomics on the part of `rank`, whose update lock the caller holds.
    pub fn end_atomics(&self, rank: usize) -> Result<()> {
        let signals = self.slots.iter().map(|slot| &slot.activity.0.is_in_atomic);
        self.part(rank).needs_lock.throw(signals, || self.communicator.patience(self.host))
    }

    pub fn lock(&self, rank: usize, kind: LockKind) -> Result<()> {
        let lock = &self.slots[rank].epoch_lock.0;
        // A rank that polls a location by locking it again and again must let its writer in.
        if lock.waiters.are_any() {
            std::thread::yield_now();
        }
        if kind != LockKind::EXCLUSIVE {
            return self.acquire(lock, || lock.try_acquire(kind));
        }
        let is_spread = || {
            self.has_blankets().load(Relaxed)
                && self.slots.iter().any(|slot| slot.blanket.0.is_spread())
        };
        self.acquire(lock, || lock.try_acquire_unless(is_spread, || self.wake_waiters()))
    }

    pub fn unlock(&self, rank: usize, kind: LockKind) {
        self.release(&self.slots[rank].epoch_lock.0, kind);
    }

    /// It waits only while it holds nothing, so it cannot deadlock with a rank that takes several
    /// locks.
    pub fn lock_all(&self) -> Result<()> {
        if self.epoch_locks().any(|lock| lock.waiters.are_any()) {
            std::thread::yield_now();
        }
        if !self.has_blankets().load(Relaxed) {
            self.has_blankets().store(true, Relaxed);
        }
        while let Some(rank) = self.own.blanket.0.spread(self.epoch_locks()) {
            self.unlock_all();
            let lock = &self.slots[rank].epoch_lock.0;
            self.acquire(lock, || !lock.is_exclusive())?;
        }
        Ok(())
    }

    pub fn unlock_all(&self) {
        if self.own.blanket.0.lift(self.epoch_locks()) {
            self.wake_waiters();
        }
    }

    pub fn signal(&self, rank: usize, signal: osc::Signal) {
        self.signals.give(rank, signal);
        self.ring(rank);
    }

    pub fn take_signal(&self, rank: usize, signal: osc::Signal) -> bool {
        self.signals.take(rank, signal)
    }

    fn epoch_locks(&self) -> impl Iterator<Item = &Lock> {
        self.slots.iter().map(|slot| &slot.epoch_lock.0)
    }

    fn has_blankets(&self) -> &AtomicBool {
        &self.slots[0].has_blankets.0
    }

    #[inline]
    fn acquire(&self, lock: &Lock, attempt: impl Fn() -> bool) -> Result<()> {
        if attempt() { Ok(()) } else { self.wait_for(lock, &attempt) }
    }

    /// A lock whose holder has died stays taken, since what it guards may be half changed.
    #[cold]
    fn wait_for(&self, lock: &Lock, attempt: &dyn Fn() -> bool) -> Result<()> {
        let (patience, mut outcome) = (self.communicator.patience(self.host), Ok(()));
        let is_over = || {
            attempt() || {
                outcome = patience();
                outcome.is_err()
            }
        };
        let wait = || self.host.wait_until(is_over);
        self.own.activity.0.waiting_threads.during(|| lock.waiters.during(wait));
        outcome
    }

    #[inline]
    fn release(&self, lock: &Lock, kind: LockKind) {
        if lock.release(kind) {
            self.wake_waiters();
        }
    }

    #[cold]
    fn wake_waiters(&self) {
        let is_waiting = |&rank: &usize| self.slots[rank].activity.0.waiting_threads.are_any();
        (0..self.slots.len()).filter(is_waiting).for_each(|rank| self.ring(rank));
    }

    fn ring(&self, rank: usize) {
        let (process, doorbell) = &self.doorbells[rank];
        doorbell.get_or_init(|| self.host.doorbell(*process).ok()).iter().for_each(Doorbell::ring);
    }
}
