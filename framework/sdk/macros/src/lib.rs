//! The procedural macros behind `tessera-sdk`. They expand to paths inside that crate, and serve it
//! alone.

mod interface;
mod plain;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Lets a trait `X` cross a library boundary.
///
/// It adds `XVtable`, a `#[repr(C)]` table of `extern "C"` functions, and `XHandle`, a counted
/// reference to any implementation, with the trait's methods.
#[proc_macro_attribute]
pub fn interface(_: TokenStream, item: TokenStream) -> TokenStream {
    interface::expand(&parse_macro_input!(item))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Gives a struct a C layout, so that it crosses a library boundary as it is.
#[proc_macro_attribute]
pub fn plain(_: TokenStream, item: TokenStream) -> TokenStream {
    plain::expand(&parse_macro_input!(item)).into()
}
