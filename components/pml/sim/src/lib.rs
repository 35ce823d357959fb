//! The pml that runs a job in virtual time, on a described platform.
//!
//! Ranks stay processes. One more process, the simulator, matches their messages, carries the data
//! and decides when each arrives. [`timeline`] is this rank's clock and its line to the simulator,
//! [`operations`] has its messages, and [`program`] charges for what it does between MPI calls.

mod channel;
mod installation;
mod operations;
mod program;
mod services;
mod timeline;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use slab::Slab;
use tessera_sdk::hook::HookHandle;
use tessera_sdk::pml::{
    ChannelHandle, Limits, PeersHandle, Pml, PmlHandle, Simulator, SimulatorHandle, Traffic,
    Unfinished,
};
use tessera_sdk::{HostHandle, ProcessId, Result, ThreadLevel, error, fail};
use tessera_sim_wire::preload::IsFolded;
use tessera_sim_wire::{Address, Connection, Hello, Message, Question, Spool, Welcome};

use channel::Communicator;
use operations::Pending;
use timeline::Timeline;

tessera_sdk::export_component! {
    /// Runs the job in virtual time, on the platform that pml_sim_platform describes.
    framework: pml, name: "sim", priority: 100, open: open,
    max_thread_level: ThreadLevel::SERIALIZED,
}

tessera_sdk::needed_for!(Request);

tessera_sdk::parameter! {
    /// The platform to simulate: a file in SimGrid's XML.
    static PLATFORM: Text = "", level 1;
    /// A file of the simulated hosts that ranks go to, `host` or `host:count` on each line. The
    /// default is all hosts, in the platform's order.
    static HOSTFILE: Text = "", level 1;
    /// What `smpirun --cfg` takes: `key:value` settings with spaces between them.
    static CONFIG: Text = "", level 2;
    /// Set by smpirun: the address of its simulator.
    static ADDRESS: Text = "", level 9;
    /// Set by smpirun: which of its programs this job is.
    static PROGRAM: Size = 0, level 9;
}

const ADDRESS_KEY: &str = "pml_sim_address";

fn open(host: &'static HostHandle) -> Result<PmlHandle> {
    if PLATFORM.get().is_empty() && ADDRESS.get().is_empty() {
        fail!(OTHER, "it has no platform to simulate; set pml_sim_platform, or use smpirun");
    }
    // To decline from here on would run the job for real, which is not what was asked for.
    prepare(host).or_else(|error| host.abort(format_args!("cannot simulate the job: {error}")))
}

fn prepare(host: &'static HostHandle) -> Result<PmlHandle> {
    if host.local_size() != host.job_size() {
        fail!(OTHER, "its ranks must all run on one real host");
    }
    if host.demands_every_byte() {
        fail!(OTHER, "pml/sim does not verify messages, as the datatype component demands");
    }
    if ADDRESS.get().is_empty() && host.process().rank == 0 {
        host.publish(ADDRESS_KEY, installation::start_simulator(host.job_size())?.as_bytes())?;
    }
    Ok(PmlHandle::new(Sim {
        host,
        hosts: OnceCell::new(),
        is_folded: installation::attach_preloaded_library()?,
        spool: RefCell::default(),
        pending: RefCell::default(),
        failed_probes: RefCell::default(),
        has_news: Cell::new(false),
        unreceived: RefCell::default(),
    }))
}

struct Sim {
    host: &'static HostHandle,
    /// The simulated host of each rank.
    hosts: OnceCell<Vec<(u32, String)>>,
    is_folded: IsFolded,
    spool: RefCell<Option<Spool>>,
    pending: RefCell<Slab<Pending>>,
    /// Patterns and times, since the last news. Asking again would give the same answer.
    failed_probes: RefCell<Vec<(Address, f64)>>,
    /// Whether something has completed since the last round of progress.
    has_news: Cell<bool>,
    /// Known only once the simulation has stalled.
    unreceived: RefCell<Vec<Message>>,
}

