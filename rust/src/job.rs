//! Starts and ends a program's part in its job.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, Write};
use std::process::{self, ExitCode, Termination};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{fmt, panic, ptr, thread};

use crate::Communicator;
use crate::error::{Error, ErrorKind, Result, check, ensure, output, string};
use crate::instance::{Instance, Model};
use crate::raw::*;

/// As for any Rust program.
const PANIC_STATUS: i32 = 101;

/// Whether `MPI_COMM_WORLD` can be aborted.
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// Starts MPI, calls `body` with the communicator of all ranks, and ends MPI. A process can do
/// this once. [`#[main]`](macro@crate::main) is short for it.
///
/// With no launcher, the process is a job of one rank. `body` may return whatever `main` may. If
/// that is a failure, or any thread panics, the whole job ends with the message, so no rank is
/// left waiting. It also ends if MPI cannot start, or if a handle or request outlives `body`.
///
/// ```
/// tessera_mpi::run(|world| println!("I am rank {} of {}", world.rank(), world.size()));
/// ```
pub fn run<T: Termination>(body: impl FnOnce(&Communicator) -> T) {
    let _guard = EndOnPanic;
    let world = start().unwrap_or_else(|error| fail(&error));
    let exit_code = body(&world).report();
    if exit_code != ExitCode::SUCCESS {
        end((1..=u8::MAX).find(|&it| ExitCode::from(it) == exit_code).map_or(1, i32::from));
    }
    finish(world);
}

/// The name and version of the MPI library, in its own words.
///
/// ```
/// assert!(!tessera_mpi::library_version()?.is_empty());
/// # Ok::<(), tessera_mpi::Error>(())
/// ```
pub fn library_version() -> Result<String> {
    loader::load()?;
    let mut text = vec![0_u8; MPI_MAX_LIBRARY_VERSION_STRING as usize + 1];
    // SAFETY: it may be called at any time, and there is room for the longest text.
    check(unsafe { MPI_Get_library_version(text.as_mut_ptr().cast(), &mut 0) })?;
    Ok(string(&text))
}

fn start() -> Result<Communicator> {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    loader::load()?;
    // SAFETY: it may be called at any time.
    let is_initialised = output(|flag| unsafe { MPI_Initialized(flag) })? != 0;
    let is_first = !HAS_STARTED.swap(true, SeqCst) && !is_initialised;
    ensure!(is_first, Other, "MPI has been started before; to start it again, use a Session");
    // SAFETY: this is the one start, and it takes null for the program's arguments.
    let level = output(|level| unsafe {
        MPI_Init_thread(ptr::null_mut(), ptr::null_mut(), MPI_THREAD_MULTIPLE, level)
    })?;
    IS_RUNNING.store(true, SeqCst);
    threads::grant(level == MPI_THREAD_MULTIPLE)?;

    // A panic in one thread would otherwise leave those that wait for it in MPI.
    let print_message = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        print_message(panic);
        if IS_RUNNING.load(SeqCst) {
            end(PANIC_STATUS);
        }
    }));
    // SAFETY: MPI has just started, and only the instance ends it.
    unsafe {
        check(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN))?;
        check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN))?;
        Communicator::new(MPI_COMM_WORLD, Instance::new(Model::World), false)
    }
}

fn finish(world: Communicator) {
    let instance = Arc::clone(&world.handle.instance);
    drop(world);
    // Another thread could use such a handle during MPI_Finalize, or after it.
    let Some(instance) = Arc::into_inner(instance) else {
        say("a communicator, request, window or file is still alive as MPI ends. It was \
             forgotten, or is kept by a static or a running thread.");
        end(1);
    };
    IS_RUNNING.store(false, SeqCst);
    drop(instance);
}

/// Ends the job if it is dropped by a panic, which must not reach C or free the library's buffers.
pub(crate) struct EndOnPanic;

impl Drop for EndOnPanic {
    fn drop(&mut self) {
        end_if_panicking();
    }
}

/// For a destructor that would wait for other ranks. The panic's message has been printed.
pub(crate) fn end_if_panicking() {
    if thread::panicking() {
        end(PANIC_STATUS);
    }
}

/// Comes before a wait for other ranks on the way out of a function. If an error is what led here,
/// they may never come, and it would never be printed. So it is printed if they are slow.
pub(crate) fn explain_delay(action: &str, is_over: impl FnMut() -> bool) {
    let Some(error) = Error::unhandled() else { return };
    if !is_soon(Duration::from_secs(2), is_over) {
        say(format_args!("{action} is waiting for other ranks, after this error: {error}"));
    }
}

fn is_soon(patience: Duration, mut is_over: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_over() {
        if start.elapsed() > patience {
            return false;
        }
        thread::sleep(start.elapsed() / 16);
    }
    true
}

/// A destructor cannot return its failure, which may mean lost data. A dead rank is no cause to
/// end a job that tolerates failures, since the program's next call learns of it.
pub(crate) fn check_drop(action: &str, result: Result<()>) {
    let Err(error) = result else { return };
    say(format_args!("{action} failed: {error}"));
    if !matches!(error.kind(), ErrorKind::ProcessFailed | ErrorKind::Revoked) {
        end(1);
    }
}

pub(crate) fn fail(error: &Error) -> ! {
    say(error);
    end(1)
}

/// Prints a line in one piece, since all ranks write to the same place.
pub(crate) fn say(message: impl fmt::Display) {
    _ = io::stderr().write_all(format!("tessera-mpi: {message}\n").as_bytes());
}

fn end(status: i32) -> ! {
    if IS_RUNNING.load(SeqCst) {
        let_output_leave();
        // SAFETY: MPI is running, and any thread may abort.
        unsafe { MPI_Abort(MPI_COMM_WORLD, status) };
    }
    // A launcher ends the job when a rank fails.
    process::exit(status)
}

/// Gives the launcher up to a second to read this rank's last words, since Hydra drops what it has
/// not read when it hears of an abort.
pub(crate) fn let_output_leave() {
    let is_unread = |descriptor| {
        let mut bytes: c_int = 0;
        // SAFETY: this request writes one integer.
        unsafe { libc::ioctl(descriptor, libc::FIONREAD, &mut bytes) == 0 && bytes > 0 }
    };
    let outputs = [libc::STDOUT_FILENO, libc::STDERR_FILENO];
    is_soon(Duration::from_secs(1), || !outputs.into_iter().any(is_unread));
}
