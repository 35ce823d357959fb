//! The statements that hand the body's results to the user.

use super::types::codec;
use super::{Entry, Language, Steps};
use crate::body::{self, Role};
use crate::procedure::Length;
use crate::{Kind, Parameter};

pub(super) fn deliver(entry: &Entry, steps: &mut Steps) {
    let results: Vec<_> = body::with_role(entry.procedure, Role::Result).collect();
    let pattern =
        body::tuple(results.iter().map(|each| format!("mut {}_value", each.name)).collect());
    steps.write_results.push(match find(entry, Kind::Found) {
        Some(flag) => format!(
            "let outcome = outcome?;\n\
             scalars::write::<Logical>({flag}, outcome.is_some(), {flag:?})?;\n\
             let Some({pattern}) = outcome else {{ return Ok(()) }};"
        ),
        None => format!("let {pattern} = outcome?;"),
    });

    for parameter in entry.parameters() {
        let is_result = body::role(entry.procedure, parameter) == Role::Result;
        if is_result && !is_discarded(entry, parameter) {
            steps.check_outputs.extend(check(entry, parameter));
            steps.write_results.push(write(entry, parameter));
        } else if matches!(parameter.kind, Kind::Found | Kind::ResultLength | Kind::Capacity) {
            steps.check_outputs.extend(check(entry, parameter));
        }
    }
}

/// Before `mpi_f08`, Fortran had no way to take the address of a detached buffer.
fn is_discarded(entry: &Entry, parameter: &Parameter) -> bool {
    parameter.kind == Kind::Detached && entry.language == Language::Fortran
}

fn find<'a>(entry: &'a Entry, kind: Kind) -> Option<&'a String> {
    entry.parameters().find(|parameter| parameter.kind == kind).map(|parameter| &parameter.name)
}

/// Arrays, and strings of a size that the user gives, may be null if nothing has to go there.
fn check(entry: &Entry, parameter: &Parameter) -> Option<String> {
    let name = &parameter.name;
    match (parameter.kind, &parameter.length) {
        _ if parameter.optional => None,
        (_, Length::Of(_)) => None,
        (Kind::Handle(_), _) => {
            Some(format!("scalars::clear::<{}>({name}, {name:?})?;", codec(parameter.kind, entry)))
        }
        _ => Some(format!("scalars::require({name}, {name:?})?;")),
    }
}

fn write(entry: &Entry, parameter: &Parameter) -> String {
    let (name, codec) = (&parameter.name, codec(parameter.kind, entry));
    match (parameter.kind, &parameter.length) {
        (Kind::String, _) => write_string(entry, parameter),
        (Kind::StringLength, _) => {
            format!("scalars::write::<Int>({name}, text::length(&{name}_value), {name:?})?;")
        }
        (Kind::Attribute(width), _) => {
            let keyval = find(entry, Kind::Constant("keyval")).map_or("0", String::as_str);
            let write = format!(
                "attributes::write::<A>({name}, {name}_value, keyval_value, Width::{width:?});"
            );
            let write = entry.in_language_of(name, write);
            format!("let keyval_value = <Keyval<A>>::decode({keyval});\n{write}")
        }
        (_, Length::Of(length)) => write_array(entry, parameter, length),
        // The user would have had to free it.
        (Kind::Handle(handle), _) if parameter.optional && handle.name == "info" => format!(
            "if {name}.is_null() {{ <tessera_engine::Info as tessera_engine::Object>::table().remove({name}_value); }}\n\
             scalars::write::<{codec}>({name}, {name}_value, {name:?})?;"
        ),
        _ => format!("scalars::write::<{codec}>({name}, {name}_value, {name:?})?;"),
    }
}

fn write_array(entry: &Entry, parameter: &Parameter, length: &str) -> String {
    let (name, codec) = (&parameter.name, codec(parameter.kind, entry));
    let arguments = format!("({name}, {length}_length, &{name}_value, {name:?})?;");
    match parameter.kind {
        Kind::Weight => format!("arrays::write_weights::<A>{arguments}"),
        Kind::ConstructorInt => format!(
            "let (.., combiner) = tessera_procedures::type_get_envelope(&datatype_value, Twin::Large)?;\n\
             contents::encode::<A>(&mut {name}_value, combiner);\n\
             arrays::write::<Int>{arguments}"
        ),
        _ if is_capacity(entry, length) => format!(
            "if !{name}.is_null() {{ arrays::write::<{codec}>{arguments} }}\n\
             scalars::write::<Narrow>({length}, {name}_value.len() as i64, {length:?})?;"
        ),
        _ => format!(
            "arrays::write_each::<{codec}>({name}, {length}_length, {name}_value, {name:?})?;"
        ),
    }
}

fn write_string(entry: &Entry, parameter: &Parameter) -> String {
    let Parameter { name, optional, .. } = parameter;
    let chars = entry.chars(name);
    let room = match &parameter.length {
        Length::Of(length) if is_capacity(entry, length) => {
            return format!("text::write_sized({chars}, {length}, {optional}, &{name}_value)?;");
        }
        Length::Of(length) => format!("{length}_length"),
        // The limit counts C's null.
        Length::Limit(limit) => (entry.constants.value(limit).unwrap_or(1) - 1).to_string(),
        _ => "0".into(),
    };
    let write = format!("text::write({chars}, {room}, &{name}_value)?");
    match find(entry, Kind::ResultLength) {
        Some(length) => format!("scalars::write::<Int>({length}, {write}, {length:?})?;"),
        None => write + ";",
    }
}

fn is_capacity(entry: &Entry, name: &str) -> bool {
    entry.procedure.parameter(name).is_some_and(|parameter| parameter.kind == Kind::Capacity)
}
