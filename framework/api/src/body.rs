//! The signature of the Rust function that does a procedure's work.

use crate::procedure::{Direction, Length};
use crate::{Kind, Parameter, Procedure};

/// What a parameter is to the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Argument,
    Result,
    /// The entry point deals with it alone.
    Hidden,
}

/// The body's signature, as its author has to write it.
pub fn signature(procedure: &Procedure) -> String {
    let arguments: Vec<_> =
        arguments(procedure).map(|(name, rust_type)| format!("{name}: {rust_type}")).collect();
    let note = if procedure.anytime { " // anytime" } else { "" };
    format!(
        "pub fn {}({}) -> {}{note}",
        procedure.body(),
        arguments.join(", "),
        result_type(procedure)
    )
}

pub fn role(procedure: &Procedure, parameter: &Parameter) -> Role {
    use Kind::*;
    match (parameter.kind, parameter.direction) {
        (Found | ResultLength | Capacity | MainArgc | MainArgv | Varargs | ExtraState(_), _) => {
            Role::Hidden
        }
        (Buffer | AnyLogical | Status, _) => Role::Argument,
        (_, Direction::Out) if !parameter.later => Role::Result,
        _ if is_implied_length(procedure, parameter) => Role::Hidden,
        _ => Role::Argument,
    }
}

pub fn with_role(procedure: &Procedure, wanted: Role) -> impl Iterator<Item = &Parameter> {
    procedure.parameters.iter().filter(move |parameter| role(procedure, parameter) == wanted)
}

/// The path of the object that the entry point looks up for this parameter, if it does.
pub fn resolved_object(parameter: &Parameter) -> Option<&'static str> {
    let is_input = matches!(parameter.direction, Direction::In | Direction::Ref);
    match parameter.kind {
        Kind::Handle(handle) if is_input && !parameter.unresolved && !parameter.is_array() => {
            handle.object
        }
        _ => None,
    }
}

/// Whether looking this parameter up enters a worker.
pub fn enters_a_worker(parameter: &Parameter) -> bool {
    resolved_object(parameter).is_some()
        && !parameter.outline
        && matches!(parameter.kind, Kind::Handle(handle) if handle.belongs_to_a_worker())
}

pub fn is_request(parameter: &Parameter) -> bool {
    matches!(parameter.kind, Kind::Handle(handle) if handle.name == "request")
}

pub fn result_type(procedure: &Procedure) -> String {
    result_type_of(procedure, |parameter| match parameter.is_array() {
        true => format!("Vec<{}>", value_type(parameter.kind)),
        false => value_type(parameter.kind),
    })
}

/// The same with no type for arrays and strings, which a body may also give as an iterator or a `&str`.
pub fn accepted_result_type(procedure: &Procedure) -> String {
    result_type_of(procedure, |parameter| {
        match parameter.is_array() || matches!(parameter.kind, Kind::String | Kind::StringLength) {
            true => "_".into(),
            false => value_type(parameter.kind),
        }
    })
}

fn result_type_of(procedure: &Procedure, type_of: impl Fn(&Parameter) -> String) -> String {
    if let Some(kind) = procedure.returns {
        return value_type(kind);
    }
    let results = tuple(with_role(procedure, Role::Result).map(type_of).collect());
    if procedure.parameters.iter().any(|parameter| parameter.kind == Kind::Found) {
        format!("Result<Option<{results}>>")
    } else {
        format!("Result<{results}>")
    }
}

/// A tuple of the items, or the item itself if there is just one.
pub fn tuple(items: Vec<String>) -> String {
    match items.as_slice() {
        [item] => item.clone(),
        _ => format!("({})", items.join(", ")),
    }
}

#[cfg(test)]
pub fn types(procedure: &Procedure) -> (Vec<String>, String) {
    (arguments(procedure).map(|(_, rust_type)| rust_type).collect(), result_type(procedure))
}

fn arguments(procedure: &Procedure) -> impl Iterator<Item = (&str, String)> {
    with_role(procedure, Role::Argument)
        .map(|parameter| (parameter.name.as_str(), argument_type(parameter)))
        .chain(procedure.takes_interface.then(|| ("is_standard_abi", "bool".into())))
        .chain(procedure.takes_twin.then(|| ("twin", "Twin".into())))
}

/// Whether it only gives the length of a slice or of a string's buffer.
fn is_implied_length(procedure: &Procedure, length: &Parameter) -> bool {
    procedure.parameters.iter().any(|other| {
        matches!(&other.length, Length::Of(name) if *name == length.name)
            && (other.direction != Direction::Out || other.kind == Kind::String)
    })
}

fn argument_type(parameter: &Parameter) -> String {
    let value = match resolved_object(parameter) {
        Some(_) if parameter.outline && parameter.optional => "Option<Outline>".into(),
        Some(_) if parameter.outline => "Outline".into(),
        Some(path) => {
            let borrow = if parameter.root_only { "" } else { "&" };
            let reference = if enters_a_worker(parameter) { "Rc" } else { "Shared" };
            let object =
                format!("{borrow}{reference}<{}>", path.rsplit("::").next().unwrap_or(path));
            if parameter.optional { format!("Option<{object}>") } else { object }
        }
        None => value_type(parameter.kind),
    };
    let is_written = !matches!(parameter.direction, Direction::In | Direction::Ref);
    match (parameter.kind, &parameter.length) {
        (_, Length::Of(_)) if parameter.root_only => format!("AtRoot<Vec<{value}>>"),
        _ if parameter.root_only => format!("AtRoot<{value}>"),
        _ if parameter.later && parameter.direction == Direction::Out => format!("Later<{value}>"),
        _ if parameter.later => format!("({value}, Later<{value}>)"),
        (Kind::Buffer | Kind::AnyLogical, _) => value,
        (Kind::String | Kind::Label, _) => "&str".into(),
        (Kind::Path, _) => "&Path".into(),
        (Kind::Weight, _) => format!("Option<Array<{value}>>"),
        (_, Length::Unknown) if is_written => format!("OutArray<{value}>"),
        (_, Length::Unknown) => format!("Array<{value}>"),
        (_, Length::Scalar) if is_written => format!("&mut {value}"),
        (Kind::Status, Length::Scalar) => format!("&{value}"),
        (_, Length::Scalar) => value,
        _ if is_request(parameter) => "&[impl RequestSlot]".into(),
        _ if is_written => format!("&mut [{value}]"),
        _ => format!("&[{value}]"),
    }
}

fn value_type(kind: Kind) -> String {
    use Kind::*;
    match kind {
        Handle(handle) => return format!("{}Id", handle.variant),
        Callback(callback) if callback.is_optional() => {
            return format!("Option<{}>", callback.closure);
        }
        Callback(callback) => callback.closure,
        Wide(..) | Total | ViewOffset => "i64",
        Logical => "bool",
        Range => "[i32; 3]",
        Seconds => "f64",
        Status => "Status",
        Buffer | Storage | Memory | Detached | AnyLogical | UserData => "Address",
        Object => "Address",
        String | Label | StringLength => "String",
        Word | Arguments => "OsString",
        Words => "Vec<OsString>",
        Attribute(_) => "Attribute",
        _ => "i32",
    }
    .into()
}
