//! The arithmetic of the predefined reductions.
//!
//! A [`Kernel`] applies one operator to arrays of one machine type, with the results that C would
//! give. The crate knows nothing of datatypes, nor of which pairings the standard allows.

mod foreign;
mod kernel;
mod location;
mod operators;
mod selection;
mod vector;

pub use kernel::Kernel;
