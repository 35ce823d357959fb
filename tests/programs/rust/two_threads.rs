//! Makes a call on the first thread, and then the same call on a second.

use tessera_mpi::{self as mpi, Communicator};

#[mpi::main]
fn main(world: &Communicator) -> mpi::Result<()> {
    let own = world.duplicate()?;
    own.barrier()?;
    std::thread::spawn(move || own.barrier()).join().unwrap()
}
