//! Runs a command under a time-out, and asserts on what it did.

use std::fmt;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

/// Generous, since a time-out is there to end a hang and not to measure speed.
pub(crate) const DEFAULT_SECONDS: u64 = 60;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Running with a time-out, for any [`Command`]. Standard input is empty.
pub trait Run {
    fn start_within(&mut self, seconds: u64) -> Running;

    #[track_caller]
    fn run_within(&mut self, seconds: u64) -> Outcome {
        self.start_within(seconds).wait()
    }

    #[track_caller]
    fn run(&mut self) -> Outcome {
        self.run_within(DEFAULT_SECONDS)
    }
}

impl Run for Command {
    #[track_caller]
    fn start_within(&mut self, seconds: u64) -> Running {
        let [stdout, stderr] =
            [(); 2].map(|()| NamedTempFile::new().expect("a temporary file can be made"));
        let share =
            |file: &NamedTempFile| file.as_file().try_clone().expect("a descriptor is free");
        self.stdin(Stdio::null()).stdout(share(&stdout)).stderr(share(&stderr)).process_group(0);
        let command = format!("{self:?}");
        let child = self.spawn().unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        let deadline = Instant::now() + Duration::from_secs(seconds);
        Running { child, command, stdout, stderr, deadline }
    }
}

/// A started command. Dropping it kills its process group.
pub struct Running {
    child: Child,
    command: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    deadline: Instant,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process is our child");
    }

    /// Waits until `text` is on standard output or error, and returns both so far.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        loop {
            let ended = self.poll();
            let output = read(&self.stdout) + &read(&self.stderr);
            if output.contains(text) {
                return output;
            }
            assert!(ended.is_none(), "{} ended without printing {text:?}:\n{output}", self.command);
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        loop {
            if let Some(status) = self.poll() {
                let (stdout, stderr) = (read(&self.stdout), read(&self.stderr));
                return Outcome { command: self.command.clone(), status, stdout, stderr };
            }
        }
    }

    #[track_caller]
    fn poll(&mut self) -> Option<ExitStatus> {
        thread::sleep(POLL_INTERVAL);
        let status = self.child.try_wait().expect("the process is our child");
        assert!(
            status.is_some() || Instant::now() < self.deadline,
            "timed out: {}\n{}{}",
            self.command,
            read(&self.stdout),
            read(&self.stderr)
        );
        status
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Once the child is reaped, its id may be another process's.
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).expect("the output file is readable")).into_owned()
}

/// What a command did. The assertions chain.
#[must_use]
pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn fails(&self) -> &Self {
        assert!(!self.status.success(), "expected a failure\n{self}");
        self
    }

    #[track_caller]
    pub fn exits_with(&self, code: i32) -> &Self {
        assert!(self.status.code() == Some(code), "expected exit status {code}\n{self}");
        self
    }

    /// Standard output holds `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} on standard output\n{self}");
        self
    }

    /// Standard error holds `text`.
    #[track_caller]
    pub fn reports(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} on standard error\n{self}");
        self
    }

    /// Standard error holds `text` exactly once.
    #[track_caller]
    pub fn reports_once(&self, text: &str) -> &Self {
        let count = self.stderr.matches(text).count();
        assert!(count == 1, "expected {text:?} once on standard error, not {count} times\n{self}");
        self
    }

    /// Neither stream holds `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!said, "did not expect {text:?}\n{self}");
        self
    }

    /// Standard error is empty.
    #[track_caller]
    pub fn is_quiet(&self) -> &Self {
        assert!(self.stderr.is_empty(), "expected nothing on standard error\n{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(formatter, "{command}\n{status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
