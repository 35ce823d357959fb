//! The launcher.
//!
//! It has two halves that only exchange [`messages`]. The [`head`] decides: it places ranks,
//! answers their requests, prints their output and judges their ends. An [`agent`] acts on one
//! host: it starts, binds, watches and kills processes. Both run in one thread, in [`event_loop`],
//! and the other hosts run a tree of [`remote`] agents.

mod agent;
mod debugger;
mod event_loop;
mod head;
mod helper;
mod messages;
mod options;
mod other_mpi;
mod outbox;
mod poller;
mod remote;
mod signals;

use std::io::Write;
use std::process::ExitCode;

use options::CommandLine;

fn main() -> ExitCode {
    tessera_manual::generate_if_asked(options::grammar);
    let mut arguments = std::env::args_os().skip(1).peekable();
    let status = match arguments.next_if_eq(remote::AGENT_FLAG) {
        Some(_) => remote::serve_head(arguments.next()),
        None => CommandLine::parse(arguments).and_then(|mut line| {
            line.job.take_defaults()?;
            event_loop::run(line)
        }),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        let _ = writeln!(std::io::stderr(), "mpirun: {error:#}");
        1
    }))
}
