//! The transport between processes of one host. It knows frames, and nothing of MPI.
//!
//! Each process owns an [inbox](inbox): a sparse shared segment with a [ring](ring) for each
//! process that writes to it. So a frame outlives its sender, and memory is used only by pairs that
//! talk.

mod allocations;
mod endpoint;
mod inbox;
mod inlets;
mod neighbour;
mod ring;

use std::rc::Rc;

use tessera_sdk::btl::{Arrival, Btl, BtlHandle, EndpointHandle, Merit, Reach};
use tessera_sdk::metric::Tally;
use tessera_sdk::{HostHandle, ProcessId, Result};

use endpoint::Stage;
use inbox::Inbox;
use inlets::Inlets;
use neighbour::Usage;

tessera_sdk::export_component! {
    /// Messages between the processes of one host, through rings in shared memory.
    framework: btl, name: "sm", priority: 50, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

tessera_sdk::parameter! {
    /// The most payload that one process can have on its way to another, apart from blocks. It is
    /// rounded down to a power of two.
    // A ring of 1 MiB is a tenth slower.
    static RING_SIZE: Size = 256 << 10, level 5, range ring::MIN_BULK..=64 << 20;
    /// What a process's rings may take together once every rank of its host has filled one. Rings
    /// shrink to fit.
    static INBOX_SIZE: Size = 32 << 20, level 5;
    /// How many processes of other jobs on this host can be connected to a process at a time.
    static GUESTS: Size = 16384, level 5, range 0..=16384;
}

tessera_sdk::metric! {
    /// Frames sent to other processes of this host.
    static MESSAGES_SENT: Counter;
    /// Bytes of payload sent to other processes of this host.
    static BYTES_SENT: Counter;
}

/// The key under which the address of the inbox is published.
const ADDRESS: &str = "btl.sm";

fn open(host: &'static HostHandle) -> Result<BtlHandle> {
    let share = INBOX_SIZE.get() / host.local_size().max(1) / ring::AREAS;
    let bulk_size = 1 << share.clamp(ring::MIN_BULK, RING_SIZE.get()).ilog2();
    let inbox = Inbox::create(host, host.local_size() + GUESTS.get(), bulk_size)?;
    host.publish(ADDRESS, inbox.address().as_bytes())?;
    Ok(BtlHandle::new(SharedMemory {
        host,
        inlets: Inlets::new(host, inbox),
        stage: Stage::default(),
        usage: Usage::default(),
        sent: Tally::new(&MESSAGES_SENT, &BYTES_SENT),
    }))
}

struct SharedMemory {
    host: &'static HostHandle,
    inlets: Inlets,
    stage: Stage,
    usage: Usage,
    sent: Tally,
}

impl Btl for SharedMemory {
    fn name(&self) -> &str {
        "sm"
    }

    fn merit(&self) -> Merit {
        Merit {
            reach: Reach::HOST,
            exclusivity: 65536,
            latency: 100,
            bandwidth: 10_000,
            ..Default::default()
        }
    }

    fn connect(self: &Rc<Self>, process: ProcessId) -> Result<Option<EndpointHandle>> {
        if process == self.host.process() || !self.host.shares_memory_with(process)? {
            return Ok(None);
        }
        let Some(address) = self.host.lookup(process, ADDRESS)? else { return Ok(None) };
        endpoint::open(self.clone(), process, &address).map(Some)
    }

    #[inline]
    fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        self.inlets.receive(arrival)
    }
}
