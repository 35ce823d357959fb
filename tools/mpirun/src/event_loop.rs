//! Carries messages between the head and its agents, and waits for all of them.

use std::time::Instant;

use anyhow::{Context, Result};
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use rustix::process::{Signal, getpid, kill_process};

use crate::agent::Agent;
use crate::head::Head;
use crate::messages::{Order, Orders};
use crate::options::CommandLine;
use crate::poller::{Poller, Source};
use crate::remote::{News, Remotes};
use crate::signals::Signals;

const CAUGHT: [i32; 9] =
    [SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];

struct Launcher {
    head: Head,
    agent: Agent,
    remotes: Remotes,
    /// The signals that every process gets.
    forwarded: Vec<i32>,
}

/// Runs a job to its end, and returns its exit status.
pub fn run(command_line: CommandLine) -> Result<u8> {
    let caught = [&CAUGHT[..], &command_line.job.forwarded_signals()].concat();
    let mut signals = Signals::catch(&caught).context("cannot catch signals")?;
    let mut launcher = Launcher::new(command_line)?;
    loop {
        launcher.exchange();
        let Launcher { head, agent, remotes, .. } = &launcher;
        if let Some(status) = head.exit_status(agent.is_idle() && remotes.are_idle()) {
            return Ok(head.conclude(status));
        }
        let mut poller = Poller::default();
        signals.watch(&mut poller);
        agent.watch(&mut poller);
        remotes.watch(&mut poller);
        head.watch(&mut poller);
        for source in poller.wait().context("cannot wait for the job")? {
            match source {
                Source::Signals => signals.take().for_each(|signal| launcher.on_signal(signal)),
                Source::Console => launcher.head.write_console(),
                Source::Stdin => launcher.head.read_stdin(),
                Source::Child(_) | Source::Steps => launcher.remotes.serve(source),
                source => launcher.agent.serve(source),
            }
        }
        let now = Instant::now();
        launcher.agent.check_deadlines(now);
        launcher.remotes.check_deadlines(now);
        launcher.head.check_deadlines(now);
    }
}

impl Launcher {
    fn new(command_line: CommandLine) -> Result<Self> {
        let mut agent = Agent::new()?;
        if command_line.job.serve_spawns {
            agent.adopt_client().context("standard input is not a connection")?;
        }
        let remotes = Remotes::new(&command_line.job)?;
        let forwarded = command_line.job.forwarded_signals();
        Ok(Self { head: Head::new(command_line)?, agent, remotes, forwarded })
    }

    /// Passes on events and orders until there are no more.
    fn exchange(&mut self) {
        let Self { head, agent, remotes, .. } = self;
        // A step may have started its agents meanwhile.
        remotes.send(Orders::default(), |host| head.address_of(host));
        loop {
            agent.take_events().into_iter().for_each(|event| head.handle(event));
            for news in remotes.take_news() {
                match news {
                    News::Event(event) => head.handle(event),
                    News::Lost { host, cause } => head.host_lost(host, &cause),
                }
            }
            head.write_console();
            let orders = head.take_orders();
            if orders.is_empty() {
                return;
            }
            let mut for_others = Orders::default();
            for (mut hosts, order) in orders {
                if hosts.extract_if(.., |host| head.serves_itself(*host)).count() > 0 {
                    agent.obey(order.clone());
                }
                for_others.give(hosts, order);
            }
            remotes.send(for_others, |host| head.address_of(host));
        }
    }

    fn on_signal(&mut self, signal: i32) {
        match signal {
            SIGCHLD => self.agent.reap(),
            SIGUSR1 => {
                self.head.show_picture();
                // It would kill a process that has no handler.
                if self.forwarded.contains(&signal) {
                    self.head.broadcast(Order::Signal(signal));
                } else if !self.forwarded.is_empty() {
                    self.head.broadcast(Order::SignalHandlers(signal));
                }
            }
            SIGCONT => {
                self.remotes.set_stopped(false);
                self.head.broadcast(Order::Signal(signal));
            }
            SIGTSTP => {
                // The ranks have process groups of their own, which the terminal does not stop.
                self.head.broadcast(Order::Signal(signal));
                self.exchange();
                self.remotes.set_stopped(true);
                let _ = kill_process(getpid(), Signal::STOP);
            }
            SIGHUP | SIGINT | SIGQUIT | SIGTERM => self.head.interrupt(signal),
            _ if self.forwarded.contains(&signal) => self.head.broadcast(Order::Signal(signal)),
            _ => {}
        }
    }
}
