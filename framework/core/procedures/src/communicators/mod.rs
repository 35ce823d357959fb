//! MPI's procedures on groups, communicators and topologies.
//!
//! They check arguments and apply MPI's rules. The exchanges that make a communicator are the
//! engine's.

mod communicator;
mod creation;
mod faults;
mod group;
mod hints;
mod inter;
mod resources;
mod topology;

pub use communicator::*;
pub use creation::*;
pub use faults::*;
pub use group::*;
pub use hints::*;
pub use inter::*;
pub use resources::*;
pub use topology::*;

use tessera_arguments::constants::UNDEFINED;
use tessera_sdk::{Error, Result, error};

/// Checks that `rank`, the value of `argument`, is one of `size`.
#[inline(always)]
fn check_rank(argument: &str, rank: i32, size: usize) -> Result<usize> {
    #[cold]
    fn outside(argument: &str, rank: i32, size: usize) -> Error {
        error!(RANK, "{argument} is {rank}, but there are {size} ranks")
    }
    if (rank as usize) < size { Ok(rank as usize) } else { Err(outside(argument, rank, size)) }
}

fn rank_or_undefined(rank: Option<usize>) -> i32 {
    rank.map_or(UNDEFINED, |rank| rank as i32)
}
