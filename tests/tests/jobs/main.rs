//! Tests that run real jobs, one module for each area of `tests/programs`.
#![allow(clippy::unwrap_used, reason = "what the tests share may fail as they do")]
mod abi;
mod cluster;
mod coll;
mod coll_reproducible;
mod coll_sm;
mod communicator;
mod datatype;
mod dynamic;
mod environment;
mod fortran;
mod hang;
mod io;
mod launch;
mod messaging;
mod other_abis;
mod parameters;
mod projects;
mod rma;
mod selection;
mod tool;
mod transport;
