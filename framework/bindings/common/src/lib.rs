//! What the generated entry points of every binary interface share: the conversion of arguments,
//! and the way into the engine and back.
//!
//! All that differs between interfaces is behind [`Abi`]. This crate knows procedures only as
//! rows of a table, for hooks.
//!
//! # Safety
//!
//! Every `unsafe fn` here has the same contract, which is MPI's with its user: a pointer is null, a
//! sentinel, or points to as much memory of the right type as the standard asks of that argument.
#![allow(clippy::missing_safety_doc)]

pub mod abi;
pub mod arrays;
pub mod attributes;
pub mod call;
pub mod callbacks;
pub mod codec;
pub mod contents;
pub mod exclusive;
mod exports;
mod fortran;
pub mod observed;
pub mod relay;
pub mod scalars;
pub mod statuses;
pub mod text;

pub use abi::{
    Abi, CAbi, Family, Fortran, PlainStatus, RawStatus, Sentinel, is_allocated, is_tool,
};
pub use exports::unsupported;
pub use fortran::{TypeTable, predefined};

#[cfg(not(target_pointer_width = "64"))]
compile_error!("the bindings take MPI_Aint to be 64 bits wide");

/// An argument that the user passed by address.
pub type Pointer = *mut std::ffi::c_void;

/// The names that generated code uses.
pub mod prelude {
    pub use std::cell::Cell;
    pub use std::ffi::c_int;

    pub use tessera_arguments::*;
    pub use tessera_sdk::Result;

    pub use crate::attributes::Width;
    pub use crate::call::Blame;
    pub use crate::callbacks::Function;
    pub use crate::codec::*;
    pub use crate::fortran::Section;
    pub use crate::observed::{self, Dialect, Site, Words};
    pub use crate::text::Chars;
    pub use crate::{Fortran, Pointer, Sentinel};
    pub use crate::{
        arrays, attributes, call, callbacks, contents, relay, scalars, statuses, text,
    };
}
