//! What probes look for. A pml does not know, since they post nothing.

use std::cell::{Cell, RefCell};

use crate::{Communicator, PerWorker, Worker};

static PROBES: PerWorker<Probes> = PerWorker::new();

#[derive(Default)]
struct Probes {
    waiting: RefCell<Vec<Probe>>,
    last_in_vain: Cell<Option<Probe>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Probe {
    pub context: u32,
    pub source: i32,
    pub tag: i32,
}

/// Runs the wait of a blocking probe.
pub fn while_probing<R>(comm: &Communicator, source: i32, tag: i32, wait: impl FnOnce() -> R) -> R {
    let probe = Probe { context: comm.context_id(), source, tag };
    let waiting = &PROBES.get_or_default(comm.worker()).waiting;
    waiting.borrow_mut().push(probe);
    let found = wait();
    let mut waiting = waiting.borrow_mut();
    waiting.iter().position(|other| *other == probe).map(|place| waiting.swap_remove(place));
    found
}

/// Notes a nonblocking probe that has found nothing.
#[inline]
pub fn probed_in_vain(comm: &Communicator, source: i32, tag: i32) {
    let probe = Probe { context: comm.context_id(), source, tag };
    PROBES.get_or_default(comm.worker()).last_in_vain.set(Some(probe));
}

pub(super) fn waiting(worker: &Worker) -> Vec<Probe> {
    PROBES.get_or_default(worker).waiting.borrow().clone()
}

pub(super) fn take_last_in_vain(worker: &Worker) -> Option<Probe> {
    PROBES.get_or_default(worker).last_in_vain.take()
}
