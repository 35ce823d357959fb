//! One-sided procedures, and the memory that MPI allocates for them.
//!
//! This module provides a window's memory, chooses its osc component, and checks every argument and
//! epoch. It copies to and from mapped memory where the component allows that. It knows no other
//! way to move data, nor how a lock is granted.

mod accumulate;
mod active;
mod create;
mod direct;
mod epoch;
mod explain;
mod hints;
mod members;
mod memory;
mod notices;
mod passive;
mod properties;
mod selection;
mod staging;
mod transfer;
mod window;

pub use accumulate::*;
pub use active::*;
pub use create::*;
pub use memory::{alloc_mem, free_mem};
pub use passive::*;
pub use properties::*;
pub use transfer::*;
pub use window::Window;
