//! The allocator of the library and of the components that are built with it.
//!
//! A call that makes a request, a datatype or a task takes a few small blocks, and soon gives them
//! back. The C library spends about 130 instructions on each. So a thread keeps a few blocks of each
//! size that it has freed, which are still the C library's own.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

use crate::current_thread;

const ALIGNMENT: usize = 16;
/// Sizes rise from this in steps of the alignment, as glibc's do, so that rounding up costs nothing.
const SMALLEST: usize = 24;
const LARGEST: usize = SMALLEST + (CLASSES - 1) * ALIGNMENT;
const CLASSES: usize = 128;
const BLOCKS_PER_CLASS: u8 = 8;
/// A thread that finds its cache taken goes to the C library.
const CACHES: usize = 32;
const NOBODY: usize = 0;

#[cfg(not(test))]
#[global_allocator]
static ALLOCATOR: Allocator = Allocator::new();

struct Allocator([Cache; CACHES]);

/// Only its owner uses it. It passes to a later thread that has the same number.
#[repr(C, align(64))]
struct Cache {
    owner: AtomicUsize,
    lengths: [AtomicU8; CLASSES],
    /// The first word of a block points to the next.
    firsts: [AtomicPtr<u8>; CLASSES],
}

impl Allocator {
    const fn new() -> Self {
        // SAFETY: those are integers and null pointers.
        unsafe { std::mem::zeroed() }
    }

    /// The cache that this thread may own. Threads' numbers lie whole pages apart.
    #[inline(always)]
    fn cache_of(&self, thread: usize) -> &Cache {
        &self.0[thread / 4096 % CACHES]
    }

    #[inline(always)]
    fn own_cache(&self) -> Option<&Cache> {
        let thread = current_thread();
        Some(self.cache_of(thread)).filter(|cache| cache.owner.load(Relaxed) == thread)
    }

    #[cold]
    #[inline(never)]
    fn allocate_anew(&self, class: usize) -> *mut u8 {
        let thread = current_thread();
        let owner = &self.cache_of(thread).owner;
        if owner.load(Relaxed) == NOBODY {
            _ = owner.compare_exchange(NOBODY, thread, Relaxed, Relaxed);
        }
        // SAFETY: the size is not zero.
        unsafe { System.alloc(layout_of(class)) }
    }
}

impl Cache {
    #[inline(always)]
    fn take(&self, class: usize) -> Option<*mut u8> {
        let block = Some(self.firsts[class].load(Relaxed)).filter(|block| !block.is_null())?;
        // SAFETY: `keep` has written that word.
        self.firsts[class].store(unsafe { block.cast::<*mut u8>().read() }, Relaxed);
        self.lengths[class].store(self.lengths[class].load(Relaxed) - 1, Relaxed);
        Some(block)
    }

    /// Says whether there was room.
    ///
    /// # Safety
    /// The block is of that class, and nobody uses it any more.
    #[inline(always)]
    unsafe fn keep(&self, class: usize, block: *mut u8) -> bool {
        let length = self.lengths[class].load(Relaxed);
        if length >= BLOCKS_PER_CLASS {
            return false;
        }
        self.lengths[class].store(length + 1, Relaxed);
        // SAFETY: every block has room for an aligned word.
        unsafe { block.cast::<*mut u8>().write(self.firsts[class].load(Relaxed)) };
        // In this order a child of `fork` finds a whole list.
        self.firsts[class].store(block, Release);
        true
    }
}

// SAFETY: every block is the system's, with the layout of its class if it has one.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_of(layout) else {
            // SAFETY: the caller vouches for the layout.
            return unsafe { System.alloc(layout) };
        };
        let kept = self.own_cache().and_then(|cache| cache.take(class));
        kept.unwrap_or_else(|| self.allocate_anew(class))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let cache = class_of(layout).zip(self.own_cache());
        // SAFETY: the caller gives up a block that was allocated with this layout.
        unsafe {
            if !cache.is_some_and(|(class, cache)| cache.keep(class, block)) {
                System.dealloc(block, rounded(layout));
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout, and a block is that large.
        unsafe {
            if class_of(layout).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and for both layouts.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            match (class_of(old), class_of(new)) {
                (None, None) => return System.realloc(block, old, size),
                (from, to) if from == to => return block,
                _ => {}
            }
            let moved = self.alloc(new);
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, old.size().min(size));
                self.dealloc(block, old);
            }
            moved
        }
    }
}

#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    let is_kept = layout.size() <= LARGEST && layout.align() <= ALIGNMENT;
    is_kept.then(|| layout.size().saturating_sub(SMALLEST).div_ceil(ALIGNMENT))
}

#[inline(always)]
fn layout_of(class: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked(SMALLEST + class * ALIGNMENT, ALIGNMENT) }
}

#[inline(always)]
fn rounded(layout: Layout) -> Layout {
    class_of(layout).map_or(layout, layout_of)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(size: usize) -> Layout {
        Layout::from_size_align(size, 1).expect("a small size")
    }

    #[test]
    fn every_size_fits_its_class() {
        for size in 1..=LARGEST {
            let room = rounded(bytes(size)).size();
            assert!(size <= room && room < size + SMALLEST && room <= LARGEST);
        }
        assert_eq!(class_of(bytes(LARGEST + 1)), None);
        assert_eq!(class_of(Layout::from_size_align(64, 64).expect("a cache line")), None);
    }

    #[test]
    fn a_few_freed_blocks_are_used_again_and_can_be_zeroed() {
        static ALLOCATOR: Allocator = Allocator::new();
        let (layout, kept) = (bytes(100), usize::from(BLOCKS_PER_CLASS));
        // SAFETY: each block is used within its layout, and freed once.
        unsafe {
            let blocks = Vec::from_iter((0..2 * kept).map(|_| ALLOCATOR.alloc(layout)));
            for &block in &blocks {
                block.write_bytes(7, layout.size());
                ALLOCATOR.dealloc(block, layout);
            }
            for &expected in blocks[..kept].iter().rev() {
                let block = ALLOCATOR.alloc_zeroed(layout);
                assert_eq!(block, expected);
                assert_eq!(*block.cast::<[u8; 100]>(), [0; 100]);
            }
        }
        let class = class_of(layout).expect("a small block");
        assert_eq!(ALLOCATOR.own_cache().and_then(|cache| cache.take(class)), None);
    }

    #[test]
    fn more_threads_than_caches_keep_their_data_as_blocks_grow_and_shrink() {
        static ALLOCATOR: Allocator = Allocator::new();
        let work = |mark: u8| {
            // SAFETY: the block is used within its layout of the moment, and freed once.
            unsafe {
                let (mut block, mut size) = (ALLOCATOR.alloc(bytes(1)), 1);
                for next in (1..500).map(|step| 1 + step * step % (2 * LARGEST)) {
                    block.write_bytes(mark, size);
                    block = ALLOCATOR.realloc(block, bytes(size), next);
                    let data = std::slice::from_raw_parts(block, size.min(next));
                    assert!(data.iter().all(|&byte| byte == mark));
                    size = next;
                }
                ALLOCATOR.dealloc(block, bytes(size));
            }
        };
        std::thread::scope(|scope| {
            (0..2 * CACHES as u8).for_each(|mark| _ = scope.spawn(move || work(mark)));
        });
    }
}
