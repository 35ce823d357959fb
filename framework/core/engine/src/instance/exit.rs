//! How the process leaves its job.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tessera_arguments::constants::THREAD_SINGLE;

use super::{Model, is_running, release, retain};
use crate::worker::helper;
use crate::{WorkerRef, hooks, library};

/// Our exit handler found MPI running, which one of the program's may still finalise.
static HAS_MISSED_EXIT: AtomicBool = AtomicBool::new(false);

/// Arranges to leave at exit and no sooner, since a session may always start again.
pub(super) fn leave_job_at_exit() {
    extern "C" fn leave() {
        let own = library::get().ok().filter(|library| library.is_of_this_process());
        if is_running() {
            own.inspect(|_| helper::stop());
            HAS_MISSED_EXIT.store(true, Relaxed);
        } else if let Some(library) = own {
            finish_hooks();
            library.job.leave();
        }
        tessera_runtime::stop_watching_for_crashes();
    }
    // SAFETY: the function lives as long as this library, whose unloading runs it.
    unsafe { libc::atexit(leave) };
}

pub(super) fn note_last_user_gone() {
    if HAS_MISSED_EXIT.swap(false, Relaxed) {
        leave_job_at_exit();
    }
}

/// In a process that has used sessions alone, no call is known to be the last.
fn finish_hooks() {
    if hooks::are_on() {
        WorkerRef::FIRST.with(|first| {
            if hooks::are_unfinished(first) && retain(first, Model::Sessions, THREAD_SINGLE).is_ok()
            {
                hooks::finish(first);
                _ = release(first);
            }
        });
    }
}
