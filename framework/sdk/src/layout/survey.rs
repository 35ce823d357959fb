//! Fills a layout from what `abi_stable` knows of a type, and what our macros put in its tag.

use abi_stable::type_layout::{ReprAttr, TLData, TLField, TLFunction, TLPrimitive, TypeLayout};

use super::{Constant, Field, Form, Layout, Type};

/// The modules whose name goes in front of their types'.
const PREFIXES: &[&str] =
    &["pml", "btl", "coll", "datatype", "osc", "io", "hook", "accelerator", "parameter", "metric"];

impl Layout {
    /// How `source` is written. All types that it reaches are added.
    pub(super) fn form(&mut self, source: &'static TypeLayout) -> Form {
        let argument = || argument_of(source);
        match (source.data(), source.name()) {
            _ if source.size() == 0 => Form::Void,
            (_, "c_void") => Form::Void,
            (TLData::Primitive(TLPrimitive::SharedRef | TLPrimitive::ConstPtr), _) => {
                Form::Pointer(Box::new(self.form(argument())))
            }
            (TLData::Primitive(TLPrimitive::MutRef | TLPrimitive::MutPtr), _)
            | (_, "NonNull" | "AtomicPtr") => Form::MutablePointer(Box::new(self.form(argument()))),
            (TLData::Primitive(TLPrimitive::Array), _) => {
                Form::Array(Box::new(self.form(argument())), source.size() / argument().size())
            }
            (TLData::Primitive(_), name) => Form::Scalar(name),
            (_, "AtomicU32") => Form::Scalar("u32"),
            (_, "AtomicU64") => Form::Scalar("u64"),
            (_, "Option" | "Cell" | "MaybeUninit") => self.form(argument()),
            (_, "RSlice" | "RawSlice") => {
                let element = self.form(argument());
                self.slice(element)
            }
            (_, "RStr") => self.slice(Form::Scalar("u8")),
            (_, "Swappable") => Form::Pointer(Box::new(self.form(argument()))),
            _ => self.named(source),
        }
    }

    fn slice(&mut self, element: Form) -> Form {
        let name = format!("slice_{element}");
        self.types.entry(name.clone()).or_insert_with(|| {
            let field = |name: &str, offset, form| Field { name: name.to_owned(), offset, form };
            let fields = vec![
                field("start", 0, Form::MutablePointer(Box::new(element))),
                field("len", size_of::<usize>(), Form::Scalar("usize")),
            ];
            Type { size: Some(2 * size_of::<usize>()), fields, ..Type::default() }
        });
        Form::Named(name)
    }

    fn named(&mut self, source: &'static TypeLayout) -> Form {
        if let Some(name) = self.names.get(&std::ptr::from_ref(source)) {
            return Form::Named(name.clone());
        }
        let mut name = base_name(source);
        for argument in source.phantom_fields().iter() {
            name = format!("{name}_{}", self.form(argument.layout())).replace('*', "pointer_");
        }
        self.names.insert(source, name.clone());
        if !self.types.contains_key(&name) {
            // A vtable's methods may speak of its own handle.
            self.types.insert(name.clone(), Type::default());
            let described = self.describe(source);
            self.types.insert(name.clone(), described);
        }
        Form::Named(name)
    }

    fn describe(&mut self, source: &'static TypeLayout) -> Type {
        let mut described = Type { source: Some(source), ..Type::default() };
        let mut end = 0usize;
        for field in source.get_fields().iter().flat_map(|fields| fields.iter()) {
            let offset = end.next_multiple_of(field.layout().alignment());
            end = offset + field.layout().size();
            if field.layout().name() == "Spare" {
                described.spare = Some(offset);
            } else if end > offset {
                let (name, form) = (field.name().to_owned(), self.field_form(&field));
                described.fields.push(Field { name, offset, form });
            }
        }
        if source.repr_attr() == ReprAttr::Transparent {
            described.alias = described.fields.pop().map(|field| field.form);
            described.constants = described.read_constants();
        } else if source.name().ends_with("Vtable") {
            described.spare = Some(end);
        } else {
            described.size = Some(source.size());
        }
        described
    }

    fn field_form(&mut self, field: &TLField) -> Form {
        match field.function_range() {
            functions if functions.is_empty() => self.form(field.layout()),
            functions => self.function(&functions.index(0)),
        }
    }

    fn function(&mut self, function: &TLFunction) -> Form {
        let names = function.param_names.as_str().split([';', ',']).chain(std::iter::repeat(""));
        let parameters = (function.param_type_layouts.iter().zip(names))
            .map(|(source, name)| (name.to_owned(), self.form(source())))
            .collect();
        let result = function.return_type_layout().map_or(Form::Void, |source| self.form(source()));
        Form::Function(parameters, Box::new(result))
    }
}

/// The `T` of a pointer, array or wrapper. A derived layout has it only inside its first field.
fn argument_of(source: &TypeLayout) -> &'static TypeLayout {
    let first_field = || source.get_fields()?.get(0).map(|field| argument_of(field.layout()));
    let own = source.generics().type_params().first().map(|argument| argument());
    own.or_else(first_field).expect("the type is generic")
}

/// `coll_call` for `coll::call::Call`, and `result` for `RawResult`.
fn base_name(source: &TypeLayout) -> String {
    let name = source.name();
    let mut snake = String::new();
    for letter in name.strip_prefix("Raw").unwrap_or(name).chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    let path = source.mod_path().to_string();
    match path.split("::").nth(1) {
        Some(prefix) if PREFIXES.contains(&prefix) && !snake.starts_with(prefix) => {
            format!("{prefix}_{snake}")
        }
        _ => snake,
    }
}

impl Type {
    /// The documentation of a field or a constant, or for the empty `member` of the type itself.
    pub fn help(&self, member: &str) -> String {
        let notes = self.notes();
        let own = lines(&notes).filter(|(name, _)| name.split('=').next() == Some(member));
        let own = own.map(|(_, text)| text.strip_prefix(' ').unwrap_or(text));
        own.collect::<Vec<_>>().join("\n")
    }

    fn read_constants(&self) -> Vec<Constant> {
        let constant = |(member, _): (&str, _)| {
            let (name, value) = member.split_once('=')?;
            Some(Constant { name: name.to_owned(), value: value.parse().ok()? })
        };
        let mut constants: Vec<_> = lines(&self.notes()).filter_map(constant).collect();
        constants.dedup_by(|next, last| next.name == last.name);
        constants
    }

    fn notes(&self) -> String {
        self.source.map(|source| source.tag().to_string()).unwrap_or_default()
    }
}

/// Notes are lines of `member<tab>documentation`, in which a constant is `NAME=number`.
fn lines(notes: &str) -> impl Iterator<Item = (&str, &str)> {
    // A tag shows its text between quotes.
    notes.trim_start_matches('\'').lines().filter_map(|line| line.split_once('\t'))
}
