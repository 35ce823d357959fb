//! The progress engine, and the one wait that every blocking call uses.
//!
//! There is no progress thread: the pml, the components' sources and all tasks are polled by
//! whichever thread waits or tests.

mod company;
mod doorbell;
mod hang;
mod simulated;
mod sleep;
mod wait;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

pub(crate) use doorbell::{doorbell_in, own_doorbell, wake_this_process};
pub(crate) use hang::tell_final_traffic;
pub use hang::waiting_for_another_job;
pub use simulated::simulator;
use tessera_sdk::pml::PmlHandle;
use tessera_sdk::{ProgressHandle, Task};
pub use wait::{block_on, poll, poll_for, wait_for, wait_until};
pub(crate) use wait::{configure, is_crowded, may_spin, wait};

use crate::{Global, instance};

struct Engine {
    pml: OnceCell<PmlHandle>,
    /// Replaced whole, so that a source may be added or removed while they are polled.
    sources: RefCell<Option<Rc<[ProgressHandle]>>>,
    tasks: RefCell<VecDeque<Task<'static>>>,
    has_sources_or_tasks: Cell<bool>,
    noted: Cell<bool>,
}

static ENGINE: Global<Engine> = Global::new(Engine {
    pml: OnceCell::new(),
    sources: RefCell::new(None),
    tasks: RefCell::new(VecDeque::new()),
    has_sources_or_tasks: Cell::new(false),
    noted: Cell::new(false),
});

/// Runs one round of progress, and says whether anything happened.
#[inline]
pub fn progress() -> bool {
    let moved = ENGINE.pml.get().is_some_and(PmlHandle::progress);
    if ENGINE.has_sources_or_tasks.get() {
        poll_sources_and_tasks();
    }
    ENGINE.noted.take() | moved
}

#[inline(always)]
pub(crate) fn has_only_the_pml() -> bool {
    !ENGINE.has_sources_or_tasks.get()
}

fn set_has_sources_or_tasks(has_any: bool) {
    if ENGINE.has_sources_or_tasks.replace(has_any) != has_any {
        crate::entry::update_undisturbed();
    }
}

fn poll_sources_and_tasks() {
    let sources = sources();
    for source in sources.iter().flat_map(|sources| sources.iter()) {
        if source.poll() {
            note_progress();
        }
    }
    // A task leaves the queue while it is polled, since it may wait and so come here again.
    let count = ENGINE.tasks.borrow().len();
    for _ in 0..count {
        let Some(task) = ENGINE.tasks.borrow_mut().pop_front() else { break };
        if !poll_or_queue(task) {
            note_progress();
        }
    }
    set_has_sources_or_tasks(
        ENGINE.sources.borrow().is_some() || !ENGINE.tasks.borrow().is_empty(),
    );
}

/// Polls `task` now, and then in every round until it finishes. An error ends the job.
pub fn spawn(task: Task<'static>) {
    poll_or_queue(task);
}

/// Returns whether the task goes on.
fn poll_or_queue(mut task: Task<'static>) -> bool {
    match task.step() {
        Some(Ok(())) => false,
        Some(Err(error)) => instance::abort(error.class().0, &error.to_string()),
        None => {
            ENGINE.tasks.borrow_mut().push_back(task);
            set_has_sources_or_tasks(true);
            true
        }
    }
}

/// Keeps a wait from going to sleep just yet.
#[inline]
pub fn note_progress() {
    ENGINE.noted.set(true);
}

pub fn add_source(source: ProgressHandle) {
    change_sources(|sources| sources.push(source));
}

pub fn remove_source(source: &ProgressHandle) {
    change_sources(|sources| sources.retain(|other| !other.is_same_object(source)));
}

fn change_sources(change: impl FnOnce(&mut Vec<ProgressHandle>)) {
    let mut list = sources().as_deref().unwrap_or_default().to_vec();
    change(&mut list);
    ENGINE.sources.replace((!list.is_empty()).then(|| list.into()));
    set_has_sources_or_tasks(true);
}

fn sources() -> Option<Rc<[ProgressHandle]>> {
    ENGINE.sources.borrow().clone()
}

pub(crate) fn set_pml(pml: &PmlHandle) {
    ENGINE.pml.get_or_init(|| pml.clone());
    if let Some(simulator) = pml.simulator() {
        simulated::adopt(simulator);
    }
}
