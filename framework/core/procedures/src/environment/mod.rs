//! MPI's procedures for starting and ending, sessions, info objects, attributes and errors.

mod abi;
mod attributes;
mod errors;
mod extensions;
mod info;
mod inquiries;
mod session;
mod world;

pub use abi::*;
pub use attributes::*;
pub use errors::*;
pub use extensions::*;
pub use info::*;
pub use inquiries::*;
pub use session::*;
pub use world::*;
