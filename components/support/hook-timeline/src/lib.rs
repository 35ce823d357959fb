//! A trace, from each rank's records to one file.
//!
//! While a job runs, each rank appends [`Record`]s to a part in the job's folder. [`assemble`]
//! turns whatever parts are there into the trace: in rank 0 as the job ends, or in `tessera_trace`
//! if it has died. Neither side's memory grows with the length of the run.

mod arrows;
mod formats;
mod merge;
mod record;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use record::{Format, HELPER_THREAD, Header, Message, Reading, Record, Trace};
use tessera_hook_parts as parts;

type Part = parts::Part<Trace>;
type Reader = parts::Reader<Trace>;

/// What [`assemble`] has made. It displays as the lines for the user.
pub struct Assembled {
    output: PathBuf,
    warnings: Vec<String>,
}

/// Writes the trace of the parts in `folder`, and removes them unless some are missing.
///
/// `output` overrides the path that the job was given. `last_readings` has one for each rank, or
/// none, and then clocks are taken not to drift.
pub fn assemble(
    folder: &Path,
    output: Option<&Path>,
    last_readings: &[Reading],
) -> Result<Assembled> {
    let parts = Part::all_in(folder)?;
    let first =
        &parts.first().with_context(|| format!("{} holds no trace", folder.display()))?.header;
    let output = output.map_or_else(|| parts::beside(folder, &first.output), Path::to_owned);
    let mut warnings = formats::write(first.format, &parts, last_readings, &output)
        .with_context(|| format!("cannot write {} from {}", output.display(), folder.display()))?;
    match parts::lack(folder, parts.len(), first.ranks as usize, "tessera_trace") {
        None => parts::remove_all_in(folder)?,
        Some(lack) => warnings.push(lack),
    }
    Ok(Assembled { output, warnings })
}

impl fmt::Display for Assembled {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "The trace is in {}", self.output.display())?;
        self.warnings.iter().try_for_each(|warning| writeln!(formatter, "  warning: {warning}"))
    }
}
