//! A queue of frames from one process to one other.
//!
//! A frame takes one slot, which is one cache line: a stamp, the header and a short payload. The
//! consumer polls the stamp of its next slot, so a small message moves that line and no other. A
//! stamp is the frame's number, and nothing else is ever written there, so an old lap cannot be
//! mistaken for a new one and the consumer never writes to a slot. A longer payload lies in the
//! bulk area, which is a ring of its own.
//!
//! The consumer reports its position a few times in each lap, and the producer reads the report
//! only when it runs out of the room that it already knows of.
#![allow(unsafe_code)]

mod sync;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};

use sync::{AtomicU32, AtomicU64, UnsafeCell};
use tessera_sdk::Span;
use tessera_sdk::btl::{Frame, Header};

/// Few under test, so that the model checker gets round the ring.
const SLOTS: u32 = if cfg!(test) { 4 } else { 256 };
const SLOTS_PER_REPORT: u32 = if cfg!(test) { 2 } else { 64 };
const LINE: usize = 64;

/// The longest payload that shares its header's line.
pub const INLINE: usize = 40;
/// The smallest bulk area.
pub const MIN_BULK: usize = 4096;

/// The shared part, apart from the bulk area. All zeros is an empty ring.
#[repr(C)]
pub struct Ring {
    report: Report,
    slots: [Slot; SLOTS as usize],
}

/// The slots (low half) and bulk bytes (high half) that the consumer has finished with. It has two
/// lines to itself, since processors fetch lines in pairs.
#[repr(C, align(128))]
struct Report(AtomicU64);

#[repr(C, align(64))]
struct Slot {
    /// One more than the number of the frame that it holds.
    stamp: AtomicU32,
    len: UnsafeCell<u32>,
    body: UnsafeCell<Body>,
}

#[repr(C)]
struct Body {
    header: Header,
    payload: Payload,
}

#[repr(C)]
union Payload {
    inline: [MaybeUninit<u8>; INLINE],
    bulk_position: u32,
}

/// Where a ring and its bulk area are mapped.
#[derive(Clone, Copy)]
pub struct Memory {
    ring: NonNull<Ring>,
    bulk: *mut u8,
    bulk_size: u32,
}

impl Memory {
    /// # Safety
    /// Both must outlive every use of the result. `bulk_size` is a power of two. The ring has one
    /// [`Producer`] and one [`Consumer`] at a time, and is empty when either is replaced.
    pub unsafe fn new(ring: NonNull<Ring>, bulk: *mut u8, bulk_size: usize) -> Self {
        Self { ring, bulk, bulk_size: bulk_size as u32 }
    }

    /// The longest payload. What is unreported of a drained ring is under an eighth of the bulk area
    /// plus one frame, so another frame always fits, even after a skip to the start.
    pub fn max_payload(&self) -> usize {
        self.bulk_size as usize / 4
    }

    #[inline(always)]
    fn ring(&self) -> &Ring {
        // SAFETY: it outlives this value, and each of its fields is a cell or an atomic.
        unsafe { self.ring.as_ref() }
    }

    #[inline(always)]
    fn slot(&self, position: u32) -> &Slot {
        &self.ring().slots[(position % SLOTS) as usize]
    }

    #[inline(always)]
    fn bulk(&self, position: u32, len: usize) -> Span<'_> {
        let offset = (position & (self.bulk_size - 1)) as usize;
        // SAFETY: the area outlives this value.
        unsafe { Span::new(self.bulk, self.bulk_size as usize) }.slice(offset..offset + len)
    }

    fn read_report(&self) -> (u32, u32) {
        let report = self.ring().report.0.load(Acquire);
        (report as u32, (report >> 32) as u32)
    }
}

/// The writing end. Positions count up for ever, and wrap.
pub struct Producer {
    memory: Memory,
    position: Cell<u32>,
    /// The first slot that is not known to be free.
    limit: Cell<u32>,
    bulk_position: Cell<u32>,
    bulk_limit: Cell<u32>,
}

impl Producer {
    pub fn new(memory: Memory) -> Self {
        let (position, bulk_position) = memory.read_report();
        Self {
            memory,
            position: position.into(),
            limit: position.wrapping_add(SLOTS).into(),
            bulk_position: bulk_position.into(),
            bulk_limit: bulk_position.wrapping_add(memory.bulk_size).into(),
        }
    }

