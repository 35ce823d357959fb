//! Cross-memory attach: `process_vm_readv` and `process_vm_writev`.
//!
//! A container may forbid the system calls, Yama may forbid the peer, and in another PID namespace
//! a process id may be a stranger's. So a process first reads a random [`Token`] from its peer, and
//! only when it has seen the right one writes it back.
#![allow(unsafe_code)]

pub mod huge_pages;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::{PTracer, getppid, set_ptracer};
use tessera_sdk::{Span, SpanMut};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// How a process proves that it is the one with a process id.
#[derive(Clone, Copy)]
pub struct Token {
    pub process: usize,
    pub value: usize,
    pub address: usize,
}

impl Token {
    /// This process's own. From now on the other ranks of its host may attach to it.
    pub fn own() -> Self {
        static VALUE: LazyLock<AtomicUsize> = LazyLock::new(|| {
            // Under Yama this admits the launcher's descendants. Without Yama it fails, and is not
            // needed.
            if let Some(parent) = getppid() {
                _ = set_ptracer(PTracer::ProcessID(parent));
            }
            AtomicUsize::new(RandomState::new().hash_one(()) as usize)
        });
        let (value, address) = (VALUE.load(Relaxed), VALUE.as_ptr().expose_provenance());
        Self { process: std::process::id() as usize, value, address }
    }

    /// The id of the token's owner, if this process can both read and write its memory.
    pub fn verify(self) -> Option<libc::pid_t> {
        let (process, mut seen) = (self.process as libc::pid_t, [0; size_of::<usize>()]);
        let try_to = |direction, local: SpanMut<'_>| {
            copy(process, direction, &[local], &[foreign(self.address, local.len())]).is_ok()
        };
        let is_reached = try_to(Direction::Read, Span::of_mut(&mut seen))
            && seen == self.value.to_ne_bytes()
            && try_to(Direction::Write, Span::of_mut(&mut seen));
        is_reached.then_some(process)
    }
}

/// Copies between two lists of runs with the same total size, in one system call.
pub fn copy(
    process: libc::pid_t,
    direction: Direction,
    local: &[SpanMut<'_>],
    remote: &[SpanMut<'_>],
) -> io::Result<()> {
    let call = match direction {
        Direction::Read => libc::process_vm_readv,
        Direction::Write => libc::process_vm_writev,
    };
    // SAFETY: a span is laid out as an `iovec`. The local ones are valid, and the kernel checks the
    // others.
    let copied = unsafe {
        let (ours, theirs) = (local.as_ptr().cast(), remote.as_ptr().cast());
        call(process, ours, local.len() as _, theirs, remote.len() as _, 0)
    };
    match usize::try_from(copied) {
        Ok(copied) if copied == local.iter().map(Span::len).sum() => Ok(()),
        Ok(_) => Err(io::Error::from_raw_os_error(libc::EFAULT)),
        Err(_) => Err(io::Error::last_os_error()),
    }
}

/// The bytes at an `address` that another process gave.
pub fn foreign(address: usize, len: usize) -> SpanMut<'static> {
    // SAFETY: this process never reads or writes them itself.
    unsafe { Span::new(std::ptr::without_provenance_mut(address), len) }
}

/// The local side of a [`Direction::Write`]. Lists of runs have one type for both directions.
#[inline(always)]
pub fn to_write(data: Span<'_>) -> SpanMut<'_> {
    // SAFETY: a copy in that direction only reads its local side.
    unsafe { data.assume_writable() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_token_proves_a_process() {
        let own = Token::own();
        assert_eq!(own.verify(), Some(std::process::id() as libc::pid_t));
        assert_eq!(Token { value: !own.value, ..own }.verify(), None);
        assert_eq!(Token { address: 0, ..own }.verify(), None);
    }
}
