//! A description of every type that crosses the boundary, for the host and its tools.
//!
//! Its text form is what a plugin gives the host, and what a release freezes. Each line is one
//! fact, as a name and then its value:
//!
//! ```text
//! btl_merit 32                 the size of a struct
//! btl_merit.latency 8 u32      a field's offset and type
//! btl_merit.spare 16           the offset from which a later version may add fields
//! btl_reach::HOST 1            a constant
//! ```
//!
//! A vtable has no size, since its spare room is all that lies past its end.

mod survey;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use abi_stable::StableAbi;
use abi_stable::type_layout::TypeLayout;

use crate::component::{Descriptor, RawHost, RawModule};
use crate::{Framework, accelerator, btl, coll, datatype, hook, io, osc, pml};

/// Some types, and all that they reach.
#[derive(Default)]
pub struct Layout {
    /// By name.
    pub types: BTreeMap<String, Type>,
    /// The name of each that has been met, since most are met many times.
    names: BTreeMap<*const TypeLayout, String>,
}

/// A struct, or another name for a simpler type.
#[derive(Default)]
pub struct Type {
    /// Where its documentation is, which only the C header needs.
    source: Option<&'static TypeLayout>,
    /// What it is another name for, if it is not a struct.
    pub alias: Option<Form>,
    /// Its size, unless it is a vtable.
    pub size: Option<usize>,
    /// Its fields.
    pub fields: Vec<Field>,
    /// The offset of its room to grow.
    pub spare: Option<usize>,
    /// Its named values.
    pub constants: Vec<Constant>,
}

/// A field of a struct.
pub struct Field {
    /// Its name.
    pub name: String,
    /// Where it lies in the struct.
    pub offset: usize,
    /// Its type.
    pub form: Form,
}

/// A value of an enumeration.
pub struct Constant {
    /// Its name.
    pub name: String,
    /// The number.
    pub value: i64,
}

/// How a type is written where it is used.
pub enum Form {
    /// Nothing, or memory of no known type.
    Void,
    /// A number or `bool`, by its name in Rust.
    Scalar(&'static str),
    /// One of the layout's types.
    Named(String),
    /// A pointer for reading.
    Pointer(Box<Form>),
    /// A pointer for writing.
    MutablePointer(Box<Form>),
    /// So many elements.
    Array(Box<Form>, usize),
    /// A pointer to a function, with its named parameters and its result.
    Function(Vec<(String, Form)>, Box<Form>),
}

impl Layout {
    /// All that a component of `F` and the host can exchange.
    pub fn of<F: Framework>() -> Self {
        Self::default().with::<F>()
    }

    /// The same for every framework.
    pub fn complete() -> Self {
        Self::of::<pml::Framework>()
            .with::<btl::Framework>()
            .with::<coll::Framework>()
            .with::<datatype::Framework>()
            .with::<osc::Framework>()
            .with::<io::Framework>()
            .with::<hook::Framework>()
            .with::<accelerator::Framework>()
    }

    fn with<F: Framework>(mut self) -> Self {
        self.form(Descriptor::LAYOUT);
        let host = ("host".to_owned(), self.form(RawHost::<F>::LAYOUT));
        let open = Form::Function(vec![host], Box::new(self.form(RawModule::<F>::LAYOUT)));
        let open = Type { alias: Some(open), ..Type::default() };
        self.types.insert(format!("{}_open", F::NAME), open);
        self
    }
}

impl Display for Layout {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (name, Type { alias, size, fields, spare, constants, .. }) in &self.types {
            match (alias, size) {
                (Some(alias), _) => writeln!(out, "{name} {alias}")?,
                (None, Some(size)) => writeln!(out, "{name} {size}")?,
                (None, None) => writeln!(out, "{name} vtable")?,
            }
            for field in fields {
                writeln!(out, "{name}.{} {} {}", field.name, field.offset, field.form)?;
            }
            if let Some(spare) = spare {
                writeln!(out, "{name}.spare {spare}")?;
            }
            for constant in constants {
                writeln!(out, "{name}::{} {}", constant.name, constant.value)?;
            }
        }
        Ok(())
    }
}

impl Display for Form {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => out.write_str("void"),
            Self::Scalar(name) => out.write_str(name),
            Self::Named(name) => out.write_str(name),
            Self::Pointer(target) | Self::MutablePointer(target) => write!(out, "*{target}"),
            Self::Array(element, len) => write!(out, "[{element}; {len}]"),
            Self::Function(parameters, result) => {
                let forms: Vec<_> = parameters.iter().map(|(_, form)| form.to_string()).collect();
                write!(out, "fn({}) -> {result}", forms.join(", "))
            }
        }
    }
}
