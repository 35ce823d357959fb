//! The half of the launcher that decides. It touches no process itself, but gives orders.

mod announcements;
mod cards;
mod console;
mod deadlock;
mod deaths;
mod ending;
mod input;
mod inquiry;
mod job;
mod leftovers;
mod output;
mod picture;
mod placement;
mod pmi;
mod requests;
mod spawning;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::event::PollFlags;
use tessera_runtime::protocol::Message;

use crate::messages::{
    Event, Failure, HostId, Input, Launch, Order, Orders, ProcessId, Program, Stream, THIS_HOST,
};
use crate::options::{Binding, CommandLine, JobOptions};
use crate::other_mpi;
use crate::poller::{Poller, Source, expire};
use crate::remote::Address;
use console::Console;
use input::Forwarder;
use job::{Job, Stage};
use output::Labeller;
use placement::{Demand, Hosts};

pub struct Head {
    options: JobOptions,
    /// The variables that the command line gives every rank.
    environment: Vec<(OsString, OsString)>,
    /// The variables that it takes from them.
    unset: Vec<OsString>,
    hosts: Hosts,
    /// By number. A job is forgotten once all its ranks have exited.
    jobs: BTreeMap<u32, Job>,
    jobs_started: u32,
    /// The ids of the jobs whose ranks have all exited.
    ended_jobs: std::collections::HashSet<u64>,
    record_folders: Vec<leftovers::Folders>,
    /// For a debugger: the process id and the program of each rank of the first job, until all are known.
    identities: Vec<(u32, u32, OsString)>,
    /// The port that each published name stands for.
    names: BTreeMap<String, String>,
    orders: Orders,
    /// Slurm's name for this host, if its ranks run in the same step as the other hosts'.
    own_node: Option<String>,

    console: Console,
    labeller: Labeller,
    holds_output: bool,
    forwarder: Option<Forwarder>,

    departures: deaths::Departures,
    stall: deadlock::Stall,
    inquiry: Option<inquiry::Inquiry>,
    timeout: Option<Duration>,
    timeout_at: Option<Instant>,
    /// The status of the first failure.
    status: Option<u8>,
    /// The stacks of the crashes that have been shown.
    crashes: Vec<tessera_runtime::stack::Stack>,
    /// Whether a checker has found a mistake.
    has_findings: bool,
    is_ending: bool,
    /// When to stop waiting for a console or a host that does not respond.
    give_up_at: Option<Instant>,
    has_given_up: bool,
}

impl Head {
    /// Places the job and orders its start.
    pub fn new(CommandLine { job: options, programs }: CommandLine) -> Result<Self> {
        let timeout = options.timeout()?;
        let (environment, pool) = (options.environment()?, options.hosts()?);
        let mut head = Self {
            environment: environment.of_job(),
            unset: environment.unset.clone(),
            hosts: Hosts::new(&options, &pool)?,
            jobs: BTreeMap::new(),
            jobs_started: 0,
            ended_jobs: Default::default(),
            record_folders: Vec::new(),
            identities: Vec::new(),
            names: BTreeMap::new(),
            orders: Orders::default(),
            own_node: None,
            console: Console::new(),
            labeller: Labeller::new(options.output.routing()),
            holds_output: false,
            forwarder: None,
            departures: deaths::Departures::default(),
            stall: deadlock::Stall::default(),
            inquiry: None,
            timeout,
            timeout_at: timeout.map(|timeout| Instant::now() + timeout),
            status: None,
            crashes: Vec::new(),
            has_findings: false,
            is_ending: false,
            give_up_at: None,
            has_given_up: false,
            options,
        };
        let mut demands = Vec::new();
        for program in programs {
            let hosts = head.options.hosts_of(&program, &pool)?;
            let mut command = program.command.iter().cloned();
            let to_run = Program {
                ranks: 0,
                command: command.next().unwrap_or_default(),
                arguments: command.collect(),
                inherits_environment: program.envall || !(head.options.genvnone || program.envnone),
                unset: head.unset.clone(),
                environment: environment.of(&program)?,
                directory: program.wdir.or_else(|| head.options.gwdir.clone()),
                path: program.path,
            };
            demands.push(Demand { program: to_run, ranks: program.ranks, hosts });
        }
        if head.options.serve_spawns {
            head.admit_client();
            return Ok(head);
        }
        if head.options.do_not_launch {
            head.show_placement(demands)?;
        } else {
            head.start_job(demands, head.options.binding(), head.options.stdin.0, None)?;
        }
        head.announce()?;
        Ok(head)
    }

