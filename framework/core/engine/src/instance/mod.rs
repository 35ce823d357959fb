//! The process's one MPI instance, which the world model and every session share.
//!
//! The first user joins the job and opens the components, and they stay until the process exits.
//! The last user to leave only makes sure that nothing is lost if it exits now. Users come and go
//! inside the first worker.

mod exit;
mod host;
mod pml_choice;
mod workers;

use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub use host::HostSegment;
use rustix::time::{ClockId, clock_gettime};
use tessera_sdk::{ProcessId, Result};

use crate::communicator::cores_at_start;
use crate::faults::{self, Monitor};
use crate::library::Library;
use crate::worker::helper;
use crate::{
    Communicator, Pool, SendBuffer, Worker, WorkerRef, exchange, frameworks, hang, hooks, library,
    outside_the_library, tags,
};

static USERS: AtomicUsize = AtomicUsize::new(0);
static IS_RUNNING_UNOBSERVED: AtomicBool = AtomicBool::new(false);
static PML_HAS_CLOCK: AtomicBool = AtomicBool::new(false);

/// The two ways to initialise MPI. Only the world model waits for the job's other processes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Model {
    World,
    Sessions,
}

/// Adds a user that wants a thread level. Returns the level that it gets.
pub fn retain(first: &'static Worker, model: Model, wanted_level: i32) -> Result<i32> {
    library::raise_thread_level(wanted_level);
    let library = library::get().or_else(|_| {
        cores_at_start();
        hang::watch_waits();
        library::join().inspect(|_| exit::leave_job_at_exit())
    })?;
    faults::start(library)?;
    let is_alone = !is_running();
    if is_alone {
        library.job.set_active(true);
    }
    workers::open_first(library, first, model)?;
    PML_HAS_CLOCK.store(first.pml()?.clock().is_some(), Relaxed);
    add_users(1);
    if model == Model::World {
        let meet = || meet_job(library);
        // Only another user can have operations that need progress.
        let met = if is_alone { outside_the_library(meet) } else { first.wait_for_call(meet) };
        met.inspect_err(|_| add_users(-1))?;
        if !library.job.fenced_without_some() {
            first.host()?.transports()?.iter().for_each(|transport| transport.meet_job());
        }
    }
    Monitor::of(first).begin();
    library.show_warnings();
    hooks::start(first)?;
    Ok(wanted_level.min(frameworks::max_thread_level()))
}

/// Blocks until every rank has initialised MPI, and compares this one's choices with the first's.
fn meet_job(library: &Library) -> Result<()> {
    library.fence()?;
    match library.card(ProcessId { rank: 0, ..library.process }) {
        Err(error) if !error.class().is_fault() => Err(error),
        _ => Ok(()),
    }
}

/// Waits until all that have initialised the world model have come to its end. None may go while
/// another could still need it, to cancel a send for one.
pub fn end_world(world: &Rc<Communicator>) -> Result<()> {
    let (job, first) = (&library::get()?.job, world.worker());
    // Virtual time would stand still in a wait for the launcher.
    if (job.fenced_without_some() || faults::is_tolerant()) && !first.platform().has_own_time() {
        // The hooks need every rank, so they finish at exit.
        drain(first);
        return first.wait_for_call(|| job.part().map_err(library::runtime_error));
    }
    hooks::finish(first);
    drain(first);
    first.block_on(exchange::barrier(world, tags::FAREWELL))
}

/// Waits until nothing that this process has sent depends on it any more.
fn drain(first: &Worker) {
    if USERS.load(Relaxed) == 1 {
        SendBuffer::of_process().detach(first);
    }
    for worker in WorkerRef::all() {
        first.visit(worker, |worker| {
            let is_quiet = || worker.pml().map_or(true, |pml| pml.is_quiet());
            worker.wait_until(|| !Pool::of(worker).has_unowned_sends() && is_quiet());
        });
    }
}

/// Removes a user.
pub fn release(first: &Worker) -> Result<()> {
    let library = library::get()?;
    if USERS.load(Relaxed) == 1 && library.job.owes_fence() {
        first.wait_for_call(|| library.fence())?;
    }
    drain(first);
    // It is read here, since looking at other workers lets another user in.
    let traffic = hang::traffic(first);
    add_users(-1);
    if !is_running() {
        library::note_end();
        helper::dismiss(first);
        hang::tell_final(traffic);
        library.job.set_active(false);
        exit::note_last_user_gone();
    }
    Ok(())
}

fn add_users(change: isize) {
    USERS.store(USERS.load(Relaxed).wrapping_add_signed(change), Release);
    note_state();
}

/// Call this inside the first worker, when users or hooks have changed.
pub(crate) fn note_state() {
    IS_RUNNING_UNOBSERVED.store(is_running() && !hooks::are_on(), Release);
    crate::accelerator::note_state();
}

/// Whether MPI is initialised and no hook is on: one test for the two things that each call must know.
#[inline(always)]
pub fn is_running_unobserved() -> bool {
    IS_RUNNING_UNOBSERVED.load(Acquire)
}

#[inline(always)]
pub fn is_running() -> bool {
    USERS.load(Acquire) > 0
}

/// Fails unless the world model or a session is initialised.
#[inline(always)]
pub fn require_running() -> Result<()> {
    if is_running() { Ok(()) } else { Err(library::not_running()) }
}

/// The time in seconds: the pml's, if it keeps its own.
#[inline]
pub fn now() -> f64 {
    if has_virtual_time()
        && let Some(time) = virtual_time()
    {
        return time;
    }
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

#[inline]
fn has_virtual_time() -> bool {
    PML_HAS_CLOCK.load(Relaxed)
}

#[cold]
#[inline(never)]
fn virtual_time() -> Option<f64> {
    WorkerRef::FIRST.with(|first| first.pml().ok()?.clock())
}
