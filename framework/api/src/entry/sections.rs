//! The statements that turn the array descriptors of `mpi_f08` into plain addresses.

use super::types::codec;
use super::{Entry, Steps};
use crate::procedure::Direction;
use crate::{Kind, Parameter};

/// What a procedure does about the gaps in a buffer.
pub(super) enum Usage<'a> {
    Untouched,
    /// It works on a copy.
    Staged,
    /// Its request works on a copy.
    StagedUntilDone,
    /// It puts a datatype for the section in the place of these two.
    Described {
        count: &'a Parameter,
        datatype: &'a Parameter,
    },
    /// It refuses them.
    Contiguous,
}

/// Rebinds the name of each choice buffer to an address.
pub(super) fn flatten(entry: &Entry, steps: &mut Steps) {
    for buffer in entry.parameters().filter(|parameter| parameter.is_choice()) {
        let name = &buffer.name;
        let section = format!("Section::new({name}, {name:?})?");
        let is_written = buffer.direction != Direction::In;
        let staged = format!(
            "let {name}_copy = {section}.stage({is_written})?;\nlet {name} = {name}_copy.start();"
        );
        steps.read_inputs.push(match usage(entry, buffer) {
            Usage::Untouched => format!("let {name} = {section}.start();"),
            Usage::Staged => {
                steps.write_back.push(format!("{name}_copy.finish()?;"));
                staged
            }
            Usage::StagedUntilDone => {
                steps.write_back.push(format!("{name}_copy.finish_with(&outcome)?;"));
                staged
            }
            Usage::Described { count, datatype } => {
                let (codec, count) = (codec(count.kind, entry), &count.name);
                let datatype = &datatype.name;
                format!(
                    "let {name}_type = {section}.describe::<A, {codec}>({count}, {datatype})?;\n\
                     let ({name}, {count}, {datatype}) = {name}_type.arguments;"
                )
            }
            Usage::Contiguous => format!("let {name} = {section}.require_contiguous()?;"),
        });
    }
}

pub(super) fn usage<'a>(entry: &'a Entry, buffer: &Parameter) -> Usage<'a> {
    if buffer.untouched {
        Usage::Untouched
    } else if !entry.procedure.is_asynchronous() {
        Usage::Staged
    } else if let Some((count, datatype)) = description(entry, buffer) {
        Usage::Described { count, datatype }
    } else if entry.procedure.collective {
        Usage::StagedUntilDone
    } else {
        Usage::Contiguous
    }
}

/// The count and datatype after a buffer, if they describe all of it and nothing else.
fn description<'a>(entry: &'a Entry, buffer: &Parameter) -> Option<(&'a Parameter, &'a Parameter)> {
    let buffers = entry.parameters().filter(|parameter| parameter.is_choice()).count();
    let mut rest = entry.parameters().skip_while(|parameter| parameter.name != buffer.name).skip(1);
    let (count, datatype) = (rest.next()?, rest.next()?);
    let is_pair = matches!(count.kind, Kind::Wide(..))
        && matches!(datatype.kind, Kind::Handle(handle) if handle.name == "datatype");
    (is_pair && (!entry.procedure.collective || buffers == 1)).then_some((count, datatype))
}
