//! The links from the head, or from an agent, to the agents just below it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, anyhow};

use super::AGENT_FLAG;
use super::shell::{FAREWELL, Shell, command_of};
use super::tree::Place;
use super::wire::{Access, Down, Report, Surroundings, Up, Wire};
use crate::messages::Order;
use crate::poller::{Poller, Source};

pub struct Children {
    own: Place,
    surroundings: Surroundings,
    /// Those that are lost have none.
    links: BTreeMap<Place, Link>,
    /// Each with the child that it came through.
    reports: Vec<(Place, Report)>,
    is_congested: bool,
}

struct Link {
    shell: Option<Shell>,
    wire: Wire,
    instructions: u64,
    idle_after: u64,
    /// How many agents have been added through it, and how many of those are accounted for.
    agents: u64,
    settled: u64,
}

impl Children {
    pub fn new(own: Place, surroundings: Surroundings) -> Self {
        Self { own, surroundings, links: BTreeMap::new(), reports: Vec::new(), is_congested: false }
    }

    pub fn surroundings(&self) -> &Surroundings {
        &self.surroundings
    }

    /// Whether no process is left below.
    pub fn are_idle(&self) -> bool {
        self.links.values().all(|link| link.idle_after == link.instructions)
    }

    /// Whether every agent below is running, or has been reported lost.
    pub fn are_settled(&self) -> bool {
        self.links.values().all(|link| link.settled == link.agents)
    }

    /// The child through which `place` is reached, if it lies below.
    fn towards(&self, place: Place) -> Option<Place> {
        self.surroundings.tree.way_up(place).find(|step| self.links.contains_key(step))
    }

    pub fn take_reports(&mut self) -> Vec<(Place, Report)> {
        std::mem::take(&mut self.reports)
    }

    /// Adds an agent anywhere below. Its parent has been added already.
    pub fn adopt(&mut self, place: Place, access: Access) {
        if self.surroundings.tree.parent(place) == Some(self.own) {
            self.add_child(place, &access);
        } else if let Some(child) = self.towards(place) {
            self.instruct(child, &Down::Adopt { place, access });
        }
    }

    /// Connects to an agent from here, whatever its place is.
    pub fn add_child(&mut self, place: Place, access: &Access) {
        match self.connect(place, access) {
            Ok(link) => _ = self.links.insert(place, link),
            Err(error) => self.lose(place, &error),
        }
    }

    /// Passes an order on to those of `places` that lie below, once to each child.
    pub fn order(&mut self, places: &[Place], order: &Order) {
        let mut by_child: BTreeMap<Place, Vec<Place>> = BTreeMap::new();
        for &place in places {
            if let Some(child) = self.towards(place) {
                by_child.entry(child).or_default().push(place);
            }
        }
        for (child, to) in by_child {
            self.instruct(child, &Down::Order { to, order: order.clone() });
        }
    }

    /// Says whether output should stay below, because the way up is full.
    pub fn set_congested(&mut self, is_congested: bool) {
        if std::mem::replace(&mut self.is_congested, is_congested) != is_congested {
            self.links.values_mut().for_each(|link| link.wire.send(&Down::Congested(is_congested)));
        }
    }

    pub fn set_stopped(&mut self, is_stopped: bool) {
        self.links.values_mut().for_each(|link| link.wire.send(&Down::Stopped(is_stopped)));
    }

    fn instruct(&mut self, child: Place, instruction: &Down) {
        if let Some(link) = self.links.get_mut(&child) {
            link.instructions += 1;
            link.agents += u64::from(matches!(instruction, Down::Adopt { .. }));
            link.wire.send(instruction);
        }
    }

    fn connect(&self, place: Place, access: &Access) -> Result<Link> {
        let through = |mut command: Command| -> Result<_> {
            let (shell, output, input) = Shell::start(command.arg(AGENT_FLAG))?;
            Ok((Some(shell), Wire::new(output, input)?))
        };
        let mpirun = Path::new(&self.surroundings.mpirun);
        let (shell, mut wire) = match access {
            Access::Shell(words) => {
                let mut command = command_of(words);
                command.arg(&*shlex::try_quote(&mpirun.to_string_lossy())?);
                through(command)?
            }
            Access::Fork => through(Command::new(mpirun))?,
            Access::Call(invitation) => {
                let socket = invitation.call()?;
                let mut wire = Wire::new(socket.try_clone()?, socket)?;
                wire.send_bytes(&invitation.secret);
                (None, wire)
            }
        };
        wire.send(&Down::Welcome { place, surroundings: self.surroundings.clone() });
        if self.is_congested {
            wire.send(&Down::Congested(true));
        }
        Ok(Link { shell, wire, instructions: 0, idle_after: 0, agents: 1, settled: 0 })
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        for (&child, link) in &self.links {
            link.wire.watch(poller, Source::Child(child));
            link.shell.iter().for_each(|shell| shell.watch(poller, Source::Child(child)));
        }
    }

    pub fn serve(&mut self, child: Place) {
        let Some(link) = self.links.get_mut(&child) else { return };
        let messages = link.wire.exchange();
        link.shell.iter_mut().for_each(Shell::read_complaint);
        match messages {
            Ok(messages) => messages.into_iter().for_each(|message| match message {
                Up::Report(report) => self.reports.push((child, report)),
                Up::Idle { instructions } => link.idle_after = instructions,
                Up::Settled { agents } => link.settled = agents,
            }),
            Err(error) => self.lose(child, &error),
        }
    }

    pub fn check_deadlines(&mut self, now: Instant) {
        let patience = self.surroundings.patience;
        let is_silent =
            |(&child, link): (_, &mut Link)| (link.wire.pulse(now) >= patience).then_some(child);
        for child in self.links.iter_mut().filter_map(is_silent).collect::<Vec<_>>() {
            self.lose(child, &anyhow!("no word from it for {patience} s (--host-timeout)"));
        }
    }

    fn lose(&mut self, place: Place, error: &anyhow::Error) {
        let mut cause = format!("{error:#}");
        if let Some(mut shell) = self.links.remove(&place).and_then(|link| link.shell) {
            shell.end(Instant::now());
            cause += &shell.complaint();
        }
        self.reports.push((place, Report::Lost { place, cause }));
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        self.links.values_mut().for_each(|link| link.wire.send(&Down::Dismissal));
        let deadline = Instant::now() + FAREWELL;
        self.links.values_mut().flat_map(|link| &mut link.shell).for_each(|it| it.end(deadline));
    }
}