    /// A spawned job has a `parent`, which waits for it at a port.
    fn start_job(
        &mut self,
        demands: Vec<Demand>,
        binding: Binding,
        reader: Option<u32>,
        parent: Option<(ProcessId, String)>,
    ) -> Result<()> {
        let (programs, hosts) = self.hosts.place(demands, &self.options)?;
        if self.jobs_started == 0 {
            self.join_step_if_it_spans_hosts()?;
        }
        let size = hosts.len() as u32;
        let input = match reader {
            None => Input::Nobody,
            Some(rank) => {
                ensure!(rank < size, "--stdin names rank {rank}, but the job has {size} ranks");
                let host = hosts[rank as usize];
                self.forwarder = Forwarder::if_needed(host, self.serves_itself(host));
                if self.forwarder.is_some() {
                    Input::Forwarded(rank)
                } else {
                    Input::Inherited(rank)
                }
            }
        };
        let running: usize = self.jobs.values().map(|job| job.ranks.len() - job.exited.len()).sum();
        let universe_size =
            self.options.universe_size()?.unwrap_or(self.hosts.slots()).max(running as u32 + size);
        let (parent, parent_port) = parent.unzip();
        let job = Job::new(programs, &hosts, universe_size, parent);
        let number = self.jobs_started;
        self.jobs_started += 1;
        self.labeller.add_job(number, &job.layout, job.hosts.iter().map(|&it| self.hosts.name(it)));
        self.record_folders.extend(leftovers::Folders::of(&job));
        for (host, &host_id) in (0..).zip(&job.hosts) {
            let launch = Launch {
                job: number,
                id: job.id,
                layout: job.layout.clone(),
                host,
                hosts: self.hosts.count(),
                universe_size,
                programs: job.programs.clone(),
                binding: match parent {
                    None => self.hosts.binding_on(host_id, binding.clone()),
                    Some(_) => binding.clone(),
                },
                input,
                grace: self.options.grace(),
                parent_port: parent_port.clone(),
                is_tolerant: self.options.is_tolerant(),
            };
            self.orders.give([host_id], Order::Start(Box::new(launch)));
        }
        self.jobs.insert(number, job);
        Ok(())
    }

    pub fn take_orders(&mut self) -> Orders {
        self.tell_of_departures();
        std::mem::take(&mut self.orders)
    }

