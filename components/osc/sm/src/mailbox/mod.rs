//! Asks the owner of some memory to make a copy, if the owner happens to be polling.
//!
//! Cross-memory attach is a system call that pins each page of each run, which costs several times
//! the copy of a page and a hundred times that of a short run. So each process has a mailbox in
//! shared memory, where another may leave one order. An order that is not taken in time is
//! withdrawn, and so no origin depends on its target.
#![allow(unsafe_code)]

mod cursor;
pub mod handover;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use cursor::Cursor;
use handover::Handover;
use tessera_sdk::{
    Doorbell, HostHandle, ProcessId, Progress, ProgressHandle, Result, SegmentHandle, Span, SpanMut,
};

use crate::cross_memory::{Direction, MOST_RUNS};
use crate::huge_pages::{Considered, Usage};

tessera_sdk::parameter! {
    /// The nanoseconds, for each page or run that cross-memory attach would pin, that an origin
    /// waits for the target to make the copy instead. Zero never asks.
    static HELP_PATIENCE_NS: Integer = 300, level 6, range 0..=1_000_000;
    /// The largest copy of a few long runs that the target is asked to make. Past it two copies
    /// between distant cores lose to one by the kernel.
    static HELP_LIMIT: Size = 8 << 10, level 6, range 0..=CAPACITY;
}

tessera_sdk::metric! {
    /// The copies that this process has made for other ranks.
    static COPIES_SERVED: Counter;
}

/// The most data in one order.
pub const CAPACITY: usize = 256 << 10;
/// The system call itself costs about as much as pinning this many pages.
const PINS_PER_CALL: usize = 4;
/// How much one side copies before it lets the other follow.
const PIECE: usize = 4096;
/// From this many runs shorter than a page, the mailbox is worth queueing for and giving up the core.
const FEWEST_SCATTERED: usize = 8;
/// The most copies in a row that do not ask a target which has not been answering.
const LONGEST_SILENCE: u32 = 64;

const DATA_OFFSET: usize = size_of::<Order>().next_multiple_of(PIECE);

/// A short order is on one cache line.
#[repr(C)]
struct Order {
    handover: Handover,
    /// An address that some origin would like a huge page behind, or zero. Nobody waits for it.
    busy_address: AtomicUsize,
    is_write: AtomicBool,
    run_count: AtomicU32,
    runs: std::cell::UnsafeCell<[SpanMut<'static>; MOST_RUNS]>,
}

/// A mailbox's memory, whose segment lies beside it.
#[derive(Clone, Copy)]
struct Mailbox {
    order: &'static Order,
    data: SpanMut<'static>,
}

/// This process's mailbox. Progress serves it while a window that others attach to is open.
pub struct OwnMailbox {
    host: &'static HostHandle,
    mailbox: Mailbox,
    pub segment: SegmentHandle,
    windows: Cell<usize>,
    huge_pages: Considered,
}

/// Keeps progress serving this process's mailbox.
pub struct Service(Rc<OwnMailbox>);

/// Another process's mailbox.
pub struct PeerMailbox {
    mailbox: Mailbox,
    own: Rc<OwnMailbox>,
    doorbell: Doorbell,
    /// How many copies go without asking after the next order that is not taken.
    silence: Cell<u32>,
    copies_until_asking: Cell<u32>,
    usage: Usage,
    _segment: SegmentHandle,
}

impl OwnMailbox {
    pub fn create(host: &'static HostHandle) -> Result<Rc<Self>> {
        let segment = host.create_segment(DATA_OFFSET + CAPACITY)?;
        let (mailbox, (windows, huge_pages)) = (Mailbox::in_segment(&segment), Default::default());
        Ok(Rc::new(Self { host, mailbox, segment, windows, huge_pages }))
    }

    pub fn start_service(self: &Rc<Self>) -> Service {
        if self.windows.replace(self.windows.get() + 1) == 0 {
            self.host.add_progress(ProgressHandle::from_rc(self.clone()));
        }
        Service(self.clone())
    }

