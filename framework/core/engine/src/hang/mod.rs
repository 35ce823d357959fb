//! Lets a long sleep speak for itself, so that a job never hangs in silence.
//!
//! Nearly all of this runs only after a sleep has timed out, or polls have long been in vain. The
//! launcher draws the conclusions.

mod call;
mod operations;
mod polling;
mod probes;
mod remarks;

use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tessera_arguments::constants::THREAD_SERIALIZED;
use tessera_runtime::protocol::Status;
use tessera_runtime::wait::{Traffic, Wait};

use self::operations::Survey;
use self::probes::Probe;
pub use self::probes::{probed_in_vain, while_probing};
pub use self::remarks::{Explain, Remarks, explain_in_reports, name_of, peer_of};
use crate::worker::{SleepObserver, helper, observe_idle_polls, observe_sleeps};
use crate::{Worker, foreign, library};

tessera_sdk::parameter! {
    /// The seconds of waiting after which a rank prints what it waits for; 0 is never. For
    /// launchers other than Tessera's, which reports hangs itself.
    static MPI_WAIT_REPORT_SECONDS: Integer = 0, level 3, range 0..=1_000_000_000;
}

/// How long a rank sleeps before it tells the launcher.
const TELL_AFTER: Duration = Duration::from_secs(1);
/// The least time between its confirmations. A whole nap is a little longer.
const CONFIRM_AFTER: Duration = Duration::from_millis(490);

static WAITS_FOR_ANOTHER_JOB: AtomicUsize = AtomicUsize::new(0);

/// Runs `body`, whose waits a process outside this job may end, so that none counts as a deadlock.
pub fn waiting_for_another_job<R>(body: impl FnOnce() -> R) -> R {
    WAITS_FOR_ANOTHER_JOB.fetch_add(1, Relaxed);
    let result = body();
    WAITS_FOR_ANOTHER_JOB.fetch_sub(1, Relaxed);
    result
}

/// Watches over one sleep in which nothing at all happens. It goes by the clock, since a signal
/// may cut any nap short.
#[derive(Default)]
struct LongSleep {
    began: Option<Instant>,
    last_told: Option<Instant>,
    has_printed: bool,
}

pub(crate) fn watch_waits() {
    observe_idle_polls(polling::note_idle_poll);
    observe_sleeps(|| Box::new(LongSleep::default()));
}

impl SleepObserver for LongSleep {
    #[cold]
    fn timed_out(&mut self, worker: &Worker, waiting_threads: usize) {
        let Ok(library) = library::get() else { return };
        let slept = self.began.get_or_insert_with(Instant::now).elapsed();
        let news = match self.last_told {
            Some(told) => (told.elapsed() >= CONFIRM_AFTER).then_some(Status::StillAsleep),
            None => (slept >= TELL_AFTER && library.job.is_watched())
                .then(|| Status::Asleep(Box::new(describe(worker, waiting_threads, None)))),
        };
        if let Some(status) = news {
            tell_launcher(status);
            self.last_told = Some(Instant::now());
        }
        let seconds = MPI_WAIT_REPORT_SECONDS.get() as u64;
        if seconds > 0
            && slept.as_secs() >= seconds
            && !std::mem::replace(&mut self.has_printed, true)
        {
            let (wait, rank, host) = (
                describe(worker, waiting_threads, None),
                library.job.rank(),
                tessera_runtime::host_name(),
            );
            let mut lines = vec![format!(
                "tessera: rank {rank} on {host} has waited {seconds} s in {}",
                wait.headline()
            )];
            lines.extend(wait.details());
            _ = std::io::stderr().write_all((lines.join("\n    ") + "\n").as_bytes());
        }
    }
}

impl Drop for LongSleep {
    fn drop(&mut self) {
        if self.last_told.is_some() {
            tell_launcher(Status::Awake);
        }
    }
}

/// Gives the launcher the counts that it needs to judge the other ranks, should this one exit.
pub(crate) fn tell_final(traffic: Traffic) {
    tell_launcher(Status::Finished(traffic));
}

fn tell_launcher(status: Status) {
    if let Ok(Err(cause)) = library::get().map(|library| library.job.set_status(status)) {
        library::abort(1, &cause.to_string());
    }
}

fn describe(worker: &Worker, waiting_threads: usize, polled: Option<Probe>) -> Wait {
    let (call, callers) = call::current();
    let mut survey = Survey::take(worker, polled);
    let has_other_job = worker.for_all(foreign::any_is_alive);
    let has_free_threads = program_threads() != Some(waiting_threads);
    let doubt = if WAITS_FOR_ANOTHER_JOB.load(Relaxed) > 0 || has_other_job {
        Some("may be waiting for another job")
    } else if library::thread_level() >= THREAD_SERIALIZED && has_free_threads {
        Some("has other threads that may call MPI")
    } else if helper::is_at_work() {
        Some("has a file access under way")
    } else if worker.for_all(Worker::has_work_under_way) {
        Some("has something under way in the network")
    } else {
        None
    };
    Wait {
        collective: survey.collective(&call),
        last_collectives: survey.last_collectives(),
        remarks: std::mem::take(&mut survey.remarks),
        operations: survey.operations(),
        traffic: traffic(worker),
        doubt: doubt.map(String::from),
        has_free_threads,
        call,
        callers,
    }
}

pub(crate) fn traffic(worker: &Worker) -> Traffic {
    let mut sum = Traffic { sent: 0, received: 0 };
    worker.for_all(|worker| {
        let traffic = worker.pml().map(|pml| pml.traffic()).unwrap_or_default();
        (sum.sent, sum.received) = (sum.sent + traffic.sent, sum.received + traffic.received);
        false
    });
    sum
}

/// How many threads the process has, leaving out the library's own.
fn program_threads() -> Option<usize> {
    let is_programs = |thread: &std::fs::DirEntry| {
        let name = std::fs::read_to_string(thread.path().join("comm")).unwrap_or_default();
        !matches!(
            name.trim_end(),
            "tessera-caller"
                | "tessera-deaths"
                | "tessera-helper"
                | "tessera-lender"
                | "tessera-names"
        )
    };
    Some(std::fs::read_dir("/proc/self/task").ok()?.flatten().filter(is_programs).count())
}
