//! Watches the port and every connection, and finds the frames that have come.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::rc::Rc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::SocketFlags;
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use tessera_sdk::btl::{Arrival, Reach};
use tessera_sdk::{HostHandle, ProcessId, Progress, Result, error};

use crate::address::{self, Address, Interface};
use crate::connection::Connection;
use crate::handshake::{Caller, Role};
use crate::liveness;
use crate::stream::{Found, Landings};

/// A token below these is a connection's index.
const LISTENER: u64 = 1 << 62;
const CLOCK: u64 = LISTENER + 1;
const FIRST_CALLER: u64 = CLOCK + 1;

/// How soon the clock wakes a process that waits for something that no socket signals.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
/// A system call in every round of progress would slow down shared memory, so all sockets are
/// looked at only once in this many.
const ROUNDS_PER_SWEEP: u32 = 8;
/// For this many rounds after a frame its connection is read directly, which saves the next a
/// system call.
const WARM_ROUNDS: u32 = 4096;
/// How many unproven connections are kept beyond one for each rank. Past that the oldest goes.
const SPARE_CALLERS: usize = 64;

pub struct Poller {
    pub host: &'static HostHandle,
    pub address: Address,
    pub interfaces: Vec<Interface>,
    pub landings: Landings,
    listener: TcpListener,
    epoll: OwnedFd,
    clock: OwnedFd,
    clock_is_set: Cell<bool>,
    callers: RefCell<BTreeMap<u64, Caller>>,
    next_caller: Cell<u64>,
    connections: RefCell<Vec<Rc<Connection>>>,
    main_connections: RefCell<FxHashMap<ProcessId, Rc<Connection>>>,
    failed: RefCell<FxHashSet<ProcessId>>,
    /// The connections that hold frames which have been read but not taken.
    listed: RefCell<VecDeque<Rc<Connection>>>,
    warm: RefCell<Option<Rc<Connection>>>,
    warm_rounds_left: Cell<u32>,
    rounds_until_sweep: Cell<u32>,
    rounds_per_sweep: u32,
    burst: Cell<u64>,
    links_checked: Cell<Instant>,
}

impl Poller {
    pub fn open(host: &'static HostHandle, reach: Reach) -> Result<Self> {
        let failed = |cause: io::Error| error!(OTHER, "cannot watch sockets: {cause}");
        let (listener, address, interfaces) = address::listen(reach)?;
        let clock = rustix::time::timerfd_create(
            TimerfdClockId::Monotonic,
            TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
        );
        let board = Self {
            host,
            address,
            interfaces,
            landings: Landings::default(),
            listener,
            epoll: epoll::create(CreateFlags::CLOEXEC).map_err(|cause| failed(cause.into()))?,
            clock: clock.map_err(|cause| failed(cause.into()))?,
            clock_is_set: Cell::new(false),
            callers: RefCell::default(),
            next_caller: Cell::new(FIRST_CALLER),
            connections: RefCell::default(),
            main_connections: RefCell::default(),
            failed: RefCell::default(),
            listed: RefCell::default(),
            warm: RefCell::default(),
            warm_rounds_left: Cell::new(0),
            rounds_until_sweep: Cell::new(0),
            // On a crowded host each round gives the core away.
            rounds_per_sweep: if host.is_crowded() { 1 } else { ROUNDS_PER_SWEEP },
            burst: Cell::new(0),
            links_checked: Instant::now().into(),
        };
        board.watch(&board.listener, LISTENER, EventFlags::IN).map_err(failed)?;
        board.watch(&board.clock, CLOCK, EventFlags::IN).map_err(failed)?;
        Ok(board)
    }

    pub fn main_connection(&self, process: ProcessId) -> Rc<Connection> {
        if let Some(known) = self.main_connections.borrow().get(&process) {
            return known.clone();
        }
        let connection = self.add(process, Role::Main);
        self.main_connections.borrow_mut().insert(process, connection.clone());
        connection
    }

    /// A guest takes the place of one that has departed, if there is such a one.
    pub fn add(&self, process: ProcessId, role: Role) -> Rc<Connection> {
        let mut connections = self.connections.borrow_mut();
        let is_spent =
            |old: &Rc<Connection>| old.is_closed() && self.host.has_departed(old.process);
        let is_guest = process.job != self.host.process().job;
        let spent = is_guest.then(|| connections.iter().position(is_spent)).flatten();
        let index = spent.unwrap_or(connections.len());
        let connection = Rc::new(Connection::new(process, role, index as u64));
        match connections.get_mut(index) {
            Some(place) => {
                let old = std::mem::replace(place, connection.clone());
                self.main_connections.borrow_mut().remove(&old.process);
            }
            None => connections.push(connection.clone()),
        }
        if self.failed.borrow().contains(&process) {
            connection.end(self);
        }
        connection
    }

    pub fn fail_process(&self, process: ProcessId) {
        self.failed.borrow_mut().insert(process);
        for connection in self.connections.borrow().iter().filter(|it| it.process == process) {
            connection.end(self);
            self.list(connection);
        }
    }

    /// A number that stays the same while the process only sends.
    pub fn burst(&self) -> u64 {
        self.burst.get()
    }

    pub fn receive(&self, arrival: &mut Arrival<'_>) -> bool {
        self.take(arrival) || {
            self.look();
            self.take(arrival)
        }
    }

