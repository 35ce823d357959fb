//! The expansion of `#[interface]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, FnArg, Ident, ItemTrait, Pat, Result, ReturnType, TraitItem, TraitItemFn, Type};

use crate::notes::Notes;

pub fn expand(item: &ItemTrait) -> Result<TokenStream> {
    let (name, visibility) = (&item.ident, &item.vis);
    let (vtable, handle) = (format_ident!("{name}Vtable"), format_ident!("{name}Handle"));
    let vtable_doc = format!("The C form of [`{name}`]. Each function takes the object first.");
    let handle_doc =
        format!("A counted reference to a [`{name}`], which may live in another library.");
    let methods = item.items.iter().map(Method::parse).collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = methods.iter().map(|method| &method.item.sig.ident).collect();
    let handle_to = |object: TokenStream, retain: TokenStream, release: TokenStream| {
        quote! {
            let vtable = const {
                &#vtable {
                    table_size: size_of::<#vtable>(),
                    retain: crate::ffi::#retain,
                    release: crate::ffi::#release,
                    #(#names: #names::<T>,)*
                }
            };
            Self { object: crate::ffi::into_object::<T>(#object), vtable: vtable.into() }
        }
    };
    let from_rc =
        handle_to(quote!(Rc::into_raw(object)), quote!(retain::<T>), quote!(release::<T>));
    let from_arc = handle_to(
        quote!(::std::sync::Arc::into_raw(object)),
        quote!(retain_shared::<T>),
        quote!(release_shared::<T>),
    );
    let from_static = handle_to(quote!(object), quote!(leave_uncounted), quote!(leave_uncounted));
    let shared_constructors = methods.iter().all(|method| !method.takes_rc).then(|| {
        quote! {
            /// As [`from_rc`](Self::from_rc), for an object that several workers share.
            pub fn from_arc<T: #name + 'static>(object: ::std::sync::Arc<T>) -> Self {
                #from_arc
            }

            /// Makes an object that lives for ever callable from other libraries.
            pub fn from_static<T: #name>(object: &'static T) -> Self {
                #from_static
            }
        }
    });
    let fields = methods.iter().map(Method::vtable_field);
    let shims = methods.iter().map(|method| method.shim(name));
    let forwards = methods.iter().map(|method| method.forward(&vtable));
    if let Some(pair) = methods.windows(2).find(|pair| pair[0].since > pair[1].since) {
        return Err(Error::new_spanned(pair[0].item, "a method that is added goes at the end"));
    }
    let notes = notes(item, &methods).attribute();
    let item = without_markers(item);
    Ok(quote! {
        #item

        #[doc = #vtable_doc]
        #[repr(C)]
        #[derive(::abi_stable::StableAbi)]
        #notes
        #[allow(improper_ctypes_definitions, clippy::type_complexity)]
        #visibility struct #vtable {
            /// The size of this table, by which a later version tells what it may call.
            pub table_size: usize,
            /// Adds a reference to the object.
            pub retain: unsafe extern "C" fn(*const ::core::ffi::c_void),
            /// Removes a reference, and destroys the object with the last.
            pub release: unsafe extern "C" fn(*const ::core::ffi::c_void),
            #(#fields,)*
        }

        #[doc = #handle_doc]
        #[crate::plain]
        #visibility struct #handle {
            object: *const ::core::ffi::c_void,
            // Not a reference, since an older library's table is shorter than this type.
            vtable: ::core::ptr::NonNull<#vtable>,
        }

        #[allow(unsafe_code, unused_braces, improper_ctypes_definitions, clippy::missing_safety_doc)]
        #[allow(clippy::unused_unit)]
        const _: () = {
            use ::std::rc::Rc;
            use crate::ffi::Ffi;

            #(#shims)*

            impl #handle {
                /// Makes `object` callable from other libraries.
                pub fn new<T: #name + 'static>(object: T) -> Self {
                    Self::from_rc(Rc::new(object))
                }

                /// Makes `object` callable from other libraries, while its owner keeps a reference.
                #[inline]
                pub fn from_rc<T: #name + 'static>(object: Rc<T>) -> Self {
                    #from_rc
                }

                #shared_constructors

                /// Whether both refer to one object.
                pub fn is_same_object(&self, other: &Self) -> bool {
                    self.object == other.object
                }

                #(#forwards)*
            }

            impl Clone for #handle {
                #[inline]
                fn clone(&self) -> Self {
                    unsafe { ((*self.vtable.as_ptr()).retain)(self.object) };
                    Self { object: self.object, vtable: self.vtable }
                }
            }

            impl Drop for #handle {
                #[inline]
                fn drop(&mut self) {
                    unsafe { ((*self.vtable.as_ptr()).release)(self.object) }
                }
            }
        };
    })
}

fn notes(item: &ItemTrait, methods: &[Method]) -> Notes {
    let mut notes = Notes::default();
    notes.add("", &item.attrs);
    for method in methods {
        notes.add(&method.item.sig.ident.to_string(), &method.item.attrs);
    }
    notes
}

/// The trait as Rust takes it, with no `#[since]` or `#[unsafe_to_call]`.
fn without_markers(item: &ItemTrait) -> ItemTrait {
    let mut item = item.clone();
    for member in &mut item.items {
        if let TraitItem::Fn(method) = member {
            method.attrs.retain(|attribute| {
                !attribute.path().is_ident("since") && !attribute.path().is_ident("unsafe_to_call")
            });
        }
    }
    item
}