    pub fn address_of(&self, host: HostId) -> Address<'_> {
        match &self.own_node {
            Some(name) if host == THIS_HOST => Address { name, ssh_port: None },
            _ => self.hosts.address(host),
        }
    }

    /// Whether the launcher's own process is the agent of `host`.
    pub fn serves_itself(&self, host: HostId) -> bool {
        host == THIS_HOST && self.own_node.is_none()
    }

    /// Ranks outside the step would be cut off from its network on Slingshot.
    fn join_step_if_it_spans_hosts(&mut self) -> Result<()> {
        let node = std::env::var("SLURMD_NODENAME").ok();
        let others = || self.hosts.in_use().filter(|&host| host != THIS_HOST);
        let is_new = |node: &String| others().all(|host| self.hosts.name(host) != node);
        if node.is_some() && others().next().is_some() && self.options.remote_shell()?.is_srun() {
            self.own_node = node.filter(is_new);
        }
        Ok(())
    }

    pub fn broadcast(&mut self, order: Order) {
        self.orders.give(self.hosts.in_use(), order);
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Started { job, failure } => self.started(job, failure),
            Event::Output { from, stream, bytes } => {
                let has_other_mpi = stream == Stream::Stderr
                    && self.rank(from).is_some_and(|rank| rank.stage == Stage::Started)
                    && other_mpi::has_stopped(&bytes);
                if let Err(error) = self.labeller.write(from, stream, bytes, &mut self.console) {
                    self.fail(Failure::new(1, error));
                }
                if has_other_mpi {
                    self.blame(from, 1, other_mpi::FATE);
                }
            }
            Event::Said { from, message: Message::Tessera(request) } => self.serve(from, request),
            Event::Said { from, message: Message::Pmi(line) } => self.serve_pmi(from, &line),
            Event::Garbled { from, reason } => self.blame(from, 1, &format!("sent an {reason}")),
            Event::InputTaken => self.forwarder.iter_mut().for_each(Forwarder::resume),
            Event::Exited { process, how } => self.exited(process, how),
            Event::Note(note) => self.say(&note),
            Event::CaughtUp { stall } => self.caught_up(stall),
            Event::Sampled(stacks) => self.sampled(stacks),
            Event::Identified(ranks) => self.identified(ranks),
        }
    }

    fn identified(&mut self, ranks: Vec<(u32, u32, OsString)>) {
        self.identities.extend(ranks);
        let Some(job) = self.jobs.get(&0).filter(|job| job.ranks.len() == self.identities.len())
        else {
            return;
        };
        let mut all = std::mem::take(&mut self.identities);
        all.sort_unstable();
        crate::debugger::publish(all.iter().map(|(rank, pid, file)| {
            (self.hosts.name(job.host_of(*rank)), file.as_encoded_bytes(), *pid)
        }));
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        if let Some(descriptor) = self.console.blocked_on() {
            poller.watch(descriptor, PollFlags::OUT, Source::Console);
        }
        self.forwarder.iter().for_each(|forwarder| forwarder.watch(poller));
        poller.wake_at(self.timeout_at);
        poller.wake_at(self.inquiry.as_ref().map(|inquiry| inquiry.deadline));
        poller.wake_at(self.give_up_at);
    }

    pub fn write_console(&mut self) {
        if let Err(error) = self.console.write() {
            self.console_failed(error);
        }
        if self.holds_output != self.console.is_behind() {
            self.holds_output = !self.holds_output;
            self.broadcast(Order::HoldOutput(self.holds_output));
        }
    }

    pub fn read_stdin(&mut self) {
        self.orders.extend(self.forwarder.as_mut().and_then(Forwarder::read));
    }

    pub fn check_deadlines(&mut self, now: Instant) {
        if expire(&mut self.timeout_at, now) {
            self.inquire(true);
        }
        if self.inquiry.as_ref().is_some_and(|inquiry| inquiry.deadline <= now) {
            self.end_inquiry();
        }
        if expire(&mut self.give_up_at, now) {
            self.console.give_up();
            self.has_given_up = true;
        }
    }

    /// The launcher's exit status, once there is nothing more to wait for.
    pub fn exit_status(&self, agents_are_idle: bool) -> Option<u8> {
        let is_over =
            (agents_are_idle && (self.jobs.is_empty() || self.is_ending)) || self.has_given_up;
        (is_over && self.console.blocked_on().is_none())
            .then(|| self.status.unwrap_or(self.departures.status()))
    }

    fn say(&mut self, message: &str) {
        self.labeller.say(&format!("mpirun: {message}\n"), &mut self.console);
    }

    /// "rank 2 on node7"
    fn describe(&self, ProcessId { job, rank }: ProcessId) -> String {
        let spawned = if job == 0 { String::new() } else { format!(" of spawned job {job}") };
        let host = self.jobs.get(&job).map_or("?", |job| self.hosts.name(job.host_of(rank)));
        format!("rank {rank}{spawned} on {host}")
    }
}
