//! What `hook/check` and `hook/profile` record in each rank, and `tessera_report` reads.
#![forbid(unsafe_code)]

pub mod check;
pub mod profile;
