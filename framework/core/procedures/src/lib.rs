//! One Rust function for each MPI procedure, in a module for each area.
//!
//! A function checks its arguments and applies MPI's rules, with the engine's objects. It knows no
//! binary interface and no particular component. The generated entry points call it by its name.

mod collectives;
mod communicators;
mod datatypes;
mod dynamic;
mod environment;
mod files;
mod introspection;
mod messaging;
mod windows;

pub use collectives::*;
pub use communicators::*;
pub use datatypes::*;
pub use dynamic::*;
pub use environment::*;
pub use files::*;
pub use introspection::*;
pub use messaging::*;
pub use windows::*;

/// Errors, `MPI_PROC_NULL` and buffers that take more than one copy go here, so that other calls keep
/// nothing for them.
#[cold]
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}
