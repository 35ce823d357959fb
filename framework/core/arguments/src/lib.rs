//! The types in which the bindings hand arguments to MPI's procedures.
//!
//! Values are always those of the standard ABI. This crate knows no binary interface, and nothing
//! of the objects that handles name.

mod address;
mod attribute;
mod callbacks;
mod deferred;
mod handles;
mod status;

pub use address::Address;
pub use attribute::Attribute;
pub use callbacks::*;
pub use deferred::{Array, AtRoot, Later, List, OutArray, ReadArray, RequestSlot, WriteArray};
pub use handles::*;
pub use status::Status;

/// MPI's constants and predefined handles without the `MPI_` prefix. `MPI_2INT` is `TWO_INT`.
///
/// `DISTRIBUTE_DFLT_DARG` alone differs from the standard ABI: it is negated.
pub mod constants {
    use crate::handles::*;

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// Which form of a procedure the program called, for the few whose results depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Twin {
    /// The one that takes `int` counts.
    Int,
    /// The large-count one, whose name ends in `_c`.
    Large,
}
