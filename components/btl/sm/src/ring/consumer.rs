//! The reading end of a ring.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Release};

use tessera_sdk::btl::{Frame, Header};
use tessera_sdk::{Courier, Span};

use super::{
    Blocks, INLINE, Memory, Place, Producer, ReplySlot, SLOTS, SLOTS_PER_REPORT, bulk_end,
};

/// The longest payload that is fetched while its stamp is awaited. Fetching more takes so many
/// lines from the producer as it writes that it gains nothing.
pub const MAX_ANTICIPATED: usize = 1024;

/// It has finished with a frame when it takes the next. The blocks come last, so that the rest
/// share a cache line.
#[repr(C)]
pub struct Consumer {
    memory: Memory,
    position: Cell<u32>,
    bulk_position: Cell<u32>,
    reported: Cell<u32>,
    reported_bulk: Cell<u32>,
    /// The length of the last payload in the bulk area, and the position after its frame.
    last_bulk: Cell<(u32, u32)>,
    /// Whether it writes to the lines that it hands back, which some processors then move faster.
    soils: bool,
    /// Whether the last payload in the bulk area has asked for that.
    soils_bulk: Cell<bool>,
    pub reply_slot: ReplySlot,
    pub blocks: Blocks,
}

pub enum Taken<'a> {
    Nothing,
    Frame(Frame<'a>),
    /// There is a frame for [`Consumer::take`].
    NotQuickly,
}

impl Consumer {
    pub fn new(memory: Memory, soils: bool) -> Self {
        let (position, bulk_position) = memory.read_report();
        Self {
            memory,
            position: position.into(),
            bulk_position: bulk_position.into(),
            reported: position.into(),
            reported_bulk: bulk_position.into(),
            last_bulk: Cell::default(),
            soils,
            soils_bulk: Cell::new(false),
            reply_slot: ReplySlot::of(memory),
            blocks: Blocks::of(memory),
        }
    }

    /// The number of frames taken from the ring, which wraps.
    pub fn position(&self) -> u32 {
        self.position.get()
    }

    #[inline(always)]
    pub fn has_frame(&self) -> bool {
        self.has_frame_in_ring() || self.reply_slot.has_frame(self.position.get())
    }

    #[inline(always)]
    pub fn has_frame_in_ring(&self) -> bool {
        let position = self.position.get();
        self.memory.slot(position).stamp.load(Acquire) == position.wrapping_add(1)
    }

