//! The one wait that every blocking call uses: spin, then yield, then sleep.

use std::cell::Cell;
use std::pin::pin;
use std::thread::yield_now;
use std::time::{Duration, Instant};

use tessera_sdk::poll_once;

use super::contention::Contention;
use super::sleep::{WakeOn, stop_sleeping};
use super::{Worker, WorkerRef};

tessera_sdk::parameter! {
    /// Whether a waiting rank gives up its core at once, as it does when ranks outnumber cores.
    static MPI_YIELD_WHEN_IDLE: Flag = false, level 3;
    /// The microseconds for which a waiting rank keeps its core before it offers it to others.
    static MPI_WAIT_SPIN_US: Integer = 50, level 5, range 0..=1_000_000_000;
    /// The microseconds after which a waiting rank sleeps.
    static MPI_WAIT_SLEEP_US: Integer = 10_000, level 4, range 0..=1_000_000_000;
    /// The microseconds after which a waiting rank sleeps, when ranks outnumber cores.
    static MPI_WAIT_SLEEP_CROWDED_US: Integer = 2_000, level 5, range 0..=1_000_000_000;
}

/// Idle polls before the first look at the clock, so that a short wait never reads it.
const UNTIMED_POLLS: u32 = 128;
/// The first of those go without the processor's hint, which would delay a quick reply.
const UNHINTED_POLLS: u32 = 96;

/// A yield that lasts this long has given a whole time slice to a busy process.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// After such a yield waits sleep instead for a spell, since a woken sleeper need not queue. The
/// spell doubles while slices keep being lost, so a neighbour's one long computation costs little.
const LONGEST_SPELL: Duration = Duration::from_millis(200);
/// A slice that is lost this soon after a spell shows that its cause has not gone.
const RELAPSE: Duration = Duration::from_millis(10);

/// A thread that makes so many tests in vain within so short a time does nothing else. One that
/// computes between its tests keeps its core.
const TIGHT_LOOP: (u32, Duration) = (16, Duration::from_micros(16));

/// How often a thread that has woken from its sleep asks the parked ones to look.
const LOOK_INTERVAL: Duration = Duration::from_micros(200);

/// In a simulation, one task's step may free another that was polled before it, and not say so.
const IDLE_ROUNDS: u32 = 2;

/// How a worker's waits behave.
pub(super) struct WaitPolicy {
    is_crowded: Cell<bool>,
    sleep_after: Cell<Duration>,
    contention: Contention,
    /// When the last spell of sleeping instead of yielding ends, and how long it is.
    spell: Cell<Option<(Instant, Duration)>>,
    vain_tests: Cell<u32>,
    vain_since: Cell<Option<Instant>>,
}

impl WaitPolicy {
    pub const fn new() -> Self {
        Self {
            is_crowded: Cell::new(false),
            sleep_after: Cell::new(Duration::ZERO),
            contention: Contention::new(),
            spell: Cell::new(None),
            vain_tests: Cell::new(0),
            vain_since: Cell::new(None),
        }
    }

    fn is_testing_in_a_tight_loop(&self) -> bool {
        self.vain_tests.update(|tests| (tests + 1) % TIGHT_LOOP.0);
        if self.vain_tests.get() != 0 {
            return false;
        }
        let now = Instant::now();
        self.vain_since.replace(Some(now)).is_some_and(|since| now - since < TIGHT_LOOP.1)
    }
}

