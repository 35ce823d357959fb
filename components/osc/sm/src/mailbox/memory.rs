//! The shared memory of a mailbox, and the way of an order's data through it.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;

use tessera_sdk::osc::Update;
use tessera_sdk::{Courier, OperationKind, Primitive, SegmentHandle, Span, SpanMut};

use super::handover::Handover;
use super::place::{LONGEST_DESCRIPTION, Place, Selection};
use crate::cross_memory::MOST_RUNS;

/// The most data in one order.
pub const CAPACITY: usize = 256 << 10;
/// How much one side copies before it lets the other follow. It holds whole values of every type.
const PIECE: usize = 4096;
/// The most data that lies in the order itself.
const SHORT: usize = 32;
/// Soiling the lines of less data takes as long as it saves.
const LEAST_SOILED: usize = 1024;

const DATA_OFFSET: usize = size_of::<Order>().next_multiple_of(PIECE);
pub const SEGMENT_SIZE: usize = DATA_OFFSET + CAPACITY;

/// What the owner is to do with some runs of its memory.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Action {
    Read,
    Write,
    /// The data is the operands. If it `fetches`, the old values follow them.
    Update {
        operation: u8,
        primitive: u8,
        fetches: bool,
    },
}

/// With one run and short data, it takes one cache line.
#[repr(C)]
pub struct Order {
    pub handover: Handover,
    /// With the number of runs, or else the length of the description.
    action: UnsafeCell<(Action, u16, u16)>,
    short_data: UnsafeCell<[u8; SHORT]>,
    runs: UnsafeCell<[SpanMut<'static>; MOST_RUNS]>,
    selection: UnsafeCell<Selection>,
    description: UnsafeCell<[u8; LONGEST_DESCRIPTION]>,
    /// An address that some origin would like a huge page behind, or zero. Nobody waits for it.
    pub busy_address: AtomicUsize,
}

/// A mailbox's memory, whose segment lies beside it.
#[derive(Clone, Copy)]
pub struct Mailbox {
    pub order: &'static Order,
    long_data: SpanMut<'static>,
}

impl Action {
    pub fn updating(update: Update, fetches: bool) -> Self {
        let (operation, primitive) = (update.operation.0 as u8, update.primitive.0 as u8);
        Self::Update { operation, primitive, fetches }
    }

    pub fn update(self) -> Option<Update> {
        let Self::Update { operation, primitive, .. } = self else { return None };
        Some(Update {
            operation: OperationKind(operation.into()),
            primitive: Primitive(primitive.into()),
        })
    }

    /// The bytes of a mailbox that it needs for runs of `len`.
    pub fn room_for(self, len: usize) -> usize {
        if matches!(self, Self::Update { fetches: true, .. }) { 2 * len } else { len }
    }
}

impl Mailbox {
    /// The caller keeps the segment for as long as the result.
    pub fn in_segment(segment: &SegmentHandle) -> Self {
        assert!(segment.size() >= SEGMENT_SIZE, "a mailbox of the wrong size");
        let base = segment.address();
        // SAFETY: the segment is large enough, page-aligned and kept, and an order holds
        // only cells.
        unsafe {
            Self { order: &*base.cast(), long_data: Span::new(base.add(DATA_OFFSET), CAPACITY) }
        }
    }

    /// The data of an order whose runs have `len` bytes, and the room for any old values.
    #[inline(always)]
    pub fn data(&self, action: Action, len: usize) -> [SpanMut<'static>; 2] {
        // SAFETY: those are the order's bytes, which live as long as the mailbox.
        let short_data = unsafe { Span::new(self.order.short_data.get().cast(), SHORT) };
        let room = action.room_for(len);
        let all = if room <= SHORT { short_data } else { self.long_data };
        [all.slice(0..len), all.slice(len..room)]
    }

    /// The caller holds the mailbox.
    ///
    /// # Panics
    /// If there are more than [`MOST_RUNS`], or the description is too long.
    pub fn post(&self, action: Action, place: Place<'_>) {
        let order = self.order;
        match place {
            // SAFETY: only the holder of the mailbox touches these, and there is room for the runs.
            Place::Runs(runs) => unsafe {
                assert!(runs.len() <= MOST_RUNS);
                order.runs.get().cast::<SpanMut<'_>>().copy_from(runs.as_ptr(), runs.len());
                order.action.get().write((action, runs.len() as u16, 0));
            },
            // SAFETY: as above. What is the same as last time stays in the owner's cache.
            Place::Elements(selection, description) => unsafe {
                let room = &mut (&mut *order.description.get())[..description.len()];
                if room != description {
                    room.copy_from_slice(description);
                }
                if order.selection.get().read() != selection {
                    order.selection.get().write(selection);
                }
                order.action.get().write((action, 0, description.len() as u16));
            },
        }
        order.handover.post();
    }

    /// The order, if there is one. The owner must then finish it, and not use the place after that.
    #[inline(always)]
    pub fn take(&self) -> Option<(Action, Place<'_>)> {
        let order = self.order;
        // SAFETY: nobody writes to an order that is taken. The origin has checked that its runs lie
        // in this process's windows.
        order.handover.try_take().then(|| unsafe {
            match order.action.get().read() {
                (action, runs, 0) => (action, Place::Runs(&(&*order.runs.get())[..runs.into()])),
                (action, _, described) => {
                    let description = &(&*order.description.get())[..described.into()];
                    (action, Place::Elements(order.selection.get().read(), description))
                }
            }
        })
    }

    /// Has `produce` fill `data` for the other side. It never waits, so that side may wait for it.
    pub fn fill(&self, data: SpanMut<'_>, mut produce: impl FnMut(SpanMut<'_>)) {
        for start in (0..data.len()).step_by(PIECE) {
            let end = data.len().min(start + PIECE);
            produce(data.slice(start..end));
            self.order.handover.fill_to(end);
        }
    }

    /// Gives `consume` the `data` that the other side has begun to fill, as it comes.
    pub fn drain(&self, data: SpanMut<'_>, mut consume: impl FnMut(SpanMut<'_>)) {
        let mut start = 0;
        while start < data.len() {
            spin_until(|| self.order.handover.filled() > start);
            let end = self.order.handover.filled();
            let piece = data.slice(start..end);
            piece.slice(0..piece.len().min(PIECE)).prefetch();
            consume(piece);
            if data.len() >= LEAST_SOILED && Courier::wants_lines_soiled() {
                piece.soil();
            }
            start = end;
        }
    }
}

/// Waits for a rank that is in the middle of a copy, and so needs only its core.
pub fn spin_until(condition: impl Fn() -> bool) {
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
