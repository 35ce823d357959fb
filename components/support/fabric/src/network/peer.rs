//! Other processes: how they are reached, and how they are recognised.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use tessera_sdk::{Doorbell, ProcessId, Result, fail};

use super::Network;
use super::job_trial::Heard;
use super::shutdown::Shutdown;
use crate::{Address, Block};

/// The number of a peer's first frame: just short of wrapping round, so that every test gets there.
const FIRST_FRAME: u32 = u32::MAX - 20;

/// A process that this one has dealt with. It may be this one.
pub struct Peer {
    pub process: ProcessId,
    /// Peers are numbered from 0, as they are met.
    pub index: usize,
    pub(super) route: OnceCell<Route>,
    /// Its operations that have started or wait to.
    pub(super) unfinished: Cell<usize>,
    /// Those of them that wait.
    pub(super) waiting: Cell<usize>,
    pub(super) frames_sent: Cell<u32>,
    /// How many of those have finished.
    pub(super) frames_finished: Cell<u32>,
    pub(super) frames_received: Cell<u32>,
    /// Frames that have overtaken others, by number.
    pub(super) early: RefCell<BTreeMap<u32, Block>>,
    pub(super) shutdown: Shutdown,
    pub(super) trial: RefCell<Heard>,
    pub(super) is_watched: Cell<bool>,
    /// Whether the provider has refused work for it since the last sleep.
    pub(super) was_refused: Cell<bool>,
    /// When this process first slept since one of its operations finished.
    pub(super) stalled_since: Cell<Option<Instant>>,
}

pub(super) struct Route {
    pub address: Address,
    pub secret: u64,
    /// It wakes the peer, where the provider cannot.
    pub doorbell: Option<Doorbell>,
}

/// The start of every message: who sent it, and the proof that they belong to the job.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Stamp {
    /// The receiver's, which only the launcher could have passed on.
    secret: u64,
    job: u64,
    rank: u32,
    /// How many close signals and answers the sender has sent to the receiver.
    pub(super) signals: u32,
}

impl Peer {
    /// Its place in the address vector.
    ///
    /// # Panics
    /// Unless it has been [reached](Network::reach).
    pub fn address(&self) -> Address {
        self.route().address
    }

    /// Whether its frames go on with no more polling.
    pub fn has_sent_all_frames(&self) -> bool {
        self.frames_finished == self.frames_sent
    }

    /// Whether it has said that it needs nothing more, and so may have exited.
    pub fn is_resting(&self) -> bool {
        self.shutdown.is_resting()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.unfinished.get() == 0
    }

    pub(super) fn route(&self) -> &Route {
        self.route.get().expect("a peer is reached before anything is sent to it")
    }

    pub(super) fn wake(&self) {
        if let Some(Route { doorbell: Some(doorbell), .. }) = self.route.get() {
            doorbell.ring();
        }
    }
}

impl<T> Network<T> {
    /// What this process publishes: its secret, its provider and its endpoint's name.
    pub(super) fn card(&self) -> Result<Vec<u8>> {
        let (secret, name) = (self.secret.to_le_bytes(), self.queue.endpoint().name()?);
        Ok([&secret, self.provider.name().as_bytes(), &[0], &name].concat())
    }

    /// The peer for `process`, unless that has not opened the same component and provider.
    pub fn reach(&mut self, process: ProcessId) -> Result<Option<Rc<Peer>>> {
        let peer = self.peer(process);
        if peer.route.get().is_some() {
            return Ok(Some(peer));
        }
        let Some(card) = self.host.lookup(process, self.component)? else { return Ok(None) };
        let Some((&secret, rest)) = card.split_first_chunk() else {
            fail!(INTERN, "the libfabric address of {} is unreadable", self.describe(process));
        };
        let Some([0, name @ ..]) = rest.strip_prefix(self.provider.name().as_bytes()) else {
            return Ok(None);
        };
        let endpoint = self.queue.endpoint();
        let mut doorbell = None;
        if endpoint.descriptor().is_none() && self.host.shares_memory_with(process)? {
            doorbell = self.host.doorbell(process).ok();
        }
        let (address, secret) = (endpoint.insert(name)?, u64::from_le_bytes(secret));
        peer.route.get_or_init(|| Route { address, secret, doorbell });
        Ok(Some(peer))
    }

    /// As [`reach`](Self::reach), where there is no other way to the process.
    pub fn require(&mut self, process: ProcessId) -> Result<Rc<Peer>> {
        match self.reach(process)? {
            Some(peer) => Ok(peer),
            None => fail!(
                OTHER,
                "{} cannot reach {}, which does not use libfabric's provider {}",
                self.component,
                self.describe(process),
                self.provider.name()
            ),
        }
    }

    /// The stamp for a message to a peer that has been reached.
    pub fn stamp(&self, peer: &Peer) -> Stamp {
        let ProcessId { job, rank } = self.process;
        Stamp { secret: peer.route().secret, job, rank, signals: peer.shutdown.signals_sent() }
    }

    /// The sender of a message, unless that is a stranger. It may not have been reached.
    pub fn sender(&mut self, stamp: &Stamp) -> Option<Rc<Peer>> {
        let peer = self.recognise(stamp)?;
        peer.shutdown.note_heard(stamp.signals);
        Some(peer)
    }

    pub(super) fn recognise(&mut self, stamp: &Stamp) -> Option<Rc<Peer>> {
        let process = ProcessId { job: stamp.job, rank: stamp.rank };
        (stamp.secret == self.secret).then(|| self.peer(process))
    }

    /// Names a process, for a message.
    pub fn describe(&self, process: ProcessId) -> String {
        let job = if process.job == self.process.job { "" } else { " of another job" };
        let host = self.host.host_name(process).map(|name| format!(" on {name}"));
        format!("rank {}{job}{}", process.rank, host.unwrap_or_default())
    }

    fn peer(&mut self, process: ProcessId) -> Rc<Peer> {
        let index = self.peers.len();
        let new = || {
            Rc::new(Peer {
                process,
                index,
                route: OnceCell::new(),
                unfinished: Cell::new(0),
                waiting: Cell::new(0),
                frames_sent: Cell::new(FIRST_FRAME),
                frames_finished: Cell::new(FIRST_FRAME),
                frames_received: Cell::new(FIRST_FRAME),
                early: RefCell::default(),
                shutdown: Shutdown::default(),
                trial: RefCell::default(),
                is_watched: Cell::new(false),
                was_refused: Cell::new(false),
                stalled_since: Cell::new(None),
            })
        };
        self.peers.entry(process).or_insert_with(new).clone()
    }
}
