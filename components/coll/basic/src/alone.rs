//! Collectives on a communicator of one rank, each of which is a copy at most.

use std::rc::Rc;

use tessera_sdk::coll::{Call, Kind, Module, ModuleHandle};
use tessera_sdk::{Result, Task};

/// Holds the module for larger groups, which takes what a topology may send to the rank itself.
pub struct Alone(pub ModuleHandle);

impl Module for Alone {
    fn supplies(&self, kind: Kind) -> bool {
        self.0.supplies(kind)
    }

    fn is_forced(&self, _: Kind) -> bool {
        false
    }

    fn run(&self, call: &Call<'_>) -> Result<()> {
        if call.neighbours.is_some() { self.0.run(call) } else { copy(call) }
    }

    fn start<'a>(self: &Rc<Self>, call: &Call<'a>) -> Task<'a> {
        let call = *call;
        if call.neighbours.is_some() {
            self.0.start(&call)
        } else {
            Task::new(async move { copy(&call) })
        }
    }
}

fn copy(call: &Call<'_>) -> Result<()> {
    let (send, receive) = match call.kind {
        _ if call.is_in_place => return Ok(()),
        Kind::BARRIER | Kind::BCAST | Kind::EXSCAN => return Ok(()),
        Kind::GATHER | Kind::GATHERV | Kind::ALLGATHER | Kind::ALLGATHERV => {
            (call.send.whole(), call.receive.block(0))
        }
        Kind::SCATTER | Kind::SCATTERV => (call.send.block(0), call.receive.whole()),
        Kind::ALLTOALL | Kind::ALLTOALLV => (call.send.block(0), call.receive.block(0)),
        _ => (call.send.whole(), call.receive.whole()),
    };
    receive.copy_from(&send)
}
