//! The processes that are known to be gone, in the order in which this one has heard of them.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;
use tessera_runtime::protocol;
use tessera_sdk::ProcessId;

use crate::library::doorbell;

#[derive(Clone, Copy)]
pub struct Departure {
    pub process: ProcessId,
    /// If not, it has finalised MPI and exited.
    pub has_died: bool,
}

static ALL: Mutex<(Vec<Departure>, BTreeSet<ProcessId>)> =
    Mutex::new((Vec::new(), BTreeSet::new()));
static COUNT: AtomicUsize = AtomicUsize::new(0);
static HAS_ANY_DIED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn has_any_died() -> bool {
    HAS_ANY_DIED.load(Relaxed)
}

/// Takes the launcher's word, on any thread.
pub fn record(departures: &[protocol::Departure]) {
    for &protocol::Departure { job, rank, has_died } in departures {
        add(Departure { process: ProcessId { job, rank }, has_died });
    }
    doorbell::ring_own();
}

/// Takes the word of a peer that has heard sooner.
pub fn learn(process: ProcessId) {
    add(Departure { process, has_died: true });
}

fn add(departure: Departure) {
    let (in_order, processes) = &mut *ALL.lock();
    if processes.insert(departure.process) {
        in_order.push(departure);
        COUNT.store(in_order.len(), Relaxed);
        if departure.has_died {
            HAS_ANY_DIED.store(true, Relaxed);
            doorbell::keep_naps_short();
        }
    }
}

#[inline]
pub fn count() -> usize {
    COUNT.load(Relaxed)
}

/// All but the first `skipped`.
pub fn since(skipped: usize) -> Vec<Departure> {
    ALL.lock().0[skipped..].to_vec()
}
