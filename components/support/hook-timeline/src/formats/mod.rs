//! The formats that a trace is written in.

mod paje;
mod perfetto;
mod time_independent;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use crate::Part;
use crate::{Format, Reading};

/// Gives warnings about what the format cannot hold.
pub fn write(
    format: Format,
    parts: &[Part],
    last_readings: &[Reading],
    output: &Path,
) -> Result<Vec<String>> {
    let mut file = BufWriter::with_capacity(256 << 10, File::create(output)?);
    let mut warnings = Vec::new();
    match format {
        Format::Perfetto => perfetto::write(parts, last_readings, &mut file)?,
        Format::Paje => paje::write(parts, last_readings, &mut file)?,
        Format::TimeIndependent => {
            warnings.extend(time_independent::write(parts, output, &mut file)?)
        }
    }
    file.flush()?;
    Ok(warnings)
}
