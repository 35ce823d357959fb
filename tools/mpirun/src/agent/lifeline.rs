//! Makes ranks die with the launcher, however it dies, and sets them up between fork and exec.
//!
//! The kernel kills a direct child through its parent-death signal. That does not reach a rank
//! behind a wrapper script, so each rank also inherits a reading end of a pipe that nobody writes
//! to, set to send `SIGKILL` to the rank's process group when the launcher's end closes.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
use tessera_runtime::Processors;

/// From `<fcntl.h>`; the same on every architecture that Rust supports.
const F_SETSIG: libc::c_int = 10;

pub struct Lifeline {
    writing_end: OwnedFd,
}

impl Lifeline {
    pub fn new() -> io::Result<Self> {
        Ok(Self { writing_end: pipe_with(PipeFlags::CLOEXEC)?.1 })
    }

    /// Has `command` start on `processors`, as the leader of a group that dies with this process.
    pub fn attach(&self, command: &mut Command, processors: Processors) -> io::Result<()> {
        let launcher = getpid();
        // Opening the pipe anew gives each rank an end whose signal goes to its own group.
        let pipe = CString::new(format!("/proc/self/fd/{}", self.writing_end.as_raw_fd()))?;
        let set_up = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            if getppid() != Some(launcher) {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(end) = rustix::fs::open(&*pipe, OFlags::RDONLY, Mode::empty()) {
                kill_group_on_hang_up(end);
            }
            // Under Yama this lets the launcher's helper read the rank's stack.
            _ = rustix::process::set_ptracer(rustix::process::PTracer::ProcessID(launcher));
            processors.bind()
        };
        // SAFETY: the closure only makes system calls, and neither allocates nor locks.
        unsafe { command.process_group(0).pre_exec(set_up) };
        Ok(())
    }
}

fn kill_group_on_hang_up(reading_end: OwnedFd) {
    let descriptor = reading_end.into_raw_fd();
    // SAFETY: the descriptor is open, and each of these commands takes one integer.
    unsafe {
        libc::fcntl(descriptor, libc::F_SETOWN, -libc::getpid());
        libc::fcntl(descriptor, F_SETSIG, libc::SIGKILL);
        libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC);
    }
}
