//! The statements that turn the array descriptors of `mpi_f08` into plain addresses.

use super::types::codec;
use super::{Entry, Steps};
use crate::procedure::Direction;
use crate::{Kind, Parameter};

/// Rebinds the name of each choice buffer to an address.
pub(super) fn flatten(entry: &Entry, steps: &mut Steps) {
    let parameters: Vec<_> = entry.parameters().collect();
    for (index, buffer) in parameters.iter().enumerate().filter(|(_, each)| each.is_choice()) {
        let name = &buffer.name;
        let section = format!("Section::new({name}, {name:?})");
        let is_written = buffer.direction != Direction::In;
        let staged = format!(
            "let {name}_copy = {section}.stage({is_written});\nlet {name} = {name}_copy.start();"
        );
        steps.read_inputs.push(if buffer.untouched {
            format!("let {name} = {section}.start();")
        } else if !entry.procedure.is_asynchronous() {
            steps.write_back.push(format!("{name}_copy.finish();"));
            staged
        } else if let Some((count, datatype)) = description(entry, &parameters[index + 1..]) {
            let (codec, count, datatype) = (codec(count.kind, entry), &count.name, &datatype.name);
            format!(
                "let {name}_type = {section}.describe::<A, {codec}>({count}, {datatype})?;\n\
                 let ({name}, {count}, {datatype}) = {name}_type.arguments;"
            )
        } else if entry.procedure.collective {
            steps.write_back.push(format!("{name}_copy.finish_with(&outcome)?;"));
            staged
        } else {
            format!("let {name} = {section}.require_contiguous()?;")
        });
    }
}

/// The count and datatype after a buffer, if they describe all of it and nothing else.
fn description<'a>(
    entry: &Entry,
    rest: &[&'a Parameter],
) -> Option<(&'a Parameter, &'a Parameter)> {
    let buffers = entry.parameters().filter(|parameter| parameter.is_choice()).count();
    let [count, datatype, ..] = rest else { return None };
    let is_pair = matches!(count.kind, Kind::Wide(..))
        && matches!(datatype.kind, Kind::Handle(handle) if handle.name == "datatype");
    (is_pair && (!entry.procedure.collective || buffers == 1)).then_some((count, datatype))
}
