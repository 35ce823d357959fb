//! The parts of this process that the C library and the launcher set up.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use rustix::io::{FdFlags, fcntl_setfd};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> libc::size_t;
    fn on_exit(
        handler: extern "C" fn(libc::c_int, *mut libc::c_void),
        state: *mut libc::c_void,
    ) -> libc::c_int;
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

/// Runs `start`, whose new threads then take none of the program's signals.
pub fn with_signals_blocked<R>(start: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills in the set that the second reads.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = start();
    // SAFETY: the call above has filled it in.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

/// Keeps this library loaded until the process exits, for a thread that never ends.
pub fn stay_loaded() {
    // SAFETY: the record is plain pointers, and on success names a library that is loaded.
    unsafe {
        let mut own: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const libc::c_void, &mut own) != 0 {
            libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

/// Closes one descriptor in each child of `fork`. It belongs to a thread that never ends, and that
/// no child has.
pub fn close_in_forked_children(descriptor: RawFd) {
    static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn close() {
        // SAFETY: its owner does not exist in the child, and closing -1 does nothing.
        unsafe { libc::close(DESCRIPTOR.swap(-1, Relaxed)) };
    }
    DESCRIPTOR.store(descriptor, Relaxed);
    // SAFETY: the handler makes one system call.
    unsafe { libc::pthread_atfork(None, None, Some(close)) };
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

/// Turns this process's exit status of 0 into 1.
pub fn fail_at_exit() {
    extern "C" fn change(status: libc::c_int, process_id: *mut libc::c_void) {
        if status == 0 && process_id.addr() == std::process::id() as usize {
            // SAFETY: glibc lets a handler exit anew, and then runs those that are left.
            unsafe { libc::exit(1) }
        }
    }
    stay_loaded();
    // SAFETY: the handler stays loaded, and does not follow its pointer.
    unsafe { on_exit(change, ptr::without_provenance_mut(std::process::id() as usize)) };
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
