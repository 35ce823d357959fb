//! A scratch never shows memory as the allocator gave it.
// That feature brings an allocator of its own.
#![cfg(not(feature = "bundled"))]
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use tessera_sdk::{Buffer, Result, Scratch};

const UNINITIALISED: u8 = 0xa5;

/// Marks all memory that need not be zeroed.
struct Marking;

#[global_allocator]
static ALLOCATOR: Marking = Marking;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Marking {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller vouches for the layout, and the block is that large.
        unsafe {
            let block = System.alloc(layout);
            if !block.is_null() {
                block.write_bytes(UNINITIALISED, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is the system's.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn a_scratch_is_zeroed_once_and_then_holds_what_was_written() -> Result<()> {
    let content = |scratch: &Scratch| scratch.buffer().contiguous().expect("bytes").to_vec();
    for len in [1, 100, 70_000] {
        let first = Scratch::bytes(len)?;
        assert_eq!(content(&first), vec![0; len]);
        first.buffer().copy_from(&Buffer::of(&vec![7_u8; len]))?;
        drop(first);

        let (again, beside) = (Scratch::bytes(len)?, Scratch::bytes(len)?);
        assert_eq!((content(&again), content(&beside)), (vec![7; len], vec![0; len]));
    }
    let too_large_to_keep = Scratch::bytes(33 << 20)?;
    assert!(!content(&too_large_to_keep).contains(&UNINITIALISED));
    Ok(())
}
