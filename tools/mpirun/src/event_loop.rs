//! Carries messages between the head and the agent, and waits for both.

use std::time::Instant;

use anyhow::{Context, Result};
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use rustix::process::{Signal, getpid, kill_process};

use crate::agent::Agent;
use crate::head::Head;
use crate::messages::Order;
use crate::options::CommandLine;
use crate::poller::{Poller, Source};
use crate::signals::Signals;

const CAUGHT: [i32; 9] =
    [SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];

/// Runs a job to its end, and returns its exit status.
pub fn run(command_line: CommandLine) -> Result<u8> {
    let mut signals = Signals::catch(&CAUGHT).context("cannot catch signals")?;
    let mut agent = Agent::new()?;
    if command_line.job.serve_spawns {
        agent.adopt_client().context("standard input is not a connection")?;
    }
    let mut head = Head::new(command_line)?;
    loop {
        exchange(&mut head, &mut agent);
        if let Some(status) = head.exit_status(agent.is_idle()) {
            return Ok(status);
        }
        let mut poller = Poller::default();
        signals.watch(&mut poller);
        agent.watch(&mut poller);
        head.watch(&mut poller);
        for source in poller.wait().context("cannot wait for the job")? {
            match source {
                Source::Signals => {
                    signals.take().for_each(|signal| on_signal(signal, &mut head, &mut agent));
                }
                Source::Console => head.write_console(),
                Source::Stdin => head.read_stdin(),
                Source::Connection(process) => agent.serve_connection(process),
                Source::Output(process, stream) => agent.read_output(process, stream),
                Source::Input => agent.write_input(),
            }
        }
        let now = Instant::now();
        agent.check_deadlines(now);
        head.check_deadlines(now);
    }
}

fn exchange(head: &mut Head, agent: &mut Agent) {
    loop {
        agent.take_events().into_iter().for_each(|event| head.handle(event));
        head.write_console();
        let orders = head.take_orders();
        if orders.is_empty() {
            return;
        }
        orders.into_iter().for_each(|(_, order)| agent.obey(order));
    }
}

fn on_signal(signal: i32, head: &mut Head, agent: &mut Agent) {
    match signal {
        SIGCHLD => agent.reap(),
        SIGUSR1 => head.show_picture(),
        SIGCONT | SIGUSR2 => head.broadcast(Order::Signal(signal)),
        SIGTSTP => {
            // The ranks have process groups of their own, which the terminal does not stop.
            head.broadcast(Order::Signal(signal));
            exchange(head, agent);
            let _ = kill_process(getpid(), Signal::STOP);
        }
        _ => head.interrupt(signal),
    }
}