    pub fn open_peer(self: &Rc<Self>, process: ProcessId, name: &str) -> Result<Rc<PeerMailbox>> {
        let doorbell = self.host.doorbell(process)?;
        let segment = self.host.open_segment_part(name, 0, DATA_OFFSET + CAPACITY)?;
        let (silence, copies_until_asking, usage) = Default::default();
        Ok(Rc::new(PeerMailbox {
            mailbox: Mailbox::in_segment(&segment),
            own: self.clone(),
            doorbell,
            silence,
            copies_until_asking,
            usage,
            _segment: segment,
        }))
    }
}

impl Progress for OwnMailbox {
    #[inline]
    fn poll(&self) -> bool {
        let Order { handover, busy_address, .. } = self.mailbox.order;
        if busy_address.load(Relaxed) != 0 {
            self.huge_pages.consider(busy_address.swap(0, Relaxed));
        }
        let is_taken = handover.try_take();
        if is_taken {
            self.mailbox.serve();
        }
        is_taken
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let Self(own) = self;
        own.huge_pages.forget();
        if own.windows.replace(own.windows.get() - 1) == 1 {
            own.host.remove_progress(&ProgressHandle::from_rc(own.clone()));
        }
    }
}

impl PeerMailbox {
    /// Has the owner make a copy of `len` bytes, if that is worth asking and it answers. Says
    /// whether it did.
    pub fn order(
        &self,
        direction: Direction,
        local: &[SpanMut<'_>],
        remote: &[SpanMut<'_>],
        len: usize,
    ) -> bool {
        // Ranks that copy from each other keep each other waiting for one copy at most.
        self.own.poll();
        let pages = len >> rustix::param::page_size().trailing_zeros();
        let pins = PINS_PER_CALL + remote.len().max(pages);
        let patience = Duration::from_nanos(HELP_PATIENCE_NS.get() as u64 * pins as u64);
        let is_scattered = remote.len() >= FEWEST_SCATTERED.max(pages);
        if len > CAPACITY
            || remote.len() > MOST_RUNS
            || patience.is_zero()
            || !(is_scattered || len <= HELP_LIMIT.get() && self.is_likely_to_answer())
        {
            return false;
        }
        let handover = &self.mailbox.order.handover;
        let mut queueing = Timer::new(if is_scattered { patience } else { Duration::ZERO });
        while !handover.try_hold() {
            if queueing.has_run_out() {
                return false;
            }
            self.pause(&queueing);
        }
        self.mailbox.post(direction, remote);
        self.doorbell.ring();
        let is_served = self.see_through(direction, local, len, Timer::new(patience));
        let silence = if is_served { 0 } else { self.silence.get() };
        self.copies_until_asking.set(silence);
        self.silence.set(if is_served { 0 } else { (2 * silence).clamp(1, LONGEST_SILENCE) });
        is_served
    }

    /// Counts a copy that was made by cross-memory attach after all.
    pub fn note_attach(&self, run: &SpanMut<'_>) {
        if let Some(address) = self.usage.sample(run) {
            self.mailbox.order.busy_address.store(address, Relaxed);
        }
    }

    /// Whether its owner probably has a core, and has not just ignored orders.
    fn is_likely_to_answer(&self) -> bool {
        let left = self.copies_until_asking.get();
        self.copies_until_asking.set(left.saturating_sub(1));
        left == 0 && !self.own.host.is_crowded()
    }

    /// Does the origin's half of an order that it has posted, or withdraws it, and frees the mailbox.
    fn see_through(
        &self,
        direction: Direction,
        local: &[SpanMut<'_>],
        len: usize,
        mut patience: Timer,
    ) -> bool {
        let handover = &self.mailbox.order.handover;
        if direction == Direction::Write {
            self.mailbox.fill(local, len);
        }
        while !(handover.is_done() || direction == Direction::Read && handover.filled() > 0) {
            if patience.has_run_out() && handover.try_withdraw() {
                return false;
            }
            self.pause(&patience);
        }
        if direction == Direction::Read {
            self.mailbox.drain(local, len);
            spin_until(|| handover.is_done());
        }
        handover.free();
        true
    }

    /// The caller may hold an update lock, so this runs no progress but that of the own mailbox.
    fn pause(&self, timer: &Timer) {
        /// So many looks go without the processor's hint, which would delay a quick answer.
        const UNHINTED_LOOKS: usize = 32;
        if !self.own.poll() && self.own.host.is_crowded() {
            std::thread::yield_now();
        } else if timer.looks > UNHINTED_LOOKS {
            std::hint::spin_loop();
        }
    }
}

impl Mailbox {
    /// The caller keeps the segment for as long as the result.
    fn in_segment(segment: &SegmentHandle) -> Self {
        assert!(segment.size() >= DATA_OFFSET + CAPACITY, "a mailbox of the wrong size");
        let base = segment.address();
        // SAFETY: the segment is large enough, page-aligned and kept, and an order holds
        // only cells.
        unsafe { Self { order: &*base.cast(), data: Span::new(base.add(DATA_OFFSET), CAPACITY) } }
    }

    /// The caller holds the mailbox, and has at most [`MOST_RUNS`].
    fn post(&self, direction: Direction, runs: &[SpanMut<'_>]) {
        let order = self.order;
        // SAFETY: only the holder of the mailbox touches its runs, and there is room for these.
        unsafe { order.runs.get().cast::<SpanMut<'_>>().copy_from(runs.as_ptr(), runs.len()) };
        order.run_count.store(runs.len() as u32, Relaxed);
        order.is_write.store(direction == Direction::Write, Relaxed);
        order.handover.post();
    }

    /// Packs `runs` for the other side. It never waits, so that side may wait for it.
    fn fill(&self, runs: &[SpanMut<'_>], len: usize) {
        let mut runs = Cursor::new(runs);
        for start in (0..len).step_by(PIECE) {
            let end = len.min(start + PIECE);
            runs.pack(self.data.slice(start..end));
            self.order.handover.fill_to(end);
        }
    }

    /// Unpacks into `runs` what the other side has begun to fill.
    fn drain(&self, runs: &[SpanMut<'_>], len: usize) {
        let (mut runs, mut start) = (Cursor::new(runs), 0);
        while start < len {
            spin_until(|| self.order.handover.filled() > start);
            let end = self.order.handover.filled();
            runs.unpack(self.data.slice(start..end));
            start = end;
        }
    }

    #[inline(never)]
    fn serve(&self) {
        let order = self.order;
        // SAFETY: nobody writes to an order that is taken. The origin has checked that its runs lie
        // in this process's windows.
        let runs = &unsafe { &*order.runs.get() }[..order.run_count.load(Relaxed) as usize];
        let len = runs.iter().map(Span::len).sum();
        if order.is_write.load(Relaxed) {
            self.drain(runs, len)
        } else {
            self.fill(runs, len)
        }
        COPIES_SERVED.increment();
        order.handover.finish();
    }
}

/// Counts from its first look, so that an answer that is already there costs no clock.
struct Timer {
    limit: Duration,
    start: Option<Instant>,
    looks: usize,
}

impl Timer {
    fn new(limit: Duration) -> Self {
        Self { limit, start: None, looks: 0 }
    }

    fn has_run_out(&mut self) -> bool {
        self.looks += 1;
        self.start.get_or_insert_with(Instant::now).elapsed() >= self.limit
    }
}

/// Waits for a rank that is in the middle of a copy, and so needs only its core.
fn spin_until(condition: impl Fn() -> bool) {
    const UNHINTED_SPINS: usize = 1 << 11;
    const HINTED_SPINS: usize = 1 << 7;
    let after_a_hint = |_| {
        std::hint::spin_loop();
        condition()
    };
    while !(0..UNHINTED_SPINS).any(|_| condition()) && !(0..HINTED_SPINS).any(after_a_hint) {
        std::thread::yield_now();
    }
}
