//! The last stage of a wait.
//!
//! One sleeping thread, the watcher, answers the process's doorbell for every worker. The others
//! park, and whoever works inside their worker wakes them, so that a message wakes only the thread
//! that it is for. A wait that polls something itself, such as a flag in shared memory, may run the
//! user's code. No other thread can do that for it, so the watcher asks it to look.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::OnceLock;

use tessera_sdk::ProgressHandle;
use tessera_sync::{Sleeper, Sleepers};

use super::{Worker, WorkerRef, helper};
use crate::library::doorbell::{self, Alarm};

static SLEEPERS: Sleepers = Sleepers::new();
static NEW_OBSERVER: OnceLock<fn() -> Box<dyn SleepObserver>> = OnceLock::new();

thread_local! {
    /// This thread's place among the sleepers. It is never dropped, so that exit handlers can wait.
    static PLACE: ManuallyDrop<RefCell<Option<Sleeper>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Follows one sleep of the watcher's, and is dropped when that ends.
pub(crate) trait SleepObserver {
    /// A nap has ended with nothing to do, while `sleeping_threads` were inside waits.
    fn timed_out(&mut self, worker: &Worker, sleeping_threads: usize);
}

pub(crate) fn observe_sleeps(new: fn() -> Box<dyn SleepObserver>) {
    NEW_OBSERVER.get_or_init(|| new);
}

/// What wakes a parked thread.
#[derive(Clone, Copy)]
pub(super) enum WakeOn<'a> {
    /// A condition that any thread inside the worker may look at.
    Condition(&'a (dyn Fn() -> bool + 'a)),
    /// Whatever happens in its worker, and whatever it finds when it is asked to look.
    Activity,
    /// Whatever happens in any worker.
    ActivityAnywhere,
}

/// The sleeping threads that want to hear from one worker.
pub(super) struct Interested {
    are_any: Cell<bool>,
    includes_watcher: Cell<bool>,
    parked: RefCell<Vec<Parked>>,
}

struct Parked {
    sleeper: Sleeper,
    /// It lies on the parked thread's stack.
    condition: Option<NonNull<dyn Fn() -> bool>>,
}

impl Interested {
    pub const fn new() -> Self {
        let (are_any, includes_watcher) = (Cell::new(false), Cell::new(false));
        Self { are_any, includes_watcher, parked: RefCell::new(Vec::new()) }
    }

    fn add(&self, parked: Parked) {
        let mut all = self.parked.borrow_mut();
        all.retain(|other| !other.sleeper.is_woken() && !other.sleeper.is(&parked.sleeper));
        all.push(parked);
        self.are_any.set(true);
    }

    fn add_watcher(&self) {
        self.includes_watcher.set(true);
        self.are_any.set(true);
    }

    fn ask_to_look(&self) {
        let parked = self.parked.borrow();
        parked.iter().filter(|it| it.condition.is_none()).for_each(|it| it.sleeper.ask_to_look());
    }

    #[inline(never)]
    fn wake(&self, has_moved: bool) -> bool {
        if has_moved && self.includes_watcher.take() {
            doorbell::ring_own();
        }
        let mut parked = self.parked.borrow_mut();
        let may_go = |it: &mut Parked| match it.condition {
            // SAFETY: its thread takes it off this list before it returns.
            Some(condition) => unsafe { condition.as_ref()() },
            None => has_moved,
        };
        parked.extract_if(.., may_go).for_each(|it| it.sleeper.wake());
        self.are_any.set(self.includes_watcher.get() || !parked.is_empty());
        !self.are_any.get()
    }
}

impl Worker {
    /// Wakes the threads that may go on, and says whether none is left that wants to hear from it.
    #[inline(always)]
    pub(super) fn wake_sleepers(&self, has_moved: bool) -> bool {
        !self.sleepers.are_any.get() || self.sleepers.wake(has_moved)
    }

    /// Sleeps until something happens. Returns true if the condition was found to hold. The watcher
    /// stays the watcher until [`stop_sleeping`].
    pub(super) fn sleep(&self, holds: &mut dyn FnMut() -> bool, wake_on: WakeOn<'_>) -> bool {
        let sleeper = join_the_line();
        if !sleeper.is_watcher() {
            let does_hold = self.park(&sleeper, holds, wake_on);
            if does_hold || sleeper.is_woken() || !is_in_line(&sleeper) {
                stop_sleeping();
                return does_hold;
            }
        }
        self.watch(&sleeper, holds)
    }