    fn take(&self, arrival: &mut Arrival<'_>) -> bool {
        let mut listed = self.listed.borrow_mut();
        while let Some(connection) = listed.front() {
            if connection.take(self, &mut arrival.frame) {
                arrival.sender = connection.process;
                return true;
            }
            if connection.has_last_frame(self) {
                continue;
            }
            connection.is_listed.set(false);
            self.warm.replace(listed.pop_front());
            self.warm_rounds_left.set(WARM_ROUNDS);
        }
        false
    }

    /// Reads from `connection` once, and says whether it holds a frame.
    pub fn fill(&self, connection: &Rc<Connection>) -> bool {
        match connection.fill(self) {
            Found::Nothing => return false,
            Found::PartOfFrame | Found::End => {
                self.host.note_progress();
                return false;
            }
            Found::Frame => self.burst.update(|burst| burst + 1),
        }
        self.list(connection);
        true
    }

    fn list(&self, connection: &Rc<Connection>) {
        if !connection.is_listed.replace(true) {
            self.listed.borrow_mut().push_back(connection.clone());
        }
    }

    fn look(&self) {
        self.burst.update(|burst| burst + 1);
        if let Some(rounds) = self.rounds_until_sweep.get().checked_sub(1) {
            self.rounds_until_sweep.set(rounds);
            if let (Some(left), Some(connection)) =
                (self.warm_rounds_left.get().checked_sub(1), &*self.warm.borrow())
            {
                self.warm_rounds_left.set(left);
                self.fill(connection);
            }
        } else {
            self.rounds_until_sweep.set(self.rounds_per_sweep - 1);
            self.sweep();
            self.check_links();
        }
    }

    fn sweep(&self) {
        let mut events = [MaybeUninit::uninit(); 64];
        let Ok((events, _)) = epoll::wait(&self.epoll, &mut events, Some(&Timespec::default()))
        else {
            return;
        };
        for token in events.iter().map(|event: &epoll::Event| { event.data }.u64()) {
            match token {
                CLOCK => self.tick(),
                LISTENER => self.accept(),
                FIRST_CALLER.. => self.hear_caller(token),
                index => {
                    let connection = self.connections.borrow()[index as usize].clone();
                    connection.advance_dial(self);
                    connection.flush(self);
                    self.fill(&connection);
                }
            }
            if token != CLOCK {
                self.host.note_progress();
            }
        }
    }

    /// A sleeper comes here too, as each of its naps ends.
    fn check_links(&self) {
        if self.links_checked.get().elapsed() >= liveness::interval() {
            self.links_checked.set(Instant::now());
            self.connections.borrow().iter().for_each(|connection| connection.check_link(self));
        }
    }

    fn accept(&self) {
        let socket = match rustix::net::accept_with(&self.listener, SocketFlags::NONBLOCK | SocketFlags::CLOEXEC) {
            Ok(socket) => socket,
            Err(Errno::MFILE) => {
                self.host.abort("btl tcp needs a descriptor for each peer, and has too many open files: raise `ulimit -n`")
            }
            Err(_) => return,
        };
        let token = self.next_caller.replace(self.next_caller.get() + 1);
        let mut callers = self.callers.borrow_mut();
        if self.watch(&socket, token, EventFlags::IN).is_ok() {
            callers.insert(token, Caller::new(socket.into()));
        }
        if callers.len() > self.host.job_size() + SPARE_CALLERS {
            callers.pop_first();
        }
    }

    fn hear_caller(&self, token: u64) {
        let Some(mut caller) = self.callers.borrow_mut().remove(&token) else { return };
        match caller.identify(&self.address) {
            Ok(None) => drop(self.callers.borrow_mut().insert(token, caller)),
            Ok(Some((process, Role::Main))) => self.main_connection(process).answer(self, caller),
            Ok(Some((process, role))) => self.add(process, role).answer(self, caller),
            Err(_) => {}
        }
    }

    pub fn is_quiet(&self) -> bool {
        let is_quiet = self.connections.borrow().iter().all(|connection| connection.is_quiet());
        if !is_quiet {
            self.set_clock();
        }
        is_quiet
    }

    pub fn set_clock(&self) {
        if !self.clock_is_set.replace(true) {
            let once = Itimerspec { it_interval: Timespec::default(), it_value: TICK };
            rustix::time::timerfd_settime(&self.clock, TimerfdTimerFlags::empty(), &once)
                .expect("the time is valid");
        }
    }

    fn tick(&self) {
        _ = rustix::io::read(&self.clock, &mut [0; 8]);
        self.clock_is_set.set(false);
        self.connections.borrow().iter().for_each(|connection| connection.advance_dial(self));
    }

    pub fn watch(&self, socket: impl AsFd, token: u64, events: EventFlags) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, socket, EventData::new_u64(token), events)?)
    }

    pub fn rewatch(&self, socket: impl AsFd, token: u64, events: EventFlags) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, socket, EventData::new_u64(token), events)?)
    }

    pub fn unwatch(&self, socket: impl AsFd) {
        _ = epoll::delete(&self.epoll, socket);
    }
}

impl Progress for Poller {
    /// The pml does the polling, as it asks for frames.
    fn poll(&self) -> bool {
        false
    }

    fn arm(&self) -> bool {
        self.rounds_until_sweep.set(0);
        true
    }

    fn descriptor(&self) -> Option<i32> {
        Some(self.epoll.as_raw_fd())
    }

    fn has_work_under_way(&self) -> bool {
        self.connections.borrow().iter().any(|connection| connection.is_unsettled())
    }
}
