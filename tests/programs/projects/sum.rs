//! A user's program on the `mpi` crate.

use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let (world, mut sum) = (universe.world(), 0);
    world.all_reduce_into(&world.rank(), &mut sum, SystemOperation::sum());
    let version = mpi::environment::library_version().expect("the version is text");
    if world.rank() == 0 {
        println!("sum {sum} on {version}");
    }
}
