//! Asks the owner of some memory to copy many short runs of it, if the owner happens to be polling.
//!
//! Cross-memory attach pins a page for each run, which costs a hundred times the copy of a short
//! one. So each process has a desk in shared memory, where another may leave one order. An order
//! that is not taken in time is withdrawn, and so no origin depends on its target.
//!
//! ```text
//! FREE -> HELD -> POSTED -> TAKEN -> DONE -> FREE      only the owner takes and finishes
//!                    `-> FREE                          withdrawn
//! ```
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use tessera_sdk::{
    Doorbell, HostHandle, ProcessId, Progress, ProgressHandle, Result, SegmentHandle, Span,
};

use crate::cross_memory::{Direction, MOST_RUNS};

tessera_sdk::parameter! {
    /// The nanoseconds, for each run of a scattered copy, that an origin waits for the target to
    /// make the copy before it uses cross-memory attach. Zero never asks.
    static HELP_PATIENCE_NS: Integer = 300, level 6, range 0..=1_000_000;
}

tessera_sdk::metric! {
    /// The scattered copies that this process has made for other ranks.
    static COPIES_SERVED: Counter;
}

/// The most data in one order.
pub const CAPACITY: usize = 256 << 10;
/// An order crosses between cores five times, which costs about as much as pinning this many pages.
const FEWEST_RUNS: usize = 8;
/// With runs longer than a page on average, the order's second copy costs more than the pinning.
const LONGEST_MEAN_RUN: usize = 4096;

const FREE: u32 = 0;
const HELD: u32 = 1;
const POSTED: u32 = 2;
const TAKEN: u32 = 3;
const DONE: u32 = 4;

const RUNS_OFFSET: usize = 128;
const DATA_OFFSET: usize = RUNS_OFFSET + MOST_RUNS * size_of::<Span<'_>>();

#[repr(C)]
struct Header {
    state: AtomicU32,
    is_write: AtomicBool,
    run_count: AtomicUsize,
}

/// A desk's memory, which stays mapped until the process exits. The state says who may touch the
/// rest.
#[derive(Clone, Copy)]
struct Desk {
    header: &'static Header,
    runs: *mut Span<'static>,
    data: Span<'static>,
}

/// This process's desk. Progress serves it while a window that others attach to is open.
pub struct OwnDesk {
    host: &'static HostHandle,
    desk: Desk,
    pub name: String,
    windows: Cell<usize>,
    progress: ProgressHandle,
}

/// Keeps progress serving this process's desk.
pub struct Attendance(&'static OwnDesk);

/// Another process's desk.
pub struct PeerDesk {
    desk: Desk,
    own: &'static OwnDesk,
    doorbell: Doorbell,
}

impl OwnDesk {
    pub fn create(host: &'static HostHandle) -> Result<&'static Self> {
        let segment = host.create_segment(DATA_OFFSET + CAPACITY)?;
        let (name, desk) = (segment.name().to_owned(), Desk::in_segment(segment));
        let (windows, progress) = (Cell::new(0), ProgressHandle::new(desk));
        Ok(Box::leak(Box::new(Self { host, desk, name, windows, progress })))
    }

    pub fn attend(&'static self) -> Attendance {
        if self.windows.replace(self.windows.get() + 1) == 0 {
            self.host.add_progress(self.progress.clone());
        }
        Attendance(self)
    }

    pub fn open_peer(&'static self, process: ProcessId, name: &str) -> Result<&'static PeerDesk> {
        let (doorbell, segment) = (self.host.doorbell(process)?, self.host.open_segment(name)?);
        Ok(Box::leak(Box::new(PeerDesk { desk: Desk::in_segment(segment), own: self, doorbell })))
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        if self.0.windows.replace(self.0.windows.get() - 1) == 1 {
            self.0.host.remove_progress(&self.0.progress);
        }
    }
}

impl PeerDesk {
    /// Has the owner make a copy of `len` bytes, if that is worth asking and it answers. Says
    /// whether it did.
    pub fn order(
        &self,
        direction: Direction,
        local: &[Span<'_>],
        remote: &[Span<'_>],
        len: usize,
    ) -> bool {
        let patience = HELP_PATIENCE_NS.get() as u64 * remote.len() as u64;
        if !(FEWEST_RUNS..=MOST_RUNS).contains(&remote.len())
            || len > CAPACITY.min(remote.len() * LONGEST_MEAN_RUN)
            || patience == 0
        {
            return false;
        }
        let (Desk { header, runs, data }, start) = (self.desk, Instant::now());
        let is_late = || start.elapsed() > Duration::from_nanos(patience);
        while !self.desk.advance(FREE, HELD) {
            if is_late() {
                return false;
            }
            self.pause();
        }

        // SAFETY: this process holds the desk, which has room for that many.
        unsafe { runs.copy_from_nonoverlapping(remote.as_ptr().cast(), remote.len()) };
        header.run_count.store(remote.len(), Relaxed);
        header.is_write.store(direction == Direction::Write, Relaxed);
        if direction == Direction::Write {
            copy_runs(Direction::Read, local, data);
        }
        header.state.store(POSTED, Release);
        self.doorbell.ring();

        while header.state.load(Acquire) != DONE {
            if is_late() && self.desk.advance(POSTED, FREE) {
                return false;
            }
            self.pause();
        }
        if direction == Direction::Read {
            copy_runs(Direction::Write, local, data);
        }
        header.state.store(FREE, Release);
        true
    }

    /// The caller may hold an update lock, so this runs no progress but that of the own desk.
    fn pause(&self) {
        if !self.own.desk.poll() && self.own.host.is_crowded() {
            std::thread::yield_now();
        }
    }
}

impl Desk {
    fn in_segment(segment: SegmentHandle) -> Self {
        assert!(segment.size() >= DATA_OFFSET + CAPACITY, "a desk of the wrong size");
        let base = segment.address();
        std::mem::forget(segment);
        // SAFETY: the segment is large enough, page-aligned and never unmapped, and a header holds
        // only atomics.
        unsafe {
            let data = Span::new(base.add(DATA_OFFSET), CAPACITY);
            Self { header: &*base.cast(), runs: base.add(RUNS_OFFSET).cast(), data }
        }
    }

    fn advance(&self, from: u32, to: u32) -> bool {
        let state = &self.header.state;
        state.load(Relaxed) == from && state.compare_exchange(from, to, AcqRel, Relaxed).is_ok()
    }
}

impl Progress for Desk {
    #[inline]
    fn poll(&self) -> bool {
        if !self.advance(POSTED, TAKEN) {
            return false;
        }
        let count = self.header.run_count.load(Relaxed).min(MOST_RUNS);
        let direction =
            if self.header.is_write.load(Relaxed) { Direction::Write } else { Direction::Read };
        // SAFETY: the origin wrote that many, and checked that they lie in this process's windows.
        copy_runs(direction, unsafe { std::slice::from_raw_parts(self.runs, count) }, self.data);
        COPIES_SERVED.increment();
        self.header.state.store(DONE, Release);
        true
    }
}

/// Reads `runs` into `packed`, or writes them from it.
fn copy_runs(direction: Direction, runs: &[Span<'_>], packed: Span<'_>) {
    let mut position = 0;
    for &run in runs {
        let piece = packed.slice(position..position + run.len());
        match direction {
            Direction::Read => piece.copy_short_from(run),
            Direction::Write => run.copy_short_from(piece),
        }
        position += run.len();
    }
}
