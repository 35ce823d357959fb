//! Builds a framework's contract program, and runs one job for each of its rules.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tessera_mca::Installation;

use crate::check::Options;
use crate::framework::Framework;

const HARNESS: &str = include_str!("../contracts/contract.h");
/// The status of `mpirun` when its time-out ends the job. Those of signals lie above it.
const TIMED_OUT: i32 = 124;
const MOST_DETAILS: usize = 12;

/// A folder with the plugin alone in it, where the jobs run.
pub struct Bench<'a> {
    tools: PathBuf,
    framework: Framework,
    name: &'a str,
    options: &'a Options,
    folder: TempDir,
}

pub struct Rule {
    pub name: String,
    pub text: String,
    ranks: usize,
}

/// What became of a rule, with what the job said of it.
pub enum Verdict {
    Kept,
    /// The component declined all that the job had for it.
    Unused(Vec<String>),
    Broken(Vec<String>),
    Hung(Vec<String>),
}

impl<'a> Bench<'a> {
    pub fn new(
        installation: &Installation,
        framework: Framework,
        name: &'a str,
        options: &'a Options,
    ) -> Result<Self> {
        let plugin = (options.file.canonicalize())
            .with_context(|| format!("cannot read {}", options.file.display()))?;
        let folder = TempDir::with_prefix("tessera-check-").context("cannot make a folder")?;
        symlink(plugin, folder.path().join(format!("mca_{framework}_{name}.so")))?;
        Ok(Self { tools: installation.prefix().join("bin"), framework, name, options, folder })
    }

    /// In another process, since merely loading a plugin runs its code.
    pub fn load(&self) -> Result<Verdict> {
        let mut info = self.tool("tessera_info");
        let info = output(self.selecting(&mut info, self.name))?;
        if info.status.success() {
            return Ok(Verdict::Kept);
        }
        let said = String::from_utf8_lossy(&info.stderr);
        let reason = said.split_once("cannot be loaded: ").map_or(&*said, |(_, reason)| reason);
        let ending = format!("loading it ended with {}", info.status);
        Ok(Verdict::Broken(details(if reason.is_empty() { &ending } else { reason }.lines())))
    }

    pub fn rules(&self) -> Result<Vec<Rule>> {
        fs::write(self.folder.path().join("contract.h"), HARNESS)?;
        fs::write(self.folder.path().join("contract.c"), self.framework.facts().contract)?;
        let compiler =
            output(self.tool("mpicc").args(["-pthread", "contract.c", "-o", "contract"]))?;
        let complaint = String::from_utf8_lossy(&compiler.stderr);
        ensure!(compiler.status.success(), "cannot compile the contract's tests:\n{complaint}");
        let listing = output(&mut Command::new(self.program()))?;
        let rule = |line: &str| {
            let (name, rest) = line.split_once(' ')?;
            let (ranks, text) = rest.split_once(' ')?;
            Some(Rule { name: name.to_owned(), text: text.to_owned(), ranks: ranks.parse().ok()? })
        };
        let rules: Vec<_> =
            String::from_utf8_lossy(&listing.stdout).lines().filter_map(rule).collect();
        let complaint = String::from_utf8_lossy(&listing.stderr);
        ensure!(!rules.is_empty(), "cannot run the contract's tests:\n{complaint}");
        Ok(rules)
    }

    pub fn test(&self, rule: &Rule) -> Result<Verdict> {
        let job = output(&mut self.job(rule))?;
        let said = String::from_utf8_lossy(&job.stderr);
        let was_used = said.contains(&self.framework.proof_of_use(self.name));
        let complaints = || details(said.lines().filter(|line| !is_remark(line)));
        let refusal = said.lines().find(|line| line.contains(" declined: "));
        Ok(match job.status.code() {
            Some(0) if was_used => Verdict::Kept,
            Some(0) => Verdict::Unused(details(refusal.into_iter())),
            Some(TIMED_OUT) => Verdict::Hung(complaints()),
            // No other btl stands in for one that does not reach this far.
            Some(..TIMED_OUT) if !was_used && self.framework == Framework::Btl => {
                Verdict::Unused(refusal.map_or_else(complaints, |line| details(line.lines())))
            }
            _ => Verdict::Broken(complaints()),
        })
    }

    fn job(&self, rule: &Rule) -> Command {
        let Self { framework, name, options, .. } = self;
        // It stays in the user's folder, where the files that their options name are.
        let mut mpirun = Command::new(self.tools.join("mpirun"));
        mpirun.arg("--wdir").arg(self.folder.path());
        mpirun.args(["-n", &rule.ranks.to_string(), "--timeout", &options.timeout.to_string()]);
        self.selecting(&mut mpirun, &framework.list(name, rule.ranks));
        mpirun.args(["--mca", &format!("{framework}_{name}_priority"), &i32::MAX.to_string()]);
        for (parameter, value) in framework.verbosity() {
            mpirun.args(["--mca", &parameter, value]);
        }
        mpirun.args(&options.launcher_options);
        mpirun.arg(self.program()).arg(&rule.name).arg(&options.file_prefix);
        mpirun
    }

    fn selecting<'c>(&self, command: &'c mut Command, list: &str) -> &'c mut Command {
        command.args(["--mca", "mca_base_component_path"]).arg(self.folder.path());
        command.args(["--mca", self.framework.facts().name, list])
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.tools.join(name));
        command.current_dir(&self.folder);
        command
    }

    fn program(&self) -> PathBuf {
        self.folder.path().join("contract")
    }
}

fn output(command: &mut Command) -> Result<Output> {
    let output = command.stdin(Stdio::null()).output();
    output.with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Whether the line is there only because the verbosity is up.
fn is_remark(line: &str) -> bool {
    line.starts_with('[') && !line.contains(": warning: ") && !line.contains(": internal error: ")
}

/// The first lines that differ by more than the `[host:pid]` of who says them.
fn details<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let message = |line: &'a str| {
        line.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(line, |parts| parts.1)
    };
    let mut seen = HashSet::new();
    let distinct = lines.map(message).filter(|line| !line.is_empty() && seen.insert(*line));
    distinct.take(MOST_DETAILS).map(str::to_owned).collect()
}