    fn park(&self, sleeper: &Sleeper, holds: &mut dyn FnMut() -> bool, on: WakeOn<'_>) -> bool {
        let note = |condition| Parked { sleeper: sleeper.clone(), condition };
        if let WakeOn::ActivityAnywhere = on {
            self.for_all(|worker| {
                worker.sleepers.add(note(None));
                false
            });
        }
        if holds() {
            return true;
        }
        if !is_in_line(sleeper) {
            return false;
        }
        self.sleepers.add(note(match on {
            // SAFETY: only the lifetime changes, and the note is removed below.
            WakeOn::Condition(it) => Some(unsafe {
                std::mem::transmute::<NonNull<dyn Fn() -> bool + '_>, NonNull<dyn Fn() -> bool>>(
                    it.into(),
                )
            }),
            _ => None,
        }));
        // This thread may have started something that the watcher must now poll for.
        doorbell::ring_own();
        let mut does_hold = false;
        while self.unlocked(|| sleeper.park()) {
            does_hold = holds();
            if does_hold || self.own_round() || !is_in_line(sleeper) {
                sleeper.wake();
            }
        }
        self.sleepers.parked.borrow_mut().retain(|other| !other.sleeper.is(sleeper));
        does_hold
    }

    /// For a watcher that is awake, while nobody rings the doorbell.
    pub(super) fn ask_others_to_look(&self) {
        if SLEEPERS.count() > 1 {
            self.for_all(|worker| {
                worker.sleepers.ask_to_look();
                false
            });
        }
    }

    fn watch(&self, sleeper: &Sleeper, holds: &mut dyn FnMut() -> bool) -> bool {
        let mut descriptors = Vec::new();
        self.for_all(|worker| {
            worker.announce_watcher(&mut descriptors);
            false
        });
        let (alarm, mut naps) = Alarm::set(descriptors);
        let mut observer = NEW_OBSERVER.get().map(|new| new());
        let (mut has_rung, mut has_timed_out) = (false, false);
        let does_hold = loop {
            let is_busy = self.for_all(|worker| worker.look_before_a_nap(has_timed_out));
            if holds() {
                break true;
            }
            if is_busy || has_rung || self.has_noted_progress.take() || !is_in_line(sleeper) {
                break false;
            }
            let limit = naps.next_limit();
            has_rung = self.unlocked(|| alarm.sleep(limit));
            has_timed_out = !has_rung;
            if let Some(observer) = observer.as_mut().filter(|_| !has_rung) {
                observer.timed_out(self, SLEEPERS.count() - usize::from(helper::is_in_line()));
            }
        };
        if is_in_line(sleeper) {
            doorbell::disarm();
        }
        does_hold
    }

    /// Has it wake the watcher from now on, and adds the descriptors that the watcher must poll.
    pub(super) fn announce_watcher(&self, descriptors: &mut Vec<i32>) {
        let sources = self.sources.get().unwrap_or_default();
        descriptors.extend(sources.iter().filter_map(ProgressHandle::descriptor));
        self.sleepers.add_watcher();
    }

    /// Returns true if the watcher must not sleep.
    pub(super) fn look_before_a_nap(&self, is_thorough: bool) -> bool {
        // If it has called for the watcher since the announcement, it may have a new source.
        let was_active = !self.sleepers.includes_watcher.get();
        let has_work = self.prepare_to_sleep(is_thorough);
        self.sleepers.ask_to_look();
        has_work | was_active
    }

    /// Looks once more at what could end a sleep. Returns true if there is work. Sleeping tasks may be
    /// many, so they wait for a thorough look, which follows the first short nap.
    pub(super) fn prepare_to_sleep(&self, is_thorough: bool) -> bool {
        let is_armed = self.sources.get().unwrap_or_default().iter().all(ProgressHandle::arm);
        let has_moved = if is_thorough { self.thorough_round() } else { self.own_round() };
        has_moved || !is_armed || self.note_lull()
    }

    /// Runs `work` inside each worker in turn, and says whether it returned true in any.
    pub fn for_all(&self, mut work: impl FnMut(&'static Self) -> bool) -> bool {
        WorkerRef::all().fold(false, |so_far, other| self.serve(other, &mut work) | so_far)
    }
}

pub(super) fn join_the_line() -> Sleeper {
    PLACE.with(|place| Sleeper::clone(place.borrow_mut().get_or_insert_with(|| SLEEPERS.join())))
}

pub(super) fn sleeping_threads() -> usize {
    SLEEPERS.count()
}

/// A task's poll may have run a user's function, which takes a thread out of the line.
pub(super) fn is_in_line(sleeper: &Sleeper) -> bool {
    PLACE.with(|place| place.borrow().as_ref().is_some_and(|own| own.is(sleeper)))
}

/// Takes this thread out of the sleepers' line, if it is in it. The next one may then be the watcher.
pub(super) fn stop_sleeping() {
    if let Some(sleeper) = PLACE.with(|place| place.take()) {
        if sleeper.is_watcher() {
            doorbell::disarm();
        }
        SLEEPERS.leave(&sleeper);
        // Workers then drop the notes that it has left with them.
        sleeper.wake();
    }
}
