//! The parts of this process that the C library and the launcher set up.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;

use rustix::io::{FdFlags, fcntl_setfd};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> libc::size_t;
}

/// Takes over the connected socket that the launcher left at `number`, if one is there.
///
/// Programs that this one starts do not inherit it, since they are not the rank.
pub fn adopt_socket(number: RawFd) -> Option<OwnedFd> {
    if number <= libc::STDERR_FILENO {
        return None;
    }
    // SAFETY: the two calls below fail harmlessly on a number that is not an open socket.
    let socket = unsafe { BorrowedFd::borrow_raw(number) };
    rustix::net::getpeername(socket).ok()?;
    // A descriptor that closes on exec was not inherited: it is somebody else's.
    if rustix::io::fcntl_getfd(socket).ok()?.contains(FdFlags::CLOEXEC) {
        return None;
    }
    fcntl_setfd(socket, FdFlags::CLOEXEC).ok()?;
    // SAFETY: it is open and was inherited for us; the flag just set keeps it from a second owner.
    Some(unsafe { OwnedFd::from_raw_fd(number) })
}

/// Lets through the signals that a launcher's parent left blocked. Without `SIGCHLD` it would never
/// notice that its ranks have ended.
pub fn unblock_signals() {
    let mut none = MaybeUninit::uninit();
    // SAFETY: the first call fills in the set that the second reads.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
    }
}

/// Makes C's `stdout` flush each line into the launcher's pipe, as it would to a terminal, so
/// that no output is lost when the job is killed.
pub fn buffer_output_by_line() {
    // SAFETY: `stdout` is the C library's own stream, and no buffer of ours is handed over.
    unsafe {
        let is_unbuffered = __fbufsize(stdout) == 1;
        if !is_unbuffered {
            libc::setvbuf(stdout, ptr::null_mut(), libc::_IOLBF, 0);
            libc::fflush(stdout);
        }
    }
}

pub fn flush_output() {
    // SAFETY: `stdout` is the C library's own stream.
    unsafe { libc::fflush(stdout) };
}

/// Exits without running exit handlers, which might call MPI.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// The exit status for an abort with `code`: its low byte, unless that would hide a failure.
pub fn exit_status_of_abort(code: i32) -> u8 {
    if code != 0 && code as u8 == 0 { 1 } else { code as u8 }
}