impl Sim {
    fn join(&self) -> Result<()> {
        let process = self.host.process();
        let published = self.host.lookup(ProcessId { rank: 0, ..process }, ADDRESS_KEY)?;
        let address = published.and_then(|address| String::from_utf8(address).ok());
        let (program, size) = (PROGRAM.get() as u32, self.host.job_size() as u32);
        let greet = || {
            let mut connection = Connection::open(address.as_deref().unwrap_or(ADDRESS.get()))?;
            connection.send(&Hello::Rank { program, rank: process.rank, size }, &[])?;
            connection.flush()?;
            let spool = Spool::accept(connection.socket())?;
            std::io::Result::Ok((connection.receive::<Welcome>()?.0, connection, spool))
        };
        let (mut welcome, connection, mut spool) = greet().map_err(|cause| {
            error!(OTHER, "cannot join the simulation, which takes no spawned processes: {cause}")
        })?;
        self.hosts.get_or_init(|| std::mem::take(&mut welcome.hosts));
        spool.take_region(welcome.number);
        self.spool.replace(Some(spool));
        Timeline::begin(connection, welcome);
        self.host.add_hook(HookHandle::new(program::Calls { host: self.host }));
        Ok(())
    }

    /// Runs `body` on the timeline, and ends the job if the simulator has gone.
    fn on_timeline<R>(&self, body: impl FnOnce(&mut Timeline) -> std::io::Result<R>) -> R {
        match Timeline::with(body) {
            Some(Ok(result)) => result,
            _ => self.host.abort("the simulator has ended"),
        }
    }

    fn simulated_host(&self, rank: u32) -> Option<&(u32, String)> {
        self.hosts.get()?.get(rank as usize)
    }
}

impl Pml for Sim {
    fn limits(&self) -> Limits {
        Limits { max_context: u32::MAX, max_tag: i32::MAX, ..Limits::default() }
    }

    fn add_processes(&self, job: u64, _first: u32, _count: u32) -> Result<()> {
        if job != self.host.process().job {
            fail!(UNSUPPORTED_OPERATION, "a simulated job cannot meet another job");
        }
        self.join()
    }

    fn remove_processes(&self, _processes: &[ProcessId]) {}

    fn add_communicator(
        self: &Rc<Self>,
        context: u32,
        rank: usize,
        peers: PeersHandle,
    ) -> Result<ChannelHandle> {
        Ok(ChannelHandle::new(Communicator {
            pml: self.clone(),
            context,
            rank: rank as i32,
            peers,
        }))
    }

    fn progress(&self) -> bool {
        self.has_news.take()
    }

    fn is_quiet(&self) -> bool {
        self.on_timeline(Timeline::flush);
        true
    }

    fn unfinished(&self, limit: usize) -> Vec<Unfinished> {
        self.describe_unfinished(limit)
    }

    /// A rank sleeps in real time only once the simulator has found nothing in flight.
    fn traffic(&self) -> Traffic {
        Traffic::default()
    }

    fn clock(&self) -> Option<f64> {
        Some(Timeline::with(|timeline| timeline.now()).unwrap_or(0.0))
    }

    fn simulator(self: &Rc<Self>) -> Option<SimulatorHandle> {
        Some(SimulatorHandle::new(Idling(self.clone())))
    }
}

struct Idling(Rc<Sim>);

impl Simulator for Idling {
    fn host_of(&self, rank: u32) -> u32 {
        self.0.simulated_host(rank).map_or(0, |(number, _)| *number)
    }

    fn host_name(&self, rank: u32) -> String {
        self.0.simulated_host(rank).map(|(_, name)| name.clone()).unwrap_or_default()
    }

    fn wait(&self) -> bool {
        self.0.take_news(Question::Wait)
    }

    fn poll(&self) {
        Timeline::with(Timeline::charge_poll);
        self.0.take_news(Question::Poll);
    }
}
