//! Runs `tessera_report` from a rank. It reads debug information, which no rank should have to.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tessera_sdk::{HostHandle, Result, error, fail};

/// What it prints in the place of an exit status of 0, which a program's handler of `SIGCHLD` might take.
pub const PASSED: &str = "passed\n";

pub struct Reporter(Child);

impl Reporter {
    /// Where it is. Ask as the job starts, so that a long run is not in vain.
    pub fn find(host: &HostHandle) -> Result<PathBuf> {
        let path =
            PathBuf::from(OsString::from_vec(host.installation()?)).join("bin/tessera_report");
        if !path.is_file() {
            fail!(OTHER, "the installation lacks {}", path.display());
        }
        Ok(path)
    }

    pub fn start(host: &HostHandle, arguments: &[&OsStr]) -> Result<Self> {
        let mut command = Command::new(Self::find(host)?);
        command.arg("--in-job").args(arguments).env_remove("LD_PRELOAD").env_remove("LD_AUDIT");
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        child.map(Self).map_err(|cause| error!(OTHER, "cannot run tessera_report: {cause}"))
    }

    /// Sends it some bytes, behind their length.
    pub fn feed(&mut self, bytes: &[u8]) {
        if let Some(input) = &mut self.0.stdin {
            // If it has failed, it says why itself.
            _ = input
                .write_all(&(bytes.len() as u64).to_le_bytes())
                .and_then(|()| input.write_all(bytes));
        }
    }

    /// Waits for it, and says whether it has found nothing wrong.
    pub fn finish(mut self) -> bool {
        let mut verdict = String::new();
        drop(self.0.stdin.take());
        self.0.stdout.take().map(|mut output| output.read_to_string(&mut verdict));
        _ = self.0.wait();
        verdict == PASSED
    }
}
