//! The shared segments that `MPI_Alloc_mem` draws on, so that a window over its memory, or a long message
//! in it, needs no system call.
//!
//! Each holds a file descriptor, so there are only a few, and small allocations share one. An arena
//! is filled from its start, and used again once all that it gave out has been freed.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Release;

use rustix::mm::{Advice, madvise};
use tessera_engine::instance::HostSegment;
use tessera_engine::{BiasedMutex, library};
use tessera_sdk::{Segment, SegmentHandle};

use super::heap::{ALIGNMENT, check_available};
use super::owned::{Mapped, OwnedPages};

tessera_sdk::parameter! {
    /// How many shared segments MPI_Alloc_mem may hold, each with a file descriptor. Past them it
    /// gives private memory.
    static MPI_ALLOC_MEM_SEGMENTS: Integer = 32, level 4, range 0..=4096;
}

const SMALLEST: usize = 1 << 20;
/// For a program that allocates and frees in a loop, one empty arena of the smallest size is kept,
/// and one up to this size.
const LARGEST_KEPT: usize = 32 << 20;

static ARENAS: BiasedMutex<Vec<Arena>> = BiasedMutex::new(Vec::new());

struct Arena {
    pages: OwnedPages<Arc<HostSegment>>,
    used: usize,
    allocations: usize,
}

/// Shared memory, if other ranks could use it and there is some to be had.
pub fn allocate(size: usize, alignment: usize) -> Option<*mut u8> {
    let (size, alignment) = (size.max(1), alignment.max(ALIGNMENT));
    library::get().ok().filter(|library| library.job.local_size() > 1)?;
    let mut arenas = ARENAS.lock();
    // A small allocation would keep a large arena alive.
    let largest = SMALLEST.max(size.saturating_mul(2));
    let mut suitable = arenas.iter_mut().filter(|arena| arena.size() <= largest);
    if let Some(address) = suitable.find_map(|arena| arena.take(size, alignment)) {
        return Some(address);
    }
    if arenas.len() >= MPI_ALLOC_MEM_SEGMENTS.get() as usize {
        return None;
    }
    let len = check_available(size as u128 + alignment as u128).ok()?.max(SMALLEST);
    arenas.push(Arena::new(len)?);
    arenas.last_mut()?.take(size, alignment)
}

/// Takes back what [`allocate`] gave.
pub fn free(address: *mut u8) {
    let mut arenas = ARENAS.lock();
    let Some(arena) = arenas.iter_mut().find(|arena| arena.holds(address.addr(), 1)) else {
        return;
    };
    arena.allocations -= 1;
    if arena.allocations == 0 {
        arena.used = 0;
        let was_smallest = arena.size() == SMALLEST;
        let is_kept = |arena: &Arena| {
            arena.size() <= LARGEST_KEPT
                && (arena.holds(address.addr(), 1) || (arena.size() == SMALLEST) != was_smallest)
        };
        arenas.retain(|arena| arena.allocations > 0 || is_kept(arena));
    }
}

/// The segment in which all `size` bytes at `address` lie.
pub fn segment_around(address: usize, size: usize) -> Option<SegmentHandle> {
    ARENAS
        .lock()
        .iter()
        .find(|arena| arena.holds(address, size))
        .map(|arena| arena.pages.segment().handle())
}

impl Arena {
    fn new(len: usize) -> Option<Self> {
        HostSegment::find_allocations_by(segment_around);
        let pages = OwnedPages::new(Arc::new(HostSegment::create(len).ok()?), 0..len);
        let arena = Self { pages, used: 0, allocations: 0 };
        arena.sign_of_life().store(1, Release);
        Some(arena)
    }

    /// Its last byte, by which other processes that have mapped it know that it is still here.
    fn sign_of_life(&self) -> &AtomicU8 {
        // SAFETY: the byte lies within the segment, and is never given out.
        unsafe { AtomicU8::from_ptr(self.pages.segment().address().add(self.size() - 1)) }
    }

    fn size(&self) -> usize {
        self.pages.segment().size()
    }

    fn take(&mut self, size: usize, alignment: usize) -> Option<*mut u8> {
        let base = self.pages.segment().address();
        let address = (base.addr() + self.used).checked_next_multiple_of(alignment)?;
        if !self.holds(address, size) {
            return None;
        }
        self.used = address - base.addr() + size;
        self.allocations += 1;
        Some(base.with_addr(address))
    }

    fn holds(&self, address: usize, size: usize) -> bool {
        let end = address
            .checked_sub(self.pages.segment().address().addr())
            .and_then(|offset| offset.checked_add(size));
        end.is_some_and(|end| end < self.size())
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.sign_of_life().store(0, Release);
        // Other processes' mappings would keep its memory.
        // SAFETY: the program has freed all that lay there.
        _ = unsafe {
            madvise(self.pages.segment().address().cast(), self.size(), Advice::LinuxRemove)
        };
    }
}
