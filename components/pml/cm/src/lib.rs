//! The pml in which libfabric's tagged messages do the matching.
//!
//! [`wire`] describes the protocols. [`matching`] brings receives and messages together, and
//! [`sending`] and [`receiving`] move the data.
#![cfg(feature = "libfabric")]

mod channel;
mod engine;
mod matching;
mod payload;
mod receiving;
mod sending;
mod wire;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tessera_fabric::{Capabilities, Choice, Network, Sizes};
use tessera_sdk::pml::{ChannelHandle, Limits, PeersHandle, Pml, PmlHandle, Traffic, Unfinished};
use tessera_sdk::{HostHandle, ProcessId, Progress, ProgressHandle, Result, fail};

use channel::Communicator;
use engine::Engine;
use wire::{Head, Tags};

tessera_sdk::export_component! {
    /// Messages that libfabric matches, in the network card where that can.
    framework: pml, name: "cm", priority: 25, open: open,
}
tessera_sdk::needed_for!(Request);

tessera_fabric::parameters!();
tessera_sdk::parameter! {
    /// The seconds after which a peer that does not answer is reported; 0 is never.
    static WARNING_SECONDS: Integer = 30, level 3, range 0..=1_000_000_000;
    /// The largest message that is sent before its receive is known to be posted. It must be the
    /// same in all processes.
    static EAGER_LIMIT: Size = 8 << 10, level 4, range 64..=1 << 20;
    /// The bits of libfabric's tag that hold a rank, which must be the same in all processes. Each
    /// one fewer halves the largest communicator, and doubles the number of communicators. With 0
    /// there are 17, or as many as the provider's tags have room for.
    static RANK_BITS: Size = 0, level 5, range 0..=24;
}

const RECEIVES_FOR_ORDERS: usize = 32;

fn open(host: &'static HostHandle) -> Result<PmlHandle> {
    let capabilities = const { &[Capabilities::MESSAGES.and(Capabilities::TAGS)] };
    let choice = Choice { settings: settings(), starts_unasked: false, capabilities };
    let (provider, endpoint) = choice.open(host, |provider, endpoint| Ok((provider, endpoint)))?;
    let tags = match RANK_BITS.get() {
        0 => Tags::fitting(provider.tag_bits(), host.job_size())?,
        rank_bits => Tags::new(provider.tag_bits(), rank_bits as u32)?,
    };
    let sizes = Sizes { block: Head::SIZE + EAGER_LIMIT.get(), receives: RECEIVES_FOR_ORDERS };
    let mut network = Network::new(host, "pml cm", (provider, endpoint), sizes)?;
    network.warn_after(WARNING_SECONDS.get() as u64);
    let engine = RefCell::new(Engine::new(host, network, tags)?);
    let cm = Rc::new(Cm { host, tags, engine, is_armed: Cell::new(false) });
    host.add_progress(ProgressHandle::from_rc(cm.clone()));
    Ok(PmlHandle::from_rc(cm))
}

struct Cm {
    host: &'static HostHandle,
    tags: Tags,
    /// Nothing that it calls comes back to the pml.
    engine: RefCell<Engine>,
    is_armed: Cell<bool>,
}

impl Pml for Cm {
    fn limits(&self) -> Limits {
        Limits { max_context: self.tags.max_context(), max_tag: i32::MAX, ..Default::default() }
    }

    fn add_processes(&self, _job: u64, _first: u32, _count: u32) -> Result<()> {
        Ok(())
    }

    /// They stay known, since they will send a close signal.
    fn remove_processes(&self, processes: &[ProcessId]) {
        let network = &self.engine.borrow().network;
        processes.iter().for_each(|&process| network.note_disconnected(process));
    }

    fn add_communicator(
        self: &Rc<Self>,
        context: u32,
        rank: usize,
        peers: PeersHandle,
    ) -> Result<ChannelHandle> {
        let (ranks, most) = (peers.count().max(rank + 1), self.tags.max_ranks());
        if ranks > most {
            fail!(OTHER, "pml cm addresses {most} ranks, not {ranks}: raise pml_cm_rank_bits");
        }
        Ok(ChannelHandle::new(Communicator::new(self.clone(), context, rank, peers)))
    }

    fn progress(&self) -> bool {
        self.engine.borrow_mut().progress()
    }

    fn is_quiet(&self) -> bool {
        let engine = &mut *self.engine.borrow_mut();
        engine.backlogged.is_empty() && engine.network.is_quiet()
    }

    fn unfinished(&self, limit: usize) -> Vec<Unfinished> {
        self.engine.borrow().unfinished(limit)
    }

    fn traffic(&self) -> Traffic {
        self.engine.borrow().traffic
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }
}

impl Progress for Cm {
    fn poll(&self) -> bool {
        self.is_armed.take() && !self.engine.borrow_mut().network.arm()
    }

    /// One more round comes before the sleep, and libfabric must be armed after its last poll.
    fn arm(&self) -> bool {
        self.engine.borrow_mut().queues.pull_soon();
        self.is_armed.set(true);
        true
    }

    fn descriptor(&self) -> Option<i32> {
        Some(self.engine.borrow().network.descriptor())
    }

    fn has_work_under_way(&self) -> bool {
        self.engine.borrow().network.has_work_under_way()
    }
}
