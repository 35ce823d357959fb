//! MPI's files: the object, its views and data representations, and every procedure that takes one.
//!
//! All forms of read and write become one [`access::Access`], and reach an io component as a buffer
//! and a list of places. The module makes no system call, and knows no particular component.

mod access;
mod call;
mod components;
mod file;
mod mode;
mod pattern;
mod procedures;
mod representation;
mod staging;
mod tiling;
mod view;

pub use components::component_for;
pub use file::File;
pub use procedures::*;
