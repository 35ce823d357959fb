//! Blocking calls on slices allocate nothing.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tessera_mpi::{self as mpi, Blocks, Communicator, Result, op};

use crate::Particle;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller has the same duties.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller has the same duties.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[mpi::test]
fn blocking_calls_on_slices_allocate_nothing(world: &Communicator) -> Result<()> {
    let (other, mut particles) = (world.peer(1 - world.rank()), [Particle::default(); 4]);
    let mut blocks = Blocks::new([0; 3], [1, 2])?;
    let mut round = || -> Result<usize> {
        let before = ALLOCATIONS.get();
        match world.rank() {
            0 => other.send(&particles)?,
            _ => _ = other.receive_into(&mut particles).run()?,
        }
        world.all_reduce(1.5, op::Sum)?;
        world.broadcast_into(0, &mut particles).run()?;
        world.all_gather_into(&[7, 8][..=world.rank()], &mut blocks).run()?;
        world.barrier()?;
        Ok(ALLOCATIONS.get() - before)
    };
    assert!(round()? > 0, "the first round looks up the functions' names");
    assert_eq!(round()?, 0);
    Ok(())
}
