//! The statements that turn the user's arguments into the body's.

use super::types::{codec, snake_case};
use super::{Entry, Steps};
use crate::body::{enters_a_worker, is_request, resolved_object};
use crate::kind::{Callback, Handle, Width};
use crate::procedure::{Direction, Length};
use crate::{Kind, Parameter, Twin};

/// Defines `{name}_length` for each parameter that gives the length of others.
pub(super) fn check_lengths(entry: &Entry, steps: &mut Steps) {
    for Parameter { name, kind, .. } in entry.parameters() {
        let is_length = entry.parameters().any(|array| {
            !array.root_only && matches!(&array.length, Length::Of(length) if length == name)
        });
        let value = match kind {
            _ if !is_length => continue,
            // It is checked as its string is written, since it means nothing if that is null.
            Kind::Capacity if is_of_optional_string(entry, name) => continue,
            Kind::Capacity => format!("scalars::read_or::<Int>({name}, 0)"),
            _ => name.clone(),
        };
        steps.check_lengths.push(format!("let {name}_length = {};", length(&value, name)));
    }
}

fn is_of_optional_string(entry: &Entry, capacity: &str) -> bool {
    entry.parameters().any(|text| {
        let is_sized = matches!(&text.length, Length::Of(length) if length == capacity);
        is_sized && text.optional && text.kind == Kind::String
    })
}

/// Adds the steps for a parameter that the body takes as an argument.
pub(super) fn pass(entry: &Entry, parameter: &Parameter, steps: &mut Steps) {
    let argument = if !parameter.is_in(entry.twin) {
        "0".into()
    } else if parameter.root_only {
        format!("&|| {}", at_root(entry, parameter))
    } else if parameter.kind == Kind::Status {
        status(parameter, steps)
    } else if parameter.is_array() {
        array(entry, parameter, steps)
    } else {
        scalar(entry, parameter, steps)
    };
    steps.arguments.push(argument);
}

fn length(value: &str, name: &str) -> String {
    format!("arrays::length({value} as i64, {name:?})?")
}

fn scalar(entry: &Entry, parameter: &Parameter, steps: &mut Steps) -> String {
    let (name, codec) = (&parameter.name, codec(parameter.kind, entry));
    let mut bind = |value: String| {
        steps.read_inputs.push(format!("let mut {name}_value = {value};"));
        format!("{name}_value")
    };
    let read = format!("scalars::read::<{codec}>({name}, {name:?})?");
    let value = match (parameter.kind, parameter.direction) {
        (Kind::Buffer, _) if parameter.untouched => {
            return format!("<Location<A>>::decode({name})");
        }
        (Kind::Buffer, _) => return format!("<{codec}>::decode({name})"),
        (Kind::AnyLogical | Kind::UserData | Kind::Object, _) => {
            return format!("Address({name}.cast())");
        }
        (Kind::Attribute(width), _) => {
            let read = format!("attributes::read::<A>({name}, Width::{width:?})");
            return entry.in_language_of(name, read);
        }
        (Kind::Callback(callback), _) => {
            return bind(entry.in_language_of(name, closure(entry, name, callback)));
        }
        (Kind::String, _) => return format!("&text::string({})?", entry.chars(name)),
        (Kind::Label, _) => return format!("&text::label({})?", entry.chars(name)),
        (Kind::Path, _) => {
            return format!("std::path::Path::new(&text::word({})?)", entry.chars(name));
        }
        (_, direction) if parameter.later => {
            let store = format!("scalars::write_later::<{codec}>({name}, {name:?})?");
            return if direction == Direction::Out { store } else { format!("({read}, {store})") };
        }
        (_, Direction::In) => format!("<{codec}>::decode({name})"),
        (_, Direction::Ref) => read,
        (kind, direction) => {
            let variable = bind(match (kind, direction) {
                (_, Direction::InOut) => read,
                (Kind::Logical, _) => format!("{{ scalars::require({name}, {name:?})?; false }}"),
                _ => format!("{{ scalars::require({name}, {name:?})?; constants::UNDEFINED }}"),
            });
            steps
                .write_back
                .push(format!("scalars::write::<{codec}>({name}, {variable}, {name:?})?;"));
            return format!("&mut {variable}");
        }
    };
    let Some(object) = resolved_object(parameter) else { return value };
    let word = match parameter.direction {
        Direction::Ref => {
            format!("<{codec}>::decode_to_word(scalars::read_raw::<{codec}>({name})?)")
        }
        _ => format!("<{codec}>::decode_to_word({name})"),
    };
    if parameter.outline {
        return match &mut steps.find_at_once {
            _ if parameter.optional => bind(format!(
                "call::optional(|id, name| call::outline(id, name), {value}, {name:?})?"
            )),
            Some(look_ups) => {
                look_ups
                    .push(format!("let {name}_value = tessera_engine::Outline::at_once({word})?;"));
                format!("{name}_value")
            }
            None => bind(format!("call::outline({value}, {name:?})?")),
        };
    }
    let (find, borrow) = match enters_a_worker(parameter) {
        true => (format!("call::enter::<{object}>"), "as_deref"),
        false => (format!("call::resolve::<{object}>"), "as_ref"),
    };
    match parameter.optional {
        true => {
            format!("{}.{borrow}()", bind(format!("call::optional({find}, {value}, {name:?})?")))
        }
        false => match &mut steps.find_at_once {
            Some(look_ups) => {
                let find = match enters_a_worker(parameter) {
                    true => "enter_at_once",
                    false if entry.procedure.brief => "borrow",
                    false => "predefined",
                };
                look_ups.push(format!("let {name}_value = call::{find}::<{object}>({word})?;"));
                format!("&{name}_value")
            }
            None => format!("&{}", bind(format!("{find}({value}, {name:?})?"))),
        },
    }
}