struct Method<'a> {
    item: &'a TraitItemFn,
    /// The minor version that added it.
    since: u16,
    /// The receiver is `self: &Rc<Self>`, not `&self`.
    takes_rc: bool,
    arguments: Vec<Ident>,
    types: Vec<&'a Type>,
}

impl<'a> Method<'a> {
    fn parse(item: &'a TraitItem) -> Result<Self> {
        let TraitItem::Fn(item) = item else {
            return Err(Error::new_spanned(item, "an interface holds only methods"));
        };
        let receiver = item
            .sig
            .receiver()
            .ok_or_else(|| Error::new_spanned(item, "this method needs a receiver"))?;
        let (mut arguments, mut types) = (Vec::new(), Vec::new());
        for input in &item.sig.inputs {
            let FnArg::Typed(input) = input else { continue };
            let Pat::Ident(pattern) = &*input.pat else {
                return Err(Error::new_spanned(input, "this argument needs a name"));
            };
            // A default body may ignore an argument; its callers should not see that.
            arguments.push(format_ident!("{}", pattern.ident.to_string().trim_start_matches('_')));
            types.push(&*input.ty);
        }
        let since = match item.attrs.iter().find(|attribute| attribute.path().is_ident("since")) {
            Some(_) if item.default.is_none() => {
                return Err(Error::new_spanned(item, "a method that is added needs a default"));
            }
            Some(since) => since.parse_args::<syn::LitInt>()?.base10_parse()?,
            None => 0,
        };
        Ok(Self { item, since, takes_rc: receiver.colon_token.is_some(), arguments, types })
    }

    /// The parameter list and result of the `extern "C"` form.
    fn raw_signature(&self) -> TokenStream {
        let (arguments, types) = (&self.arguments, self.types.iter().copied().map(raw_type));
        let output = match &self.item.sig.output {
            ReturnType::Default => None,
            ReturnType::Type(_, output) => Some(raw_type(output)),
        };
        let output = output.into_iter();
        quote!((this: *const ::core::ffi::c_void, #(#arguments: #types),*) #(-> #output)*)
    }

    fn vtable_field(&self) -> TokenStream {
        let (attributes, name, signature) =
            (self.docs(), &self.item.sig.ident, self.raw_signature());
        quote!(#attributes pub #name: unsafe extern "C" fn #signature)
    }

    fn shim(&self, interface: &Ident) -> TokenStream {
        let (name, signature, arguments) =
            (&self.item.sig.ident, self.raw_signature(), &self.arguments);
        let receiver = if self.takes_rc {
            quote!(&::core::mem::ManuallyDrop::new(Rc::from_raw(crate::ffi::from_object::<T>(
                this
            ))))
        } else {
            quote!(&*crate::ffi::from_object::<T>(this))
        };
        quote! {
            unsafe extern "C" fn #name<T: #interface + 'static> #signature {
                unsafe { Ffi::into_raw(T::#name(#receiver, #(Ffi::from_raw(#arguments)),*)) }
            }
        }
    }

    fn forward(&self, vtable: &Ident) -> TokenStream {
        let syn::Signature { unsafety, ident: name, generics, output, .. } = &self.item.sig;
        let (docs, arguments, types) = (self.docs(), &self.arguments, &self.types);
        let receiver = match self.item.sig.receiver() {
            Some(receiver) if !self.takes_rc => quote!(#receiver),
            _ => quote!(&self),
        };
        let is_marked = self.item.attrs.iter().any(|it| it.path().is_ident("unsafe_to_call"));
        let unsafety = (unsafety.is_some() || is_marked).then(|| quote!(unsafe));
        let fallback = (self.since > 0).then(|| self.fallback(vtable));
        quote! {
            #docs
            #[inline(always)]
            pub #unsafety fn #name #generics (#receiver, #(#arguments: #types),*) #output {
                #fallback
                unsafe {
                    let function = (*self.vtable.as_ptr()).#name;
                    Ffi::from_raw(function(self.object, #(Ffi::into_raw(#arguments)),*))
                }
            }
        }
    }

    /// Runs the default body on the handle, if the object is older than the method. Older source in C
    /// gets the new size when it is compiled again, and leaves the entry null.
    fn fallback(&self, vtable: &Ident) -> TokenStream {
        let (name, body, arguments) = (&self.item.sig.ident, &self.item.default, &self.arguments);
        let patterns = self.item.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(input) => Some(&input.pat),
            FnArg::Receiver(_) => None,
        });
        quote! {
            let table_size = unsafe { (*self.vtable.as_ptr()).table_size };
            let entry = ::core::mem::offset_of!(#vtable, #name);
            if table_size <= entry || unsafe { self.vtable.byte_add(entry).cast::<usize>().read() } == 0 {
                #(let #patterns = #arguments;)*
                return #body;
            }
        }
    }

    fn docs(&self) -> TokenStream {
        let docs = self.item.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        quote!(#(#docs)*)
    }
}

fn raw_type(rust_type: &Type) -> TokenStream {
    let mut erased = rust_type.clone();
    EraseLifetimes.visit_type_mut(&mut erased);
    quote!(<#erased as crate::ffi::Ffi>::Raw)
}

struct EraseLifetimes;

impl VisitMut for EraseLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = syn::parse_quote!('static);
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime = Some(syn::parse_quote!('static));
        visit_mut::visit_type_reference_mut(self, reference);
    }
}
