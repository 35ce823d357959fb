//! The Rust types that an entry point uses for each kind of parameter.

use super::Entry;
use crate::kind::Width;
use crate::procedure::Direction;
use crate::{Kind, Parameter};

/// The `Codec` that converts a value of this kind.
pub fn codec(kind: Kind, entry: &Entry) -> String {
    match (kind, kind.width(entry.twin)) {
        (Kind::ViewOffset, _) => "ViewOffset<A>",
        (Kind::Total, Some(Width::Int)) => "Total",
        (_, Some(Width::Int)) => "Narrow",
        (_, Some(Width::AintInC)) if entry.is_fortran() => "Truncated",
        (_, Some(_)) => "Wide",
        (Kind::Constant(family), _) => return format!("{}<A>", camel_case(family)),
        (Kind::Handle(handle), _) if handle.name == "file" => "FileHandle<A>",
        (Kind::Handle(handle), _) => {
            let tool = if handle.is_tool() { "Tool" } else { "" };
            return format!("{tool}Handle<A, {}Id>", handle.variant);
        }
        (Kind::Index, _) => "Index<A>",
        (Kind::Logical | Kind::Found, _) => "Logical",
        (Kind::Range, _) => "Range",
        (Kind::Buffer, _) => "Buffer<A>",
        (Kind::Storage | Kind::Memory | Kind::Detached, _) => "Storage<A>",
        _ => "Int",
    }
    .into()
}

/// Whether C passes it by value where Fortran passes its address.
pub fn is_passed_by_value(parameter: &Parameter) -> bool {
    use Kind::*;
    parameter.direction == Direction::In
        && !parameter.is_array()
        && matches!(
            parameter.kind,
            Int | Fint | Argc | Constant(_) | Logical | Wide(..) | ViewOffset | Handle(_)
        )
}

pub fn camel_case(snake: &str) -> String {
    snake.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

pub fn snake_case(camel: &str) -> String {
    let letters = camel.char_indices().flat_map(|(index, letter)| {
        (index > 0 && letter.is_uppercase()).then_some('_').into_iter().chain(letter.to_lowercase())
    });
    letters.collect()
}
