//! `#[derive(Plain)]`, which has the compiler prove what that trait promises.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Meta, Result, Token};

pub fn derive(item: &DeriveInput) -> Result<TokenStream> {
    let name = &item.ident;
    let refuse = |reason: &str| Err(Error::new_spanned(name, reason));
    let Data::Struct(structure) = &item.data else {
        return refuse("only a struct can be Plain; send other types with `send_value`");
    };
    if !item.generics.params.is_empty() {
        return refuse("a generic struct cannot derive Plain, since it may have padding");
    }
    if !has_fixed_layout(item)? {
        return refuse("a Plain struct needs #[repr(C)], so that all programs lay it out alike");
    }
    let types: Vec<_> = structure.fields.iter().map(|field| &field.ty).collect();
    let padded = format!("`{name}` has padding; reorder its fields, or fill the gaps with others");
    // The checks name the fields of the finished struct, which another macro may have changed.
    let members = structure.fields.members();
    Ok(quote! {
        const _: () = {
            const fn is_plain<T: ::tessera_mpi::Plain>() {}
            #(is_plain::<#types>();)*
            let _ = |it: #name| -> (#(#types,)*) { (#(it.#members,)*) };
            let fields = 0 #(+ ::core::mem::size_of::<#types>())*;
            ::core::assert!(::core::mem::size_of::<#name>() == fields, #padded);
        };
        unsafe impl ::tessera_mpi::Plain for #name {}
    })
}

fn has_fixed_layout(item: &DeriveInput) -> Result<bool> {
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let hints = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        if hints.iter().any(|hint| hint.path().is_ident("C") || hint.path().is_ident("transparent"))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
