//! Hands a type's documentation and constants to `tessera_sdk::layout`, in its `abi_stable` tag.

use std::fmt::Write;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Expr, ExprLit, Lit};

/// Lines of `member<tab>documentation`. The type itself is the empty member.
#[derive(Default)]
pub struct Notes(String);

impl Notes {
    pub fn add(&mut self, member: &str, attributes: &[Attribute]) {
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("doc")) {
            if let Ok(doc) = attribute.meta.require_name_value()
                && let Some(line) = text(&doc.value)
            {
                _ = writeln!(self.0, "{member}\t{line}");
            }
        }
    }

    pub fn attribute(&self) -> TokenStream {
        let text = &self.0;
        quote!(#[sabi(tag = ::abi_stable::type_layout::Tag::str(#text))])
    }
}

fn text(value: &Expr) -> Option<String> {
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        Expr::Group(group) => text(&group.expr),
        _ => None,
    }
}
