//! Blocks of payload that change hands with their frames, beside the rings between two processes.
//!
//! A line that a process has just read is in its own cache, so writing to it is cheap, whereas a
//! line of a bulk area must first come back from its last reader. So whoever receives a block
//! keeps it, and sends its own next payload in it. Where data goes both ways, as in a halo exchange,
//! each line then crosses once for each message and not twice. Blocks never return empty: a
//! sender that has none left uses the bulk area.

use std::cell::Cell;

use tessera_sdk::{Span, SpanMut};

use super::{AREAS, MAX_ANTICIPATED, Memory, Producer};

/// The most that start with each process of a pair.
pub const MAX_BLOCKS: usize = 32;
const MAX_SIZE: usize = 32 << 10;

/// The blocks that one process of a pair holds.
pub struct Blocks {
    /// A stack, so that the next to go is the one that was read last.
    held: [Cell<Held>; 2 * MAX_BLOCKS],
    count: Cell<usize>,
    /// The last two that came, the older first.
    recent: [Cell<Held>; 2],
    incoming: Memory,
    outgoing: Cell<Option<Memory>>,
}

/// The bits are an index, and [`THEIRS`] unless it lies beside the ring of whoever names it.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Name(u32);

const THEIRS: u32 = MAX_BLOCKS as u32;

#[derive(Clone, Copy, Default)]
struct Held {
    name: Name,
    /// How much of it this process has read.
    warm: u32,
}

/// Room for a payload.
pub struct Block<'a> {
    pub room: SpanMut<'a>,
    /// Whether all of it was last read by this process.
    pub is_warm: bool,
}

impl Blocks {
    /// Those of a ring's consumer, which has none to begin with.
    pub(super) fn of(incoming: Memory) -> Self {
        let held = std::array::from_fn(|_| Cell::default());
        let recent = Default::default();
        Self { held, count: Cell::new(0), recent, incoming, outgoing: Cell::new(None) }
    }

    /// Takes up to `wanted` from beside the ring that goes the other way. That may happen once in
    /// the life of that ring, and both rings must then last as long as both processes.
    pub fn adopt(&self, producer: &Producer, wanted: usize) {
        let outgoing = producer.memory;
        self.outgoing.set(Some(outgoing));
        let (fresh, held) = (wanted.min(count(outgoing)), self.count.get());
        // They go under those that have already come, which are warm.
        (0..held).rev().for_each(|at| self.held[at + fresh].set(self.held[at].get()));
        (0..fresh).for_each(|at| self.held[at].set(Held { name: Name(at as u32), warm: 0 }));
        self.count.set(held + fresh);
    }

    /// The next to go, if there is one that takes `len` bytes.
    #[inline]
    pub fn next(&self, len: usize) -> Option<Block<'_>> {
        let Held { name, warm } = self.held.get(self.count.get().wrapping_sub(1))?.get();
        let span = self.span(name)?;
        let fits = len <= span.len() && self.outgoing.get().is_some();
        fits.then(|| Block { room: span.slice(0..len), is_warm: len <= warm as usize })
    }

    /// Gives up the [next](Self::next), and says what the other process calls it.
    #[inline]
    pub(super) fn let_go(&self) -> Name {
        self.count.update(|count| count - 1);
        Name(self.held[self.count.get()].get().name.0 ^ THEIRS)
    }

    /// Keeps one that has come. Its payload stays valid until it goes again.
    #[inline]
    pub(super) fn keep(&self, name: Name, len: usize) -> Span<'_> {
        let held = Held { name, warm: len as u32 };
        self.recent[0].set(self.recent[1].replace(held));
        self.held[self.count.get()].set(held);
        self.count.update(|count| count + 1);
        self.span(name).expect("only a block that was sent comes back").slice(0..len).read_only()
    }

    /// Fetches the block that is likely to come next, so that it can travel together with its stamp. One
    /// block goes to and fro in a ping-pong, and two take turns in an exchange.
    #[inline(always)]
    pub fn anticipate(&self) {
        let Held { name, warm } = self.recent[0].get();
        if (1..=MAX_ANTICIPATED).contains(&(warm as usize)) {
            self.recent[0].take();
            self.span(name).inspect(|block| block.slice(0..warm as usize).prefetch());
        }
    }

    #[inline(always)]
    pub(super) fn stop_anticipating(&self) {
        self.recent.iter().for_each(|held| _ = held.take());
    }

    #[inline]
    fn span(&self, Name(name): Name) -> Option<SpanMut<'_>> {
        let memory = if name & THEIRS != 0 { self.incoming } else { self.outgoing.get()? };
        let (area, size) = (memory.bulk_size as usize, size(memory));
        let start = (name % THEIRS) as usize * size;
        // SAFETY: the blocks' area follows the bulk area and has the rest of the areas' room, and outlives this value.
        Some(
            unsafe { Span::new(memory.bulk.add(area), (AREAS - 1) * area) }
                .slice(start..start + size),
        )
    }
}

#[inline]
fn size(memory: Memory) -> usize {
    memory.max_payload().min(MAX_SIZE)
}

fn count(memory: Memory) -> usize {
    ((AREAS - 1) * memory.bulk_size as usize / size(memory)).min(MAX_BLOCKS)
}
