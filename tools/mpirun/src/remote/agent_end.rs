//! The event loop of an agent in the tree, which serves its own host and relays for those below.

use std::ffi::OsString;
use std::io;
use std::mem::replace;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tessera_runtime::host_name;

use super::call;
use super::children::Children;
use super::summary::Summariser;
use super::tree::Place;
use super::wire::{Down, Report, Surroundings, Up, Wire};
use crate::agent::Agent;
use crate::messages::{Event, Order};
use crate::poller::{Poller, Source};
use crate::signals::Signals;

/// With this much unsent, ranks are made to wait.
const BACKLOG: usize = 1 << 20;

struct Server {
    // Its ranks end before its children are waited for.
    agent: Agent,
    /// With its own place, once it has been welcomed.
    family: Option<(Place, Children)>,
    wire: Wire,
    summariser: Summariser,
    /// How many agents it has been told of, itself included, and how many it has accounted for.
    agents: u64,
    settled: u64,
    instructions: u64,
    /// The number of instructions after which the parent was last told that all is idle.
    idle_after: u64,
    patience: u32,
    head_is_stopped: bool,
    head_holds_output: bool,
    parent_is_congested: bool,
}

/// Obeys its parent until that says that the job is over, or is gone. The ranks die with this
/// process. With `seconds_for_a_call` the parent calls it, and is otherwise on its standard streams.
pub fn serve_head(seconds_for_a_call: Option<OsString>) -> Result<u8> {
    let (input, output) = match seconds_for_a_call {
        Some(seconds) => {
            let seconds = seconds.to_str().and_then(|it| it.parse::<u32>().ok());
            let seconds = seconds.context("an agent takes only a number of seconds")?;
            let socket = call::await_parent(Duration::from_secs(seconds.into()))?;
            (socket.try_clone()?, socket)
        }
        None => {
            (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?)
        }
    };
    let mut signals = Signals::catch(&[libc::SIGCHLD])?;
    let mut server = Server {
        agent: Agent::new()?,
        family: None,
        wire: Wire::new(input, output)?,
        summariser: Summariser::default(),
        agents: 1,
        settled: 0,
        instructions: 0,
        idle_after: 0,
        patience: u32::MAX,
        head_is_stopped: false,
        head_holds_output: false,
        parent_is_congested: false,
    };
    loop {
        server.report()?;
        let mut poller = Poller::default();
        signals.watch(&mut poller);
        server.wire.watch(&mut poller, Source::Parent);
        server.agent.watch(&mut poller);
        poller.wake_at(server.summariser.deadline());
        server.family.iter().for_each(|(_, children)| children.watch(&mut poller));
        for source in poller.wait()? {
            match source {
                Source::Signals => signals.take().for_each(|_| server.agent.reap()),
                Source::Parent if !server.listen() => return Ok(0),
                Source::Child(child) => server.family.iter_mut().for_each(|it| it.1.serve(child)),
                source => server.agent.serve(source),
            }
        }
        let now = Instant::now();
        server.agent.check_deadlines(now);
        server.family.iter_mut().for_each(|(_, children)| children.check_deadlines(now));
    }
}

impl Server {
    fn report(&mut self) -> Result<()> {
        let now = Instant::now();
        let silence = self.wire.pulse(now);
        ensure!(
            silence < self.patience || self.head_is_stopped,
            "no word from the launcher for {silence} s"
        );
        let Self { agent, wire, summariser, family: Some((_, children)), .. } = self else {
            return Ok(());
        };
        let mut reports = Vec::from_iter(agent.take_events().into_iter().map(Report::Event));
        for (child, report) in children.take_reports() {
            let mut pass_up = |event| agent.pass_up(child, event).map(Report::Event);
            match report {
                Report::Event(event) => reports.extend(pass_up(event)),
                Report::Summary(it) => reports.extend(it.into_events().filter_map(pass_up)),
                Report::Lost { .. } => reports.push(report),
            }
        }
        reports.into_iter().for_each(|report| send_up(report, summariser, wire, now));
        agent.take_answers().iter().for_each(|(child, answer)| children.order(&[*child], answer));
        let is_idle = agent.is_idle() && children.are_idle();
        if is_idle || summariser.is_due(now) {
            send_summary(summariser, wire);
        }
        if is_idle && replace(&mut self.idle_after, self.instructions) != self.instructions {
            wire.send(&Up::Idle { instructions: self.instructions });
        }
        if children.are_settled() && replace(&mut self.settled, self.agents) != self.agents {
            wire.send(&Up::Settled { agents: self.agents });
        }
        let is_congested = self.parent_is_congested || wire.backlog() > BACKLOG;
        children.set_congested(is_congested);
        agent.obey(Order::HoldOutput(self.head_holds_output || is_congested));
        Ok(())
    }

    /// Returns whether there is more to come.
    fn listen(&mut self) -> bool {
        let Ok(messages) = self.wire.exchange() else { return false };
        for message in messages {
            match message {
                Down::Welcome { place, surroundings } => {
                    self.settle_in(&surroundings);
                    self.family = Some((place, Children::new(place, surroundings)));
                }
                Down::Adopt { place, access } => {
                    self.instructions += 1;
                    self.agents += 1;
                    if let Some((_, children)) = &mut self.family {
                        children.adopt(place, access);
                    }
                }
                Down::Order { to, order } => self.obey(&to, order),
                Down::Congested(is_congested) => self.parent_is_congested = is_congested,
                Down::Stopped(is_stopped) => self.head_is_stopped = is_stopped,
                Down::Dismissal => return false,
            }
        }
        true
    }

    fn obey(&mut self, to: &[Place], order: Order) {
        self.instructions += 1;
        let Some((own, children)) = &mut self.family else { return };
        match order {
            // It goes to whoever has asked this agent, and not only to the first of them.
            Order::Card { .. } => return self.agent.obey(order),
            Order::HoldOutput(hold) => self.head_holds_output = hold,
            Order::Start(ref launch) => {
                self.summariser.expect(launch.job, launch.layout.ranks_on(launch.host).count())
            }
            _ => {}
        }
        children.order(to, &order);
        if to.contains(own) {
            self.agent.obey(order);
        }
    }

    #[allow(unsafe_code)]
    fn settle_in(&mut self, surroundings: &Surroundings) {
        let Surroundings { directory, environment, patience, .. } = surroundings;
        self.patience = *patience;
        for (name, value) in environment {
            // SAFETY: the launcher has one thread.
            unsafe { std::env::set_var(name, value) };
        }
        if std::env::set_current_dir(directory).is_err() {
            let note = format!(
                "{} has no folder {}; ranks start in the home folder",
                host_name(),
                directory.display()
            );
            self.wire.send(&Up::Report(Report::Event(Event::Note(note))));
        }
    }
}

/// Holds a routine event. Anything else goes at once, and only output overtakes what is held.
fn send_up(report: Report, summariser: &mut Summariser, wire: &mut Wire, now: Instant) {
    let urgent = match report {
        Report::Event(event) => summariser.hold(event, now).map(Report::Event),
        other => Some(other),
    };
    let is_output = |report: &Report| matches!(report, Report::Event(Event::Output { .. }));
    if summariser.is_due(now) || urgent.as_ref().is_some_and(|it| !is_output(it)) {
        send_summary(summariser, wire);
    }
    urgent.into_iter().for_each(|report| wire.send(&Up::Report(report)));
}

fn send_summary(summariser: &mut Summariser, wire: &mut Wire) {
    summariser.take().into_iter().for_each(|it| wire.send(&Up::Report(Report::Summary(it))));
}