fn closure(entry: &Entry, name: &str, callback: Callback) -> String {
    let state = entry.parameters().find_map(|parameter| match parameter.kind {
        Kind::ExtraState(width) => Some((parameter.name.as_str(), width)),
        _ => None,
    });
    let (state, width) = state.unwrap_or(("std::ptr::null_mut()", Width::Aint));
    let second_type = match (callback.subject.and_then(Handle::named), entry.twin) {
        (Some(handle), _) => codec(Kind::Handle(handle), entry),
        (None, Twin::Int) if callback.takes_count() => "Narrow".into(),
        (None, Twin::Large) if callback.takes_count() => "Wide".into(),
        _ => String::new(),
    };
    format!(
        "callbacks::{}::<A, {second_type}>(Function {{ pointer: {name}, name: {name:?}, extra_state: {state}, width: Width::{width:?} }})?",
        snake_case(callback.closure)
    )
}

fn array(entry: &Entry, parameter: &Parameter, steps: &mut Steps) -> String {
    let (name, codec) = (&parameter.name, codec(parameter.kind, entry));
    let Some((capacity, used)) = extents(parameter) else {
        return match (parameter.kind, parameter.direction) {
            (Kind::Weight, _) => {
                format!(
                    "arrays::weights::<A>({name}, {name:?}).as_ref().map(|array| array as Array<i32>)"
                )
            }
            (_, Direction::Set) => {
                format!("&arrays::Lazy::<{codec}>::error_codes::<A>({name}, {name:?})")
            }
            _ => format!("&arrays::Lazy::<{codec}>::new({name}, {name:?})"),
        };
    };
    if parameter.kind == Kind::Arguments {
        return match entry.is_fortran() {
            true => "&[]".into(),
            false => format!(
                "&text::words({}, if {name}.is_null() {{ 0 }} else {{ {capacity} }})?",
                entry.chars(name)
            ),
        };
    }
    if is_request(parameter) {
        let slots = format!("arrays::requests::<{codec}>({name}, {capacity}, {name:?})?");
        steps.read_inputs.push(format!("let {name}_value = {slots};"));
        return format!("{name}_value");
    }
    steps.read_inputs.push(format!("let mut {name}_value = arrays::Scratch::new();"));
    steps.read_inputs.push(match parameter.direction {
        Direction::Set => {
            format!("arrays::prepare(&mut {name}_value, {name}, {capacity}, 0, {name:?})?;")
        }
        _ => format!("arrays::read::<{codec}>(&mut {name}_value, {name}, {capacity}, {name:?})?;"),
    });
    if matches!(parameter.direction, Direction::In | Direction::Ref) {
        return format!("&{name}_value");
    }
    steps
        .write_back
        .push(format!("arrays::write::<{codec}>({name}, {used}, &{name}_value, {name:?})?;"));
    format!("&mut {name}_value")
}

/// How many elements an array has room for, and how many of them are written back.
fn extents(parameter: &Parameter) -> Option<(String, String)> {
    match &parameter.length {
        Length::Of(length) => Some((format!("{length}_length"), format!("{length}_length"))),
        Length::Prefix { used, capacity } => {
            Some((format!("{capacity}_length"), format!("{used}_value.max(0) as usize")))
        }
        _ => None,
    }
}

fn status(parameter: &Parameter, steps: &mut Steps) -> String {
    let name = &parameter.name;
    if let Some((capacity, used)) = extents(parameter) {
        steps.read_inputs.push(format!("let mut {name}_value = arrays::Scratch::new();"));
        steps.read_inputs.push(format!(
            "statuses::prepare_array::<A>(&mut {name}_value, {name}, {capacity}, {name:?})?;"
        ));
        steps
            .write_back
            .push(format!("statuses::write_array::<A>({name}, {used}, &{name}_value);"));
        return format!("&mut {name}_value");
    }
    let source = if parameter.direction == Direction::Out { "prepare" } else { "read" };
    steps
        .read_inputs
        .push(format!("let mut {name}_value = statuses::{source}::<A>({name}, {name:?})?;"));
    if parameter.direction == Direction::In {
        return format!("&{name}_value");
    }
    steps.write_back.push(format!("statuses::write::<A>({name}, &{name}_value);"));
    format!("&mut {name}_value")
}

/// The expression that converts an argument once the body knows that it is at the root.
fn at_root(entry: &Entry, parameter: &Parameter) -> String {
    let (name, codec) = (&parameter.name, codec(parameter.kind, entry));
    let chars = entry.chars(name);
    let count = match &parameter.length {
        Length::Of(count) => Some(length(count, count)),
        _ => None,
    };
    match (parameter.kind, count, resolved_object(parameter)) {
        (Kind::Word, Some(count), _) => format!("text::words({chars}, {count})"),
        (Kind::Words, Some(count), _) => format!("text::argument_lists::<A>({chars}, {count})"),
        (_, Some(count), _) => {
            format!(
                "arrays::Lazy::<{codec}>::new({name}, {name:?}).read({count}).map(|list| list.into_vec())"
            )
        }
        (_, _, Some(object)) => {
            format!(
                "call::optional(call::resolve::<{object}>, <{codec}>::decode({name}), {name:?})"
            )
        }
        (Kind::Word, ..) => format!("text::word({chars})"),
        (Kind::Words, ..) => format!("text::arguments::<A>({chars})"),
        _ => format!("text::string({chars}).map(String::from)"),
    }
}
