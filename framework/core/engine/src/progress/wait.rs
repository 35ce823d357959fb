//! The wait: spin, then yield, then sleep.

use std::cell::Cell;
use std::pin::pin;
use std::thread::yield_now;
use std::time::{Duration, Instant};

use tessera_sdk::{Condition, poll_once};

use super::sleep::Sleeper;
use super::{company, progress, simulated, simulator};
use crate::entry::threads_take_turns;
use crate::{Global, lock};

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

/// A yield that lasts this long has given a whole time slice to a busy process.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// After such a yield waits sleep instead for a spell, since a woken sleeper need not queue. The
/// spell doubles while slices keep being lost, so a neighbour's one long computation costs little.
const LONGEST_SPELL: Duration = Duration::from_millis(200);
/// A slice that is lost this soon after a spell shows that its cause has not gone.
const RELAPSE: Duration = Duration::from_millis(10);

/// When the last spell of sleeping instead ends, and how long it is.
static SPELL: Global<Cell<Option<(Instant, Duration)>>> = Global::new(Cell::new(None));

#[derive(Clone, Copy)]
struct Policy {
    is_crowded: bool,
    yield_after: Duration,
    sleep_after: Duration,
}

static POLICY: Global<Cell<Policy>> = Global::new(Cell::new(Policy {
    is_crowded: false,
    yield_after: Duration::ZERO,
    sleep_after: Duration::ZERO,
}));

pub(crate) fn configure(ranks_outnumber_cores: bool) {
    let is_crowded = ranks_outnumber_cores || MPI_YIELD_WHEN_IDLE.get();
    let sleep_after = if ranks_outnumber_cores {
        MPI_WAIT_SLEEP_CROWDED_US.get()
    } else {
        MPI_WAIT_SLEEP_US.get()
    };
    let microseconds = |value: i64| Duration::from_micros(value as u64);
    POLICY.set(Policy {
        is_crowded,
        yield_after: microseconds(MPI_WAIT_SPIN_US.get()),
        sleep_after: microseconds(sleep_after),
    });
}

#[inline]
pub(crate) fn is_crowded() -> bool {
    POLICY.get().is_crowded
}

#[inline]
pub(crate) fn may_spin() -> bool {
    !is_crowded() || company::is_alone()
}

/// Runs progress until `condition` holds, letting other threads in meanwhile.
#[inline(always)]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    if !condition() {
        wait(Condition::new(&mut condition));
    }
}

/// Runs progress until `look` finds something.
#[inline]
pub fn wait_for<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let mut found = None;
    wait_until(|| {
        found = look();
        found.is_some()
    });
    found.expect("a wait ends only when its condition holds")
}

/// Polls a future on the stack until it has finished.
#[inline]
pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    wait_for(|| poll_once(future.as_mut()))
}

/// Looks for something, and if it is not there, looks again after one [`poll`].
#[inline]
pub fn poll_for<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    look().or_else(|| {
        poll();
        look()
    })
}

/// Runs progress for a test or a probe. Programs call those in loops, so it gives way like a wait.
#[inline]
pub fn poll() {
    let moved = progress();
    if others_need_the_core() {
        give_way(moved);
    }
}

#[inline(never)]
fn give_way(has_moved: bool) {
    match simulator() {
        Some(simulator) => simulated::poll(simulator),
        None if has_moved => {}
        None => lock::unlocked(yield_now),
    }
}

pub(crate) fn wait(mut condition: Condition<'_>) {
    if !spin(&mut condition) {
        wait_patiently(&mut condition);
    }
}

/// Polls flat out. Returns false after an idle spell, or at once if that would hold others up.
#[inline(always)]
fn spin(condition: &mut Condition<'_>) -> bool {
    let mut idle_polls = 0;
    loop {
        let moved = progress();
        if condition.holds() {
            return true;
        }
        idle_polls = if moved { 0 } else { idle_polls + 1 };
        if idle_polls == UNTIMED_POLLS || threads_take_turns() || (!moved && !may_spin()) {
            return false;
        }
    }
}

#[inline(never)]
fn wait_patiently(condition: &mut Condition<'_>) {
    // A stalled simulation sleeps in real time, which is how hangs come to be reported.
    if simulator().is_some_and(|simulator| simulated::wait(simulator, condition)) {
        return;
    }
    let policy = POLICY.get();
    let mut sleeper = Sleeper::default();
    let mut idle_since = Instant::now();
    loop {
        let now = Instant::now();
        let should_give_way = now - idle_since >= policy.yield_after || others_need_the_core();
        let yields_are_slow = SPELL.get().is_some_and(|(end, _)| now < end);
        if now - idle_since >= policy.sleep_after || (should_give_way && yields_are_slow) {
            if sleeper.sleep(condition) {
                return;
            }
            idle_since = Instant::now();
        } else if should_give_way {
            timed_yield(now);
        }
        let moved = progress();
        if condition.holds() {
            return;
        }
        if sleeper.serve_other_threads() | moved | super::ENGINE.noted.take() {
            if !threads_take_turns() && spin(condition) {
                return;
            }
            idle_since = Instant::now();
        }
    }
}

fn timed_yield(start: Instant) {
    lock::unlocked(yield_now);
    if is_crowded() && !MPI_YIELD_WHEN_IDLE.get() {
        company::note_yield();
    }
    let now = Instant::now();
    if now - start >= LOST_SLICE {
        let relapsed = SPELL.get().filter(|&(end, _)| start < end + RELAPSE);
        let length = relapsed.map_or(LOST_SLICE, |(_, length)| (2 * length).min(LONGEST_SPELL));
        SPELL.set(Some((now + length, length)));
    }
}

#[inline]
fn others_need_the_core() -> bool {
    is_crowded() || threads_take_turns()
}
