//! Charges for what the program does between MPI calls.

use std::cell::Cell;
use std::io;
use std::sync::OnceLock;

use rustix::time::{ClockId, clock_gettime};
use tessera_sdk::hook::{Call, Hook};
use tessera_sdk::{ErrorClass, HostHandle};
use tessera_sim_wire::Action;

use crate::timeline::Timeline;

thread_local! {
    /// While this thread runs the program's own code after an MPI call: its processor time when
    /// it was last charged. It is empty whenever the thread holds the timeline, so that a signal
    /// handler that reads a clock does not wait for it.
    static CHARGED_UNTIL: Cell<Option<f64>> = const { Cell::new(None) };
    /// All the processor time that this thread has been charged for.
    static MEASURED: Cell<f64> = const { Cell::new(0.0) };
}

/// A child of `fork` is not the rank.
static RANKS_PID: OnceLock<u32> = OnceLock::new();

/// The outermost hook, so that no other's work counts as the program's.
pub struct Calls {
    pub host: &'static HostHandle,
}

impl Calls {
    /// Charges for the program's computation, and tells the other hooks what it has done.
    fn settle(&self, then: impl FnOnce(&mut Timeline)) {
        let since = CHARGED_UNTIL.take();
        let activities = Timeline::with(|timeline| {
            // A broken line is reported by the next call that needs an answer.
            _ = since.map(|since| charge_since(since, timeline));
            then(timeline);
            std::mem::take(&mut timeline.activities)
        });
        activities.iter().flatten().for_each(|activity| self.host.report_activity(activity));
    }
}

impl Hook for Calls {
    fn enter(&self, call: &Call<'_>) {
        if call.depth > 0 {
            return;
        }
        let name = call.procedure.name();
        self.settle(|timeline| {
            timeline.is_probing = matches!(name, "MPI_Iprobe" | "MPI_Improbe");
            if name == "MPI_Finalize" {
                _ = timeline.act(Action::Finish, &[]);
            }
        });
    }

    fn exit(&self, call: &Call<'_>, _error: Option<ErrorClass>) {
        if call.depth > 0 {
            return;
        }
        RANKS_PID.get_or_init(std::process::id);
        CHARGED_UNTIL.set(Timeline::with(|timeline| {
            if call.procedure.name() == "MPI_Wtime" {
                timeline.charge_clock_reading();
            }
            processor_time(timeline)
        }));
    }

    /// What was computed so far belongs to the category that ends.
    fn set_category(&self, _name: &str) {
        if CHARGED_UNTIL.get().is_some() {
            self.settle(|_| {});
            CHARGED_UNTIL.set(Timeline::with(|timeline| processor_time(timeline)));
        }
    }
}

/// Runs `body` with the program's computation charged, unless time is real where it is called.
pub fn interrupt<R>(body: impl FnOnce(&mut Timeline) -> io::Result<R>) -> Option<R> {
    let since = CHARGED_UNTIL.take()?;
    if RANKS_PID.get() != Some(&std::process::id()) {
        return None;
    }
    let (result, processor_time) = Timeline::with(|timeline| {
        (charge_since(since, timeline).and_then(|()| body(timeline)), processor_time(timeline))
    })?;
    CHARGED_UNTIL.set(Some(processor_time));
    result.ok()
}

/// The seconds of real computation that this thread has been charged for so far.
pub fn measured() -> f64 {
    MEASURED.get()
}

/// Charges for seconds that were measured, now or in other iterations of a loop.
pub fn charge(seconds: f64, timeline: &mut Timeline) -> io::Result<()> {
    MEASURED.set(MEASURED.get() + seconds);
    timeline.compute_for(seconds)
}

fn charge_since(since: f64, timeline: &mut Timeline) -> io::Result<()> {
    charge(processor_time(timeline) - since, timeline)
}

fn processor_time(timeline: &Timeline) -> f64 {
    if !timeline.costs.measures_computation {
        return 0.0;
    }
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
