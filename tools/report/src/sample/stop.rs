//! Holds another process's thread still for a moment.
#![allow(unsafe_code)]

use std::{mem, ptr};

use framehop::UnwindRegsNative;

/// The thread goes on when this is dropped, or this process dies.
pub struct Stopped {
    thread: i32,
    /// One that it was about to take, and must still get.
    signal: i32,
}

/// Has this process killed after so long.
pub fn give_up_after(seconds: u32) {
    // SAFETY: it only sets a timer.
    unsafe { libc::alarm(seconds) };
}

impl Stopped {
    /// Nothing if the system forbids it, or a debugger has the thread.
    pub fn new(thread: i32) -> Option<Self> {
        let (mut status, none) = (0, ptr::null_mut::<u8>());
        // SAFETY: neither request takes memory, and the wait is given a variable.
        let has_stopped = unsafe {
            libc::ptrace(libc::PTRACE_SEIZE, thread, none, none) == 0
                && libc::ptrace(libc::PTRACE_INTERRUPT, thread, none, none) == 0
                && libc::waitpid(thread, &mut status, libc::__WALL) == thread
        };
        let signal =
            if status >> 16 == libc::PTRACE_EVENT_STOP { 0 } else { libc::WSTOPSIG(status) };
        (has_stopped && libc::WIFSTOPPED(status)).then(|| Self { thread, signal })
    }

    /// Its next instruction, and what unwinding needs.
    pub fn registers(&self) -> Option<(u64, UnwindRegsNative)> {
        // SAFETY: the registers are plain numbers, and the kernel is told how much room they have.
        let all = unsafe {
            let mut all: libc::user_regs_struct = mem::zeroed();
            let mut room =
                libc::iovec { iov_base: (&raw mut all).cast(), iov_len: size_of_val(&all) };
            (libc::ptrace(
                libc::PTRACE_GETREGSET,
                self.thread,
                libc::NT_PRSTATUS as usize,
                &raw mut room,
            ) == 0)
                .then_some(all)?
        };
        #[cfg(target_arch = "x86_64")]
        return Some((all.rip, UnwindRegsNative::new(all.rip, all.rsp, all.rbp)));
        #[cfg(target_arch = "aarch64")]
        return Some((all.pc, UnwindRegsNative::new(all.regs[30], all.sp, all.regs[29])));
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        // SAFETY: the request takes no memory.
        unsafe {
            libc::ptrace(
                libc::PTRACE_DETACH,
                self.thread,
                ptr::null_mut::<u8>(),
                self.signal as usize,
            )
        };
    }
}