    /// The next frame, if there is one and it needs neither the bulk area nor a report.
    #[inline(always)]
    pub fn take_quickly(&self) -> Taken<'_> {
        let position = self.position.get();
        let slot = self.memory.slot(position);
        // The ring is read first: a frame seen there makes an earlier one in the reply slot visible.
        let stamp = slot.stamp.load(Acquire);
        if self.reply_slot.has_frame(position) {
            // Only for the layout of the code: a frame from the ring falls through.
            std::hint::cold_path();
            return self.take_reply_slot_quickly();
        }
        if stamp != position.wrapping_add(1) {
            return Taken::Nothing;
        }
        // SAFETY: the stamp shows that the producer has finished with the slot.
        let len = unsafe { slot.len() };
        if len > INLINE || position.is_multiple_of(SLOTS_PER_REPORT) {
            return Taken::NotQuickly;
        }
        self.position.set(stamp);
        // SAFETY: as above, and the producer leaves it alone until a report goes past it.
        Taken::Frame(unsafe { slot.frame(len) })
    }

    #[inline(always)]
    fn take_reply_slot_quickly(&self) -> Taken<'_> {
        let slot = self.reply_slot.slot();
        // SAFETY: the stamp shows that the other process has finished with the slot.
        unsafe {
            let len @ ..=INLINE = slot.len() else { return Taken::NotQuickly };
            self.reply_slot.note_held(self.position.get());
            Taken::Frame(slot.frame(len))
        }
    }

    /// The next frame, of any kind. It calls `on_room` if it has told the producer
    /// of new room.
    #[inline]
    pub fn take(&self, on_room: impl FnOnce()) -> Option<Frame<'_>> {
        let position = self.position.get();
        let slot = if self.reply_slot.has_frame(position) {
            self.reply_slot.note_held(self.position.get());
            self.reply_slot.slot()
        } else if self.has_frame_in_ring() {
            let unreported = self.bulk_position.get().wrapping_sub(self.reported_bulk.get());
            if position.is_multiple_of(SLOTS_PER_REPORT) || unreported >= self.memory.bulk_size / 8
            {
                if self.soils {
                    self.soil_slots();
                    self.soil_bulk();
                }
                self.report();
                self.reply_slot.stop_keeping();
                on_room();
            }
            self.position.set(position.wrapping_add(1));
            self.memory.slot(position)
        } else {
            return None;
        };
        // SAFETY: the stamp shows that the other process has finished with the slot.
        unsafe {
            let len = slot.len();
            let mut frame = slot.frame(len.min(INLINE));
            if len >= Courier::LEAST_LEN {
                // The next frame's slot can cross while this one is copied.
                self.memory.slot(self.position.get()).inline_room().prefetch();
            }
            if len > INLINE {
                frame.payload =
                    self.take_payload(slot.body.with(|body| (*body).payload.place), len);
            }
            Some(frame)
        }
    }

    /// Sends a short frame the other way in the reply slot, which must be held.
    #[inline(always)]
    pub fn pass_reply_slot(&self, producer: &Producer, header: Header, payload: Span<'_>) {
        let stamp = self.reply_slot.let_go(producer, self.position.get());
        // SAFETY: the other process has finished with it.
        unsafe { self.reply_slot.slot().fill(header, payload, stamp) }
    }

    /// Sends the payload in the next block the other way. `producer` must have a free slot.
    #[inline(always)]
    pub fn pass_block(&self, producer: &Producer, header: Header, len: usize) {
        let place = Some(Place::Block(self.blocks.let_go()));
        if !self.reply_slot.is_held() {
            return producer.seal(header, len, place);
        }
        let stamp = self.reply_slot.let_go(producer, self.position.get());
        // SAFETY: the other process has finished with it.
        unsafe { self.reply_slot.slot().seal(header, len, place, stamp) }
    }

    #[inline]
    fn take_payload(&self, place: Place, len: usize) -> Span<'_> {
        match place {
            Place::Bulk { start, wants_soiling } => {
                self.soils_bulk.set(wants_soiling);
                self.bulk_position.set(bulk_end(start, len));
                self.last_bulk.set((len as u32, self.position.get()));
                self.memory.bulk(start, len).read_only()
            }
            Place::Block(name) => {
                self.last_bulk.take();
                self.blocks.keep(name, len)
            }
        }
    }

    /// Fetches where the next payload will lie if it is like the last, so that it can travel
    /// together with its stamp and not after it.
    #[inline(always)]
    pub fn anticipate(&self) {
        let (len, position) = self.last_bulk.get();
        if position == self.position.get() && (1..=MAX_ANTICIPATED).contains(&(len as usize)) {
            let start = self.memory.bulk_start(self.bulk_position.get(), len as usize);
            self.memory.bulk(start, len as usize).prefetch();
            std::hint::spin_loop();
            std::hint::spin_loop();
        }
    }

    /// Forgets the last payloads, after an answer that had none outside its slot.
    #[inline(always)]
    pub fn stop_anticipating(&self) {
        self.last_bulk.take();
        self.blocks.stop_anticipating();
    }

    /// Hands back every frame that has been taken. A later producer starts from the last report.
    pub fn report(&self) {
        let (slots, bulk) = (self.position.get(), self.bulk_position.get());
        self.memory.ring().report.0.store(u64::from(slots) | u64::from(bulk) << 32, Release);
        self.reported.set(slots);
        self.reported_bulk.set(bulk);
    }

    /// Only a whole batch, since the loop then unrolls, and other reports follow long frames.
    fn soil_slots(&self) {
        let first = self.reported.get();
        if first.is_multiple_of(SLOTS_PER_REPORT)
            && self.position.get().wrapping_sub(first) == SLOTS_PER_REPORT
        {
            let start = (first % SLOTS) as usize;
            for slot in &self.memory.ring().slots[start..][..SLOTS_PER_REPORT as usize] {
                // SAFETY: its frame has been taken, and the producer has not been told so.
                slot.len.with_mut(|len| unsafe { *len = 0 });
            }
        }
    }

    fn soil_bulk(&self) {
        let (mut start, end) = (self.reported_bulk.get(), self.bulk_position.get());
        while self.soils_bulk.get() && start != end {
            let len = end.wrapping_sub(start).min(self.memory.bulk_left(start));
            self.memory.bulk(start, len as usize).soil();
            start = start.wrapping_add(len);
        }
    }
}
