//! The transport between hosts, over TCP. It knows frames, and nothing of MPI.
//!
//! Each process listens on one port, and publishes its [`address`]. Two processes share one
//! main [`connection`], which the first to send makes with a [`handshake`]. Frames then flow from
//! the pml's [`line`](mod@line) through a [`stream`], and the [`poller`] watches all sockets
//! with one `epoll`. A sender of long messages may add parallel connections, which run one way.

mod address;
mod connection;
mod handshake;
mod line;
mod liveness;
mod poller;
mod stream;

use std::rc::Rc;

use tessera_sdk::btl::{Arrival, Btl, BtlHandle, EndpointHandle, Merit, Reach};
use tessera_sdk::{HostHandle, ProcessId, ProgressHandle, Result, SpanMut, fail};

use address::Address;
use line::Line;
use poller::Poller;

tessera_sdk::export_component! {
    /// Messages between hosts, over TCP.
    framework: btl, name: "tcp", priority: 10, open: open, opens_per_worker: true,
    tolerates_failures: true,
}
tessera_sdk::needed_for!(Network);

tessera_sdk::parameter! {
    /// The highest among the transports that reach a peer is used. Equals share long messages.
    static EXCLUSIVITY: Integer = 100, level 7, range 0..=1 << 20;
}

/// The key under which a process's address is published.
const ADDRESS: &str = "btl.tcp";

fn open(host: &'static HostHandle) -> Result<BtlHandle> {
    let Some(reach) = host.unreached() else {
        fail!(OTHER, "the job is on one host, which another btl serves");
    };
    // Declining would hide the cause behind the lack of a transport.
    let board =
        Poller::open(host, reach).unwrap_or_else(|error| host.abort(error.context("btl tcp")));
    host.publish(ADDRESS, &board.address.to_bytes())?;
    let board = Rc::new(board);
    host.add_progress(ProgressHandle::from_rc(board.clone()));
    Ok(BtlHandle::new(Tcp(board)))
}

struct Tcp(Rc<Poller>);

impl Btl for Tcp {
    fn name(&self) -> &str {
        "tcp"
    }

    fn merit(&self) -> Merit {
        Merit {
            reach: Reach::NETWORK,
            exclusivity: EXCLUSIVITY.get() as u32,
            latency: 20_000,
            bandwidth: 1000,
            ..Default::default()
        }
    }

    fn connect(self: &Rc<Self>, process: ProcessId) -> Result<Option<EndpointHandle>> {
        let board = &self.0;
        if process == board.host.process() {
            return Ok(None);
        }
        let Some(bytes) = board.host.lookup(process, ADDRESS)? else { return Ok(None) };
        let Some(address) = Address::parse(&bytes) else {
            fail!(INTERN, "the tcp address of rank {} is unreadable", process.rank);
        };
        Ok(Some(EndpointHandle::new(Line {
            board: board.clone(),
            connection: board.main_connection(process),
            address: Rc::new(address),
            place: None,
        })))
    }

    fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        self.0.receive(arrival)
    }

    fn is_quiet(&self) -> bool {
        self.0.is_quiet()
    }

    fn open_landing(&self, landing: u32, room: SpanMut<'_>) {
        // SAFETY: it is lent until the landing is closed, which forgets it.
        #[allow(unsafe_code)]
        self.0.landings.open(landing, unsafe { room.detach() });
    }

    fn close_landing(&self, landing: u32) {
        self.0.landings.close(landing);
    }

    fn fail_process(&self, process: ProcessId) {
        self.0.fail_process(process);
    }
}