impl Worker {
    pub(crate) fn configure_waits(&self, ranks_outnumber_cores: bool) {
        let sleep_after =
            if ranks_outnumber_cores { &MPI_WAIT_SLEEP_CROWDED_US } else { &MPI_WAIT_SLEEP_US };
        self.wait_policy.is_crowded.set(ranks_outnumber_cores || MPI_YIELD_WHEN_IDLE.get());
        self.wait_policy.sleep_after.set(Duration::from_micros(sleep_after.get() as u64));
    }

    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        self.wait_policy.is_crowded.get()
    }

    /// Whether a short spin would hold up no other rank or thread.
    #[inline]
    pub(crate) fn may_spin(&self) -> bool {
        !self.may_share_its_core()
            || self.wait_policy.contention.is_alone() && !self.lock.is_wanted()
    }

    #[inline]
    fn may_share_its_core(&self) -> bool {
        self.is_crowded() || self.lock.is_shared()
    }

    /// Runs progress until `condition` holds, letting other threads in meanwhile. Those may look at
    /// the condition too, so it must do nothing but look.
    #[inline(always)]
    pub fn wait_until(&self, condition: impl Fn() -> bool) {
        if !condition() {
            self.wait(&condition, WakeOn::Condition(&condition));
        }
    }

    /// The same, for a look that finds something.
    #[inline]
    pub fn wait_to_find<T>(&self, look: impl Fn() -> Option<T>) -> T {
        look().unwrap_or_else(|| {
            let found = Cell::new(None);
            let holds = || look().map(|it| found.set(Some(it))).is_some();
            self.wait(&holds, WakeOn::Condition(&holds));
            found.take().expect("a wait ends only when its condition holds")
        })
    }

    /// The first part of that wait alone, which never gives way.
    #[inline(always)]
    pub fn spin_to_find<T>(&self, look: impl Fn() -> Option<T>) -> Option<T> {
        let mut found = look();
        if found.is_none() && self.may_spin() {
            self.spin(&mut || {
                found = look();
                found.is_some()
            });
        }
        found
    }

    /// Runs progress until `step` finds something. Only this thread calls it.
    #[inline]
    pub fn wait_for<T>(&self, step: impl FnMut() -> Option<T>) -> T {
        self.wait_for_step(step, WakeOn::Activity)
    }

    /// The same, for something that other workers may bring about.
    pub fn wait_across_workers<T>(&self, step: impl FnMut() -> Option<T>) -> T {
        self.wait_for_step(step, WakeOn::ActivityAnywhere)
    }

    #[inline]
    fn wait_for_step<T>(&self, mut step: impl FnMut() -> Option<T>, wake_on: WakeOn<'_>) -> T {
        step().unwrap_or_else(|| {
            let mut found = None;
            let holds = || {
                found = step();
                found.is_some()
            };
            self.wait(holds, wake_on);
            found.expect("a wait ends only when its condition holds")
        })
    }

    /// The wait of a component, which has looked once already.
    pub(crate) fn wait_for_component(&self, holds: impl FnMut() -> bool) {
        self.wait(holds, WakeOn::Activity);
    }

    /// Polls a future on the stack until it has finished.
    #[inline]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        self.wait_for(|| poll_once(future.as_mut()))
    }

    /// Looks for something, and if it is not there, looks again after one [`poll`](Self::poll).
    #[inline(always)]
    pub fn poll_for<T>(&self, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        match look() {
            None if self.poll() => look(),
            found => found,
        }
    }

    /// Runs progress for a test or a probe. Programs call those in loops, so it gives way like a
    /// wait. Says whether anything may have changed.
    #[inline(always)]
    pub fn poll(&self) -> bool {
        let has_moved = self.progress();
        if !has_moved {
            self.note_idle_poll();
        }
        if self.may_share_its_core() || !WorkerRef::is_the_only_one() {
            self.give_way(has_moved);
            return true;
        }
        has_moved
    }

    #[inline(never)]
    fn give_way(&self, has_moved: bool) {
        if self.platform().pause() {
            self.progress();
        } else if !has_moved
            && (WorkerRef::is_the_only_one() || !self.help())
            && (self.is_crowded() || self.wait_policy.is_testing_in_a_tight_loop())
        {
            self.unlocked(yield_now);
        }
    }

    #[inline(never)]
    fn wait(&self, mut holds: impl FnMut() -> bool, wake_on: WakeOn<'_>) {
        if !self.spin(&mut holds) {
            self.wait_patiently(&mut holds, wake_on);
        }
    }

    /// Polls flat out. Returns false after an idle spell, or at once if that would hold others up.
    #[inline(always)]
    fn spin(&self, holds: &mut (impl FnMut() -> bool + ?Sized)) -> bool {
        let mut idle_polls = 0;
        loop {
            let has_moved = self.progress();
            if holds() {
                return true;
            }
            idle_polls = if has_moved { 0 } else { idle_polls + 1 };
            if idle_polls == UNTIMED_POLLS
                || self.lock.is_wanted()
                || !(has_moved || self.may_spin())
            {
                return false;
            }
            if idle_polls >= UNHINTED_POLLS {
                std::hint::spin_loop();
            }
        }
    }

    #[inline(never)]
    fn wait_patiently(&self, holds: &mut dyn FnMut() -> bool, wake_on: WakeOn<'_>) {
        if self.platform().has_own_time() && self.wait_in_simulated_time(holds) {
            return;
        }
        // What this call did before its wait may be what another thread sleeps for.
        self.wake_sleepers(true);
        let spin_for = Duration::from_micros(MPI_WAIT_SPIN_US.get() as u64);
        let (mut idle_since, mut last_look) = (Instant::now(), None);
        loop {
            let now = Instant::now();
            let should_give_way =
                now - idle_since >= spin_for || self.may_share_its_core() || self.lock.is_wanted();
            let yields_are_slow = self.wait_policy.spell.get().is_some_and(|(end, _)| now < end);
            if now - idle_since >= self.wait_policy.sleep_after.get()
                || should_give_way && yields_are_slow
            {
                last_look = Some(now);
                let does_hold = self.sleep(holds, wake_on);
                self.note_idle_wait(idle_since, Instant::now);
                if does_hold {
                    break;
                }
                self.hand_over();
                idle_since = Instant::now();
            } else if should_give_way {
                self.timed_yield(now);
            } else {
                std::hint::spin_loop();
            }
            if last_look.is_some_and(|time| now - time >= LOOK_INTERVAL) {
                last_look = Some(now);
                self.ask_others_to_look();
            }
            let has_moved = self.progress();
            if holds() {
                self.note_idle_wait(idle_since, || now);
                break;
            }
            if has_moved | self.has_noted_progress.take() {
                self.note_idle_wait(idle_since, || now);
                if !self.lock.is_wanted() && self.spin(holds) {
                    break;
                }
                idle_since = Instant::now();
            }
        }
        if last_look.is_some() {
            stop_sleeping();
        }
    }

    /// A sleep that finds work at once has not let anybody in.
    fn hand_over(&self) {
        if self.lock.is_wanted() {
            self.unlocked(yield_now);
        }
    }

    /// Returns false if the whole simulation has stalled.
    fn wait_in_simulated_time(&self, holds: &mut dyn FnMut() -> bool) -> bool {
        let mut idle_rounds = 0;
        loop {
            let has_moved =
                if idle_rounds == 0 { self.progress() } else { self.prepare_to_sleep(true) };
            if holds() {
                return true;
            }
            idle_rounds =
                if has_moved | self.has_noted_progress.take() { 0 } else { idle_rounds + 1 };
            if idle_rounds >= IDLE_ROUNDS && !self.platform().idle() {
                return false;
            }
        }
    }

    fn timed_yield(&self, start: Instant) {
        let WaitPolicy { contention, spell, .. } = &self.wait_policy;
        self.unlocked(yield_now);
        if self.may_share_its_core() && !MPI_YIELD_WHEN_IDLE.get() {
            contention.note_yield();
        }
        let now = Instant::now();
        if now - start >= LOST_SLICE {
            let relapsed = spell.get().filter(|&(end, _)| start < end + RELAPSE);
            let length = relapsed.map_or(LOST_SLICE, |(_, length)| (2 * length).min(LONGEST_SPELL));
            spell.set(Some((now + length, length)));
        }
    }
}
