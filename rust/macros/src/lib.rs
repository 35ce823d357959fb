//! The procedural macros behind `tessera-mpi`, which documents them.
#![forbid(unsafe_code)]

mod entry;
mod plain;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

#[proc_macro_attribute]
pub fn main(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = parse_macro_input!(function);
    entry::main(options.into(), function).unwrap_or_else(Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = parse_macro_input!(function);
    entry::test(options.into(), function).unwrap_or_else(Error::into_compile_error).into()
}

#[proc_macro_derive(Plain)]
pub fn derive_plain(item: TokenStream) -> TokenStream {
    plain::derive(&parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}
