//! Ranks draw tickets from a counter in rank 0's memory, with no call on rank 0's side.

use tessera_mpi::{self as mpi, Communicator, Window, op};

const TICKETS: u64 = 1000;

#[mpi::main]
fn main(world: &Communicator) -> mpi::Result<()> {
    let mut counter = Window::<u64>::new(world, if world.rank() == 0 { 1 } else { 0 })?;

    let mut tickets = Vec::new();
    let epoch = counter.lock_shared(0)?;
    while let ticket @ ..TICKETS = epoch.fetch_and_update(0, 0, 1, op::Sum)? {
        tickets.push(ticket);
    }
    epoch.close()?;

    if let Some(mut drawn) = world.gather(0, &tickets)? {
        drawn.sort();
        assert!(drawn.iter().copied().eq(0..TICKETS));
        assert_eq!(counter.local()?[0], TICKETS + world.size() as u64);
        println!("each of {TICKETS} tickets was drawn once");
    }
    Ok(())
}
