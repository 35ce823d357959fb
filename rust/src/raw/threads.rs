//! Keeps to one thread where the library does not allow all of them, as under a simulator.

use std::sync::OnceLock;
use std::thread::{self, ThreadId};

use crate::error::{Result, ensure, error};
use crate::job;

/// Set by the first start of MPI: the one thread that may call it, if not all may.
static ONLY_CALLER: OnceLock<Option<ThreadId>> = OnceLock::new();

/// Notes whether a start of MPI on this thread got `MPI_THREAD_MULTIPLE`. It must come before any
/// handle is given out.
pub fn grant(is_multiple: bool) -> Result<()> {
    let own = thread::current().id();
    let only = *ONLY_CALLER.get_or_init(|| (!is_multiple).then_some(own));
    let is_allowed = only.map_or(is_multiple, |only| only == own);
    ensure!(is_allowed, Unsupported, "the library has refused MPI_THREAD_MULTIPLE");
    Ok(())
}

/// Whether any thread may call. That holds for the functions that come before the first start.
pub fn are_free() -> bool {
    !matches!(ONLY_CALLER.get(), Some(Some(_)))
}

/// Ends the job if this thread may not call MPI. Destructors call it too, and return no error.
pub fn check_caller(function: &str) {
    if ONLY_CALLER.get().copied().flatten().is_some_and(|only| only != thread::current().id()) {
        job::fail(&error!(
            Unsupported,
            "a second thread has called {function}, but the library lacks MPI_THREAD_MULTIPLE"
        ));
    }
}
