//! Copies from and to another process's memory, by `process_vm_readv` and `process_vm_writev`.
#![allow(unsafe_code)]

use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};
pub use tessera_cross_memory::{Direction, foreign, to_write};
use tessera_osc_common::{Packed, Source, copy_packed};
use tessera_sdk::{
    Access, AccessMut, Buffer, BufferMut, Error, HostHandle, Result, Span, SpanMut, error,
};

use crate::mailbox::{self, PeerMailbox};

/// The most runs on either side of one system call: the kernel's `UIO_MAXIOV`.
pub const MOST_RUNS: usize = 1024;
/// The most bytes in one call, which is within the kernel's `MAX_RW_COUNT`.
const MOST_BYTES: usize = 1 << 30;
/// How long the kernel may take to free the memory of a process that has died.
const LONGEST_EXIT: Duration = Duration::from_secs(60);

tessera_sdk::metric! {
    /// The system calls made for cross-memory attach.
    static CROSS_MEMORY_CALLS: Counter;
}

/// Another rank of the window.
#[derive(Clone)]
pub struct Process {
    pub host: &'static HostHandle,
    pub id: libc::pid_t,
    pub rank: u32,
    pub mailbox: Option<Rc<PeerMailbox>>,
}

impl Process {
    /// Copies between two lists of runs with the same total size, in one system call at most.
    pub fn copy(
        &self,
        direction: Direction,
        local: &[SpanMut<'_>],
        remote: &[SpanMut<'_>],
    ) -> Result<()> {
        let len = local.iter().map(Span::len).sum();
        if self.mailbox.as_ref().is_some_and(|mailbox| mailbox.order(direction, local, remote, len))
        {
            return Ok(());
        }
        if let (Some(mailbox), [run]) = (&self.mailbox, remote) {
            mailbox.note_attach(run);
        }
        CROSS_MEMORY_CALLS.increment();
        tessera_cross_memory::copy(self.id, direction, local, remote)
            .map_err(|cause| self.explain(&cause))
    }

    #[cold]
    fn explain(&self, cause: &io::Error) -> Error {
        let rank = self.rank;
        match cause.raw_os_error() {
            Some(libc::EFAULT) => error!(
                RMA_RANGE,
                "the origin buffer, or the memory that rank {rank} gave to the window, is not valid"
            ),
            Some(libc::ESRCH) => {
                self.wait_until_reaped();
                self.host.yield_to_first_cause();
                error!(PROC_ABORTED, "rank {rank} of the window has exited")
            }
            _ => error!(OTHER, "cross-memory attach to rank {rank} failed: {cause}"),
        }
    }

    /// A process loses its memory first, and its launcher learns of the death only once all is
    /// freed.
    fn wait_until_reaped(&self) {
        let started = Instant::now();
        let exists = || Pid::from_raw(self.id).is_some_and(|id| test_kill_process(id).is_ok());
        while exists() && started.elapsed() < LONGEST_EXIT {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Elements in another process.
pub struct Remote<'a> {
    owner: &'a Process,
    /// In the owner's addresses, so it only ever lists runs.
    layout: AccessMut<'a>,
}

impl<'a> Remote<'a> {
    pub fn new(owner: &'a Process, elements: &BufferMut<'a>) -> Result<Self> {
        Ok(Self { owner, layout: elements.access()? })
    }

    /// Copies the first `len` packed bytes from or to those of `local`.
    pub fn transfer(&self, direction: Direction, local: &BufferMut<'_>, len: usize) -> Result<()> {
        let local = local.access()?;
        if let Some(span) = local.span() {
            return self.copy(direction, 0, span.slice(0..len));
        }
        match direction {
            Direction::Read => copy_packed(self, &local, len),
            Direction::Write => copy_packed(&local, self, len),
        }
    }

    fn copy(&self, direction: Direction, position: usize, local: SpanMut<'_>) -> Result<()> {
        let mut gapped_runs = Vec::new();
        let mut done = 0;
        while done < local.len() {
            let (start, limit) = (position + done, MOST_BYTES.min(local.len() - done));
            let runs = match &self.layout {
                Access::Contiguous(span) => &[span.slice(start..start + limit)][..],
                Access::Gapped(convertor) => {
                    gapped_runs.resize(MOST_RUNS.min(limit), Span::EMPTY);
                    convertor.seek(start);
                    let filled = convertor.spans(&mut gapped_runs, limit.min(mailbox::CAPACITY));
                    assert!(filled > 0, "a copy past the last element");
                    &gapped_runs[..filled]
                }
            };
            let len: usize = runs.iter().map(Span::len).sum();
            self.owner.copy(direction, &[local.slice(done..done + len)], runs)?;
            done += len;
        }
        Ok(())
    }
}

impl Source for Remote<'_> {
    fn read(&self, position: usize, bytes: &mut [u8]) -> Result<()> {
        self.copy(Direction::Read, position, Span::of_mut(bytes))
    }
}

impl Packed for Remote<'_> {
    fn write(&self, position: usize, bytes: &[u8]) -> Result<()> {
        self.copy(Direction::Write, position, to_write(Span::of(bytes)))
    }
}

/// Adds `run` to a list for [`Process::copy`], as part of the last if it follows on.
///
/// The caller keeps the memory valid for as long as it keeps the list.
pub fn append(runs: &mut Vec<SpanMut<'static>>, run: SpanMut<'_>) {
    let before = runs.pop_if(|last| last.address().wrapping_add(last.len()) == run.address());
    let (address, len) = match before {
        Some(before) => (before.address(), before.len() + run.len()),
        None => (run.address(), run.len()),
    };
    // SAFETY: the list only goes to the kernel.
    runs.push(unsafe { Span::new(address, len) });
}

/// As [`to_write`], for elements.
#[inline(always)]
pub fn elements_to_write<'a>(data: &Buffer<'a>) -> BufferMut<'a> {
    // SAFETY: a copy in that direction only reads its local side.
    unsafe { data.assume_writable() }
}
