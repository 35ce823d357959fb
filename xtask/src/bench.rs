//! Runs the benchmarks of `benches/report` on an installation.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::command::Run;
use crate::install::install;
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Measure this installation, and build nothing
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// How often each library runs each comparison
    #[arg(long, value_name = "N", default_value_t = 5)]
    rounds: u32,
    /// The folder for the plots [default: target]
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// Only these parts
    #[arg(value_name = "PART", value_parser = ["compare", "interfaces", "lammps", "sweep", "growth", "imb"])]
    parts: Vec<String>,
}

pub fn bench(workspace: &Workspace, options: Options) -> Result<()> {
    let prefix = match options.prefix {
        Some(prefix) => prefix,
        None => install(workspace, &workspace.scratch("prefix"))?.root().to_owned(),
    };
    let mut report = Command::new(workspace.source("benches/report"));
    report.arg("--prefix").arg(prefix).arg("--rounds").arg(options.rounds.to_string());
    report.arg("--plots").arg(options.plots.unwrap_or_else(|| workspace.scratch("")));
    report.args(options.parts).run()
}
