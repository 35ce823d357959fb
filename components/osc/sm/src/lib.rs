//! One-sided calls between the ranks of one host, with no help from the target.
//!
//! Memory that all ranks have mapped is reached by loads, stores and processor atomics, and other
//! memory by cross-memory attach. Locks lie in a segment that each window has for them.

mod atomics;
mod control;
mod cross_memory;
mod deferred;
mod directory;
mod huge_pages;
mod lock;
mod mailbox;
#[cfg(test)]
mod models;
mod peer;
mod probe;
mod remote;
mod signals;
mod switch;
mod sync;
mod window;

use std::rc::Rc;

use tessera_sdk::osc::{Component, ComponentHandle, Flavor, Part, WindowHandle};
use tessera_sdk::tracing::info;
use tessera_sdk::{CommunicatorHandle, HostHandle, Result, fail};

use control::Control;
use peer::Peer;
use probe::Probe;
use tessera_sdk::SpareSegments;
use window::SharedWindow;

tessera_sdk::export_component! {
    /// One-sided calls within a host, by shared memory and cross-memory attach.
    framework: osc, name: "sm", priority: 50, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    if host.demands_every_byte() {
        fail!(UNSUPPORTED_OPERATION, "a datatype component must see every byte");
    }
    Ok(ComponentHandle::new(SharedMemory { host, probe: Probe::default(), spares: Rc::default() }))
}

struct SharedMemory {
    host: &'static HostHandle,
    probe: Probe,
    spares: Rc<SpareSegments>,
}

impl Component for SharedMemory {
    fn open(
        self: &Rc<Self>,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        parts: &[Part],
    ) -> Result<Option<WindowHandle>> {
        if !communicator.shares_memory()? {
            return Ok(None);
        }
        self.host.block_on(self.set_up(communicator, flavor == Flavor::DYNAMIC, parts))
    }

    fn open_unlisted(
        self: &Rc<Self>,
        _: &CommunicatorHandle,
        _: Flavor,
        _: &Part,
    ) -> Result<Option<WindowHandle>> {
        Ok(None)
    }
}

impl SharedMemory {
    async fn set_up(
        &self,
        communicator: &CommunicatorHandle,
        is_dynamic: bool,
        parts: &[Part],
    ) -> Result<Option<WindowHandle>> {
        let (mut owners, mut service) = (vec![None; parts.len()], None);
        if parts.len() > 1
            && (is_dynamic || parts.iter().any(|part| part.size > 0 && !part.is_shared))
        {
            if self.host.tolerates_failures() {
                info!("declining a window, as after a death a rank could write to freed memory");
                return Ok(None);
            }
            let Some(reached) = self.probe.reach_all(self.host, communicator).await? else {
                info!("declining a window, as some rank may not use cross-memory attach");
                return Ok(None);
            };
            (owners, service) = (reached, self.probe.start_service());
        }

        let control = Control::new(self.host, communicator, &self.spares).await?;
        let peers = (parts.iter().zip(owners))
            .map(|(part, owner)| Peer::new(part, owner, is_dynamic, control.allows_atomics))
            .collect();
        let window = SharedWindow::new(self.host, control, peers, is_dynamic, service);
        Ok(Some(WindowHandle::new(window)))
    }
}
