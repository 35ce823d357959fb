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

/// One process's view of a baton. Until it is attached, it is neither held nor away.
pub struct Baton {
    slot: Cell<NonNull<Slot>>,
    state: Cell<State>,
    /// The low bits of the stamps that the other process writes.
    other_side: Cell<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Away,
    Held,
    Unattached,
}

const PRODUCER_SIDE: u32 = 1;
const CONSUMER_SIDE: u32 = 2;

impl Default for Baton {
    fn default() -> Self {
        let (slot, state) = (NonNull::dangling().into(), State::Unattached.into());
        Self { slot, state, other_side: Cell::new(0) }
    }
}

impl Baton {
    /// Starts to use the baton of a ring, whose producer holds it first. Each ring's baton serves
    /// one pair only.
    pub fn attach(&self, memory: Memory, is_producer: bool) {
        self.slot.set(NonNull::from(&memory.ring().baton.0));
        self.state.set(if is_producer { State::Held } else { State::Away });
        self.other_side.set(if is_producer { CONSUMER_SIDE } else { PRODUCER_SIDE });
    }

    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.state.get() == State::Held
    }

    /// Sends a frame, in order with those of `producer`.
    #[inline(always)]
    pub fn pass(&self, producer: &Producer, header: Header, payload: Span<'_>) {
        assert!(self.is_held(), "only the holder passes a baton");
        self.state.set(State::Away);
        let side = self.other_side.get() ^ PRODUCER_SIDE ^ CONSUMER_SIDE;
        // SAFETY: it is attached, and the other process has finished with it.
        unsafe {
            self.slot.get().as_ref().fill(header, payload, stamp(producer.position.get(), side))
        }
    }

    /// Whether it holds the frame that comes before `position` of the other process's ring.
    #[inline(always)]
    pub(super) fn has_frame(&self, position: u32) -> bool {
        // SAFETY: a baton that is away is attached.
        let found = || unsafe { self.slot.get().as_ref() }.stamp.load(Acquire);
        self.state.get() == State::Away && found() == stamp(position, self.other_side.get())
    }

    /// That frame, which stays valid until the baton is passed.
    #[inline(always)]
    pub(super) fn take(&self, position: u32) -> Option<Frame<'_>> {
        self.has_frame(position).then(|| {
            self.state.set(State::Held);
            // SAFETY: the stamp shows that the other process has finished with the slot.
            unsafe {
                let slot = self.slot.get().as_ref();
                slot.frame(slot.len.with(|len| *len as usize).min(INLINE))
            }
        })
    }
}

#[inline(always)]
fn stamp(position: u32, side: u32) -> u32 {
    (position << 2).wrapping_add(side)
}
