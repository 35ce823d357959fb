//! Finds the mistakes that lie between ranks, by replaying what `hook/check` has recorded.
//!
//! The first replay follows the real run. It pairs [`messages`] and [`collectives`], and keeps track of
//! what each rank can know of the others ([`order`]), from which the races follow. The second lets no send
//! be buffered and no collective end early, and looks for [`buffering`] that the program counts on.

mod accesses;
mod buffering;
mod collectives;
mod findings;
mod job;
mod messages;
mod order;
mod output;
mod races;
mod replay;
mod scopes;
mod signature;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tessera_hook_parts::{self as parts, Part};

use self::findings::Findings;
use self::job::Job;
use self::replay::Replay;

/// Says whether it has found nothing.
pub fn run(folder: &Path, output: Option<PathBuf>) -> Result<bool> {
    let parts = Part::all_in(folder)?;
    let (found, first) = (
        parts.len(),
        parts
            .first()
            .with_context(|| format!("{} holds no records of a check", folder.display()))?,
    );
    let header: tessera_hook_records::check::Header = Clone::clone(&first.header);
    let job = Job::read(parts, header.ranks)?;
    let mut findings =
        Findings::new(&job, header.ignored.parse().map_err(|cause: String| anyhow!(cause))?);
    if let Some(unmatched) = Replay::new(&job, &mut findings, None)?.run()? {
        Replay::new(&job, &mut findings, Some(unmatched))?.run()?;
    }

    let report = output::Report::of(&job, &header.program, findings);
    let path = output.clone().unwrap_or_else(|| parts::beside(folder, &header.output));
    let mut text = report.text();
    // An earlier run's file must not stay to be taken for this one's.
    let written =
        (output.is_some() || header.is_output_wanted || !report.is_empty() || path.exists())
            .then(|| fs::write(&path, report.json()));
    if matches!(written, Some(Ok(()))) && !report.is_empty() {
        text += &format!("The findings are also in {}\n", path.display());
    }
    let lack = parts::lack(folder, found, job.ranks.len(), "tessera_report check");
    text.extend(
        lack.iter().map(|lack| format!("tessera: warning: the check is not whole: {lack}\n")),
    );
    crate::say(&text);
    written.transpose().with_context(|| format!("cannot write {}", path.display()))?;
    if lack.is_none() {
        parts::remove_all_in(folder)?;
    }
    Ok(report.is_empty())
}
