//! The process's workers, and the ways in and out of one.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use once_cell::race::OnceBox;
use tessera_sdk::current_thread;

use super::{Worker, sleep};

pub(crate) const MAX_WORKERS: usize = 64;

/// It is there before MPI starts, for the tool interface.
static FIRST: Locked = Locked(Worker::new(0));
static OTHERS: [OnceBox<Locked>; MAX_WORKERS - 1] = [const { OnceBox::new() }; _];
/// One more than the highest index in use.
static END: AtomicUsize = AtomicUsize::new(1);

#[repr(transparent)]
struct Locked(Worker);

// SAFETY: without the lock, only the fields that are made for several threads are used.
unsafe impl Sync for Locked {}
// SAFETY: a worker is empty when it is made, and is never dropped once it is in use.
unsafe impl Send for Locked {}

/// A worker that this thread need not be inside.
#[derive(Clone, Copy)]
pub struct WorkerRef(&'static Locked);

/// Keeps this thread inside a worker.
pub struct Entered(&'static Worker);

impl WorkerRef {
    /// The one that has the predefined communicators, and whatever belongs to no communicator.
    pub const FIRST: Self = Self(&FIRST);

    /// The worker of an index, which is made if there is none yet.
    pub(crate) fn numbered(index: usize) -> Self {
        let Some(place) = index.checked_sub(1) else { return Self::FIRST };
        let worker = OTHERS[place].get_or_init(|| Box::new(Locked(Worker::new(index))));
        END.fetch_max(index + 1, Release);
        Self(worker)
    }

    pub(super) fn existing(index: usize) -> Option<Self> {
        index.checked_sub(1).map_or(Some(Self::FIRST), |place| OTHERS.get(place)?.get().map(Self))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::end()).filter_map(Self::existing)
    }

    /// One more than the highest index in use.
    #[inline(always)]
    pub(super) fn end() -> usize {
        END.load(Acquire)
    }

    #[inline(always)]
    pub fn is_the_only_one() -> bool {
        Self::end() == 1
    }

    /// Waits until no other thread is inside. This thread must not be inside another worker: see
    /// [`Worker::visit`].
    #[inline(always)]
    pub fn enter(self) -> Entered {
        debug_assert!(Worker::current().is_none_or(|held| held.reference() == self));
        self.0.0.lock.acquire(current_thread());
        Entered(&self.0.0)
    }

    /// The same, unless that would take more than a few plain stores.
    #[inline(always)]
    pub fn enter_if_favoured(self) -> Option<Entered> {
        debug_assert!(Worker::current().is_none_or(|held| held.reference() == self));
        self.0.0.lock.acquire_if_favoured(current_thread()).then(|| Entered(&self.0.0))
    }

    /// Runs `work` inside it on the helper thread, which must be inside none.
    pub(super) fn as_guest<R>(self, work: impl FnOnce(&'static Worker) -> R) -> R {
        self.0.0.lock.admit_guest(current_thread());
        self.look_in(work)
    }

    fn look_in<R>(self, work: impl FnOnce(&'static Worker) -> R) -> R {
        let worker = &self.0.0;
        worker.lock.acquire(current_thread());
        let result = work(worker);
        // SAFETY: it was acquired just now.
        unsafe { worker.lock.release(|| !worker.lock.is_shared()) };
        result
    }

    /// Runs `work` inside it, wherever this thread is now.
    pub fn with<R: Send>(self, work: impl FnOnce(&'static Worker) -> R + Send) -> R {
        match Worker::current() {
            Some(held) => held.visit(self, work),
            None => work(self.enter().worker()),
        }
    }

    pub fn index(self) -> usize {
        self.0.0.index
    }

    pub(super) fn was_last_entered_by_this_thread(self) -> bool {
        self.0.0.lock.was_last_held_by(current_thread())
    }

    pub(super) fn seems_free(self) -> bool {
        self.0.0.lock.seems_free()
    }

    pub(super) fn is_attended(self) -> bool {
        self.0.0.is_attended.load(Acquire)
    }

    pub(super) fn rounds(self) -> &'static super::progress::RoundCount {
        &self.0.0.rounds
    }

    pub(super) fn discarded(self) -> &'static super::local::Discarded {
        &self.0.0.discarded
    }
}

impl PartialEq for WorkerRef {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Entered {
    /// For an object to keep, which is itself used only inside the worker.
    #[inline(always)]
    pub fn worker(&self) -> &'static Worker {
        self.0
    }
}

impl Deref for Entered {
    type Target = Worker;

    #[inline(always)]
    fn deref(&self) -> &Worker {
        self.0
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        let worker = self.0;
        // A thread that sleeps has ended any other's favour, so the favourite need not look for one.
        // SAFETY: this thread has entered.
        unsafe { worker.lock.release(move || worker.wake_sleepers(true)) }
    }
}

impl Worker {
    /// The one that this thread is inside, for code that a component or a user's function has called.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        let thread = current_thread();
        WorkerRef::all().map(|worker| &worker.0.0).find(|worker| worker.lock.is_held_by(thread))
    }

    #[inline(always)]
    pub fn reference(&self) -> WorkerRef {
        // SAFETY: every worker is in a `Locked` that lives for ever.
        WorkerRef(unsafe { &*ptr::from_ref(self).cast() })
    }

    /// Leaves this worker for as long as `work` runs inside another, if it is another.
    pub fn visit<R: Send>(
        &self,
        other: WorkerRef,
        work: impl FnOnce(&'static Worker) -> R + Send,
    ) -> R {
        if other == self.reference() {
            return work(&other.0.0);
        }
        self.unlocked(|| work(other.enter().worker()))
    }

    /// Lets other threads in while `pause` runs, which must touch nothing of this worker's.
    #[inline]
    pub(crate) fn unlocked<R>(&self, pause: impl FnOnce() -> R) -> R {
        let task = self.tasks.polled.take();
        // SAFETY: this thread is inside.
        let result = unsafe { self.lock.suspend(current_thread(), pause) };
        self.tasks.polled.set(task);
        result
    }

    /// As [`visit`](Self::visit), for a wait that polls or looks at another worker. That wakes nobody by
    /// itself, and does not make this thread the other's favourite. `work` must touch nothing of this
    /// worker's.
    pub fn serve<R: Send>(&self, other: WorkerRef, work: impl FnOnce(&'static Self) -> R) -> R {
        if other == self.reference() {
            return work(&other.0.0);
        }
        self.unlocked(|| other.look_in(work))
    }
}

/// Runs a user's function, or a system call that may be slow, with no lock held. It may block, call
/// MPI or never return, and other threads go on meanwhile.
pub fn outside_the_library<R>(work: impl FnOnce() -> R) -> R {
    sleep::stop_sleeping();
    let Some(worker) = Worker::current() else { return work() };
    worker.wake_sleepers(true);
    worker.unlocked(work)
}

/// A place for a [`WorkerRef`] that any thread may read and set.
pub(crate) struct AtomicWorker(AtomicPtr<Locked>);

impl AtomicWorker {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<WorkerRef> {
        // SAFETY: only pointers to workers are stored, and those live for ever.
        unsafe { self.0.load(Acquire).as_ref() }.map(WorkerRef)
    }

    /// # Safety
    /// It has been set.
    #[inline(always)]
    pub unsafe fn get_unchecked(&self) -> WorkerRef {
        // SAFETY: the caller vouches for it.
        WorkerRef(unsafe { &*self.0.load(Acquire) })
    }

    pub fn set(&self, worker: WorkerRef) {
        self.0.store(ptr::from_ref(worker.0).cast_mut(), Release);
    }
}
