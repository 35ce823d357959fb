//! Has the trace, the profile and the findings of a job written that died before it could do so itself.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Head;
use super::job::Job;
use crate::helper::{self, REPORTER};

/// Each hook, with the command that reads its folder.
const HOOKS: [(&str, &str, &[&str]); 3] = [
    ("trace", "tessera_trace", &[]),
    ("profile", REPORTER, &["profile", "--just-ended"]),
    ("check", REPORTER, &["check"]),
];

/// Where each of those keeps a job's records until it has ended well, if it is on.
pub(super) struct Folders([PathBuf; HOOKS.len()]);

impl Folders {
    pub fn of(job: &Job) -> Option<Self> {
        let program = job.programs.first()?;
        Some(Self(HOOKS.map(|(hook, ..)| {
            let variable = format!("TESSERA_MCA_hook_{hook}_output");
            let given = program.environment.iter().rfind(|(name, _)| *name == *variable);
            let output = given.map(|(_, value)| value.clone()).or_else(|| env::var_os(&variable));
            let output = PathBuf::from(output.unwrap_or_default());
            let folder = output.with_file_name(format!("tessera-{hook}-{:016x}", job.id));
            Path::new(program.directory.as_deref().unwrap_or_default()).join(folder)
        })))
    }
}

impl Head {
    /// It is for after the ranks have gone. Gives the exit status, which findings keep from being 0.
    pub fn conclude(&self, status: u8) -> u8 {
        let mut has_findings = self.has_findings;
        let all = self.record_folders.iter().flat_map(|folders| folders.0.iter().zip(HOOKS));
        for (folder, (hook, tool, arguments)) in all.filter(|(folder, _)| folder.is_dir()) {
            let run =
                |mut it: std::process::Command| it.args(arguments).arg("--").arg(folder).status();
            let outcome = helper::command(tool).and_then(run).inspect_err(|error| {
                let folder = folder.display();
                _ = writeln!(std::io::stderr(), "mpirun: cannot run {tool} on {folder}: {error}");
            });
            has_findings |= hook == "check" && !outcome.is_ok_and(|status| status.success());
        }
        status.max(has_findings.into())
    }
}
