//! All that needs debug information, or the records of a whole job: stacks, profiles and findings.
//!
//! It is a program of its own so that neither the library nor `mpirun` carries that weight.

mod check;
mod profile;
mod sample;
mod stack;
mod symbols;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::symbols::Symbols;

/// Writes the findings or the profile of a job that has died. mpirun runs this itself; other launchers
/// do not.
#[derive(Parser)]
#[command(name = "tessera_report", display_name = "tessera_report (Tessera MPI)", version)]
struct Options {
    #[command(subcommand)]
    task: Task,
    /// Say on standard output too that all is well.
    #[arg(long, hide = true)]
    in_job: bool,
}

#[derive(Subcommand)]
enum Task {
    /// Find the mistakes in what --check has recorded, and exit with 1 if there are any
    Check {
        /// The job's folder, tessera-check-ID. It is removed unless ranks are missing
        folder: PathBuf,
        /// Write the JSON file here [default: where the job would have]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Write the profile from what --profile has recorded
    Profile {
        /// The job's folder, tessera-profile-ID. It is removed unless ranks are missing
        folder: PathBuf,
        /// Write the page here [default: where the job would have]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The job has run until now [default: until the last call that began or ended]
        #[arg(long)]
        just_ended: bool,
    },
    /// Write the profile of the sheets on standard input, with no page if its name is empty.
    #[command(hide = true)]
    SumUp { output: OsString },
    /// Print the functions and lines of stacks, each given as lines of an address and a file
    Stack {
        stacks: Vec<OsString>,
        /// Print to standard error, with no empty line after each stack
        #[arg(long)]
        to_stderr: bool,
    },
    /// Print the stack of the rank in each process group, in that form.
    #[command(hide = true)]
    Sample { groups: Vec<i32> },
}

fn main() -> ExitCode {
    tessera_manual::generate_if_asked(Options::command);
    let Options { task, in_job } = Options::parse();
    match run(task) {
        Ok(true)
            if in_job && io::stdout().write_all(tessera_hook_parts::PASSED.as_bytes()).is_err() =>
        {
            ExitCode::FAILURE
        }
        Ok(has_passed) => ExitCode::from(u8::from(!has_passed)),
        Err(error) => {
            say(&format!("tessera_report: {error:#}\n"));
            ExitCode::from(2)
        }
    }
}

/// Says whether all is well.
fn run(task: Task) -> Result<bool> {
    match task {
        Task::Check { folder, output } => return check::run(&folder, output),
        Task::Profile { folder, output, just_ended } => {
            profile::of_folder(&folder, output, just_ended)?
        }
        Task::SumUp { output } => profile::of_input(output.as_ref())?,
        Task::Sample { groups } => sample::print(&groups)?,
        Task::Stack { stacks, to_stderr } => {
            let mut symbols = Symbols::default();
            for text in stacks {
                let lines =
                    stack::lines(&stack::resolve(&mut symbols, text.as_encoded_bytes()), "    ");
                if to_stderr { say(&lines) } else { writeln!(io::stdout(), "{lines}")? }
            }
        }
    }
    Ok(true)
}

/// Writes to standard error in one piece, so that ranks' lines do not mix.
fn say(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}
