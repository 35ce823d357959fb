//! Asks the owner of some memory to make a copy or an update, if the owner happens to be polling.
//!
//! Cross-memory attach is a system call that pins each page of each run, which costs several times
//! the copy of a page and a hundred times that of a short run. So each process has a mailbox in
//! shared memory, where another may leave one order. An order that is not taken in time is
//! withdrawn, and so no origin depends on its target.

mod cursor;
pub mod handover;
mod memory;
mod place;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cursor::Cursor;
pub use memory::CAPACITY;
use memory::{Action, Mailbox, SEGMENT_SIZE, spin_until};
use place::KnownTypes;
pub use place::{LONGEST_DESCRIPTION, Place, Selection};
use rustix::param::page_size;
use tessera_osc_common::LastUpdater;
use tessera_sdk::osc::Update;
use tessera_sdk::{
    Access, Conversion, Doorbell, HostHandle, ProcessId, Progress, ProgressHandle, Result,
    SegmentHandle, Span, SpanMut, Writable,
};

use crate::cross_memory::{Direction, MOST_RUNS, to_write};
use crate::huge_pages::{Considered, Usage};

tessera_sdk::parameter! {
    /// The nanoseconds, for each page or run that cross-memory attach would pin, that an origin
    /// waits for the target to make the copy instead. Zero never asks.
    static HELP_PATIENCE_NS: Integer = 300, level 6, range 0..=1_000_000;
    /// The largest copy of a few long runs that the target is asked to make. Past it two copies
    /// between distant cores lose to one by the kernel. An update may be twice as large.
    static HELP_LIMIT: Size = 8 << 10, level 6, range 0..=CAPACITY;
}

tessera_sdk::metric! {
    /// The copies and updates that this process has made for other ranks.
    static COPIES_SERVED: Counter;
}

/// The system call itself costs about as much as pinning this many pages.
const PINS_PER_CALL: usize = 4;
/// From this many runs shorter than a page, the mailbox is worth queueing for and giving up the core.
const FEWEST_SCATTERED: usize = 8;
/// The most copies in a row that do not ask a target which has not been answering.
const LONGEST_SILENCE: u32 = 64;

