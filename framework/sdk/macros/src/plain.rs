//! The expansion of `#[plain]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemStruct;

pub fn expand(item: &ItemStruct) -> TokenStream {
    let name = &item.ident;
    let (generics, arguments, _) = item.generics.split_for_impl();
    let erased = item.generics.lifetimes().map(|_| quote!('static));
    let has_repr = item.attrs.iter().any(|attribute| attribute.path().is_ident("repr"));
    let repr = (!has_repr).then(|| quote!(#[repr(C)]));
    quote! {
        #[derive(::abi_stable::StableAbi)]
        #repr
        #item

        #[allow(unsafe_code, clippy::useless_transmute, clippy::missing_transmute_annotations)]
        const _: () = {
            // SAFETY: the raw form is the same type with its lifetimes erased.
            unsafe impl #generics crate::ffi::Plain for #name #arguments {}

            // SAFETY: as above.
            unsafe impl #generics crate::ffi::Ffi for #name #arguments {
                type Raw = #name<#(#erased),*>;

                #[inline(always)]
                fn into_raw(self) -> Self::Raw {
                    unsafe { ::core::mem::transmute(self) }
                }

                #[inline(always)]
                unsafe fn from_raw(raw: Self::Raw) -> Self {
                    unsafe { ::core::mem::transmute(raw) }
                }
            }
        };
    }
}
