//! One slot that two processes pass back and forth, beside the rings between them.
//!
//! A frame in a ring costs two trips between caches: its writer takes the line from the polling
//! reader, who then fetches it. An answer that is written into the line that brought the question
//! can save the first. Whoever took the last frame from the baton holds it, and only the holder
//! writes. Its frame comes just before the next one of the holder's ring.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Acquire;

use tessera_sdk::Span;
use tessera_sdk::btl::{Frame, Header};

use super::{INLINE, Memory, Producer, Slot};

/// One process's view of a baton.
pub struct Baton {
    slot: Cell<NonNull<Slot>>,
    /// The low bits of the stamp that would bring it back: the other side's, if it is away.
    awaited: Cell<u32>,
    other_side: Cell<u32>,
}

const PRODUCER_SIDE: u32 = 1;
const CONSUMER_SIDE: u32 = 2;
/// No stamp ends in these bits.
const HELD: u32 = 3;

impl Baton {
    /// That of a ring, as its consumer sees it. It never comes unless the producer adopts it.
    pub(super) fn of(memory: Memory) -> Self {
        let slot = NonNull::from(&memory.ring().baton.0).into();
        Self { slot, awaited: PRODUCER_SIDE.into(), other_side: PRODUCER_SIDE.into() }
    }

    /// Holds the baton of the ring that goes the other way instead. Only one process of a pair
    /// may do so, once in the life of that ring, and the ring must outlive this value.
    pub fn adopt(&self, producer: &Producer) {
        self.slot.set(NonNull::from(&producer.memory.ring().baton.0));
        self.awaited.set(HELD);
        self.other_side.set(CONSUMER_SIDE);
    }

    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.awaited.get() == HELD
    }

    /// Sends a frame, in order with those of `producer`.
    #[inline(always)]
    pub fn pass(&self, producer: &Producer, header: Header, payload: Span<'_>) {
        assert!(self.is_held(), "only the holder passes a baton");
        self.awaited.set(self.other_side.get());
        let own_side = self.other_side.get() ^ PRODUCER_SIDE ^ CONSUMER_SIDE;
        // SAFETY: the other process has finished with it.
        unsafe { self.slot().fill(header, payload, stamp(producer.position.get(), own_side)) }
    }

    /// Whether it holds the frame that comes before `position` of the other process's ring.
    #[inline(always)]
    pub(super) fn has_frame(&self, position: u32) -> bool {
        self.slot().stamp.load(Acquire) == stamp(position, self.awaited.get())
    }

    /// That frame, which stays valid until the baton is passed.
    #[inline(always)]
    pub(super) fn take(&self, position: u32) -> Option<Frame<'_>> {
        if !self.has_frame(position) {
            return None;
        }
        // Only for the layout of the code: a frame from the ring falls through.
        std::hint::cold_path();
        self.awaited.set(HELD);
        let slot = self.slot();
        // SAFETY: the stamp shows that the other process has finished with the slot.
        Some(unsafe { slot.frame(slot.len.with(|len| *len as usize).min(INLINE)) })
    }

    #[inline(always)]
    fn slot(&self) -> &Slot {
        // SAFETY: its ring outlives this value.
        unsafe { self.slot.get().as_ref() }
    }
}

#[inline(always)]
fn stamp(position: u32, side: u32) -> u32 {
    (position << 2).wrapping_add(side)
}
