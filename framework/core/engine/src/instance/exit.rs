//! How the process leaves its job.
#![allow(unsafe_code)]

use std::io::Write;

use super::{INSTANCE, is_running};

/// Ends the whole job, with a message and an exit status.
#[cold]
pub fn abort(status: i32, message: &str) -> ! {
    if let Some(library) = INSTANCE.library.get() {
        library.job.abort(status, message);
    }
    // The launcher sees the status and ends the other ranks.
    _ = writeln!(std::io::stderr(), "tessera: {message}");
    std::process::exit(status)
}

/// Arranges to leave at exit and no sooner, since a session may always start again.
pub(super) fn leave_job_at_exit() {
    extern "C" fn leave() {
        let own = INSTANCE.library.get().filter(|library| library.pid == std::process::id());
        if is_running() {
            INSTANCE.has_missed_exit.set(true);
        } else if let Some(library) = own {
            crate::hooks::finish_at_exit();
            library.job.leave();
        }
    }
    // SAFETY: the function lives as long as this library, whose unloading runs it.
    unsafe { libc::atexit(leave) };
}
