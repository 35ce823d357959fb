//! Generates the raw layer of the crate `tessera-mpi`: what `mpi.h` declares, in Rust.

use anyhow::{Context, Result};

use crate::header::HOT_MARK;
use crate::kind::{HANDLES, Handle};
use crate::{Constant, Constants, Interface, header};

const PREAMBLE: &str = "\
// Generated from the table of procedures and constants. Do not edit it, but run
// `cargo run -p tessera-api rust > rust/src/raw/generated.rs`.
";

/// The text of `rust/src/raw/generated.rs`, which calls the macros of the module around it.
pub fn rust_declarations() -> Result<String> {
    let handles = HANDLES.iter().map(|handle| format!("{};", handle.c_type));
    let constants = Constants::standard()?;
    let [mut callbacks, mut aliases, mut procedures] = [const { Vec::new() }; 3];
    // Reading the header keeps the two languages in step.
    for line in header(Interface::Standard)?.lines() {
        let line = line.trim_start_matches(HOT_MARK);
        let in_rust = |function: Function| function.in_rust().with_context(|| line.to_owned());
        if let Some(declaration) = line.strip_prefix("typedef ") {
            if let Some(callback) = Function::parse(declaration) {
                callbacks.push(in_rust(callback)?);
            } else if let Some((callback, alias)) = declaration.split_once("_function ") {
                aliases.push(format!("{} = {callback}_function;", alias.trim_end_matches(';')));
            }
        // Stable Rust can name a variadic function's type, but cannot define such a function.
        } else if let Some(procedure) = Function::parse(line).filter(|_| !line.contains("...")) {
            procedures.push(in_rust(procedure)?);
        }
    }
    Ok([
        PREAMBLE.into(),
        invocation("handles", handles),
        invocation("constants", constants.iter().map(constant)),
        invocation("callbacks", callbacks),
        invocation("aliases", aliases),
        invocation("procedures", procedures),
    ]
    .join("\n"))
}

fn invocation(name: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("    {line}\n")).collect();
    format!("{name}! {{\n{lines}}}\n")
}

fn constant(Constant { section, name, value, .. }: &Constant) -> String {
    match Handle::named(section) {
        Some(Handle { c_type, .. }) => format!("MPI_{name}: {c_type} = {c_type}({value:#x});"),
        None if section == "view_offset" => format!("MPI_{name}: MPI_Offset = {value};"),
        None => format!("MPI_{name}: c_int = {value};"),
    }
}

/// A function's declaration in C.
struct Function<'a> {
    returns: &'a str,
    name: &'a str,
    parameters: Vec<&'a str>,
}

impl<'a> Function<'a> {
    /// Takes only those whose names begin with `MPI_`.
    fn parse(declaration: &'a str) -> Option<Self> {
        let (head, parameters) = declaration.strip_suffix(");")?.split_once('(')?;
        let (returns, name) = head.split_once(' ')?;
        let parameters = parameters.split(", ").filter(|parameter| *parameter != "void").collect();
        name.starts_with("MPI_").then_some(Self { returns, name, parameters })
    }

    fn in_rust(&self) -> Result<String> {
        let parameters = self.parameters.iter().map(|declaration| parameter(declaration));
        let parameters = parameters.collect::<Result<Vec<_>>>()?.join(", ");
        let returns = if self.returns == "void" { "()" } else { plain_type(self.returns) };
        Ok(format!("{}({parameters}) -> {returns};", self.name))
    }
}

fn parameter(declaration: &str) -> Result<String> {
    if declaration == "..." {
        return Ok(declaration.into());
    }
    let unqualified = declaration.strip_prefix("const ");
    let (base, declarator) =
        unqualified.unwrap_or(declaration).split_once(' ').context("a parameter has no name")?;
    let name = declarator.trim_start_matches('*');
    let name = name.split_once('[').map_or(name, |(name, _)| name);
    if base.contains("_function") {
        return Ok(format!("{name}: Option<{base}>"));
    }
    let mut rust_type = match declarator.ends_with("[3]") {
        true => format!("[{}; 3]", plain_type(base)),
        false => plain_type(base).into(),
    };
    for depth in 0..declarator.matches('*').count() + declarator.matches("[]").count() {
        let is_const = depth == 0 && unqualified.is_some();
        rust_type = format!("*{} {rust_type}", if is_const { "const" } else { "mut" });
    }
    Ok(format!("{name}: {rust_type}"))
}

fn plain_type(c_type: &str) -> &str {
    match c_type {
        "int" | "MPI_Fint" | "MPI_T_cb_safety" | "MPI_T_source_order" => "c_int",
        "char" => "c_char",
        "double" => "f64",
        "void" => "c_void",
        "MPI_F08_status" => "MPI_Status",
        _ => c_type,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarators_become_pointers() -> Result<()> {
        for (c, rust) in [
            ("int tag", "tag: c_int"),
            ("const void *buf", "buf: *const c_void"),
            ("const MPI_Count counts[]", "counts: *const MPI_Count"),
            ("char **argv[]", "argv: *mut *mut *mut c_char"),
            ("int ranges[][3]", "ranges: *mut [c_int; 3]"),
            ("MPI_User_function_c *user_fn", "user_fn: Option<MPI_User_function_c>"),
        ] {
            assert_eq!(parameter(c)?, rust);
        }
        Ok(())
    }

    #[test]
    fn the_crates_copy_is_current() -> Result<()> {
        let copy = concat!(env!("CARGO_MANIFEST_DIR"), "/../../rust/src/raw/generated.rs");
        let is_current = std::fs::read_to_string(copy)? == rust_declarations()?;
        assert!(is_current, "run `cargo run -p tessera-api rust > rust/src/raw/generated.rs`");
        Ok(())
    }
}
