//! The collective procedures, and reduction operations. It knows no algorithm.
//!
//! Each family checks its arguments once, into a `Collective`. The blocking procedure runs that,
//! the nonblocking one starts it, and the persistent one prepares it.

mod allgather;
mod alltoall;
mod barrier;
mod bcast;
mod collective;
mod gather;
mod neighbor_allgather;
mod neighbor_alltoall;
mod operations;
mod persistent;
mod reduce;
mod reduce_scatter;
mod scan;
mod scatter;
mod segments;
mod side;
mod staging;

pub use allgather::*;
pub use alltoall::*;
pub use barrier::*;
pub use bcast::*;
pub use gather::*;
pub use neighbor_allgather::*;
pub use neighbor_alltoall::*;
pub use operations::*;
pub use reduce::*;
pub use reduce_scatter::*;
pub use scan::*;
pub use scatter::*;