/// This process's mailbox. Progress serves it while a window that others attach to is open.
pub struct OwnMailbox {
    host: &'static HostHandle,
    mailbox: Mailbox,
    pub segment: SegmentHandle,
    windows: Cell<usize>,
    huge_pages: Considered,
    last_updater: LastUpdater,
    types: KnownTypes,
    page_shift: u32,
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
        let segment = host.create_segment(SEGMENT_SIZE)?;
        let (mailbox, page_shift) = (Mailbox::in_segment(&segment), page_size().trailing_zeros());
        let (windows, huge_pages, last_updater, types) = Default::default();
        Ok(Rc::new(Self {
            host,
            mailbox,
            segment,
            windows,
            huge_pages,
            last_updater,
            types,
            page_shift,
        }))
    }

    pub fn start_service(self: &Rc<Self>) -> Service {
        if self.windows.replace(self.windows.get() + 1) == 0 {
            self.host.add_progress(ProgressHandle::from_rc(self.clone()));
        }
        Service(self.clone())
    }

    pub fn open_peer(self: &Rc<Self>, process: ProcessId, name: &str) -> Result<Rc<PeerMailbox>> {
        let doorbell = self.host.doorbell(process)?;
        let segment = self.host.open_segment_part(name, 0, SEGMENT_SIZE)?;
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

    #[inline(never)]
    fn serve(&self, action: Action, place: Place<'_>) {
        let served = match place {
            Place::Runs(runs) => self.serve_runs(action, runs),
            Place::Elements(selection, description) => {
                let serve =
                    |elements: Conversion<'_, _>| self.serve_elements(action, selection, elements);
                self.types.with_elements(self.host, selection, description, serve)
            }
        };
        // The origin has made the same datatype and updater, and the host has checked the operation.
        if let Err(error) = served {
            self.host.abort(error.context("another rank's access to a window"));
        }
        COPIES_SERVED.increment();
        self.mailbox.order.handover.finish();
    }

    fn serve_runs(&self, action: Action, runs: &[SpanMut<'_>]) -> Result<()> {
        let (mailbox, mut cursor) = (self.mailbox, Cursor::new(runs));
        let [data, old_values] = mailbox.data(action, runs.iter().map(Span::len).sum());
        let mut outcome = Ok(());
        if let Some(update) = action.update() {
            let updater = self.last_updater.get(self.host, update)?;
            let mut combine = |values: SpanMut<'_>, operands: SpanMut<'_>| {
                if outcome.is_ok() {
                    outcome = updater.combine(*operands, values);
                }
            };
            Cursor::new(runs).pack(old_values);
            mailbox.drain(data, |operands| cursor.pair_with(operands, &mut combine));
        } else if action == Action::Write {
            mailbox.drain(data, |piece| cursor.unpack(piece));
        } else {
            mailbox.fill(data, |piece| cursor.pack(piece));
        }
        outcome
    }

    fn serve_elements(
        &self,
        action: Action,
        Selection { mut position, len, .. }: Selection,
        elements: Conversion<'_, Writable>,
    ) -> Result<()> {
        let (mailbox, mut outcome) = (self.mailbox, Ok(()));
        let [data, old_values] = mailbox.data(action, len);
        if let Some(update) = action.update() {
            let updater = self.last_updater.get(self.host, update)?;
            elements.pack_into(old_values);
            let elements = Access::Gapped(elements);
            mailbox.drain(data, |operands| {
                let bytes = position..position + operands.len();
                position = bytes.end;
                if outcome.is_ok() {
                    outcome = updater.apply(&elements, bytes, &Access::Contiguous(*operands), None);
                }
            });
        } else if action == Action::Write {
            mailbox.drain(data, |piece| _ = elements.unpack_from(piece));
        } else {
            mailbox.fill(data, |piece| _ = elements.pack_into(piece));
        }
        outcome
    }
}

impl Progress for OwnMailbox {
    #[inline]
    fn poll(&self) -> bool {
        let busy_address = &self.mailbox.order.busy_address;
        if busy_address.load(Relaxed) != 0 {
            self.huge_pages.consider(busy_address.swap(0, Relaxed));
        }
        self.mailbox.take().map(|(action, place)| self.serve(action, place)).is_some()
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
        remote: Place<'_>,
        len: usize,
    ) -> bool {
        let action = if direction == Direction::Write { Action::Write } else { Action::Read };
        self.ask(action, local, Span::EMPTY, remote, len)
    }

    /// The same for an update, which would otherwise take two copies. The `results` are empty, or get
    /// the old values.
    pub fn order_update(
        &self,
        update: Update,
        operands: Span<'_>,
        results: SpanMut<'_>,
        remote: Place<'_>,
    ) -> bool {
        let action = Action::updating(update, !results.is_empty());
        self.ask(action, &[to_write(operands)], results, remote, operands.len())
    }

    fn ask(
        &self,
        action: Action,
        local: &[SpanMut<'_>],
        results: SpanMut<'_>,
        remote: Place<'_>,
        len: usize,
    ) -> bool {
        // Ranks that copy from each other keep each other waiting for one copy at most.
        self.own.poll();
        let (pages, is_update) = (len >> self.own.page_shift, action.update().is_some());
        let pins = (PINS_PER_CALL + remote.runs().max(pages)) << u32::from(is_update);
        let patience = Duration::from_nanos(HELP_PATIENCE_NS.get() as u64 * pins as u64);
        let is_scattered = remote.runs() >= FEWEST_SCATTERED.max(pages);
        let beats_the_kernel = len <= HELP_LIMIT.get() << u32::from(is_update);
        if action.room_for(len) > CAPACITY
            || matches!(remote, Place::Runs(runs) if runs.len() > MOST_RUNS)
            || patience.is_zero()
            || !(is_scattered || beats_the_kernel && self.is_likely_to_answer())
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
        self.mailbox.post(action, remote);
        self.doorbell.ring();
        let is_served = self.see_through(action, local, results, len, Timer::new(patience));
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
        action: Action,
        local: &[SpanMut<'_>],
        results: SpanMut<'_>,
        len: usize,
        mut patience: Timer,
    ) -> bool {
        let (handover, is_read) = (&self.mailbox.order.handover, action == Action::Read);
        let [data, old_values] = self.mailbox.data(action, len);
        let mut local = Cursor::new(local);
        if !is_read {
            self.mailbox.fill(data, |piece| local.pack(piece));
        }
        while !(handover.is_done() || is_read && handover.filled() > 0) {
            if patience.has_run_out() && handover.try_withdraw() {
                return false;
            }
            self.pause(&patience);
        }
        if is_read {
            self.mailbox.drain(data, |piece| local.unpack(piece));
            spin_until(|| handover.is_done());
        }
        results.copy_short_from(old_values);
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
