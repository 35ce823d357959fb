//! Lists an installation's components and parameters, as a job started here would see them.
#![forbid(unsafe_code)]

mod explain;
mod options;
mod report;
mod text;

use std::env;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use tessera_mca::{Installation, Registry};

use crate::options::Options;
use crate::report::Report;

// The components that a vendor's build links in.
#[cfg(feature = "linked")]
use tessera_linked as _;

fn main() -> ExitCode {
    tessera_manual::generate_if_asked(Options::command);
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has seen enough.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("tessera_info: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if options.explain {
        return if options.as_rank {
            explain::take_part(options)
        } else {
            explain::launch(options)
        };
    }
    let environment = env::vars_os().chain(options.as_environment());
    let registry = Registry::load_with(&Installation::locate()?, environment)?;
    tessera_engine::load_all_frameworks(&registry)?;
    let report = Report::new(&registry, options)?;
    let output = &mut io::stdout().lock();
    if options.json {
        writeln!(output, "{}", serde_json::to_string_pretty(&report)?)?;
    } else if options.parsable {
        text::parsable(&report, output)?;
    } else if options.markdown {
        text::markdown(&report, output)?;
    } else {
        text::readable(&report, output)?;
    }
    for warning in registry.warnings() {
        eprintln!("tessera_info: warning: {warning}");
    }
    Ok(())
}
