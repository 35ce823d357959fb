//! The default pml: matching and message protocols over any btl.
//!
//! It knows frames and endpoints, and not what carries them. [`wire`] describes the protocols,
//! [`route`] has the paths of small messages, and [`sending`] and [`receiving`] do the rest.
//! A long message goes through [`accepting`], and perhaps in [`stripes`], by [`fetching`] or by
//! [`direct`] copies. [`failure`] ends what a death or a revocation has made hopeless.

mod accepting;
mod channel;
mod credit;
mod direct;
mod failure;
mod fetching;
mod matched;
mod outbox;
mod path;
mod payload;
mod peer;
mod queues;
mod receiving;
mod report;
mod route;
mod routes;
mod sending;
mod stripes;
mod wire;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use slab::Slab;
use tessera_sdk::btl::{Arrival, BtlHandle};
use tessera_sdk::pml::{ChannelHandle, Limits, PeersHandle, Pml, PmlHandle, Traffic, Unfinished};
use tessera_sdk::{HostHandle, ProcessId, Result};

use channel::Communicator;
use credit::CreditPool;
use fetching::Fetch;
use matched::Receive;
use peer::{Directory, Peer};
use queues::{Contexts, Message};
use sending::Offered;

tessera_sdk::export_component! {
    /// Matching and message protocols over the btl transports.
    framework: pml, name: "ob1", priority: 20, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

tessera_sdk::parameter! {
    /// How often a blocking call polls its one peer before it joins the general wait. It does not
    /// while other ranks want its core.
    static SPINS: Size = 500, level 6, range 0..=1 << 20;
}

fn open(host: &'static HostHandle) -> Result<PmlHandle> {
    let checks_bytes = host.demands_every_byte();
    Ok(PmlHandle::new(Ob1 {
        host,
        transports: path::ranked_transports(host)?,
        checks_bytes,
        directory: Directory::new(host),
        credit_pool: CreditPool::new(host.job_size()),
        borrowers: RefCell::default(),
        contexts: Contexts::new(),
        offered: RefCell::default(),
        accepted: RefCell::default(),
        half_filled: Cell::new(0),
        fetches: RefCell::default(),
        claimed: RefCell::default(),
        backlogged: RefCell::default(),
        copying: RefCell::default(),
    }))
}

/// It has cache lines of its own, since its neighbour in memory may be another worker's.
#[repr(align(64))]
struct Ob1 {
    host: &'static HostHandle,
    /// The best first.
    transports: Box<[BtlHandle]>,
    /// Whether all data goes through convertors, whose digests are compared.
    checks_bytes: bool,
    directory: Directory,
    credit_pool: CreditPool,
    /// The peers that have credit from the reserve, and their counts of messages at the last look.
    borrowers: RefCell<VecDeque<(Weak<Peer>, u64)>>,
    contexts: Contexts,
    /// Sends that wait to hear that they have matched, by the id in their frame.
    offered: RefCell<Slab<Offered>>,
    /// Receives that have accepted an offer, by the id in their answer, each with its sender.
    accepted: RefCell<Slab<(Receive, ProcessId)>>,
    /// How many receives have some of the pieces of an eager message.
    half_filled: Cell<usize>,
    fetches: RefCell<Vec<Fetch>>,
    claimed: RefCell<Slab<Message>>,
    /// Peers that have something in their outbox.
    backlogged: RefCell<Vec<Rc<Peer>>>,
    /// Peers that have a direct transfer under way.
    copying: RefCell<Vec<Rc<Peer>>>,
}

impl Ob1 {
    /// How often a blocking call may poll its one peer, once this process's own frames have left.
    fn spins(&self) -> usize {
        if self.has_backlog() {
            self.flush();
        }
        if self.needs_progress() || !self.host.may_spin() { 0 } else { SPINS.get() }
    }

    /// Whether something is under way that polling one peer would neglect.
    #[inline]
    fn needs_progress(&self) -> bool {
        self.has_backlog() || !self.fetches.borrow().is_empty() || !self.copying.borrow().is_empty()
    }

    #[inline(never)]
    fn advance_and_receive(&self) -> bool {
        let mut is_busy = self.has_backlog() && self.flush();
        is_busy |= !self.fetches.borrow().is_empty() && self.finish_fetches();
        is_busy |= self.receive_frames();
        is_busy | (!self.copying.borrow().is_empty() && self.advance_direct_transfers())
    }

    #[inline(always)]
    fn receive_frames(&self) -> bool {
        let (mut arrival, mut is_busy) = (Arrival::EMPTY, false);
        for transport in &self.transports {
            // SAFETY: a frame is dealt with before the next is taken or anything is sent.
            #[allow(unsafe_code)]
            if unsafe { transport.receive(&mut arrival) } {
                self.drain(transport, &mut arrival);
                is_busy = true;
            }
        }
        is_busy
    }
}

impl Pml for Ob1 {
    fn limits(&self) -> Limits {
        Limits { max_context: u32::MAX, max_tag: i32::MAX, ..Default::default() }
    }

    fn add_processes(&self, _job: u64, _first: u32, _count: u32) -> Result<()> {
        Ok(())
    }

    fn remove_processes(&self, processes: &[ProcessId]) {
        for peer in processes.iter().filter_map(|&process| self.directory.remove(process)) {
            self.credit_pool.close(&peer.credits);
        }
    }

    fn add_communicator(
        self: &Rc<Self>,
        context: u32,
        rank: usize,
        peers: PeersHandle,
    ) -> Result<ChannelHandle> {
        Ok(ChannelHandle::new(Communicator::new(self.clone(), context, rank, peers)))
    }

    #[inline]
    fn progress(&self) -> bool {
        if self.needs_progress() { self.advance_and_receive() } else { self.receive_frames() }
    }

    fn is_quiet(&self) -> bool {
        !self.needs_progress() && self.transports.iter().all(BtlHandle::is_quiet)
    }

    fn unfinished(&self, limit: usize) -> Vec<Unfinished> {
        report::unfinished(self, limit)
    }

    fn traffic(&self) -> Traffic {
        self.directory.traffic()
    }

    fn is_idle(&self) -> bool {
        self.awaits_nothing()
            && self.half_filled.get() == 0
            && self.offered.borrow().is_empty()
            && self.is_quiet()
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }

    fn fail_process(&self, process: ProcessId) {
        self.take_last_frames(process);
        self.directory.fail(process).inspect(|peer| self.fail_transfers(peer));
    }
}

#[inline(always)]
fn increment(count: &Cell<u64>) {
    count.set(count.get() + 1);
}
