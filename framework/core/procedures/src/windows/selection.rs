//! Chooses a window's component, the same on every rank.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_engine::frameworks::Opened;
use tessera_engine::{Communicator, Runs, Worker, frameworks};
use tessera_mca::verdict::{Verdict, announce};
use tessera_runtime::stable_hash;
use tessera_sdk::osc::{ComponentHandle, Flavor, Framework, WindowHandle};
use tessera_sdk::{ErrorClass, Result, fail};

use crate::windows::memory::Memory;

/// How many components a rank offers, best first.
const MOST_OFFERED: usize = 8;

/// Whether a window's memory lies on a device, in rising order.
#[derive(Clone, Copy)]
pub(crate) enum OnDevice {
    Never,
    /// Such memory may be attached later.
    Perhaps,
    Surely,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Offer {
    /// The hashes of a rank's components' names, and then zeros.
    components: [u64; MOST_OFFERED],
    on_device: u64,
}

impl Offer {
    pub fn new(worker: &'static Worker, on_device: OnDevice) -> Self {
        let components = frameworks::osc_components(worker);
        let own = components.as_deref().unwrap_or_default();
        let components = std::array::from_fn(|at| own.get(at).map_or(0, key));
        Self { components, on_device: on_device as u64 }
    }
}

fn key(component: &Opened<Framework>) -> u64 {
    stable_hash(component.name.as_bytes())
}

/// Asks the components that all ranks have, in rank 0's order of priority. Says too whether the window
/// can have memory on a device.
pub(crate) fn choose(
    communicator: &Rc<Communicator>,
    flavor: Flavor,
    memory: &mut Memory,
    offers: &Runs<Offer>,
) -> Result<(WindowHandle, bool)> {
    let own = frameworks::osc_components(communicator.worker())?;
    let is_common =
        |wanted: &u64| offers.without_repeats().all(|offer| offer.components.contains(wanted));
    let common = offers.get(0).components.into_iter().filter(is_common);
    let common = common.filter_map(|wanted| own.iter().find(|other| key(other) == wanted));
    let is_any =
        |least: OnDevice| offers.without_repeats().any(|offer| offer.on_device >= least as u64);
    let (may_be_on_device, is_on_device) = (is_any(OnDevice::Perhaps), is_any(OnDevice::Surely));
    let suits_devices = |component: &&Opened<Framework>| {
        may_be_on_device && component.module.takes_device_windows()
    };
    let others = common.clone().filter(|component| !is_on_device && !suits_devices(component));
    for component in common.filter(suits_devices).chain(others) {
        let window = format_args!("for a window of flavor {flavor:?}");
        if let Some(module) = ask(&component.module, communicator, flavor, memory)? {
            announce("osc", &component.name, Verdict::Chosen, window);
            return Ok((module, component.module.takes_device_windows()));
        }
        announce("osc", &component.name, Verdict::Declined, window);
    }
    let names: Vec<_> = own.iter().map(|component| component.name.as_str()).collect();
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    let window = if is_on_device { "a window on a device, as pt2pt does" } else { "this window" };
    fail!(OTHER, "no osc component that all ranks have takes {window} (this rank has {names})")
}

fn ask(
    component: &ComponentHandle,
    communicator: &Rc<Communicator>,
    flavor: Flavor,
    memory: &mut Memory,
) -> Result<Option<WindowHandle>> {
    let handle = communicator.to_handle();
    if memory.parts.len() < handle.size() {
        match component.open_unlisted(&handle, flavor, &memory.part(handle.rank())) {
            Err(error) if error.class() == ErrorClass::UNSUPPORTED_OPERATION => {
                communicator.worker().block_on(memory.list_all(&handle))?
            }
            outcome => return outcome,
        }
    }
    component.open(&handle, flavor, &memory.parts)
}
