//! Other processes, and what this one knows of each.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tessera_sdk::btl::Header;
use tessera_sdk::pml::Traffic;
use tessera_sdk::{Fetcher, HostHandle, ProcessId, Span, SpanMut};

use crate::credit::Credits;
use crate::outbox::Outbox;
use crate::path::Path;
use crate::receiving::Incoming;
use crate::{Ob1, increment};

/// A process that this one has sent to or heard from.
pub struct Peer {
    pub process: ProcessId,
    /// It has died or exited, so nothing is sent to it or taken from it any more.
    pub has_failed: Cell<bool>,
    pub credits: Credits,
    /// A message of fewer bytes can go as one frame, straight from its buffer. It is zero while
    /// earlier sends wait.
    pub whole_below: Cell<usize>,
    /// Frames that begin a message which could match any receive.
    pub messages_sent: Cell<u64>,
    pub messages_received: Cell<u64>,
    pub other_frames_sent: Cell<u64>,
    pub other_frames_received: Cell<u64>,
    pub path: OnceCell<Path>,
    pub outbox: RefCell<Outbox>,
    /// The eager message of which some pieces have come.
    pub incoming: RefCell<Option<Incoming>>,
    fetcher: Fetcher,
}

impl Peer {
    /// Copies a piece of a message that it has sent to the start of `room`.
    #[inline(always)]
    pub fn fetch(&self, room: SpanMut<'_>, piece: Span<'_>) {
        match piece.len() < Fetcher::WORTHWHILE_LEN {
            true => room.copy_from(piece),
            false => self.fetcher.copy(room, piece),
        }
    }

    /// The same, to the end of `bytes`.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn append(&self, bytes: &mut Vec<u8>, piece: Span<'_>) {
        bytes.reserve(piece.len());
        // SAFETY: there is that much spare room, and the copy fills it.
        unsafe {
            self.fetch(Span::new(bytes.as_mut_ptr().add(bytes.len()), piece.len()), piece);
            bytes.set_len(bytes.len() + piece.len());
        }
    }

    #[inline]
    pub fn try_send(&self, path: &Path, header: Header) -> bool {
        self.count(path.endpoint.send(header, Span::EMPTY))
    }

    /// The caller sees to it that the endpoint is flushed.
    #[inline]
    pub fn try_send_soon(&self, path: &Path, header: Header, payload: Span<'_>) -> bool {
        self.count(path.endpoint.send_soon(header, payload))
    }

    #[inline]
    pub fn count(&self, is_sent: bool) -> bool {
        if is_sent {
            increment(&self.other_frames_sent);
        }
        is_sent
    }

    /// Counts a frame that begins a message.
    #[inline]
    pub fn count_message(&self, is_sent: bool) -> bool {
        if is_sent {
            increment(&self.messages_sent);
        }
        is_sent
    }

    #[inline]
    pub fn traffic(&self) -> Traffic {
        Traffic {
            sent: self.messages_sent.get() + self.other_frames_sent.get(),
            received: self.messages_received.get() + self.other_frames_received.get(),
        }
    }
}

/// The ranks below this are found with no hashing.
const LISTED_RANKS: u32 = 4096;

pub struct Directory {
    job: u64,
    /// The low ranks of this job, up to the highest that has been met.
    listed: RefCell<Vec<Option<Rc<Peer>>>>,
    others: RefCell<FxHashMap<ProcessId, Rc<Peer>>>,
    failed: RefCell<FxHashSet<ProcessId>>,
}

impl Directory {
    pub fn new(host: &HostHandle) -> Self {
        let (listed, others, failed) = Default::default();
        Self { job: host.process().job, listed, others, failed }
    }

    /// Frames to and from other jobs and failed processes are left out, since nothing balances them.
    pub fn traffic(&self) -> Traffic {
        let (listed, others) = (self.listed.borrow(), self.others.borrow());
        let high_ranks = others.values().filter(|peer| peer.process.job == self.job);
        let own_job = listed.iter().flatten().chain(high_ranks).filter(|it| !it.has_failed.get());
        own_job.map(|peer| peer.traffic()).fold(Traffic::default(), |sum, peer| Traffic {
            sent: sum.sent + peer.sent,
            received: sum.received + peer.received,
        })
    }

    /// Marks a process as failed, and gives it if it has been met.
    pub fn fail(&self, process: ProcessId) -> Option<Rc<Peer>> {
        self.failed.borrow_mut().insert(process);
        let listed = self.listed.borrow().get(process.rank as usize).cloned().flatten();
        let listed = listed.filter(|peer| peer.process == process);
        let peer = listed.or_else(|| self.others.borrow().get(&process).cloned());
        peer.inspect(|peer| peer.has_failed.set(true))
    }

    /// Forgets a process of another job. Those of this job stay, with their credit.
    pub fn remove(&self, process: ProcessId) -> Option<Rc<Peer>> {
        (process.job != self.job).then(|| self.others.borrow_mut().remove(&process))?
    }
}

impl Ob1 {
    #[inline(always)]
    pub fn peer(&self, process: ProcessId) -> Rc<Peer> {
        if process.job == self.directory.job
            && let Some(Some(peer)) = self.directory.listed.borrow().get(process.rank as usize)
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
                has_failed: self.directory.failed.borrow().contains(&process).into(),
                credits: self.credit_pool.open(is_same_job),
                whole_below: Cell::new(0),
                messages_sent: Cell::new(0),
                messages_received: Cell::new(0),
                other_frames_sent: Cell::new(0),
                other_frames_received: Cell::new(0),
                path: OnceCell::new(),
                outbox: RefCell::default(),
                incoming: RefCell::default(),
                fetcher: Fetcher::default(),
            })
        };
        if !is_same_job || process.rank >= LISTED_RANKS {
            return self.directory.others.borrow_mut().entry(process).or_insert_with(new).clone();
        }
        let (mut peers, rank) = (self.directory.listed.borrow_mut(), process.rank as usize);
        if peers.len() <= rank {
            peers.resize(rank + 1, None);
        }
        peers[rank].get_or_insert_with(new).clone()
    }

    /// Names a process, for a message.
    pub fn describe(&self, process: ProcessId) -> String {
        let job = if process.job == self.directory.job { "" } else { " of another job" };
        let host = self.host.host_name(process).map(|name| format!(" on {name}"));
        format!("rank {}{job}{}", process.rank, host.unwrap_or_default())
    }
}
