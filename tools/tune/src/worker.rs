//! One rank of a measuring job. Parameters are fixed as MPI starts, so each setup is a job.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use crate::cell::{Cell, Operation};
use crate::evidence::median;
use crate::mpi::Mpi;

/// Starts the line with the number of ranks, the number on rank 0's host, and each cell's seconds.
pub const MARK: &str = "tessera_tune measured:";

const BATCH_SECONDS: f64 = 400e-6;
/// More than a communicator takes to set up its shared memory.
const OPENING_BARRIERS: usize = 32;

pub fn measure(prefix: &Path, cells: &[Cell]) -> Result<()> {
    let mut mpi = Mpi::start(&prefix.join("lib/libmpi_abi.so.1"))?;
    let hosts = mpi.hosts();
    let is_near = |rank: &i32| hosts[*rank as usize] == hosts[0];
    let near = (1..mpi.size).find(is_near).unwrap_or(1);
    let far = (1..mpi.size).find(|rank| !is_near(rank)).unwrap_or(mpi.size - 1);
    (0..OPENING_BARRIERS).for_each(|_| mpi.barrier());

    let mut line = format!("{MARK} {} {}", mpi.size, (0..mpi.size).filter(is_near).count());
    for &cell in cells {
        let is_far = matches!(cell.operation, Operation::FarPingpong | Operation::FarStream);
        line += &format!(" {:e}", time(&mut mpi, cell, if is_far { far } else { near }));
    }
    if mpi.rank == 0 {
        println!("{line}");
    }
    mpi.finish();
    Ok(())
}

/// The slowest rank's seconds for one call.
fn time(mpi: &mut Mpi, cell: Cell, partner: i32) -> f64 {
    let mut batch = |calls| {
        mpi.barrier();
        let start = Instant::now();
        mpi.perform(cell, calls, partner);
        mpi.greatest(start.elapsed().as_secs_f64()) / f64::from(calls)
    };
    // The first calls connect ranks and touch pages.
    batch(2);
    let estimate = batch(2);
    if estimate > 2.0 * BATCH_SECONDS {
        return estimate;
    }
    let calls = (BATCH_SECONDS / estimate).clamp(2.0, 1000.0) as i32;
    median(&[(); 3].map(|()| batch(calls)))
}
