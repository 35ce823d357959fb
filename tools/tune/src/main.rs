//! Measures algorithms and thresholds on the user's hosts, and writes the settings that are faster.
#![forbid(unsafe_code)]

mod algorithms;
mod bench;
mod cell;
mod evidence;
mod jobs;
mod options;
mod perform;
mod plan;
mod results;
mod rules;
mod start;
mod thresholds;
mod worker;

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser};

use crate::bench::{Bench, Setup};
use crate::evidence::Times;
use crate::jobs::Jobs;
use crate::options::Options;
use crate::plan::Plan;
use crate::results::Files;
use crate::start::{RULES_FILE, Start};

fn main() -> ExitCode {
    tessera_manual::generate_if_asked(Options::command);
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tessera_tune: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if let Some(cells) = &options.measure {
        // The installation's `mpirun` has started this, and so has chosen the library.
        tessera_mpi::run(|world| worker::measure(world, cells));
        return Ok(());
    }
    let program = env::current_exe()?;
    tune(program.ancestors().nth(2).context("this program is not in an installation")?, options)
}

fn tune(prefix: &Path, options: &Options) -> Result<()> {
    let start = Start::read(prefix, options)?;
    let files = Files::prepare(&options.output, options.force)?;
    let mut jobs = Jobs::new(prefix, options, &start, &files.folder)?;
    let plan = Plan::new(options, &start, &jobs);
    let cells = plan.cells();
    ensure!(!cells.is_empty(), "there is nothing to tune. {}", plan.notes.join(" "));

    jobs.stage = "algorithms";
    let has_own_rules = start.rules_file().is_some();
    let (rules, rule_gains): (_, Vec<_>) =
        algorithms::search(&mut jobs, &plan.slots, has_own_rules)?.into_iter().unzip();
    let mut setup = Setup { rules, ..Setup::default() };
    jobs.stage = "thresholds";
    let (threshold_gains, untried) = thresholds::search(&mut jobs, &plan.thresholds, &mut setup)?;
    let is_changed = !rule_gains.is_empty() || !threshold_gains.is_empty();
    jobs.stage = "before and after";
    let columns = compare(&mut jobs, &plan, is_changed.then_some(&setup), has_own_rules)?;
    files.write(&setup, &start, &jobs.own_rules)?;
    let ranks = jobs.ranks;
    drop(jobs);

    let output = &mut io::stdout().lock();
    writeln!(output, "Tuned for {ranks} ranks. Times are microseconds for one call.")?;
    results::print_gains("Rules, for calls that reach tuned", &rule_gains, output)?;
    results::print_gains("Parameters", &threshold_gains, output)?;
    results::print_comparison(&cells, &columns, output)?;
    writeln!(output)?;
    if !is_changed {
        writeln!(output, "Nothing gained more than the noise, so the files change nothing.")?;
    }
    plan.notes.iter().try_for_each(|note| writeln!(output, "{note}"))?;
    if !untried.is_empty() {
        writeln!(output, "More --seconds would also try {}.", untried.join(", "))?;
    }
    for name in setup.parameters.keys().map(String::as_str).chain([RULES_FILE]) {
        let source = start.parameter(name).and_then(|parameter| parameter.source.as_ref());
        if let Some(source) = source.filter(|source| source.starts_with("the environment")) {
            writeln!(output, "Unset {source}, which would overrule the new file.")?;
        }
    }
    Ok(writeln!(output, "Use it with: mpirun --tune {}", files.parameters.display())?)
}

/// Times whole setups, with the components that a user's job would have.
fn compare(
    jobs: &mut Jobs,
    plan: &Plan,
    tuned: Option<&Setup>,
    has_own_rules: bool,
) -> Result<Vec<(&'static str, Times)>> {
    let (cells, before) = (plan.cells(), Setup::default());
    let built_in = Setup { rules: algorithms::built_in_rules(&plan.slots), ..Setup::default() };
    let columns = [
        ("before", Some(&before)),
        ("after", tuned),
        ("built-in", has_own_rules.then_some(&built_in)),
    ];
    let (names, entrants): (Vec<_>, Vec<_>) =
        columns.into_iter().filter_map(|(name, setup)| Some((name, (setup?, &*cells)))).unzip();
    Ok(names.into_iter().zip(jobs.race(&entrants, 3..=15, 1.0)?).collect())
}
