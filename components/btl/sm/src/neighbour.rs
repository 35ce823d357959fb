//! Direct copies between two processes of one job, by cross-memory attach or through a
//! [mapping](crate::allocations).

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_cross_memory::huge_pages::{self, Outcome};
use tessera_cross_memory::{Direction, Token, foreign, to_write};
use tessera_sdk::btl::Neighbour;
use tessera_sdk::{Span, SpanMut};

use crate::allocations::Mappings;
use crate::endpoint::Link;

tessera_sdk::parameter! {
    /// Whether a process may copy a long message straight from or to its peer's memory, by
    /// cross-memory attach. If not, both must take part, if only by their helper threads.
    static CROSS_MEMORY: Flag = true, level 4;
    /// Whether a process maps its peers' memory from MPI_Alloc_mem, to copy long messages with no system
    /// call. What it has copied then counts in its resident size too.
    static MAP_ALLOCATIONS: Flag = true, level 5;
    /// How much must pass through 2 MiB of long messages' buffers before the kernel is asked to put a
    /// huge page behind them. Zero never asks.
    // Moving to a huge page takes about as long as sending this much.
    static HUGE_PAGE_AFTER: Size = 8 << 20, level 6, range 0..=1 << 40;
}

tessera_sdk::metric! {
    /// Bytes that this process has copied straight from or to another's memory.
    static BYTES_COPIED_DIRECTLY: Counter;
    /// Those of them that it has copied through a mapping.
    static BYTES_COPIED_BY_MAPPING: Counter;
}

/// Past this many huge pages their counts start again.
const MOST_COUNTED: usize = 4096;
/// How much longer each further request for one huge page is put off. The memory may have been freed
/// and its address used again.
const RESPITE: usize = 16;

pub struct Attachment {
    link: Rc<Link>,
    /// The other process's id, once it is known whether this one may attach to it.
    process: OnceCell<Option<i32>>,
    mappings: Mappings,
}

/// How much has passed through each huge page's worth of memory, by its start.
#[derive(Default)]
pub struct Usage(RefCell<FxHashMap<usize, Count>>);

struct Count {
    bytes: usize,
    due_at: usize,
}

impl Attachment {
    pub fn new(link: Rc<Link>) -> Self {
        if CROSS_MEMORY.get() {
            link.fastbox.offer_token(Token::own());
        }
        // The other process maps the notes when it hears of this one.
        link.fastbox.notify();
        Self { link, process: OnceCell::new(), mappings: Mappings::default() }
    }

    fn process(&self) -> Option<i32> {
        if self.process.get().is_none() && CROSS_MEMORY.get() {
            _ = self.process.set(self.link.inlet()?.fastbox.token()?.verify());
        }
        *self.process.get()?
    }

    fn copy(&self, direction: Direction, local: SpanMut<'_>, address: usize) -> bool {
        let remote = [foreign(address, local.len())];
        let attach =
            |process| tessera_cross_memory::copy(process, direction, &[local], &remote).ok();
        let is_copied = self.copy_by_mapping(direction, local, address)
            || self.process().and_then(attach).is_some();
        if is_copied {
            BYTES_COPIED_DIRECTLY.add(local.len() as u64);
        }
        is_copied
    }

    fn copy_by_mapping(&self, direction: Direction, local: SpanMut<'_>, address: usize) -> bool {
        let Some(inlet) = self.link.inlet() else { return false };
        let (host, theirs) = (self.link.transport().host, inlet.fastbox.allocations());
        self.mappings.with_bytes(host, theirs, (address, local.len()), |remote| {
            match direction {
                Direction::Read => local.copy_from(remote),
                Direction::Write => remote.copy_from(local),
            }
            BYTES_COPIED_BY_MAPPING.add(local.len() as u64);
        })
    }
}

// SAFETY: the notes are those of two fastboxes, which a link within a job keeps mapped.
#[allow(unsafe_code)]
unsafe impl Neighbour for Attachment {
    fn own_notes(&self) -> SpanMut<'_> {
        self.link.fastbox.notes()
    }

    fn their_notes(&self) -> Option<SpanMut<'_>> {
        Some(self.link.inlet()?.fastbox.notes())
    }

    fn read(&self, room: SpanMut<'_>, address: usize) -> bool {
        self.copy(Direction::Read, room, address)
    }

    fn write(&self, data: Span<'_>, address: usize) -> bool {
        self.copy(Direction::Write, to_write(data), address)
    }

    fn note_use(&self, buffer: Span<'_>) -> bool {
        let transport = self.link.transport();
        match transport.host.allocation_around(buffer.address().addr(), buffer.len()) {
            Some(segment) => {
                MAP_ALLOCATIONS.get()
                    && self.link.fastbox.allocations().add(transport.host, &segment)
            }
            None => self.process().is_some() && transport.usage.count(buffer),
        }
    }
}

impl Usage {
    /// Says whether any of `buffer` has now moved to a huge page.
    fn count(&self, buffer: Span<'_>) -> bool {
        let (counts, size) = (&mut *self.0.borrow_mut(), huge_pages::size());
        let first_due @ 1.. = HUGE_PAGE_AFTER.get() else { return false };
        if counts.len() > MOST_COUNTED {
            counts.clear();
        }
        let (start, end) = (buffer.address().addr(), buffer.address().addr() + buffer.len());
        let mut has_moved = false;
        for page in (start - start % size..end).step_by(size) {
            let count = counts.entry(page).or_insert(Count { bytes: 0, due_at: first_due });
            count.bytes += end.min(page + size) - start.max(page);
            if count.bytes >= count.due_at {
                let outcome = huge_pages::request(page);
                has_moved |= outcome == Outcome::Moved;
                let respite = if outcome == Outcome::Busy { 2 } else { RESPITE };
                count.due_at = count.due_at.saturating_mul(respite);
            }
        }
        has_moved
    }
}
