//! The event loop of an agent on another host than the head's.

use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use anyhow::{Result, ensure};
use tessera_runtime::host_name;

use super::wire::{Surroundings, ToAgent, ToHead, Wire};
use crate::agent::Agent;
use crate::messages::{Event, Order};
use crate::poller::{Poller, Source};
use crate::signals::Signals;

/// With this much unsent, ranks are made to wait.
const BACKLOG: usize = 1 << 20;

struct Server {
    wire: Wire,
    agent: Agent,
    orders: u64,
    /// The number of orders after which the head was last told that the agent is idle.
    idle_after: u64,
    patience: u32,
    head_is_stopped: bool,
    head_holds_output: bool,
}

/// Obeys the head until it says that the job is over, or is gone. The ranks die with this process.
pub fn serve_head() -> Result<u8> {
    let wire = Wire::new(
        io::stdin().as_fd().try_clone_to_owned()?,
        io::stdout().as_fd().try_clone_to_owned()?,
    )?;
    let mut signals = Signals::catch(&[libc::SIGCHLD])?;
    let mut server = Server {
        wire,
        agent: Agent::new()?,
        orders: 0,
        idle_after: 0,
        patience: u32::MAX,
        head_is_stopped: false,
        head_holds_output: false,
    };
    loop {
        server.report()?;
        let mut poller = Poller::default();
        signals.watch(&mut poller);
        server.wire.watch(&mut poller, Source::Head);
        server.agent.watch(&mut poller);
        for source in poller.wait()? {
            match source {
                Source::Signals => signals.take().for_each(|_| server.agent.reap()),
                Source::Head if !server.listen() => return Ok(0),
                source => server.agent.serve(source),
            }
        }
        server.agent.check_deadlines(Instant::now());
    }
}

impl Server {
    fn report(&mut self) -> Result<()> {
        let silence = self.wire.pulse(Instant::now());
        ensure!(
            silence < self.patience || self.head_is_stopped,
            "no word from the launcher for {silence} s"
        );
        for event in self.agent.take_events() {
            self.wire.send(&ToHead::Event(event));
        }
        if self.agent.is_idle()
            && std::mem::replace(&mut self.idle_after, self.orders) != self.orders
        {
            self.wire.send(&ToHead::Idle { orders: self.orders });
        }
        self.agent.obey(Order::HoldOutput(self.head_holds_output || self.wire.backlog() > BACKLOG));
        Ok(())
    }

    /// Returns whether there is more to come.
    fn listen(&mut self) -> bool {
        let Ok(messages) = self.wire.exchange() else { return false };
        for message in messages {
            match message {
                ToAgent::Surroundings(surroundings) => self.settle_in(surroundings),
                ToAgent::Order(order) => self.obey(order),
                ToAgent::Dismissal => return false,
            }
        }
        true
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::HoldOutput(hold) => self.head_holds_output = hold,
            Order::Signal(signal) => self.head_is_stopped = signal == libc::SIGTSTP,
            _ => {}
        }
        self.orders += 1;
        self.agent.obey(order);
    }

    #[allow(unsafe_code)]
    fn settle_in(&mut self, Surroundings { directory, environment, patience }: Surroundings) {
        self.patience = patience;
        for (name, value) in environment {
            // SAFETY: the launcher has one thread.
            unsafe { std::env::set_var(name, value) };
        }
        if std::env::set_current_dir(&directory).is_err() {
            let note = format!(
                "{} has no folder {}; ranks start in the home folder",
                host_name(),
                directory.display()
            );
            self.wire.send(&ToHead::Event(Event::Note(note)));
        }
    }
}
