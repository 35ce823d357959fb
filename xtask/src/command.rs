//! Runs other programs, and turns their failures into errors that name them.

use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

pub trait Run {
    fn run(&mut self) -> Result<()>;
    /// Returns standard output.
    fn read(&mut self) -> Result<Vec<u8>>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot run {}", line(self)))?;
        check(self, status)
    }

    fn read(&mut self) -> Result<Vec<u8>> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run {}", line(self)))?;
        check(self, output.status)?;
        Ok(output.stdout)
    }
}

fn check(command: &Command, status: ExitStatus) -> Result<()> {
    ensure!(status.success(), "{} failed ({status})", line(command));
    Ok(())
}

fn line(command: &Command) -> String {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    format!("`{}`", words.join(" ".as_ref()).display())
}
