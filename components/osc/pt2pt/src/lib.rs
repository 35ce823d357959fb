//! One-sided calls as messages, over any transport.
//!
//! An origin gathers its operations on one target in a frame. The target performs each origin's
//! frames in order, whenever it runs progress, and answers each with one reply. So a reply both
//! completes operations and makes room for another frame, and accumulates are atomic because only
//! the target touches its memory. Large puts and gets travel beside their frame, with no copy.

mod frame;
mod held;
mod link;
mod memory;
mod origin;
mod poller;
mod protocol;
mod recycled;
mod server;
mod window;

use std::rc::Rc;

use tessera_osc_common::mapped_ranks;
use tessera_sdk::osc::{Component, ComponentHandle, Flavor, Part, WindowHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result};

use poller::Poller;
use window::MessageWindow;

tessera_sdk::export_component! {
    /// One-sided calls as messages that the target serves, over any transport.
    framework: osc, name: "pt2pt", priority: 10, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    Ok(ComponentHandle::new(Messages { host, poller: Poller::new(host) }))
}

struct Messages {
    host: &'static HostHandle,
    poller: Rc<Poller>,
}

impl Component for Messages {
    fn open(
        self: &Rc<Self>,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        parts: &[Part],
    ) -> Result<Option<WindowHandle>> {
        let (own, mapped) = (&parts[communicator.rank()], mapped_ranks(communicator, parts));
        let window =
            MessageWindow::new(self.host, self.poller.clone(), communicator, flavor, own, mapped);
        Ok(Some(WindowHandle::new(window)))
    }

    fn open_unlisted(
        self: &Rc<Self>,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        own: &Part,
    ) -> Result<Option<WindowHandle>> {
        let mapped = vec![communicator.rank()];
        let window =
            MessageWindow::new(self.host, self.poller.clone(), communicator, flavor, own, mapped);
        Ok(Some(WindowHandle::new(window)))
    }

    fn takes_device_windows(&self) -> bool {
        true
    }
}
