//! What became of each component. The code that selects says so here, to the user of a verbose job
//! or to `tessera_info --explain`.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::console::inform;

static IS_RECORDING: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The user's list leaves it out.
    Excluded,
    /// Its file was left on disk.
    Unneeded,
    /// The framework would not ask it.
    PassedOver,
    Declined,
    /// It is ready, and may still lose to another.
    Opened,
    Chosen,
}

pub enum Record {
    Verdict {
        framework: String,
        component: String,
        verdict: Verdict,
        detail: String,
    },
    /// What a component said, such as a pml of the btl that it took for a peer.
    Remark {
        speaker: String,
        message: String,
    },
}

/// Tells whoever wants to know. `detail` continues the verdict: a reason, or what it was chosen for.
pub fn announce(framework: &str, component: &str, verdict: Verdict, detail: fmt::Arguments<'_>) {
    record(framework, component, verdict, detail);
    let sentence = match verdict {
        Verdict::Excluded => format_args!("{component} is excluded {detail}"),
        Verdict::Unneeded => format_args!("{component} is not loaded: {detail}"),
        Verdict::PassedOver => format_args!("{component} is passed over: {detail}"),
        Verdict::Declined => format_args!("{component} declined: {detail}"),
        Verdict::Opened => format_args!("opened {component}"),
        Verdict::Chosen => format_args!("chose {component} {detail}"),
    };
    inform(framework, sentence);
}

/// As [`announce`], for a choice that is made too often to be printed.
pub fn record(framework: &str, component: &str, verdict: Verdict, detail: fmt::Arguments<'_>) {
    if is_recording() {
        let (framework, component) = (framework.into(), component.into());
        let detail = detail.to_string();
        records().push(Record::Verdict { framework, component, verdict, detail });
    }
}

/// Keeps verdicts and components' remarks from now on. It must come before the registry is loaded.
pub fn start_recording() {
    IS_RECORDING.store(true, Relaxed);
}

/// What has been recorded since the last call.
pub fn take_records() -> Vec<Record> {
    std::mem::take(&mut records())
}

pub(crate) fn is_recording() -> bool {
    IS_RECORDING.load(Relaxed)
}

pub(crate) fn records() -> MutexGuard<'static, Vec<Record>> {
    static RECORDS: Mutex<Vec<Record>> = Mutex::new(Vec::new());
    RECORDS.lock().unwrap_or_else(PoisonError::into_inner)
}
