//! Barrier, bcast and allreduce by libfabric's own collectives.
//!
//! Each communicator gets an endpoint of its own, its [`group`]. Groups on one endpoint would have
//! to form in the same order on all ranks, which MPI does not promise.
#![forbid(unsafe_code)]
#![cfg(feature = "libfabric")]

mod collectives;
mod group;

use std::rc::Rc;

use tessera_fabric::{Capabilities, Choice, Provider};
use tessera_sdk::coll::{self, Component, ComponentHandle, ModuleHandle};
use tessera_sdk::tracing::info;
use tessera_sdk::{CommunicatorHandle, HostHandle, Result, fail};

use collectives::Module;
use group::Groups;

tessera_sdk::export_component! {
    /// Barrier, bcast and allreduce by libfabric, in the network where that can.
    framework: coll, name: "ofi", priority: 32, open: open,
}
tessera_sdk::needed_for!(Request);

tessera_fabric::parameters!();

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    if host.demands_every_byte() {
        fail!(OTHER, "a datatype component must see every byte");
    }
    let capabilities = const { &[Capabilities::MESSAGES.and(Capabilities::COLLECTIVES)] };
    let choice = Choice { settings: settings(), starts_unasked: false, capabilities };
    let (provider, sample) = choice.open(host, |provider, endpoint| Ok((provider, endpoint)))?;
    if !sample.has_barrier(2) {
        fail!(OTHER, "libfabric's provider {provider} has no collectives");
    }
    info!("uses libfabric's provider {provider}");
    Ok(ComponentHandle::new(Ofi { host, provider, groups: Groups::default() }))
}

struct Ofi {
    host: &'static HostHandle,
    provider: Provider,
    groups: Groups,
}

impl Component for Ofi {
    fn query(self: &Rc<Self>, communicator: &CommunicatorHandle) -> Result<ModuleHandle> {
        if communicator.remote_size().is_some() {
            return Err(coll::decline("it is an intercommunicator"));
        }
        if communicator.size() == 1 {
            return Err(coll::decline("it has one rank"));
        }
        Ok(ModuleHandle::of(self.host, Module::new(self.clone())))
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }
}
