//! The helper thread, which runs progress while the program is outside MPI.
//!
//! A call that leaves something unfinished marks its worker as *attended*. That costs one test, since
//! only the helper takes the mark away. While there is a mark the helper looks now and then. If no
//! thread is inside, it stands in as the watcher, and so sleeps until a peer needs it. It steps back
//! when the program returns, and parks for good once nothing is unfinished.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tessera_sdk::pml::PmlHandle;
use tessera_sdk::tracing::warn;
use tessera_sdk::until;

use super::{Worker, WorkerRef, current_thread, sleep};
use crate::library::doorbell::{self, Alarm};

tessera_sdk::parameter! {
    /// Whether a helper thread carries on with unfinished operations while the program is outside MPI.
    static MPI_PROGRESS_THREAD: Flag = true, level 3;
    /// The longest that the helper thread waits before it looks whether the program has left MPI, in
    /// microseconds. It waits a sixteenth of this while it has been of use.
    // A look takes about 10 µs from the rank's core.
    static MPI_PROGRESS_LOOK_US: Integer = 16_000, level 6, range 16..=10_000_000;
}

/// `None` if it is not wanted, or could not be started.
static THREAD: OnceLock<Option<Thread>> = OnceLock::new();
/// Its name as [`current_thread`] gives it.
static NAME: AtomicUsize = AtomicUsize::new(0);
static IS_FORBIDDEN: AtomicBool = AtomicBool::new(false);
/// A task is waiting for it.
static IS_SUMMONED: AtomicBool = AtomicBool::new(false);
static IS_IN_LINE: AtomicBool = AtomicBool::new(false);
/// Held while it may touch the program's memory.
static AT_WORK: Mutex<()> = Mutex::new(());
static OBSERVER: OnceLock<fn(&Worker, Duration)> = OnceLock::new();

/// Keeps a worker attended, as for a window that other ranks may access at any time.
pub struct Attendance(&'static Worker);

impl Drop for Attendance {
    fn drop(&mut self) {
        self.0.attendances.update(|count| count - 1);
    }
}

impl Worker {
    /// Says that something is unfinished, and should go on even if the program now leaves MPI.
    #[inline(always)]
    pub fn attend(&self) {
        if !self.is_attended.load(Relaxed) {
            self.alert_helper();
        }
    }

    pub fn keep_attended(&'static self) -> Attendance {
        self.attendances.update(|count| count + 1);
        self.attend();
        Attendance(self)
    }

    #[cold]
    #[inline(never)]
    fn alert_helper(&self) {
        self.is_attended.store(true, Release);
        self.wake_helper();
    }

    /// Says whether there is one.
    fn wake_helper(&self) -> bool {
        let is_allowed = !IS_FORBIDDEN.load(Relaxed) && !self.platform().has_own_time();
        let Some(thread) = is_allowed.then(|| THREAD.get_or_init(start).as_ref()).flatten() else {
            return false;
        };
        thread.unpark();
        if is_in_line() {
            doorbell::ring_own();
        }
        true
    }

    /// A count that changes when it sends something or finishes a task.
    fn achievements(&self) -> (u64, usize) {
        (self.pml.get().map_or(0, |pml| pml.traffic().sent), self.tasks.unfinished.get())
    }

    fn needs_attention(&self) -> bool {
        self.attendances.get() > 0
            || !self.tasks.are_none()
            || !self.pml.get().is_none_or(PmlHandle::is_idle)
    }
}

/// Keeps the helper from polling a future, if that `calls_user`.
pub async fn on_users_threads<F: Future>(calls_user: bool, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|context| match calls_user && is_this_thread() {
        true => Poll::Pending,
        false => future.as_mut().poll(context),
    })
    .await
}

/// Suspends a task until the helper polls it, if there is a helper. What follows may then take long.
pub async fn on_the_helper(worker: &Worker) {
    worker.is_attended.store(true, Release);
    IS_SUMMONED.store(true, Release);
    if worker.wake_helper() {
        until(|| is_this_thread() || IS_FORBIDDEN.load(Relaxed)).await;
    }
}

/// For a component that only the program's own thread may call.
pub(crate) fn forbid() {
    IS_FORBIDDEN.store(true, Relaxed);
}

/// Has it leave every worker alone until the next operation.
pub(crate) fn dismiss(worker: &Worker) {
    worker.for_all(|worker| worker.is_attended.swap(false, Relaxed));
    doorbell::ring_own();
}

/// Keeps it from the memory and the libraries of a process that exits with operations unfinished.
pub(crate) fn stop() {
    forbid();
    // It may be waiting for a lock that this thread holds.
    drop(AT_WORK.try_lock_for(Duration::from_secs(1)));
}

/// Tells `observer` how long each spell of work has taken.
pub(crate) fn observe(observer: fn(&Worker, Duration)) {
    OBSERVER.get_or_init(|| observer);
}

