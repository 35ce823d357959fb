//! Times an 8-byte message and an 8-byte allreduce through this crate and through C, with the
//! `mpicc` and `mpirun` on `PATH`: `cargo bench -p tessera-mpi`.
//!
//! Where a job's ranks land matters more than the language does. So both run in the same jobs, in
//! short batches that take turns, and the result is the median of the batches' ratios.
#![allow(unsafe_code)]

use std::env;
use std::error::Error;
use std::ffi::c_long;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use libloading::Library;
use tessera_mpi::{self as mpi, Communicator, op};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
type Loop = fn(&Communicator, c_long) -> mpi::Result<()>;

const JOBS: usize = 5;
const BATCHES: usize = 500;
const ROUNDS: c_long = 1000;

/// Each loop, by the name of its twin in C, and the operations in one of its rounds.
const LOOPS: [(&str, Loop, f64); 2] =
    [("ping_pong", ping_pong, 2.0), ("all_reduce", all_reduce, 1.0)];

#[inline(never)]
fn ping_pong(world: &Communicator, rounds: c_long) -> mpi::Result<()> {
    let (rank, mut value) = (world.rank(), [1.0_f64]);
    for _ in 0..rounds {
        if rank == 0 {
            world.peer(1).send(&value)?;
        }
        world.peer(1 - rank).receive_into(&mut value).run()?;
        if rank == 1 {
            world.peer(0).send(&value)?;
        }
    }
    Ok(())
}

#[inline(never)]
fn all_reduce(world: &Communicator, rounds: c_long) -> mpi::Result<()> {
    for _ in 0..rounds {
        black_box(world.all_reduce(1.0_f64, op::Sum)?);
    }
    Ok(())
}

fn main() -> Result {
    let twins = Path::new(env!("CARGO_TARGET_TMPDIR")).join("overhead.so");
    if env::args().any(|argument| argument == "--as-rank") {
        mpi::run(|world| compare(world, &twins));
        return Ok(());
    }
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/overhead.c");
    succeed(Command::new("mpicc").args(["-O2", "-shared", "-fPIC", source, "-o"]).arg(&twins))?;
    println!("{:12}{:>10}{:>10}{:>10}", "", "C, ns", "Rust, ns", "Rust / C");
    for _ in 0..JOBS {
        succeed(
            Command::new("mpirun").args(["-n", "2"]).arg(env::current_exe()?).arg("--as-rank"),
        )?;
    }
    Ok(())
}

fn compare(world: &Communicator, twins: &Path) -> Result {
    // SAFETY: it is the library that `main` has built.
    let twins = unsafe { Library::new(twins) }?;
    for (name, in_rust, operations) in LOOPS {
        // SAFETY: this is the prototype of each loop.
        let in_c = *unsafe { twins.get::<extern "C" fn(c_long)>(name.as_bytes()) }?;
        let (mut times, mut ratios) = ([Vec::new(), Vec::new()], Vec::new());
        for batch in 0..BATCHES {
            for language in [batch % 2, 1 - batch % 2] {
                world.barrier()?;
                let start = Instant::now();
                match language {
                    0 => in_c(ROUNDS),
                    _ => in_rust(world, ROUNDS)?,
                }
                times[language]
                    .push(start.elapsed().as_nanos() as f64 / ROUNDS as f64 / operations);
            }
            ratios.push(times[1][batch] / times[0][batch]);
        }
        if world.rank() == 0 {
            let [c, rust] = times.map(median);
            println!("{name:12}{c:10.1}{rust:10.1}{:10.3}", median(ratios));
        }
    }
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn succeed(command: &mut Command) -> Result {
    let status = command.status().map_err(|cause| format!("cannot run {command:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
