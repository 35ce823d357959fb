//! Collective algorithms over point-to-point messages, shared by the coll components. It does not
//! know which to choose.
//!
//! Each opens with its cost for `p` ranks and `n` bytes: `α` for a message, `β` for a byte sent and
//! `γ` for a byte reduced. Where ranks exchange blocks, `n` is the size of one. An algorithm takes
//! any number of ranks and keeps rank order in a reduction, unless it says otherwise.
#![forbid(unsafe_code)]

pub mod allgather;
pub mod allreduce;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
pub mod gather;
mod halving;
mod packed;
mod pieces;
pub mod reduce;
pub mod reduce_scatter;
mod reduction;
pub mod scan;
pub mod scatter;
mod team;
mod tree;

pub use packed::Packed;
pub use reduction::Reduction;
pub use team::{Team, Tuning};
