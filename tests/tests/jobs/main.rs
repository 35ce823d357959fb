//! Tests that run real jobs, one module for each area of `tests/programs`.
mod coll_sm;
mod communicator;
mod datatype;
mod environment;
mod io;
mod messaging;
mod rma;
mod transport;
