//! A queue of frames from one process to one other.
//!
//! A frame takes one slot, which is one cache line: a stamp, the header and a short payload. The
//! consumer polls the stamp of its next slot, so a small message moves that line and no other. A
//! stamp is the frame's number, and nothing else is ever written there, so an old lap cannot be
//! mistaken for a new one. A longer payload lies in the
//! bulk area, which is a ring of its own, or in a [block].
//!
//! The consumer reports its position a few times in each lap, and the producer reads the report
//! only when it runs out of the room that it already knows of.
#![allow(unsafe_code)]

mod block;
mod consumer;
mod cpu;
mod reply_slot;
mod sync;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};

pub use block::{Blocks, MAX_BLOCKS};
pub use consumer::{Consumer, MAX_ANTICIPATED, Taken};
pub use reply_slot::ReplySlot;
use sync::{AtomicU32, AtomicU64, UnsafeCell};
use tessera_sdk::btl::{Frame, Header};
use tessera_sdk::{Span, SpanMut};

/// Few under test, so that the model checker gets round the ring.
const SLOTS: u32 = if cfg!(test) { 4 } else { 256 };
const SLOTS_PER_REPORT: u32 = if cfg!(test) { 2 } else { 64 };
const LINE: usize = 64;
/// How far ahead the producer claims lines. Stores leave a core in order, so without this each
/// frame of a burst would wait for its own line to come back from the consumer.
const LOOKAHEAD: usize = 8 * LINE;

/// The longest payload that shares its header's line.
pub const INLINE: usize = 40;
/// The smallest bulk area.
pub const MIN_BULK: usize = 4096;
/// The bulk area, and then two of the same size for blocks.
pub const AREAS: usize = 3;

/// The shared part, apart from the bulk area. All zeros is an empty ring. The slots come last, so
/// that a few frames touch only one page.
#[repr(C)]
pub struct Ring {
    /// The slots (low half) and bulk bytes (high half) that the consumer has finished with.
    report: Alone<AtomicU64>,
    reply_slot: Alone<Slot>,
    slots: [Slot; SLOTS as usize],
    /// Takes the prefetches that run past the last slot.
    _margin: [MaybeUninit<u8>; LOOKAHEAD],
}

/// Has two lines to itself, since processors fetch lines in pairs.
#[repr(C, align(128))]
struct Alone<T>(T);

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
    place: Place,
}

/// Where a long payload lies.
#[derive(Clone, Copy)]
#[repr(u32)]
enum Place {
    Bulk { start: u32, wants_soiling: bool },
    Block(block::Name),
}

impl Slot {
    #[inline(always)]
    fn inline_room(&self) -> SpanMut<'_> {
        // SAFETY: the bytes are part of the slot.
        self.body.with_mut(|body| unsafe { Span::new((&raw mut (*body).payload).cast(), INLINE) })
    }

    /// Starts to take the next slot's line back. The consumer's processor may have fetched it along with
    /// the last, which would cost its frame one more trip.
    #[inline(always)]
    fn claim_next(&self) {
        cpu::prefetch_for_writing::<LINE>(std::ptr::from_ref(self).cast());
    }

    #[inline(always)]
    fn claim_ahead(&self) {
        cpu::prefetch_for_writing::<LOOKAHEAD>(std::ptr::from_ref(self).cast());
    }

    /// # Safety
    /// Its reader has finished with it.
    #[inline(always)]
    unsafe fn fill(&self, header: Header, payload: Span<'_>, stamp: u32) {
        // SAFETY: the reader leaves it alone until it sees the new stamp.
        unsafe {
            self.body.with_mut(|body| (*body).header = header);
            self.len.with_mut(|len| *len = payload.len() as u32);
        }
        self.inline_room().copy_short_from(payload);
        self.stamp.store(stamp, Release);
    }

    /// As [`fill`](Self::fill), for a payload that is written: at `place`, or else inline.
    #[inline(always)]
    unsafe fn seal(&self, header: Header, len: usize, place: Option<Place>, stamp: u32) {
        // SAFETY: the reader leaves it alone until it sees the new stamp.
        unsafe {
            if let Some(place) = place {
                self.body.with_mut(|body| (*body).payload.place = place);
            }
            self.body.with_mut(|body| (*body).header = header);
            self.len.with_mut(|slot_len| *slot_len = len as u32);
        }
        self.stamp.store(stamp, Release);
    }

    /// # Safety
    /// Its writer has finished with it.
    #[inline(always)]
    unsafe fn len(&self) -> usize {
        // SAFETY: the caller vouches for it.
        self.len.with(|len| unsafe { *len }) as usize
    }

    /// # Safety
    /// Its writer has finished with it, and `inline_len` is at most [`INLINE`].
    #[inline(always)]
    unsafe fn frame(&self, inline_len: usize) -> Frame<'_> {
        // SAFETY: the caller vouches for it.
        self.body.with(|body| unsafe {
            let payload = Span::new((&raw const (*body).payload).cast_mut().cast(), inline_len);
            Frame { header: (*body).header, payload }
        })
    }
}

