//! libfabric, for the components that use it. It is internal to Tessera MPI.
//!
//! There are two layers. A [`Queue`] is one reliable-datagram [`Endpoint`] with its operations in
//! flight, and all `unsafe` code is below it. A [`Network`] adds the job's processes: their
//! addresses, ordered frames, a way to sleep, and a way to leave without losing a message.
#![cfg(feature = "libfabric")]

mod cards;
mod choice;
mod network;
mod raw;
mod sleep;
mod trial;

pub use choice::{Choice, Settings};
pub use network::{Event, Frame, Network, Peer, Request, Sizes, Stamp};
pub use raw::{
    Address, Arithmetic, Atomic, Block, Capabilities, Endpoint, Failure, Finished, Memory,
    Provider, Queue, Region, RemoteKey, Target, Work,
};
pub use sleep::Alarm;
