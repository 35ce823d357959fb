//! The transport between hosts, over TCP. It knows frames, and nothing of MPI.
//!
//! Each process listens on one port, and publishes its [`address`]. Two processes share one
//! connection, which the first to send makes with a [`handshake`]. Frames then flow through a
//! [`stream`], and the [`switchboard`] watches all sockets with one `epoll`.

mod address;
mod handshake;
mod peer;
mod stream;
mod switchboard;

use std::rc::Rc;

use tessera_sdk::btl::{Arrival, Btl, BtlHandle, EndpointHandle, Merit, Reach};
use tessera_sdk::{HostHandle, ProcessId, ProgressHandle, Result, fail};

use address::Address;
use peer::Line;
use switchboard::Switchboard;

tessera_sdk::export_component! {
    /// Messages between hosts, over TCP.
    framework: btl, name: "tcp", priority: 10, open: open,
}
tessera_sdk::needed_for!(Network);

/// The key under which a process's address is published.
const ADDRESS: &str = "btl.tcp";

fn open(host: &'static HostHandle) -> Result<BtlHandle> {
    let Some(reach) = host.unreached() else {
        fail!(OTHER, "the job is on one host, which another btl serves");
    };
    // Declining would hide the cause behind the lack of a transport.
    let board =
        Switchboard::open(host, reach).unwrap_or_else(|error| host.abort(error.context("btl tcp")));
    host.publish(ADDRESS, &board.address.to_bytes())?;
    let board = Rc::new(board);
    host.add_progress(ProgressHandle::from_rc(board.clone()));
    Ok(BtlHandle::new(Tcp(board)))
}

struct Tcp(Rc<Switchboard>);

impl Btl for Tcp {
    fn name(&self) -> &str {
        "tcp"
    }

    fn merit(&self) -> Merit {
        Merit { reach: Reach::NETWORK, exclusivity: 100, latency: 20_000, bandwidth: 1000 }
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
            peer: board.peer(process),
            address,
        })))
    }

    fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        self.0.receive(arrival)
    }

    fn is_quiet(&self) -> bool {
        self.0.is_quiet()
    }
}
