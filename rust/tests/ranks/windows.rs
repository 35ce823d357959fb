use std::mem;

use tessera_mpi::{self as mpi, Communicator, ErrorKind, Plain, Result, Window, op};

use crate::fails;

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C, align(256))]
struct Line([u64; 32]);

#[mpi::test(ranks = [1, 3])]
fn puts_and_gets_reach_aligned_elements(world: &Communicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (next, mut window) = ((rank + 1) % size, Window::<Line>::new(world, rank + 1)?);
    assert_eq!((window.len_at(next), window.len_at(size)), (Some(next + 1), None));
    assert!(window.local()?.as_ptr().is_aligned());
    assert_eq!(*window.local()?, vec![Line([0; 32]); rank + 1]);

    window.fence()?.put(next, next, &[Line([next as u64 + 1; 32])])?;
    assert_eq!(window.local()?[rank], Line([rank as u64 + 1; 32]));
    window.local()?[0].0[0] = 99;
    let mut first = [Line([0; 32])];
    window.fence()?.get(next, 0, &mut first)?;
    assert_eq!(first[0].0[0], 99);
    Ok(())
}

#[mpi::test(ranks = 3)]
fn no_update_is_lost(world: &Communicator) -> Result<()> {
    let mut window = Window::<i64>::new(world, 3)?;
    for _ in 0..10 {
        if world.rank() == 0 {
            window.local()?[0] += 1;
        } else {
            let (epoch, mut value) = (window.lock(0)?, [0]);
            epoch.get(0, 0, &mut value)?;
            epoch.put(0, 0, &[value[0] + 1])?;
        }
        let epoch = window.lock_all()?;
        epoch.update(0, 1, &[2], op::Sum)?;
        let mut seen = 0;
        while let found = epoch.compare_and_swap(0, 2, seen, seen + 3)?
            && found != seen
        {
            seen = found;
        }
    }
    let mut totals = [0; 3];
    window.fence()?.get(0, 0, &mut totals)?;
    assert_eq!(totals, [30, 60, 90]);

    let mut pairs = Window::<[f32; 2]>::new(world, 1)?;
    let (epoch, own) = (pairs.lock_shared(world.rank())?, world.rank());
    assert_eq!(epoch.fetch_and_update(own, 0, [1.0, 2.0], op::Replace)?, [0.0; 2]);
    assert_eq!(epoch.fetch_and_update(own, 0, [0.0; 2], op::Replace)?, [1.0, 2.0]);
    Ok(())
}

#[mpi::test]
fn nothing_is_reached_outside_a_window_or_its_epoch(world: &Communicator) -> Result<()> {
    if world.rank() == 1 {
        return Window::<u8>::new(world, 20).map(drop);
    }
    let mut window = Window::<u64>::new(world, 20)?;
    fails(window.lock(2), ErrorKind::Argument, "there is no rank 2");
    let epoch = window.lock(1)?;
    fails(
        epoch.put(1, 1, &[1, 2]),
        ErrorKind::Argument,
        "rank 1 has 2 elements, so 1..3 is outside",
    );
    fails(epoch.get(1, usize::MAX, &mut [0]), ErrorKind::Argument, "outside");
    fails(epoch.put(0, 0, &[1]), ErrorKind::Epoch, "this epoch is on rank 1");
    epoch.close()
}

#[mpi::test]
fn a_forgotten_epoch_is_an_error_and_still_completes(world: &Communicator) -> Result<()> {
    let mut window = Window::<u8>::new(world, 1 << 20)?;
    let epoch = window.fence()?;
    epoch.put(1 - world.rank(), 0, &vec![1; 1 << 20])?;
    mem::forget(epoch);
    fails(window.local(), ErrorKind::Epoch, "forgotten");
    Ok(())
}
