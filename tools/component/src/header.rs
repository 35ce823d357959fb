//! Writes the interface as a C header, from the SDK's description of its own types.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use clap::ValueEnum;
use tessera_sdk::layout::{Form, Layout, Type};
use tessera_sdk::{btl, osc, pml};

use crate::framework::Framework;

/// Written by hand, with `@DEFINITIONS@` where the generated part goes.
const FRAME: &str = include_str!("../templates/component.h");
/// Names that C or C++ keeps for itself. They get an underscore after them.
const KEYWORDS: &[&str] = &["class", "delete", "new", "register"];

pub fn text() -> String {
    FRAME.replace("@DEFINITIONS@\n", &Definitions(Layout::complete()).to_string())
}

struct Definitions(Layout);

impl Display for Definitions {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for framework in Framework::value_variants() {
            let version = framework.facts().version;
            writeln!(
                out,
                "#define TESSERA_VERSION_{framework} {{{}, {}}}",
                version.major, version.minor
            )?;
        }
        for (name, value) in [
            ("PML_ANY_SOURCE", pml::ANY_SOURCE),
            ("PML_ANY_TAG", pml::ANY_TAG),
            ("BTL_LEAST_PAYLOAD", btl::Sizes::LEAST_PAYLOAD as i32),
            ("OSC_FIRST_HOST_TAG", osc::FIRST_HOST_TAG),
        ] {
            writeln!(out, "#define TESSERA_{name} ({value})")?;
        }
        writeln!(out)?;
        for (name, _) in self.0.types.iter().filter(|(_, it)| it.alias.is_none()) {
            writeln!(out, "typedef struct tessera_{name} tessera_{name};")?;
        }
        let defined = &mut BTreeSet::new();
        self.0.types.keys().try_for_each(|name| self.define(out, name, defined))
    }
}

impl Definitions {
    /// Defines a type once, after all that it needs.
    fn define<'a>(
        &'a self,
        out: &mut Formatter<'_>,
        name: &'a str,
        defined: &mut BTreeSet<&'a str>,
    ) -> fmt::Result {
        if !defined.insert(name) {
            return Ok(());
        }
        let described = &self.0.types[name];
        let mut needs = Vec::new();
        for form in described.fields.iter().map(|field| &field.form).chain(&described.alias) {
            self.add_needs(form, true, &mut needs);
        }
        needs.into_iter().try_for_each(|need| self.define(out, need, defined))?;

        writeln!(out)?;
        comment(out, "", &described.help(""))?;
        match &described.alias {
            Some(alias) => {
                writeln!(out, "typedef {};", declaration(alias, &format!("tessera_{name}")))?
            }
            None => structure(out, name, described)?,
        }
        constants(out, name, described)
    }

    /// A struct is needed only where it is held by value, since all are declared ahead.
    fn add_needs<'a>(&'a self, form: &'a Form, is_held: bool, needs: &mut Vec<&'a str>) {
        match form {
            Form::Named(name) if is_held || self.0.types[name].alias.is_some() => needs.push(name),
            Form::Void | Form::Scalar(_) | Form::Named(_) => {}
            Form::Array(element, _) => self.add_needs(element, is_held, needs),
            Form::Pointer(target) | Form::MutablePointer(target) => {
                self.add_needs(target, false, needs);
            }
            Form::Function(parameters, result) => {
                for form in parameters.iter().map(|(_, form)| form).chain([&**result]) {
                    self.add_needs(form, false, needs);
                }
            }
        }
    }
}

fn structure(out: &mut Formatter<'_>, name: &str, described: &Type) -> fmt::Result {
    writeln!(out, "struct tessera_{name} {{")?;
    for field in &described.fields {
        comment(out, "    ", &described.help(&field.name))?;
        // Rust keeps it as a `NonNull`, which says nothing of constness.
        let qualifier = if field.name == "vtable" { "const " } else { "" };
        writeln!(out, "    {qualifier}{};", declaration(&field.form, &identifier(&field.name)))?;
    }
    let Some(size) = described.size else { return writeln!(out, "}};") };
    if let Some(spare) = described.spare {
        writeln!(out, "    uint64_t spare[{}];", (size - spare) / size_of::<u64>())?;
    }
    writeln!(out, "}};\nTESSERA_HAS_SIZE(tessera_{name}, {size});")
}

fn constants(out: &mut Formatter<'_>, name: &str, described: &Type) -> fmt::Result {
    if described.constants.is_empty() {
        return Ok(());
    }
    writeln!(out, "enum {{")?;
    for constant in &described.constants {
        comment(out, "    ", &described.help(&constant.name))?;
        writeln!(
            out,
            "    TESSERA_{}_{} = {},",
            name.to_uppercase(),
            constant.name,
            constant.value
        )?;
    }
    writeln!(out, "}};")
}

fn comment(out: &mut Formatter<'_>, indent: &str, help: &str) -> fmt::Result {
    // Examples are in Rust.
    let prose = help.split("```").next().unwrap_or_default().trim_end();
    prose.lines().try_for_each(|line| {
        writeln!(out, "{}", format!("{indent}// {}", without_links(line)).trim_end())
    })
}

/// Leaves `` `name` `` of ``[`name`](path)``.
fn without_links(line: &str) -> String {
    let mut pieces = line.split("](");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some(bracket) = plain.rfind('[') {
            plain.remove(bracket);
        }
        plain += piece.split_once(')').map_or(piece, |(_, rest)| rest);
    }
    plain.replace("[`", "`").replace("`]", "`")
}

/// Declares `declarator`, which may be empty, in C's inside-out way.
fn declaration(form: &Form, declarator: &str) -> String {
    let simple = |name: &str| format!("{name} {declarator}").trim_end().to_owned();
    match form {
        Form::Void => simple("void"),
        Form::Scalar(name) => simple(&scalar(name)),
        Form::Named(name) => simple(&format!("tessera_{name}")),
        Form::Pointer(target) => {
            format!("const {}", declaration(target, &format!("*{declarator}")))
        }
        Form::MutablePointer(target) => declaration(target, &format!("*{declarator}")),
        Form::Array(element, len) => declaration(element, &format!("{declarator}[{len}]")),
        Form::Function(parameters, result) => {
            let parameters: Vec<_> = parameters
                .iter()
                .map(|(name, form)| declaration(form, &identifier(name)))
                .collect();
            let parameters =
                if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
            declaration(result, &format!("(*{declarator})({parameters})"))
        }
    }
}

fn scalar(name: &str) -> String {
    match (name, name.split_at(1)) {
        ("usize", _) => "size_t".into(),
        ("isize", _) => "ptrdiff_t".into(),
        ("f32", _) => "float".into(),
        ("f64", _) => "double".into(),
        (_, ("u", bits)) => format!("uint{bits}_t"),
        (_, ("i", bits)) => format!("int{bits}_t"),
        _ => name.into(),
    }
}

fn identifier(name: &str) -> String {
    match name {
        "_" => String::new(),
        "this" => "object".into(),
        _ if KEYWORDS.contains(&name) => format!("{name}_"),
        _ => name.into(),
    }
}
