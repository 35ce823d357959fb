//! A command that runs agents elsewhere, such as `ssh`, and what it has complained of.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::PollFlags;

use crate::poller::{Poller, Source};

/// How long the remote shells have to exit once their agents are dismissed.
pub const FAREWELL: Duration = Duration::from_secs(1);
/// How much of what a remote shell last said goes into a message.
const COMPLAINT_BYTES: usize = 2048;

pub struct Shell {
    process: Child,
    stderr: Option<ChildStderr>,
    complaint: Vec<u8>,
}

/// A program and its first arguments.
pub fn command_of(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

impl Shell {
    /// Also gives its standard output and its standard input.
    pub fn start(command: &mut Command) -> Result<(Self, OwnedFd, OwnedFd)> {
        // In a group of its own it outlives a Ctrl-C, and can pass that on.
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let (output, input) =
            process.stdout.take().zip(process.stdin.take()).context("a pipe is missing")?;
        let stderr = process.stderr.take();
        stderr.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok((Self { process, stderr, complaint: Vec::new() }, output.into(), input.into()))
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>, source: Source) {
        self.stderr.iter().for_each(|pipe| poller.watch(pipe, PollFlags::IN, source));
    }

    pub fn read_complaint(&mut self) {
        if self.stderr.as_mut().is_some_and(|pipe| pipe.read_to_end(&mut self.complaint).is_ok()) {
            self.stderr = None;
        }
        self.complaint.drain(..self.complaint.len().saturating_sub(COMPLAINT_BYTES));
    }

    /// Indented lines, each with a line break before it.
    pub fn complaint(&self) -> String {
        let complaint = String::from_utf8_lossy(&self.complaint);
        complaint.lines().flat_map(|line| ["\n  ", line.trim_end()]).collect()
    }

    /// Gives it until `deadline` to exit, which closes its standard error.
    pub fn end(&mut self, deadline: Instant) {
        while self.stderr.is_some() && Instant::now() < deadline {
            let mut poller = Poller::default();
            self.watch(&mut poller, Source::Parent);
            poller.wake_at(Some(deadline));
            let _ = poller.wait();
            self.read_complaint();
        }
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
