//! The half of the launcher that acts on one host. It decides nothing about the job.

mod binding;
mod cards;
mod command;
mod lifeline;
mod output;
mod pins;
mod process;
pub mod topology;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use rustix::event::PollFlags;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tessera_runtime::protocol::{Reply, encode};
use tessera_runtime::{Error, host_name, within_quota};

use crate::messages::{Audience, CardId, Event, Failure, Launch, Order, ProcessId};
use crate::outbox::Outbox;
use crate::poller::{Poller, Source};
use crate::remote::Place;
use crate::signals;
use cards::{Answer, Asker, Cards};
use command::Starter;
use lifeline::Lifeline;
use process::Process;

pub struct Agent {
    lifeline: Lifeline,
    processes: BTreeMap<ProcessId, Process>,
    /// The pipe to the rank that reads forwarded input.
    input: Option<(OwnedFd, Outbox)>,
    holds_output: bool,
    events: Vec<Event>,
    cards: Cards,
    /// Those for agents below, each with the child that has asked.
    answers: Vec<(Place, Order)>,
}

impl Agent {
    pub fn new() -> Result<Self, Error> {
        // Each rank takes three descriptors. If this fails, running out names the limit.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        Ok(Self {
            lifeline: Lifeline::new().map_err(|cause| Error::system("create a pipe", cause))?,
            processes: BTreeMap::new(),
            input: None,
            holds_output: false,
            events: Vec::new(),
            cards: Cards::default(),
            answers: Vec::new(),
        })
    }

    /// Serves the process at the other end of standard input as [`ProcessId::CLIENT`].
    pub fn adopt_client(&mut self) -> std::io::Result<()> {
        let socket = std::io::stdin().as_fd().try_clone_to_owned()?;
        rustix::net::getpeername(&socket)?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        self.processes
            .insert(ProcessId::CLIENT, Process::new(ProcessId::CLIENT, None, socket, Vec::new()));
        Ok(())
    }

    pub fn is_idle(&self) -> bool {
        self.processes.values().all(Process::is_gone)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.events);
        events.retain(|event| self.cards.see(event, None));
        self.hand_out_cards();
        events
    }

    /// Gives back an event that has come through `child`, unless it is dealt with here.
    pub fn pass_up(&mut self, child: Place, event: Event) -> Option<Event> {
        let must_go_up = self.cards.see(&event, Some(child));
        self.hand_out_cards();
        must_go_up.then_some(event)
    }

    pub fn take_answers(&mut self) -> Vec<(Place, Order)> {
        std::mem::take(&mut self.answers)
    }

    fn hand_out_cards(&mut self) {
        for Answer { to, id, card } in self.cards.take_answers() {
            match to {
                Asker::Child(child) => self.answers.push((child, Order::Card { id, card })),
                Asker::Rank(rank) => {
                    let process = self.processes.get_mut(&ProcessId { job: id.job, rank });
                    let reply = encode(&match id.supplement {
                        0 => Reply::Card { rank: id.rank, card },
                        number => Reply::Supplement { rank: id.rank, number, bytes: card },
                    });
                    process.into_iter().for_each(|process| process.tell(&reply));
                }
            }
        }
    }

    fn tell(&mut self, to: &Audience, bytes: &[u8]) {
        let told =
            self.processes.range_mut(ranks_of(to.job)).filter(|(id, _)| to.includes(id.rank));
        told.for_each(|(_, process)| process.tell(bytes));
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Start(launch) => {
                let failure = self.start(&launch).err();
                self.events.push(Event::Started { job: launch.job, failure });
            }
            Order::Tell { to, bytes } => self.tell(&to, &bytes),
            Order::EndFence { to, round, mut cards, has_every_rank } => {
                let given = cards.len();
                for (&ProcessId { job, rank }, _) in self.processes.range(ranks_of(to.job)) {
                    if cards[..given].binary_search_by_key(&rank, |(rank, _)| *rank).is_err() {
                        let card = self.cards.get(CardId { job, round, rank, supplement: 0 });
                        cards.extend(card.map(|card| (rank, card.clone())));
                    }
                }
                self.tell(&to, &encode(&Reply::Fenced { cards, has_every_rank }));
            }
            Order::Card { id, card } => {
                self.cards.learn(id, card);
                self.hand_out_cards();
            }
            Order::Input(bytes) if bytes.is_empty() => self.input = None,
            Order::Input(bytes) => {
                if let Some((pipe, outbox)) = &mut self.input {
                    outbox.send(pipe, &bytes);
                    self.write_input();
                }
            }
            Order::CatchUp { stall } => {
                self.processes.values_mut().for_each(|it| it.serve_connection(&mut self.events));
                self.events.push(Event::CaughtUp { stall });
            }
            Order::Sample(ids) => {
                let group = |id: ProcessId| Some((id, self.processes.get(&id)?.group()?));
                let (ids, groups): (Vec<_>, Vec<_>) = ids.into_iter().filter_map(group).unzip();
                let stacks = crate::helper::sample(&groups);
                self.events.push(Event::Sampled(ids.into_iter().zip(stacks).collect()));
            }
            Order::HoldOutput(hold) => self.holds_output = hold,
            Order::Signal(signal) => self.processes.values().for_each(|it| it.signal(signal)),
            Order::SignalHandlers(signal) => {
                let groups = self.processes.values().filter_map(Process::group).collect();
                let signal = Signal::from_named_raw(signal);
                signal.into_iter().for_each(|it| signals::send_to_handlers(&groups, it));
            }
            Order::End { job, signal } => {
                self.processes
                    .range_mut(ranks_of(job))
                    .for_each(|(_, process)| process.end(signal));
            }
        }
    }

    fn start(&mut self, launch: &Launch) -> Result<(), Failure> {
        let ranks: Vec<u32> = launch.layout.ranks_on(launch.host).collect();
        let assignment = binding::assign(&launch.binding, ranks.len())
            .map_err(|cause| Failure::new(1, format!("on {}: {cause}", host_name())))?;
        let cores = within_quota(assignment.shared.0.len() as u32) as usize;
        let cores = cores.saturating_sub(self.processes.len()).max(1);
        let starter = Starter::new(launch, &self.lifeline, ranks.len(), cores)?;
        let mut identities = Vec::new();
        for (local_rank, rank) in ranks.into_iter().enumerate() {
            let processors = assignment.of(local_rank);
            if launch.binding.report {
                let verb = if assignment.is_bound() { "is bound to" } else { "is free to use" };
                let note = format!("rank {rank} on {} {verb} processors {processors}", host_name());
                self.events.push(Event::Note(note));
            }
            let (process, input) = starter.start(rank, local_rank, processors)?;
            let pid = process.group().map_or(0, |leader| leader.as_raw_pid() as u32);
            identities.push((rank, pid, starter.file_of(rank).into()));
            self.processes
                .insert(ProcessId { job: launch.job, rank }, process.with_grace(launch.grace));
            if let Some(pipe) = input {
                self.input = Some((pipe, Outbox::default()));
            }
        }
        self.events.extend((launch.job == 0).then_some(Event::Identified(identities)));
        Ok(())
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        self.processes.values().for_each(|process| process.watch(poller, self.holds_output));
        if let Some((pipe, _)) = self.input.as_ref().filter(|(_, outbox)| !outbox.is_empty()) {
            poller.watch(pipe, PollFlags::OUT, Source::Input);
        }
    }

    /// Serves one of the sources that it has watched.
    pub fn serve(&mut self, source: Source) {
        match source {
            Source::Connection(id) if let Some(process) = self.processes.get_mut(&id) => {
                process.serve_connection(&mut self.events);
            }
            Source::Output(id, stream) if let Some(process) = self.processes.get_mut(&id) => {
                process.read_output(stream, &mut self.events);
            }
            Source::Input => self.write_input(),
            _ => {}
        }
    }

    fn write_input(&mut self) {
        let Some((pipe, outbox)) = &mut self.input else { return };
        outbox.flush(pipe);
        if outbox.is_empty() {
            self.events.push(Event::InputTaken);
        }
    }

    /// Collects the processes that have exited.
    pub fn reap(&mut self) {
        self.processes.values_mut().for_each(|process| process.reap(&mut self.events));
    }

    pub fn check_deadlines(&mut self, now: Instant) {
        self.processes.retain(|_, process| {
            process.check_deadlines(now, &mut self.events);
            !process.is_gone()
        });
    }
}

fn ranks_of(job: u32) -> RangeInclusive<ProcessId> {
    ProcessId { job, rank: 0 }..=ProcessId { job, rank: u32::MAX }
}
