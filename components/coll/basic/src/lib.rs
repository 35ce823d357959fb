//! Every collective on every kind of communicator, by its simplest algorithm. It is the bottom of
//! the stack, so it never declines and passes nothing down.
#![forbid(unsafe_code)]

mod alone;
mod inter;
mod intra;
mod neighbourhood;

use std::rc::Rc;

use tessera_sdk::coll::{Component, ComponentHandle, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result};

tessera_sdk::export_component! {
    /// Every collective, by its simplest algorithm.
    framework: coll, name: "basic", priority: 10, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    let (intra, inter) =
        (ModuleHandle::of(host, intra::Intra), ModuleHandle::of(host, inter::Inter));
    Ok(ComponentHandle::new(Basic {
        alone: ModuleHandle::new(alone::Alone(intra.clone())),
        intra,
        inter,
    }))
}

/// The modules have no state, so all communicators share them.
struct Basic {
    alone: ModuleHandle,
    intra: ModuleHandle,
    inter: ModuleHandle,
}

impl Component for Basic {
    fn query(self: &Rc<Self>, communicator: &CommunicatorHandle) -> Result<ModuleHandle> {
        Ok(match (communicator.remote_size(), communicator.size()) {
            (Some(_), _) => self.inter.clone(),
            (None, 1) => self.alone.clone(),
            (None, _) => self.intra.clone(),
        })
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }
}
