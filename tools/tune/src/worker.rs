//! One rank of a measuring job. Parameters are fixed as MPI starts, so each setup is a job.

use std::time::Instant;

use tessera_mpi::{Communicator, Result, op};

use crate::cell::{Cell, Operation};
use crate::evidence::median;
use crate::perform::Buffers;

/// Starts the line with the number of ranks, the number on rank 0's host, and each cell's seconds.
pub const MARK: &str = "tessera_tune measured:";

const BATCH_SECONDS: f64 = 400e-6;
/// More than a communicator takes to set up its shared memory.
const OPENING_BARRIERS: usize = 32;

pub fn measure(world: &Communicator, cells: &[Cell]) -> Result<()> {
    let (size, hosts) = (world.size(), world.all_gather_value(&world.host_name()?)?);
    let is_near = |rank: &usize| hosts[*rank] == hosts[0];
    let near = (1..size).find(is_near).unwrap_or(1);
    let far = (1..size).find(|rank| !is_near(rank)).unwrap_or(size - 1);
    (0..OPENING_BARRIERS).try_for_each(|_| world.barrier())?;

    let mut buffers = Buffers::default();
    let mut line = format!("{MARK} {size} {}", (0..size).filter(is_near).count());
    for &cell in cells {
        let is_far = matches!(cell.operation, Operation::FarPingpong | Operation::FarStream);
        line +=
            &format!(" {:e}", time(world, &mut buffers, cell, if is_far { far } else { near })?);
    }
    if world.rank() == 0 {
        println!("{line}");
    }
    Ok(())
}

/// The slowest rank's seconds for one call.
fn time(world: &Communicator, buffers: &mut Buffers, cell: Cell, partner: usize) -> Result<f64> {
    let mut batch = |calls| -> Result<f64> {
        world.barrier()?;
        let start = Instant::now();
        buffers.perform(world, cell, calls, partner)?;
        Ok(world.all_reduce(start.elapsed().as_secs_f64(), op::Max)? / f64::from(calls))
    };
    // The first calls connect ranks and touch pages.
    batch(2)?;
    let estimate = batch(2)?;
    if estimate > 2.0 * BATCH_SECONDS {
        return Ok(estimate);
    }
    let calls = (BATCH_SECONDS / estimate).clamp(2.0, 1000.0) as u32;
    Ok(median(&[batch(calls)?, batch(calls)?, batch(calls)?]))
}
