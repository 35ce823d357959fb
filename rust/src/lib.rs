#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod blocks;
mod buffer;
mod call;
mod collectives;
mod communicator;
mod error;
mod fault;
mod file;
mod instance;
mod job;
pub mod op;
pub mod partitioned;
mod peer;
mod plain;
pub mod raw;
mod reduction;
mod request;
mod session;
mod status;
mod testing;
mod topology;
mod values;
mod window;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use blocks::Blocks;
pub use buffer::{Buffer, BufferMut};
pub use call::{Call, Outcome};
pub use communicator::Communicator;
pub use error::{Error, ErrorKind, Result};
pub use file::File;
pub use job::{library_version, run};
pub use peer::Peer;
pub use plain::Plain;
pub use request::{Persistent, Request, Scope, scope, wait_any};
pub use session::Session;
pub use status::Status;
/// Makes a struct [`Plain`](trait@Plain). It must be `#[repr(C)]` and `Copy`, with plain fields and
/// no padding, or it does not compile.
pub use tessera_mpi_macros::Plain;
/// Gives `main` the communicator of all ranks, by way of [`run`]. The function may be `async`.
///
/// ```
/// use tessera_mpi::{self as mpi, Communicator};
///
/// #[mpi::main]
/// fn main(world: &Communicator) -> mpi::Result<()> {
///     world.barrier()
/// }
/// ```
pub use tessera_mpi_macros::main;
/// Makes a test that runs on several ranks under plain `cargo test`, with the `mpirun` on `PATH`.
///
/// The function is as for [`main`]. The test fails if any rank does, and shows the job's output.
///
/// | Option | Default | Meaning |
/// |---|---|---|
/// | `ranks` | 2 | The number of ranks, or an array of numbers to run with in turn |
/// | `timeout` | 60 | The seconds after which a job is ended |
///
/// ```
/// use tessera_mpi::{self as mpi, Communicator, op};
///
/// #[mpi::test(ranks = [1, 4])]
/// fn every_rank_is_counted(world: &Communicator) -> mpi::Result<()> {
///     assert_eq!(world.all_reduce(1, op::Sum)?, world.size());
///     Ok(())
/// }
/// ```
pub use tessera_mpi_macros::test;
pub use topology::{Graph, Grid};
pub use window::{Epoch, Local, Window};

#[doc(hidden)]
pub mod for_macros {
    pub use pollster::block_on;

    pub use crate::testing::run_test;
}

/// Nothing under these locks unwinds, so there is no poison to heed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
