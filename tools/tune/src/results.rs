//! The files that a run writes, and the tables that it prints.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, path};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use crate::bench::{Gain, Setup};
use crate::cell::{Cell, size_text};
use crate::evidence::Times;
use crate::rules;
use crate::start::{RULES_FILE, Start};
use crate::thresholds::THRESHOLDS;

pub struct Files {
    pub folder: PathBuf,
    pub parameters: PathBuf,
    rules: PathBuf,
}

impl Files {
    /// Refuses now, and not after a minute's work, a folder that will not do.
    pub fn prepare(folder: &Path, may_replace: bool) -> Result<Self> {
        let folder = path::absolute(folder)?;
        ensure!(folder.to_str().is_some(), "the name of {} is not UTF-8", folder.display());
        let [parameters, rules] = ["mca-params.toml", "rules.toml"].map(|name| folder.join(name));
        for file in [&parameters, &rules] {
            ensure!(
                may_replace || !file.exists(),
                "{} exists; give --force or --output",
                file.display()
            );
        }
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { folder, parameters, rules })
    }

    /// They hold the tuning that the run began with too, so that they can take its place.
    pub fn write(&self, setup: &Setup, start: &Start, own_rules: &Table) -> Result<()> {
        let mut text = String::from("# Written by tessera_tune.\n");
        if start.adjustable(RULES_FILE).is_some() {
            writeln!(text, "{RULES_FILE} = {}", Value::from(self.rules.display().to_string()))?;
        }
        for (name, _) in THRESHOLDS {
            let earlier = start.adjustable(name).filter(|it| it.value != it.default);
            let value = setup.parameters.get(*name).copied().or_else(|| earlier?.value.as_u64());
            value
                .iter()
                .try_for_each(|&value| writeln!(text, "{name} = \"{}\"", size_text(value)))?;
        }
        for (file, text) in
            [(&self.rules, rules::file(&setup.rules, own_rules)?), (&self.parameters, text)]
        {
            fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(())
    }
}

pub fn print_gains(title: &str, gains: &[Gain], output: &mut impl Write) -> io::Result<()> {
    if !gains.is_empty() {
        writeln!(output, "\n{title:<36} {:>9} {:>9}", "before", "after")?;
    }
    for Gain { subject, change, before, after } in gains {
        writeln!(output, "  {subject:<34} {} {}  {change}", micros(*before), micros(*after))?;
    }
    Ok(())
}

/// A row for each operation, and a column for each of `columns`.
pub fn print_comparison(
    cells: &[Cell],
    columns: &[(&str, Times)],
    output: &mut impl Write,
) -> io::Result<()> {
    write!(output, "\n{:<36}", "Timed afresh, mean over sizes")?;
    columns.iter().try_for_each(|(name, _)| write!(output, " {name:>9}"))?;
    let groups = cells.chunk_by(|a, b| a.operation == b.operation);
    let rows = groups.map(|cells| (cells[0].operation.to_string(), cells));
    for (name, cells) in rows.chain([("all".into(), cells)]) {
        write!(output, "\n  {name:<34}")?;
        columns
            .iter()
            .try_for_each(|(_, times)| write!(output, " {}", micros(times.typical(cells))))?;
    }
    writeln!(output)
}

fn micros(seconds: f64) -> String {
    format!("{:>9.2}", seconds * 1e6)
}
