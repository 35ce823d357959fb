//! Describes a job and runs it.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use crate::process::DEFAULT_SECONDS;
use crate::{Installation, Outcome, Run, Running};

#[must_use]
pub struct Job<'a> {
    installation: &'a Installation,
    program: PathBuf,
    arguments: Vec<OsString>,
    /// None starts the program with no launcher.
    ranks: Option<usize>,
    options: Vec<OsString>,
    settings: Vec<(String, String)>,
    environment: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    seconds: u64,
}

impl<'a> Job<'a> {
    /// Two ranks of `tests/programs/<name>.c`, on the shared installation.
    pub fn new(name: &str) -> Self {
        Self::on(Installation::shared(), name)
    }

    /// Two ranks of `tests/programs/<name>.c`.
    pub fn on(installation: &'a Installation, name: &str) -> Self {
        Self::executable(installation, installation.program(name))
    }

    /// Two ranks of any executable.
    pub fn executable(installation: &'a Installation, program: impl Into<PathBuf>) -> Self {
        Self {
            installation,
            program: program.into(),
            arguments: Vec::new(),
            ranks: Some(2),
            options: Vec::new(),
            settings: Vec::new(),
            environment: Vec::new(),
            folder: None,
            seconds: DEFAULT_SECONDS,
        }
    }

    pub fn ranks(self, ranks: usize) -> Self {
        Self { ranks: Some(ranks), ..self }
    }

    /// Starts the program directly, as a job of one. Settings then go in the environment.
    pub fn without_launcher(self) -> Self {
        Self { ranks: None, ..self }
    }

    pub fn mca(mut self, name: &str, value: impl ToString) -> Self {
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// Other options for `mpirun`.
    pub fn options(mut self, options: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.options.extend(options.into_iter().map(|option| option.as_ref().into()));
        self
    }

    /// An argument for the program.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub fn timeout(self, seconds: u64) -> Self {
        Self { seconds, ..self }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.start().wait()
    }

    #[track_caller]
    pub fn start(self) -> Running {
        self.command().start_within(self.seconds)
    }

    pub fn command(&self) -> Command {
        let mut command = match self.ranks {
            Some(ranks) => {
                let mut mpirun = self.installation.command("mpirun");
                mpirun.arg("-n").arg(ranks.to_string()).args(&self.options);
                for (name, value) in &self.settings {
                    mpirun.args(["--mca", name, value]);
                }
                mpirun.arg(&self.program);
                mpirun
            }
            None => {
                let mut program = self.installation.isolated(&self.program);
                for (name, value) in &self.settings {
                    program.env(format!("TESSERA_MCA_{name}"), value);
                }
                program
            }
        };
        command.args(&self.arguments).envs(self.environment.iter().cloned());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }
}