/// Where a ring and its bulk area are mapped.
#[derive(Clone, Copy)]
pub struct Memory {
    ring: NonNull<Ring>,
    /// Those of the ring, which saves each frame an addition.
    slots: NonNull<[Slot; SLOTS as usize]>,
    bulk: *mut u8,
    bulk_size: u32,
}

impl Memory {
    /// # Safety
    /// Both must outlive every use of the result. `bulk_size` is a power of two, and there are
    /// [`AREAS`] times that many bytes. The ring has one [`Producer`] and one [`Consumer`] at a
    /// time, and is empty when either is replaced.
    pub unsafe fn new(ring: NonNull<Ring>, bulk: *mut u8, bulk_size: usize) -> Self {
        // SAFETY: the caller vouches for the ring.
        let slots = NonNull::from(unsafe { &ring.as_ref().slots });
        Self { ring, slots, bulk, bulk_size: bulk_size as u32 }
    }

    /// The longest payload. What is unreported of a drained ring is under an eighth of the bulk
    /// area plus one frame, so another frame always fits, even after a skip to the start.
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
        // SAFETY: as for the ring.
        unsafe { &self.slots.as_ref()[(position % SLOTS) as usize] }
    }

    #[inline(always)]
    fn bulk(&self, position: u32, len: usize) -> SpanMut<'_> {
        let offset = (position & (self.bulk_size - 1)) as usize;
        // SAFETY: the area outlives this value.
        unsafe { Span::new(self.bulk, self.bulk_size as usize) }.slice(offset..offset + len)
    }

    /// A payload is never split, so it skips what is left of the area if that is too little.
    #[inline(always)]
    fn bulk_start(&self, position: u32, len: usize) -> u32 {
        let left = self.bulk_left(position);
        if len <= left as usize { position } else { position.wrapping_add(left) }
    }

    #[inline(always)]
    fn bulk_left(&self, position: u32) -> u32 {
        self.bulk_size - (position & (self.bulk_size - 1))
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

    /// Sends a payload of [`INLINE`] bytes at most, if the next slot is already known to be free.
    #[inline(always)]
    pub fn send_inline(&self, header: Header, payload: Span<'_>) -> bool {
        let position = self.position.get();
        if position == self.limit.get() {
            return false;
        }
        self.position.set(position.wrapping_add(1));
        let slot = self.memory.slot(position);
        // SAFETY: the consumer has reported that it is done with this slot.
        unsafe { slot.fill(header, payload, position.wrapping_add(1)) };
        slot.claim_next();
        slot.claim_ahead();
        true
    }

    #[inline]
    pub fn has_free_slot(&self) -> bool {
        let is_full = || self.position.get() == self.limit.get();
        if is_full() {
            self.learn_of_room();
        }
        !is_full()
    }

    /// Room for a payload of `len` bytes.
    #[inline]
    pub fn reserve(&self, len: usize) -> Option<SpanMut<'_>> {
        if !self.has_free_slot() {
            return None;
        }
        if len <= INLINE {
            return Some(self.memory.slot(self.position.get()).inline_room().slice(0..len));
        }
        let start = self.memory.bulk_start(self.bulk_position.get(), len);
        let needed = bulk_end(start, len).wrapping_sub(self.bulk_position.get());
        let fits = || needed <= self.bulk_limit.get().wrapping_sub(self.bulk_position.get());
        if !fits() {
            self.learn_of_room();
        }
        fits().then(|| self.memory.bulk(start, len))
    }

    /// Publishes the payload that was just reserved, and says whether its like is written sooner to
    /// [soiled](SpanMut::soil) lines.
    #[inline(always)]
    pub fn commit(&self, header: Header, len: usize, wants_soiling: bool) {
        let place = (len > INLINE).then(|| {
            let start = self.memory.bulk_start(self.bulk_position.get(), len);
            self.bulk_position.set(bulk_end(start, len));
            Place::Bulk { start, wants_soiling }
        });
        self.seal(header, len, place);
    }

    #[inline(always)]
    fn seal(&self, header: Header, len: usize, place: Option<Place>) {
        let position = self.position.get();
        assert!(position != self.limit.get(), "a commit follows a reservation");
        self.position.set(position.wrapping_add(1));
        let slot = self.memory.slot(position);
        // SAFETY: the consumer has reported that it is done with this slot.
        unsafe { slot.seal(header, len, place, position.wrapping_add(1)) };
        if len <= MAX_ANTICIPATED {
            slot.claim_next();
        }
        slot.claim_ahead();
    }

    #[inline(never)]
    fn learn_of_room(&self) {
        let (slots, bulk) = self.memory.read_report();
        self.limit.set(slots.wrapping_add(SLOTS));
        self.bulk_limit.set(bulk.wrapping_add(self.memory.bulk_size));
    }
}

#[inline(always)]
fn bulk_end(start: u32, len: usize) -> u32 {
    start.wrapping_add(len.next_multiple_of(LINE) as u32)
}

#[cfg(not(test))]
const _: () = assert!(size_of::<Slot>() == LINE);