pub(crate) fn is_at_work() -> bool {
    AT_WORK.is_locked()
}

/// Whether it is among the sleepers.
pub(super) fn is_in_line() -> bool {
    IS_IN_LINE.load(Acquire)
}

#[inline]
fn is_this_thread() -> bool {
    NAME.load(Relaxed) == current_thread()
}

fn start() -> Option<Thread> {
    let builder =
        MPI_PROGRESS_THREAD.get().then(|| thread::Builder::new().name("tessera-helper".into()))?;
    tessera_runtime::stay_loaded();
    let spawned = tessera_runtime::with_signals_blocked(|| builder.spawn(run));
    let spawned = spawned.inspect_err(|cause| {
        warn!(
            "cannot start the helper thread, so operations advance only inside MPI calls: {cause}"
        )
    });
    Some(spawned.ok()?.thread().clone())
}

fn run() {
    NAME.store(current_thread(), Relaxed);
    let longest = Duration::from_micros(MPI_PROGRESS_LOOK_US.get() as u64);
    let mut pause = longest / 16;
    loop {
        while attended().next().is_none() {
            thread::park();
        }
        let end = Instant::now() + pause;
        while !IS_SUMMONED.load(Acquire) && Instant::now() < end {
            thread::park_timeout(end - Instant::now());
        }
        let mut was_useful = false;
        if IS_SUMMONED.load(Acquire) || attended().all(WorkerRef::seems_free) {
            stand_in(&mut was_useful);
        }
        pause = if was_useful { longest / 16 } else { longest.min(2 * pause) };
    }
}

fn attended() -> impl Iterator<Item = WorkerRef> {
    WorkerRef::all().filter(|worker| worker.is_attended() && !IS_FORBIDDEN.load(Relaxed))
}

/// Works and sleeps in turn, until the program is back or nothing is unfinished.
fn stand_in(was_useful: &mut bool) {
    loop {
        IS_SUMMONED.swap(false, Acquire);
        let is_wanted = visit_attended(was_useful, |worker| {
            while worker.own_round() && !worker.lock.is_wanted() && !IS_FORBIDDEN.load(Relaxed) {}
            worker.lock.is_wanted()
        });
        if is_wanted || attended().next().is_none() || program_is_back() {
            return;
        }
        IS_IN_LINE.store(true, Release);
        let has_work = watch(was_useful);
        sleep::stop_sleeping();
        IS_IN_LINE.store(false, Release);
        if !has_work {
            return;
        }
    }
}

/// Sleeps until there is work, and then returns true, unless the program is back.
fn watch(was_useful: &mut bool) -> bool {
    let sleeper = sleep::join_the_line();
    if !sleeper.is_watcher() {
        // One of the program's threads sleeps in a wait, and serves every worker.
        while !sleeper.is_watcher() && !IS_SUMMONED.load(Acquire) {
            thread::park();
        }
        return false;
    }
    let mut descriptors = Vec::new();
    attended()
        .for_each(|worker| worker.as_guest(|worker| worker.announce_watcher(&mut descriptors)));
    let (alarm, mut naps) = Alarm::set(descriptors);
    let is_relieved =
        || program_is_back() || sleep::sleeping_threads() > 1 || attended().next().is_none();
    let mut has_timed_out = false;
    while !is_relieved() {
        let is_busy = visit_attended(was_useful, |worker| worker.look_before_a_nap(has_timed_out));
        let is_done = attended().next().is_none();
        if is_busy || is_done || IS_SUMMONED.load(Acquire) || !sleep::is_in_line(&sleeper) {
            break;
        }
        has_timed_out = !alarm.sleep(naps.next_limit());
        if !has_timed_out {
            break;
        }
    }
    !is_relieved()
}

fn program_is_back() -> bool {
    !attended().all(WorkerRef::was_last_entered_by_this_thread)
}

/// Runs `work` inside each attended worker, and says whether it returned true in any. One that then
/// has nothing unfinished loses its mark.
fn visit_attended(was_useful: &mut bool, work: impl Fn(&Worker) -> bool) -> bool {
    let _at_work = AT_WORK.lock();
    let mut visit = |worker: &Worker| {
        // MPI may have ended while this thread waited to enter.
        if !worker.is_attended.load(Relaxed) {
            return false;
        }
        let (before, start) = (worker.achievements(), Instant::now());
        let outcome = work(worker);
        // The program may have finished everything just before this visit, which hides that it was back.
        if !worker.needs_attention() {
            worker.is_attended.store(false, Relaxed);
        }
        *was_useful |= worker.achievements() != before;
        OBSERVER.get().inspect(|observer| observer(worker, start.elapsed()));
        outcome
    };
    attended().fold(false, |so_far, worker| worker.as_guest(&mut visit) | so_far)
}