    /// Room for a payload of [`INLINE`] bytes, if the next slot is already known to be free.
    #[inline(always)]
    pub fn reserve_inline(&self) -> Option<Span<'_>> {
        let position = self.position.get();
        (position != self.limit.get()).then(|| {
            // SAFETY: the consumer has reported that it is done with this slot.
            self.memory
                .slot(position)
                .body
                .with_mut(|body| unsafe { Span::new((&raw mut (*body).payload).cast(), INLINE) })
        })
    }

    /// Room for a payload of `len` bytes.
    #[inline]
    pub fn reserve(&self, len: usize) -> Option<Span<'_>> {
        if self.position.get() == self.limit.get() {
            self.learn_of_room();
        }
        let inline = self.reserve_inline()?;
        if len <= INLINE {
            return Some(inline.slice(0..len));
        }
        let start = self.bulk_start(len);
        let needed = bulk_end(start, len).wrapping_sub(self.bulk_position.get());
        let fits = || needed <= self.bulk_limit.get().wrapping_sub(self.bulk_position.get());
        if !fits() {
            self.learn_of_room();
        }
        fits().then(|| self.memory.bulk(start, len))
    }

    /// Publishes the payload that was just reserved.
    #[inline(always)]
    pub fn commit(&self, header: Header, len: usize) {
        let position = self.position.get();
        assert!(position != self.limit.get(), "a commit follows a reservation");
        let slot = self.memory.slot(position);
        // SAFETY: the consumer is done with this slot, and reads it again only after the new stamp.
        unsafe {
            if len > INLINE {
                let start = self.bulk_start(len);
                self.bulk_position.set(bulk_end(start, len));
                slot.body.with_mut(|body| (*body).payload.bulk_position = start);
            }
            slot.body.with_mut(|body| (*body).header = header);
            slot.len.with_mut(|slot_len| *slot_len = len as u32);
        }
        slot.stamp.store(position.wrapping_add(1), Release);
        self.position.set(position.wrapping_add(1));
    }

    /// A payload is never split, so it skips what is left of the area if that is too little.
    #[inline(always)]
    fn bulk_start(&self, len: usize) -> u32 {
        let (position, size) = (self.bulk_position.get(), self.memory.bulk_size);
        let left = size - (position & (size - 1));
        if len <= left as usize { position } else { position.wrapping_add(left) }
    }

    #[inline(never)]
    fn learn_of_room(&self) {
        let (slots, bulk) = self.memory.read_report();
        self.limit.set(slots.wrapping_add(SLOTS));
        self.bulk_limit.set(bulk.wrapping_add(self.memory.bulk_size));
    }
}

/// The reading end. It has finished with a frame when it takes the next.
pub struct Consumer {
    memory: Memory,
    position: Cell<u32>,
    bulk_position: Cell<u32>,
    reported_bulk: Cell<u32>,
}

impl Consumer {
    pub fn new(memory: Memory) -> Self {
        let (position, bulk_position) = memory.read_report();
        Self {
            memory,
            position: position.into(),
            bulk_position: bulk_position.into(),
            reported_bulk: bulk_position.into(),
        }
    }

    /// The number of frames taken, which wraps.
    pub fn position(&self) -> u32 {
        self.position.get()
    }

    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        let position = self.position.get();
        self.memory.slot(position).stamp.load(Acquire) == position.wrapping_add(1)
    }

    /// The next frame, if there is one and it needs neither the bulk area nor a report.
    #[inline(always)]
    pub fn take_quickly(&self) -> Taken<'_> {
        let position = self.position.get();
        if !self.has_frame() {
            return Taken::Nothing;
        }
        // SAFETY: the stamp shows that the producer has finished with the slot.
        let len = self.memory.slot(position).len.with(|len| unsafe { *len }) as usize;
        if len > INLINE || position.is_multiple_of(SLOTS_PER_REPORT) {
            return Taken::NotQuickly;
        }
        // SAFETY: as above.
        Taken::Frame(unsafe { self.advance(position, len) })
    }

    /// The next frame. It calls `on_room` if it has told the producer of new room.
    #[inline]
    pub fn take(&self, on_room: impl FnOnce()) -> Option<Frame<'_>> {
        if !self.has_frame() {
            return None;
        }
        let position = self.position.get();
        let unreported = self.bulk_position.get().wrapping_sub(self.reported_bulk.get());
        if position.is_multiple_of(SLOTS_PER_REPORT) || unreported >= self.memory.bulk_size / 8 {
            self.report();
            on_room();
        }
        let slot = self.memory.slot(position);
        // SAFETY: the stamp shows that the producer has finished with the slot.
        unsafe {
            let len = slot.len.with(|len| *len) as usize;
            let mut frame = self.advance(position, len.min(INLINE));
            if len > INLINE {
                let start = slot.body.with(|body| (*body).payload.bulk_position);
                self.bulk_position.set(bulk_end(start, len));
                frame.payload = self.memory.bulk(start, len);
            }
            Some(frame)
        }
    }

    /// Hands back every frame that has been taken. A later producer starts from the last report.
    pub fn report(&self) {
        let (slots, bulk) = (self.position.get(), self.bulk_position.get());
        self.memory.ring().report.0.store(u64::from(slots) | u64::from(bulk) << 32, Release);
        self.reported_bulk.set(bulk);
    }

    /// # Safety
    /// The slot holds the next frame, and `inline_len` is at most [`INLINE`].
    #[inline(always)]
    unsafe fn advance(&self, position: u32, inline_len: usize) -> Frame<'_> {
        self.position.set(position.wrapping_add(1));
        // SAFETY: the producer leaves the slot alone until a report goes past it.
        self.memory.slot(position).body.with(|body| unsafe {
            let payload = Span::new((&raw const (*body).payload).cast_mut().cast(), inline_len);
            Frame { header: (*body).header, payload }
        })
    }
}

pub enum Taken<'a> {
    Nothing,
    Frame(Frame<'a>),
    /// There is a frame for [`Consumer::take`].
    NotQuickly,
}

#[inline(always)]
fn bulk_end(start: u32, len: usize) -> u32 {
    start.wrapping_add(len.next_multiple_of(LINE) as u32)
}

#[cfg(not(test))]
const _: () = assert!(size_of::<Slot>() == LINE);
