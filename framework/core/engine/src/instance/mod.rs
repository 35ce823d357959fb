//! The process's one MPI instance, which the world model and every session share.
//!
//! The first user joins the job and opens the components, and they stay until the process exits.
//! The last user to leave only makes sure that nothing is lost if it exits now.

mod directory;
mod exit;
mod host;
mod library;
mod pml_choice;

use std::cell::{Cell, OnceCell};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use directory::{Card, Directory};
pub use exit::abort;
pub use library::{Library, registry};
use rustix::time::{ClockId, clock_gettime};
use tessera_arguments::constants::THREAD_MULTIPLE;
use tessera_sdk::{Error, HostHandle, Result, error};

use crate::{Global, Needs, Request, SendBuffer, entry, hooks, progress};

struct Instance {
    library: OnceCell<Library>,
    users: Cell<usize>,
    has_ended: Cell<bool>,
    /// Our exit handler found MPI running, which one of the program's may still finalise.
    has_missed_exit: Cell<bool>,
    thread_level: Cell<i32>,
}

static INSTANCE: Global<Instance> = Global::new(Instance {
    library: OnceCell::new(),
    users: Cell::new(0),
    has_ended: Cell::new(false),
    has_missed_exit: Cell::new(false),
    thread_level: Cell::new(0),
});

static PML_HAS_CLOCK: AtomicBool = AtomicBool::new(false);

/// Adds a user that wants a thread level. Returns the level that it gets.
pub fn retain(wanted_level: i32) -> Result<i32> {
    INSTANCE.thread_level.set(INSTANCE.thread_level.get().max(wanted_level));
    if INSTANCE.library.get().is_none() {
        let library = Library::join()?;
        INSTANCE.library.get_or_init(|| library);
        exit::leave_job_at_exit();
    }
    let library = library()?;
    if !is_running() {
        library.job.set_active(true);
    }
    library.start()?;
    PML_HAS_CLOCK.store(library.pml()?.clock().is_some(), Relaxed);
    INSTANCE.users.set(INSTANCE.users.get() + 1);
    entry::set_direct(INSTANCE.thread_level.get() < THREAD_MULTIPLE);
    hooks::start()?;
    Ok(wanted_level.min(crate::frameworks::max_thread_level()))
}

/// Waits until nothing that this process has sent depends on it any more.
pub fn drain() -> Result<()> {
    let pml = library()?.pml()?;
    if INSTANCE.users.get() == 1 {
        SendBuffer::of_process().detach();
    }
    progress::wait_until(|| !Request::has_abandoned_sends() && pml.is_quiet());
    Ok(())
}

/// Removes a user.
pub fn release() -> Result<()> {
    drain()?;
    INSTANCE.users.set(INSTANCE.users.get() - 1);
    if !is_running() {
        INSTANCE.has_ended.set(true);
        entry::set_direct(false);
        progress::tell_final_traffic();
        library()?.job.set_active(false);
        if INSTANCE.has_missed_exit.take() {
            exit::leave_job_at_exit();
        }
    }
    Ok(())
}

#[inline]
pub fn is_running() -> bool {
    INSTANCE.users.get() > 0
}

/// The highest thread level that any user has asked for.
pub fn thread_level() -> i32 {
    INSTANCE.thread_level.get()
}

/// The process's place in its job, once it has joined.
#[inline]
pub fn library() -> Result<&'static Library> {
    INSTANCE.library.get().ok_or_else(not_running)
}

/// The time in seconds: the pml's, if it keeps its own. Any thread may ask, outside
/// [`enter`](crate::enter).
#[inline]
pub fn now() -> f64 {
    if has_virtual_time()
        && let Ok(Some(time)) = entry::enter(Needs::Nothing, || Ok(library()?.pml()?.clock()))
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

/// What components call.
pub fn host() -> Result<&'static HostHandle> {
    Ok(&library()?.host)
}

#[cold]
pub(crate) fn not_running() -> Error {
    if INSTANCE.has_ended.get() {
        error!(OTHER, "MPI has been finalised")
    } else {
        error!(OTHER, "MPI is not initialised; call MPI_Init or MPI_Session_init first")
    }
}

/// Gives a failure of the runtime its MPI class.
#[cold]
pub fn runtime_error(cause: tessera_runtime::Error) -> Error {
    match cause {
        tessera_runtime::Error::NoSegment { .. } => error!(PROC_ABORTED, "{cause}"),
        _ if cause.is_out_of_memory() => error!(NO_MEM, "{cause}"),
        _ => error!(OTHER, "{cause}"),
    }
}
