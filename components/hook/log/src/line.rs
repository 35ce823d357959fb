//! The text for a call.

use tessera_sdk::ErrorClass;
use tessera_sdk::hook::{ArgumentsHandle, Call, Direction, Parameter, ParameterKind, Status};
use tessera_sdk::pml::{ANY_SOURCE, ANY_TAG};

/// The most elements of an array that are shown.
const MAX_ELEMENTS: usize = 16;

/// `MPI_Recv(count=4, datatype=MPI_INT, source=0, tag=7, comm=MPI_COMM_WORLD)`
pub fn beginning(call: &Call<'_>) -> String {
    let is_input = |it: &Parameter| it.direction != Direction::OUT || is_buffer(it);
    format!("{}({})", call.procedure.name(), arguments(call, is_input).join(", "))
}

/// `MPI_Recv = MPI_SUCCESS, status={source=0, tag=7, bytes=16}`
pub fn end(call: &Call<'_>, error: Option<ErrorClass>) -> String {
    let mut results = vec![match error.map(|error| (error.0, error.name())) {
        None => "MPI_SUCCESS".into(),
        Some((code, None)) => format!("error {code}"),
        Some((_, Some(name))) => match name.strip_prefix("T_") {
            Some(name) => format!("MPI_T_ERR_{name}"),
            None => format!("MPI_ERR_{name}"),
        },
    }];
    results.extend(arguments(call, |it| it.direction != Direction::IN && !is_buffer(it)));
    format!("{} = {}", call.procedure.name(), results.join(", "))
}

fn is_buffer(parameter: &Parameter) -> bool {
    parameter.kind == ParameterKind::BUFFER
}

/// `name=value` for each of the wanted parameters that can be read.
fn arguments(call: &Call<'_>, is_wanted: impl Fn(&Parameter) -> bool) -> Vec<String> {
    let parameters = call.procedure.parameters().iter().enumerate();
    let shown = parameters.filter(|(_, it)| is_wanted(it)).filter_map(|(position, parameter)| {
        let element = |element| value(call.arguments, parameter.kind, position, element);
        let value = if parameter.is_array {
            let length = call.arguments.length(position)?;
            let elements = (0..length.min(MAX_ELEMENTS)).map(element);
            let mut elements = elements.collect::<Option<Vec<_>>>()?;
            if length > MAX_ELEMENTS {
                elements.push(format!("and {} more", length - MAX_ELEMENTS));
            }
            format!("[{}]", elements.join(", "))
        } else {
            element(0)?
        };
        Some(format!("{}={value}", parameter.name()))
    });
    shown.collect()
}

fn value(
    arguments: &ArgumentsHandle,
    kind: ParameterKind,
    position: usize,
    element: usize,
) -> Option<String> {
    if let Some(name) = arguments.name(position, element) {
        let is_constant = name.starts_with("MPI_")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_|".contains(&byte));
        return Some(if is_constant { name } else { format!("{name:?}") });
    }
    let integer = || arguments.integer(position, element);
    Some(match kind {
        // An address tells little, and differs from one run to the next.
        ParameterKind::BUFFER => return None,
        ParameterKind::TEXT => format!("{:?}", arguments.text(position)?),
        ParameterKind::STATUS => status(arguments.status(position, element)?),
        ParameterKind::LOGICAL => (integer()? != 0).to_string(),
        ParameterKind::COMMUNICATOR
        | ParameterKind::DATATYPE
        | ParameterKind::REQUEST
        | ParameterKind::WINDOW
        | ParameterKind::HANDLE => format!("{:#x}", integer()?),
        _ => integer()?.to_string(),
    })
}

fn status(Status { envelope, was_cancelled }: Status) -> String {
    match (envelope.source, envelope.tag) {
        _ if was_cancelled => "{cancelled}".into(),
        (ANY_SOURCE, ANY_TAG) if envelope.size == 0 => "{}".into(),
        (ANY_SOURCE, ANY_TAG) => format!("{{bytes={}}}", envelope.size),
        (..0, ANY_TAG) => "{source=MPI_PROC_NULL}".into(),
        (source, tag) => format!("{{source={source}, tag={tag}, bytes={}}}", envelope.size),
    }
}
