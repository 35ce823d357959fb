//! Has the trace of a job written that died before it could do so itself.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Head;
use super::job::Job;

const OUTPUT: &str = "TESSERA_MCA_hook_trace_output";

/// Where `hook/trace` keeps the job's records until it has ended well, if it is traced.
pub(super) fn folder_of(job: &Job) -> Option<PathBuf> {
    let program = job.programs.first()?;
    let given = program.environment.iter().rfind(|(name, _)| name == OUTPUT);
    let output = given.map(|(_, value)| value.clone()).or_else(|| env::var_os(OUTPUT));
    let output = PathBuf::from(output.unwrap_or_default());
    let folder = output.with_file_name(format!("tessera-trace-{:016x}", job.id));
    Some(Path::new(program.directory.as_deref().unwrap_or_default()).join(folder))
}

impl Head {
    /// It is for after the ranks have gone.
    pub fn salvage_traces(&self) {
        for folder in self.trace_folders.iter().filter(|folder| folder.is_dir()) {
            let tool = env::current_exe().map(|mpirun| mpirun.with_file_name("tessera_trace"));
            if let Err(error) =
                tool.and_then(|tool| Command::new(tool).arg("--").arg(folder).status())
            {
                let folder = folder.display();
                _ = writeln!(
                    std::io::stderr(),
                    "mpirun: cannot run tessera_trace {folder}: {error}"
                );
            }
        }
    }
}
