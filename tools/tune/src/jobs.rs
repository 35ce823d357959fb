//! Times a setup by starting a job of this same program.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use toml::Table;

use crate::bench::{Bench, Setup};
use crate::cell::Cell;
use crate::options::Options;
use crate::start::{RULES_FILE, Start};
use crate::{rules, worker};

const BAR_WIDTH: usize = 40;

pub struct Jobs<'a> {
    mpirun: PathBuf,
    launch: Vec<OsString>,
    start: &'a Start,
    pub ranks: u64,
    /// Those on rank 0's host.
    pub local_ranks: u64,
    pub own_rules: Table,
    /// For the rules that are being tried, where every host can read them.
    scratch: TempDir,
    count: usize,
    began: Instant,
    seconds: f64,
    /// What the progress bar says is going on.
    pub stage: &'static str,
}

impl<'a> Jobs<'a> {
    /// Runs a first job, which checks the settings and counts the ranks.
    pub fn new(prefix: &Path, options: &Options, start: &'a Start, folder: &Path) -> Result<Self> {
        let ranks = options.ranks.iter().flat_map(|ranks| ["-n".into(), ranks.to_string().into()]);
        let mut jobs = Self {
            mpirun: prefix.join("bin/mpirun"),
            launch: ranks.chain(options.launch.clone()).collect(),
            start,
            ranks: 0,
            local_ranks: 0,
            own_rules: Table::new(),
            scratch: TempDir::new_in(folder)?,
            count: 0,
            began: Instant::now(),
            seconds: options.seconds.into(),
            stage: "starting",
        };
        jobs.measure(&Setup::default(), &[])?;
        ensure!(jobs.ranks >= 2, "tuning needs two ranks or more; give -n");
        if let Some(file) = start.rules_file() {
            let text = fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
            jobs.own_rules = text.parse().with_context(|| file.to_owned())?;
        }
        Ok(jobs)
    }

    fn command(&mut self, setup: &Setup) -> Result<Command> {
        let mut settings = self.start.settings.clone();
        settings
            .extend(setup.parameters.iter().map(|(name, value)| (name.clone(), value.to_string())));
        if !setup.rules.is_empty() {
            // A network file system may serve an old copy of a file that has changed.
            self.count += 1;
            let file = self.scratch.path().join(format!("{}.toml", self.count));
            fs::write(&file, rules::file(&setup.rules, &self.own_rules)?)?;
            settings.insert(RULES_FILE.into(), file.display().to_string());
        }
        let mut job = Command::new(&self.mpirun);
        job.args(settings.iter().flat_map(|(name, value)| ["--mca", name, value]));
        job.args(&self.launch).arg(env::current_exe()?).arg("--measure");
        Ok(job)
    }

    fn draw_bar(&self) {
        let done = "#".repeat((self.progress().min(1.0) * BAR_WIDTH as f64) as usize);
        let seconds = self.began.elapsed().as_secs();
        redraw(&format!("[{done:BAR_WIDTH$}] {seconds} s, {}", self.stage));
    }
}

impl Bench for Jobs<'_> {
    fn measure(&mut self, setup: &Setup, cells: &[Cell]) -> Result<Vec<f64>> {
        self.draw_bar();
        let output = self.command(setup)?.args(cells.iter().map(Cell::to_string)).output();
        let output = output.with_context(|| format!("cannot run {}", self.mpirun.display()))?;
        let complaints = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "a job failed ({}):\n{}",
            output.status,
            complaints.trim()
        );
        let printed = String::from_utf8_lossy(&output.stdout);
        let line = printed.lines().find_map(|line| line.split_once(worker::MARK));
        let (_, line) = line.context("a job printed no times; is its output redirected?")?;
        let numbers = line.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        ensure!(numbers.len() == 2 + cells.len(), "a job's times were cut short");
        (self.ranks, self.local_ranks) = (numbers[0] as u64, numbers[1] as u64);
        Ok(numbers[2..].into())
    }

    fn progress(&self) -> f64 {
        self.began.elapsed().as_secs_f64() / self.seconds
    }
}

impl Drop for Jobs<'_> {
    fn drop(&mut self) {
        redraw("");
    }
}

fn redraw(line: &str) {
    if io::stderr().is_terminal() {
        eprint!("\r{line}\x1b[K");
    }
}
