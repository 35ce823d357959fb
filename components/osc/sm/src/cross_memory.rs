//! Copies from and to another process's memory, by `process_vm_readv` and `process_vm_writev`.
#![allow(unsafe_code)]

use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};
pub use tessera_cross_memory::{Direction, foreign, to_write};
use tessera_osc_common::Updater;
use tessera_sdk::{Buffer, BufferMut, Error, HostHandle, Result, Span, SpanMut, error};

use crate::mailbox::{PeerMailbox, Place};

/// The most runs on either side of one system call: the kernel's `UIO_MAXIOV`.
pub const MOST_RUNS: usize = 1024;
/// The kernel pins a run in about the time that it copies this many bytes.
const BYTES_PER_PIN: usize = 1024;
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
        let is_served = |it: &Rc<PeerMailbox>| it.order(direction, local, Place::Runs(remote), len);
        if self.mailbox.as_ref().is_some_and(is_served) {
            return Ok(());
        }
        self.copy_unaided(direction, local, remote)
    }

    /// Applies packed `operands` to some runs in turn, which may overlap. The caller holds the
    /// update lock.
    pub fn update(
        &self,
        updater: &Updater,
        operands: Span<'_>,
        runs: &[SpanMut<'_>],
    ) -> Result<()> {
        let is_served = |it: &Rc<PeerMailbox>| {
            it.order_update(updater.update(), operands, Span::EMPTY, Place::Runs(runs))
        };
        if self.mailbox.as_ref().is_some_and(is_served) {
            return Ok(());
        }
        let (covers, starts) = disjoint_covers(runs);
        let mut values = vec![0; covers.iter().map(Span::len).sum()];
        let (values, mut done) = (Span::of_mut(&mut values), 0);
        self.copy_unaided(Direction::Read, &[values], &covers)?;
        for (run, start) in runs.iter().zip(starts) {
            let len = run.len();
            updater.combine(operands.slice(done..done + len), values.slice(start..start + len))?;
            done += len;
        }
        self.copy_unaided(Direction::Write, &[values], &covers)
    }

    /// As [`copy`](Self::copy), without asking the owner.
    pub fn copy_unaided(
        &self,
        direction: Direction,
        local: &[SpanMut<'_>],
        remote: &[SpanMut<'_>],
    ) -> Result<()> {
        if let (Direction::Read, [local], Some(hull)) = (direction, local, dense_hull(remote)) {
            let mut all = vec![0; hull.len()];
            let all = Span::of_mut(&mut all);
            self.copy_unaided(direction, &[all], &[hull])?;
            let mut rest = *local;
            for run in remote {
                let start = run.address().addr() - hull.address().addr();
                rest.slice(0..run.len()).copy_short_from(all.slice(start..start + run.len()));
                rest = rest.slice(run.len()..rest.len());
            }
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

/// Runs that have each byte of `runs` once, and where each of those starts in their packed form.
fn disjoint_covers(runs: &[SpanMut<'_>]) -> (Vec<SpanMut<'static>>, Vec<usize>) {
    let mut order = Vec::from_iter(0..runs.len());
    order.sort_unstable_by_key(|&index| runs[index].address());
    let (mut covers, mut starts, mut end, mut packed) = (Vec::new(), vec![0; runs.len()], 0, 0);
    for index in order {
        let (run, address) = (runs[index], runs[index].address().addr());
        let covered = usize::saturating_sub(end, address);
        starts[index] = packed - covered;
        if covered < run.len() {
            append(&mut covers, run.slice(covered..run.len()));
            (end, packed) = (address + run.len(), packed + run.len() - covered);
        }
    }
    (covers, starts)
}

/// One run over many, if reading their gaps too is quicker than pinning each.
fn dense_hull<'a>(runs: &[SpanMut<'a>]) -> Option<SpanMut<'a>> {
    let end = |run: &SpanMut<'_>| run.address().addr() + run.len();
    // A gap this short lies in pages that hold data, so it can be read.
    let is_near = |pair: &[SpanMut<'_>]| {
        !pair[0].is_empty()
            && !pair[1].is_empty()
            && pair[1].address().addr().wrapping_sub(end(&pair[0])) < BYTES_PER_PIN
    };
    let [first, .., last] = runs else { return None };
    let len = end(last).checked_sub(first.address().addr())?;
    // SAFETY: the run only goes to the kernel.
    (len <= runs.len() * BYTES_PER_PIN && runs.windows(2).all(is_near))
        .then(|| unsafe { Span::new(first.address(), len) })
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
