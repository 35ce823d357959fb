//! The one description of MPI's procedures and constants, and the generators that read it.
//!
//! The description is the text in `table/`. From it come the headers, Fortran modules and entry
//! points of every binary interface, the signature of each procedure's body, and what hooks are told.
//! This crate runs at build time only, and knows nothing of how a procedure does its work.
#![forbid(unsafe_code)]

mod body;
mod constants;
mod descriptions;
mod entry;
mod fortran;
mod header;
mod interface;
mod kind;
mod library;
mod parse;
mod procedure;
mod rust;
mod translation;

pub use body::signature;
pub use constants::{Constant, Constants};
pub use descriptions::descriptions;
pub use entry::Language;
pub use fortran::{fortran_extensions_include, fortran_include, fortran_modules};
pub use header::{extensions_header, header, prototype};
pub use interface::Interface;
pub use kind::Kind;
pub use library::build_library;
pub use parse::{extensions, procedures};
pub use procedure::{Parameter, Procedure, Twin};
pub use rust::rust_declarations;
