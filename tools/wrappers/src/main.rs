//! The compiler wrappers: one program that acts on the name it is called by.
//!
//! It adds the installation's header and library to a compiler's command line, and answers the
//! queries that build systems put to Open MPI's and MPICH's wrappers.
#![forbid(unsafe_code)]

mod interface;
mod invocation;
mod language;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::invocation::{Action, Invocation};
use crate::language::Language;

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    let called = PathBuf::from(arguments.next().unwrap_or_default());
    let name = called.file_name().unwrap_or_default().to_string_lossy();
    match wrap(&name, arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{name}: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn wrap(name: &str, arguments: impl Iterator<Item = OsString>) -> Result<()> {
    let language = Language::of_wrapper(name)?;
    let program = env::current_exe().context("cannot find the installation")?;
    let prefix = program.parent().and_then(Path::parent).context("cannot find the installation")?;
    let invocation = Invocation::parse(language, prefix, arguments, |name| env::var(name).ok())?;
    invocation.require_header()?;
    match invocation.action()? {
        Action::Print(answer) => Ok(writeln!(io::stdout(), "{answer}")?),
        Action::Run(command) => {
            let error = Command::new(&command[0]).args(&command[1..]).exec();
            Err(error).with_context(|| {
                let (compiler, variable) = (command[0].display(), language.variables[0]);
                format!("cannot run the compiler '{compiler}' (set {variable} to name another)")
            })
        }
    }
}
