//! Other processes, and the choice of a transport for each.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_sdk::btl::{BtlHandle, EndpointHandle, Header, Reach, Sizes};
use tessera_sdk::pml::Traffic;
use tessera_sdk::tracing::info;
use tessera_sdk::{HostHandle, ProcessId, Result, Span, fail};

use crate::credit::Account;
use crate::outbox::Outbox;
use crate::receiving::Incoming;
use crate::wire::MAX_EAGER_SIZE;
use crate::{Ob1, increment};

/// A process that this one has sent to or heard from.
pub struct Peer {
    pub process: ProcessId,
    pub account: Account,
    /// A message of fewer bytes can go as one frame, straight from its buffer. It is zero while
    /// earlier sends wait.
    pub whole_below: Cell<usize>,
    pub frames_sent: Cell<u64>,
    pub frames_received: Cell<u64>,
    pub lane: OnceCell<Lane>,
    pub outbox: RefCell<Outbox>,
    /// The eager message of which some pieces have come.
    pub incoming: RefCell<Option<Incoming>>,
}

/// The transport that carries every frame to a peer, and so keeps them in order.
pub struct Lane {
    pub endpoint: EndpointHandle,
    pub sizes: Sizes,
    /// The peer's `whole_below` when no send waits.
    pub whole_below: usize,
}

impl Peer {
    #[inline]
    pub fn try_send(&self, lane: &Lane, header: Header, payload: Span<'_>) -> bool {
        let is_sent = lane.endpoint.send(header, payload);
        if is_sent {
            increment(&self.frames_sent);
        }
        is_sent
    }
}

pub struct Directory {
    job: u64,
    /// By rank, up to the highest that has been met.
    own_job: RefCell<Vec<Option<Rc<Peer>>>>,
    other_jobs: RefCell<FxHashMap<ProcessId, Rc<Peer>>>,
}

impl Directory {
    pub fn new(host: &HostHandle) -> Self {
        Self {
            job: host.process().job,
            own_job: RefCell::default(),
            other_jobs: RefCell::default(),
        }
    }

    /// Frames to and from other jobs are left out, since nothing in this job balances them.
    pub fn traffic(&self) -> Traffic {
        self.own_job.borrow().iter().flatten().fold(Traffic::default(), |sum, peer| Traffic {
            sent: sum.sent + peer.frames_sent.get(),
            received: sum.received + peer.frames_received.get(),
        })
    }

    /// Forgets a process of another job. Those of this job stay, with their credit.
    pub fn remove(&self, process: ProcessId) -> Option<Rc<Peer>> {
        self.other_jobs.borrow_mut().remove(&process)
    }
}

impl Ob1 {
    #[inline(always)]
    pub fn peer(&self, process: ProcessId) -> Rc<Peer> {
        if process.job == self.directory.job
            && let Some(Some(peer)) = self.directory.own_job.borrow().get(process.rank as usize)
        {
            return peer.clone();
        }
        self.find_or_add_peer(process)
    }

    #[inline(never)]
    fn find_or_add_peer(&self, process: ProcessId) -> Rc<Peer> {
        let is_same_job = process.job == self.directory.job;
        let new = || {
            Rc::new(Peer {
                process,
                account: self.bank.open(is_same_job),
                whole_below: Cell::new(0),
                frames_sent: Cell::new(0),
                frames_received: Cell::new(0),
                lane: OnceCell::new(),
                outbox: RefCell::default(),
                incoming: RefCell::default(),
            })
        };
        if !is_same_job {
            return self
                .directory
                .other_jobs
                .borrow_mut()
                .entry(process)
                .or_insert_with(new)
                .clone();
        }
        let (mut peers, rank) = (self.directory.own_job.borrow_mut(), process.rank as usize);
        if peers.len() <= rank {
            peers.resize(rank + 1, None);
        }
        peers[rank].get_or_insert_with(new).clone()
    }

    #[inline]
    pub fn lane<'a>(&self, peer: &'a Peer) -> Result<&'a Lane> {
        match peer.lane.get() {
            Some(lane) => Ok(lane),
            None => self.connect(peer),
        }
    }

    /// The lane for an answer, whose failure no call can return.
    #[inline]
    pub fn return_lane<'a>(&self, peer: &'a Peer) -> &'a Lane {
        self.lane(peer).unwrap_or_else(|error| self.host.abort(error))
    }

    #[cold]
    fn connect<'a>(&self, peer: &'a Peer) -> Result<&'a Lane> {
        for transport in &self.transports {
            let endpoint = transport.connect(peer.process).map_err(|error| {
                let (btl, peer) = (transport.name(), self.describe(peer.process));
                error.context(format_args!("btl {btl} cannot reach {peer}"))
            })?;
            let Some(endpoint) = endpoint else { continue };
            info!("btl {} reaches {}", transport.name(), self.describe(peer.process));
            let mut sizes = endpoint.sizes();
            sizes.eager_limit = sizes.eager_limit.min(MAX_EAGER_SIZE);
            let whole_below = match self.checked_bytes {
                Some(_) => 0,
                None => (2 * sizes.min_piece - 1).min(sizes.max_payload).min(sizes.eager_limit) + 1,
            };
            peer.whole_below.set(whole_below);
            return Ok(peer.lane.get_or_init(|| Lane { endpoint, sizes, whole_below }));
        }
        let (peer, names) = (self.describe(peer.process), names(&self.transports));
        fail!(OTHER, "no btl reaches {peer}: this process has {names}, and both need the same one")
    }

    /// Names a process, for a message.
    pub fn describe(&self, process: ProcessId) -> String {
        let job = if process.job == self.directory.job { "" } else { " of another job" };
        let host = self.host.host_name(process).map(|name| format!(" on {name}"));
        format!("rank {}{job}{}", process.rank, host.unwrap_or_default())
    }
}

/// The open transports, the best first. It fails if they cannot join up this job.
pub fn ranked_transports(host: &HostHandle) -> Result<Box<[BtlHandle]>> {
    let mut transports = host.transports()?;
    transports.sort_by_key(|transport| {
        let merit = transport.merit();
        (Reverse(merit.exclusivity), merit.latency, Reverse(merit.bandwidth))
    });
    let reaches = |reach| transports.iter().any(|transport| transport.merit().reach == reach);
    let (whom, remedy) = if !reaches(Reach::PROCESS) {
        ("this process itself", "self")
    } else if host.job_size() > host.local_size() && !reaches(Reach::NETWORK) {
        ("the ranks on other hosts", "tcp")
    } else if host.local_size() > 1 && !reaches(Reach::HOST) && !reaches(Reach::NETWORK) {
        ("the other ranks on this host", "sm")
    } else {
        return Ok(transports.into());
    };
    let names = names(&transports);
    fail!(OTHER, "no btl reaches {whom}: this process has {names}, and needs btl {remedy} too")
}

fn names(transports: &[BtlHandle]) -> String {
    let names: Vec<_> = transports.iter().map(BtlHandle::name).collect();
    if names.is_empty() { "none".into() } else { names.join(",") }
}
