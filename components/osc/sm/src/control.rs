//! The segment by which a window's ranks keep out of each other's way.
#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use rustix::thread::{MembarrierCommand, membarrier};
use tessera_sdk::osc::LockKind;
use tessera_sdk::{
    CommunicatorHandle, Doorbell, HostHandle, Lease, ProcessId, Result, SpareSegments,
};

use crate::lock::{Lock, Waiters};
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
        let segment =
            spares.lease(host, communicator, size_of::<Slot>(), &mut all_allow_atomics).await?;
        // SAFETY: the segment is that large, page-aligned and zeroed, and a slot holds only
        // atomics.
        let slots = unsafe { std::slice::from_raw_parts(segment.address().cast::<Slot>(), size) };
        let doorbells =
            (0..size).map(|rank| (communicator.process(rank), OnceCell::new())).collect();
        let (own, allows_atomics) = (&slots[rank], all_allow_atomics == 1);
        let communicator = communicator.clone();
        Ok(Self { host, communicator, slots, own, rank, doorbells, allows_atomics, segment })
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
        self.acquire(lock, LockKind::EXCLUSIVE)?;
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
        self.acquire(lock, kind)
    }

    pub fn unlock(&self, rank: usize, kind: LockKind) {
        self.release(&self.slots[rank].epoch_lock.0, kind);
    }

    /// It waits only while it holds nothing, so it cannot deadlock with a rank that takes several
    /// locks.
    pub fn lock_all(&self) -> Result<()> {
        let mut first = self.rank;
        loop {
            self.lock(first, LockKind::SHARED)?;
            let mut others = (0..self.slots.len()).filter(|&rank| rank != first);
            let try_lock =
                |rank: usize| self.slots[rank].epoch_lock.0.try_acquire(LockKind::SHARED);
            let Some(refused) = others.find(|&rank| !try_lock(rank)) else { return Ok(()) };
            for held in (0..refused).chain((first > refused).then_some(first)) {
                self.unlock(held, LockKind::SHARED);
            }
            first = refused;
        }
    }

    pub fn unlock_all(&self) {
        (0..self.slots.len()).for_each(|rank| self.unlock(rank, LockKind::SHARED));
    }

    #[inline]
    fn acquire(&self, lock: &Lock, kind: LockKind) -> Result<()> {
        if lock.try_acquire(kind) { Ok(()) } else { self.wait_for(lock, kind) }
    }

    /// A lock whose holder has died stays taken, since what it guards may be half changed.
    #[cold]
    fn wait_for(&self, lock: &Lock, kind: LockKind) -> Result<()> {
        let (patience, mut outcome) = (self.communicator.patience(self.host), Ok(()));
        let is_over = || {
            lock.try_acquire(kind) || {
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
        for (slot, (process, doorbell)) in self.slots.iter().zip(&self.doorbells) {
            if slot.activity.0.waiting_threads.are_any() {
                let find = || self.host.doorbell(*process).ok();
                doorbell.get_or_init(find).iter().for_each(Doorbell::ring);
            }
        }
    }
}
