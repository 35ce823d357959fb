//! Rank 1 leaves with an error while it has a window, which rank 0 never frees.

use tessera_mpi::{self as mpi, Communicator, Window};

#[mpi::main]
fn main(world: &Communicator) -> mpi::Result<()> {
    let _window = Window::<u8>::new(world, 1)?;
    if world.rank() == 1 {
        world.peer(7).send(&[1])?;
    }
    world.barrier()
}
