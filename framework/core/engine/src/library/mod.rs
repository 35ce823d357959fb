//! What the process has once, and keeps from its first initialisation until it exits.
//!
//! Any thread may use all of it at any time.

mod directory;
pub(crate) mod doorbell;
mod warnings;

use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

pub(crate) use directory::Addresses;
use directory::Directory;
use tessera_mca::{Installation, Registry};
use tessera_runtime::stack::Stack;
use tessera_runtime::{Job, PmiVersion, Preferences};
use tessera_sdk::{Error, ProcessId, Result, error};
use warnings::Warnings;

tessera_sdk::parameter! {
    /// The PMIx library through which to join a job that Open MPI's mpirun or `srun --mpi=pmix`
    /// started.
    static PMIX_LIBRARY: Text = "libpmix.so.2", level 3;
    /// The version of PMI's wire protocol that another launcher is asked for first. With 0 that is
    /// 2 under `srun --mpi=pmi2`, and otherwise 1.
    static PMI_VERSION: Integer = 0, level 5, range 0..=2;
    /// Whether a job on one host opens network ports all the same, to connect with a job on
    /// another.
    static MPI_OPEN_TO_NETWORK: Flag = false, level 3;
    /// Whether a rank that crashes reports its stack. That takes a handler for each fatal signal that
    /// the program does not handle itself.
    static MPI_REPORT_CRASHES: Flag = true, level 3;
}

static LIBRARY: OnceLock<Library> = OnceLock::new();
static THREAD_LEVEL: AtomicI32 = AtomicI32::new(0);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

pub struct Library {
    pub job: Job,
    pub process: ProcessId,
    directory: Directory,
    warnings: Warnings,
    /// A child of `fork` is not the rank.
    pid: u32,
}

/// The process's place in its job, once it has joined.
#[inline]
pub fn get() -> Result<&'static Library> {
    LIBRARY.get().ok_or_else(not_running)
}

/// The parameters and components of this installation, which are read on first use.
pub fn registry() -> Result<&'static Registry> {
    static REGISTRY: OnceLock<Result<Registry>> = OnceLock::new();
    REGISTRY.get_or_init(|| Registry::load(&Installation::locate()?)).as_ref().map_err(Clone::clone)
}

/// Joins the job. Only one thread at a time tries, and only until one has succeeded.
pub(crate) fn join() -> Result<&'static Library> {
    tessera_mca::report_panics();
    // Only a member of the job can report a bad parameter just once, so that waits until then.
    _ = registry();
    let pmi_version =
        [None, Some(PmiVersion::One), Some(PmiVersion::Two)][PMI_VERSION.get() as usize];
    let preferences = Preferences { pmix_library: PMIX_LIBRARY.get(), pmi_version };
    let job = Job::join(&preferences).map_err(runtime_error)?;
    if MPI_REPORT_CRASHES.get() {
        job.watch_for_crashes(stack_printer);
    }
    let process = ProcessId { job: job.id(), rank: job.rank() };
    let (directory, warnings, pid) = (Directory::default(), Warnings::new(), std::process::id());
    Ok(LIBRARY.get_or_init(|| Library { job, process, directory, warnings, pid }))
}

impl Library {
    /// Whether there is reason to open a network port.
    pub fn may_span_hosts(&self) -> bool {
        self.job.may_span_hosts() || MPI_OPEN_TO_NETWORK.get()
    }

    pub(crate) fn is_of_this_process(&self) -> bool {
        self.pid == std::process::id()
    }
}

/// The highest thread level that the world model or any session has asked for.
pub fn thread_level() -> i32 {
    THREAD_LEVEL.load(Relaxed)
}

pub(crate) fn raise_thread_level(level: i32) {
    THREAD_LEVEL.fetch_max(level, Relaxed);
}

pub(crate) fn note_end() {
    HAS_ENDED.store(true, Relaxed);
}

#[cold]
pub(crate) fn not_running() -> Error {
    if HAS_ENDED.load(Relaxed) {
        error!(OTHER, "MPI has been finalised")
    } else {
        error!(OTHER, "MPI is not initialised; call MPI_Init or MPI_Session_init first")
    }
}

/// Ends the whole job, with a message and an exit status. It waits for no other thread.
#[cold]
pub fn abort(status: i32, message: &str) -> ! {
    end_job(status, message, &Stack::default())
}

/// The same for something that the program has done, whose stack is shown too.
#[cold]
pub fn abort_with_stack(status: i32, message: &str) -> ! {
    end_job(status, message, &Stack::of_this_thread())
}

fn end_job(status: i32, message: &str, stack: &Stack) -> ! {
    if let Some(library) = LIBRARY.get() {
        library.job.abort(status, message, stack, &stack_printer());
    }
    // The launcher sees the status and ends the other ranks.
    _ = writeln!(std::io::stderr(), "tessera: {message}");
    tessera_runtime::print_stack(&stack_printer(), stack);
    std::process::exit(status)
}

fn stack_printer() -> PathBuf {
    Installation::locate().map(|it| it.prefix().join("bin/tessera_report")).unwrap_or_default()
}

/// Gives a failure of the runtime its MPI class.
#[cold]
pub fn runtime_error(cause: tessera_runtime::Error) -> Error {
    match cause {
        tessera_runtime::Error::NoSegment { .. } => error!(PROC_ABORTED, "{cause}"),
        tessera_runtime::Error::NoCard(_) if get().is_ok_and(|it| it.job.is_tolerant()) => {
            error!(PROC_FAILED, "{cause}")
        }
        _ if cause.is_out_of_memory() => error!(NO_MEM, "{cause}"),
        _ => error!(OTHER, "{cause}"),
    }
}
