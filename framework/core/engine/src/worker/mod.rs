//! Workers: the parts of the library that threads enter independently of each other.
//!
//! A worker has its own lock, components, tasks and requests. So all that belongs to it is
//! single-threaded code, with `Rc` and `RefCell`. A `&Worker` cannot pass to another thread, and only
//! [entering](WorkerRef::enter) gives one, so it shows that the lock is held.
//!
//! A thread is inside one worker at a time, and so locks cannot deadlock. It leaves in a wait and
//! for a user's function, when other threads may come in: hold no borrow across either.

mod blocking;
mod contention;
mod entry;
pub(crate) mod helper;
mod idleness;
mod local;
mod platform;
mod progress;
mod sleep;
mod tasks;
mod wait;

use std::cell::{Cell, OnceCell};
use std::sync::atomic::AtomicBool;

pub(crate) use entry::{AtomicWorker, MAX_WORKERS};
pub use entry::{Entered, WorkerRef, outside_the_library};
pub use helper::{Attendance, on_the_helper, on_users_threads};
pub(crate) use idleness::{observe_idle_polls, observe_idle_waits, observe_lulls};
pub use local::PerWorker;
pub use platform::Platform;
pub(crate) use sleep::{SleepObserver, observe_sleeps};
pub use tessera_sdk::current_thread;
use tessera_sdk::pml::PmlHandle;
use tessera_sdk::{HostHandle, Result, error};
use tessera_sync::BiasedLock;

use crate::library;

pub struct Worker {
    // Other threads use the first five without entering.
    lock: BiasedLock,
    index: usize,
    rounds: progress::RoundCount,
    discarded: local::Discarded,
    /// The helper thread is to look at it.
    is_attended: AtomicBool,

    host: OnceCell<HostHandle>,
    pml: OnceCell<PmlHandle>,
    simulation: OnceCell<platform::Simulation>,
    sources: progress::Sources,
    tasks: tasks::Tasks,
    has_noted_progress: Cell<bool>,
    helping: progress::Helping,
    wait_policy: wait::WaitPolicy,
    sleepers: sleep::Interested,
    attendances: Cell<usize>,
    unseen_polls: idleness::UnseenPolls,
}

impl Worker {
    const fn new(index: usize) -> Self {
        Self {
            lock: BiasedLock::new(),
            index,
            rounds: progress::RoundCount::new(),
            discarded: local::Discarded::new(),
            is_attended: AtomicBool::new(false),
            host: OnceCell::new(),
            pml: OnceCell::new(),
            simulation: OnceCell::new(),
            sources: progress::Sources::new(),
            tasks: tasks::Tasks::new(),
            has_noted_progress: Cell::new(false),
            helping: progress::Helping::new(),
            wait_policy: wait::WaitPolicy::new(),
            sleepers: sleep::Interested::new(),
            attendances: Cell::new(0),
            unseen_polls: idleness::UnseenPolls::new(),
        }
    }

    /// It talks to the workers of the same index in other processes.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What its components call.
    pub fn host(&'static self) -> Result<&'static HostHandle> {
        self.host.get().ok_or_else(library::not_running)
    }

    pub fn pml(&self) -> Result<&PmlHandle> {
        self.pml.get().ok_or_else(|| error!(INTERN, "no pml has been chosen yet"))
    }

    pub(crate) fn set_host(&'static self, host: HostHandle) -> &'static HostHandle {
        self.host.get_or_init(|| host)
    }

    /// From now on each round of progress polls `pml`.
    pub(crate) fn set_pml(&self, pml: PmlHandle) {
        if let Some(simulator) = pml.simulator() {
            self.configure_waits(true);
            self.simulation.get_or_init(|| platform::Simulation(simulator));
        }
        self.pml.get_or_init(|| pml);
    }
}
