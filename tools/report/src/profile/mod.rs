//! Adds up what `hook/profile` has counted in each rank, and makes a table and a page of it.

mod account;
mod losses;
mod page;
mod summary;
mod table;

use std::fs;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tessera_hook_parts as parts;

use self::account::{Account, Names};
use self::summary::Summary;

/// For a job that has ended well, whose rank 0 sends the sheets, each behind its length.
pub fn of_input(output: &Path) -> Result<()> {
    let (mut input, mut names, mut summary) = (io::stdin().lock(), Names::default(), None);
    while !input.fill_buf()?.is_empty() {
        let (mut len, mut sheet) = ([0; 8], Vec::new());
        input.read_exact(&mut len)?;
        input.by_ref().take(u64::from_le_bytes(len)).read_to_end(&mut sheet)?;
        if let Some(account) =
            Account::read(&sheet, 0.0, &mut names).context("cannot read a rank's profile")?
        {
            summary.get_or_insert_with(|| Summary::new(&account.identity, true)).add(account)?;
        }
    }
    write(
        summary.context("no rank has sent its profile")?,
        Some(output).filter(|it| !it.as_os_str().is_empty()),
    )
}

/// For a job that has died.
pub fn of_folder(folder: &Path, output: Option<PathBuf>, has_just_ended: bool) -> Result<()> {
    let (mut names, files) = (Names::default(), parts::files_in(folder)?);
    let mut read = |file: &PathBuf, end| {
        let account = fs::read(file)
            .map_err(Into::into)
            .and_then(|sheet| Account::read(&sheet, end, &mut names));
        account.with_context(|| format!("cannot read {}", file.display()))
    };
    let mut end =
        if has_just_ended { SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64() } else { 0.0 };
    for file in &files {
        end = read(file, 0.0)?.map_or(end, |account| end.max(account.last_seen));
    }
    let (mut summary, mut found) = (None, 0);
    for file in &files {
        if let Some(account) = read(file, end)? {
            let page = || {
                output.clone().unwrap_or_else(|| parts::beside(folder, &account.identity.output))
            };
            summary
                .get_or_insert_with(|| (Summary::new(&account.identity, false), page()))
                .0
                .add(account)?;
            found += 1;
        }
    }
    let (summary, page) =
        summary.with_context(|| format!("{} holds no profile", folder.display()))?;
    let lack = parts::lack(folder, found, summary.ranks, "tessera_report profile");
    write(summary, Some(&page))?;
    lack.map_or_else(
        || parts::remove_all_in(folder),
        |lack| {
            crate::say(&format!("  warning: {lack}\n"));
            Ok(())
        },
    )
}

fn write(mut summary: Summary, output: Option<&Path>) -> Result<()> {
    summary.close();
    let mut text = table::of(&summary);
    let written = output.map_or(Ok(()), |path| {
        let is_json = path.extension().is_some_and(|ending| ending == "json");
        let contents =
            if is_json { serde_json::to_string(&summary)? + "\n" } else { page::of(&summary)? };
        fs::write(path, contents)
            .with_context(|| format!("cannot write the profile to {}", path.display()))?;
        text += &format!("The full report is in {}\n", path.display());
        Ok(())
    });
    crate::say(&text);
    written
}
