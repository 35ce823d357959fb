//! The crate's behaviour in real jobs, on whichever MPI has its `mpirun` on `PATH`.
#![allow(clippy::unwrap_used, reason = "what the tests share may fail as they do")]

mod allocations;
mod collectives;
mod communicators;
mod endings;
mod files;
mod futures;
mod messages;
mod requests;
mod windows;

use std::fmt::Debug;

use tessera_mpi::{Communicator, ErrorKind, Peer, Plain, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Plain)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    id: u32,
}

/// The next rank round a ring, and the one before.
fn ring(world: &Communicator) -> (Peer<'_>, Peer<'_>) {
    let (rank, size) = (world.rank(), world.size());
    (world.peer((rank + 1) % size), world.peer((rank + size - 1) % size))
}

#[track_caller]
fn fails(result: Result<impl Debug>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(text),
        "{:?}: {error}",
        error.kind()
    );
}
