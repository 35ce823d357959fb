//! `#[main]` and `#[test]`, which wrap a function that takes the world communicator.

use std::mem;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::{Error, Expr, ItemFn, Result, Visibility, parse_quote};

pub fn main(options: TokenStream, function: ItemFn) -> Result<TokenStream> {
    if !options.is_empty() {
        return Err(Error::new_spanned(options, "this attribute takes no options"));
    }
    wrap(function, |body| quote!(::tessera_mpi::run(#body)))
}

pub fn test(options: TokenStream, function: ItemFn) -> Result<TokenStream> {
    let (mut ranks, mut timeout): (Expr, Expr) = (parse_quote!(2), parse_quote!(60));
    let parser = syn::meta::parser(|option| {
        let setting = match option.path.get_ident() {
            Some(name) if name == "ranks" => &mut ranks,
            Some(name) if name == "timeout" => &mut timeout,
            _ => return Err(option.error("the options are `ranks` and `timeout`")),
        };
        *setting = option.value()?.parse()?;
        Ok(())
    });
    parser.parse2(options)?;
    let sizes = if matches!(ranks, Expr::Array(_)) { quote!(&#ranks) } else { quote!(&[#ranks]) };
    let name = function.sig.ident.to_string();
    let path = quote!(::core::concat!(::core::module_path!(), "::", #name));
    let test = wrap(
        function,
        |body| quote!(::tessera_mpi::for_macros::run_test(#path, #sizes, #timeout, #body)),
    )?;
    Ok(quote!(#[::core::prelude::v1::test] #test))
}

/// A function of the same name with no parameters, which gives the original to `start`.
fn wrap(mut inner: ItemFn, start: impl FnOnce(TokenStream) -> TokenStream) -> Result<TokenStream> {
    if inner.sig.inputs.len() != 1 {
        let complaint = "this function must have one parameter, `world: &Communicator`";
        return Err(Error::new_spanned(&inner.sig, complaint));
    }
    let attributes = mem::take(&mut inner.attrs);
    let visibility = mem::replace(&mut inner.vis, Visibility::Inherited);
    let name = &inner.sig.ident;
    let start = start(match inner.sig.asyncness {
        Some(_) => quote!(|world| ::tessera_mpi::for_macros::block_on(#name(world))),
        None => quote!(#name),
    });
    Ok(quote! {
        #(#attributes)*
        #visibility fn #name() {
            #inner
            #start
        }
    })
}
