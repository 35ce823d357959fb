//! One slot that two processes pass back and forth, beside the rings between them.
//!
//! A frame in a ring costs two trips between caches: its writer takes the line from the polling
//! reader, who then fetches it. An answer that is written into the line that brought the question
//! can save the first. Whoever took the last frame from the reply slot holds it, and only the holder
//! writes. Its frame comes just before the next one of the holder's ring.
//!
//! Where both send at once, as in an exchange, the rings are quicker. So the process that adopted the slot
//! keeps it for a while if it has crossed a frame on its way.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Acquire;

use super::{Memory, Producer, Slot};

/// One process's view of a reply slot.
pub struct ReplySlot {
    slot: Cell<NonNull<Slot>>,
    /// The low bits of the stamp that would bring it back: the other side's, if it is away.
    awaited: Cell<u32>,
    other_side: Cell<u32>,
    /// The position in the other process's ring when it was last passed.
    passed_at: Cell<u32>,
}

const PRODUCER_SIDE: u32 = 1;
const CONSUMER_SIDE: u32 = 2;
/// No stamp ends in the two low bits of these.
const HELD: u32 = 3;
const KEPT: u32 = 7;

impl ReplySlot {
    /// That of a ring, as its consumer sees it. It never comes unless the producer adopts it.
    pub(super) fn of(memory: Memory) -> Self {
        let slot = NonNull::from(&memory.ring().reply_slot.0).into();
        let (awaited, other_side) = (PRODUCER_SIDE.into(), PRODUCER_SIDE.into());
        Self { slot, awaited, other_side, passed_at: Cell::new(0) }
    }

    /// Holds the reply slot of the ring that goes the other way instead. Only one process of a pair
    /// may do so, once in the life of that ring, and the ring must outlive this value.
    pub fn adopt(&self, producer: &Producer) {
        self.slot.set(NonNull::from(&producer.memory.ring().reply_slot.0));
        self.awaited.set(HELD);
        self.other_side.set(CONSUMER_SIDE);
    }

    /// Whether it is here, and is to be used.
    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.awaited.get() == HELD
    }

    /// Gives the stamp that will pass it, in order with the frames of `producer`. `position` is that in
    /// the other process's ring.
    #[inline(always)]
    pub(super) fn let_go(&self, producer: &Producer, position: u32) -> u32 {
        assert!(self.is_held(), "only the holder passes a reply slot");
        self.awaited.set(self.other_side.get());
        self.passed_at.set(position);
        stamp(producer.position.get(), self.other_side.get() ^ PRODUCER_SIDE ^ CONSUMER_SIDE)
    }

    /// Whether it holds the frame that comes before `position` of the other process's ring.
    #[inline(always)]
    pub(super) fn has_frame(&self, position: u32) -> bool {
        self.slot().stamp.load(Acquire) == stamp(position, self.awaited.get())
    }

    /// Takes that frame, which stays valid until the reply slot is passed.
    #[inline(always)]
    pub(super) fn note_held(&self, position: u32) {
        let keeps = position != self.passed_at.get() && self.other_side.get() == CONSUMER_SIDE;
        self.awaited.set(if keeps { KEPT } else { HELD });
    }

    pub(super) fn stop_keeping(&self) {
        self.awaited.update(|awaited| if awaited == KEPT { HELD } else { awaited });
    }

    #[inline(always)]
    pub(super) fn slot(&self) -> &Slot {
        // SAFETY: its ring outlives this value.
        unsafe { self.slot.get().as_ref() }
    }
}

#[inline(always)]
fn stamp(position: u32, side: u32) -> u32 {
    (position << 2).wrapping_add(side)
}
