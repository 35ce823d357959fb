//! Chooses a window's component, the same on every rank.

use std::rc::Rc;

use tessera_engine::frameworks::Opened;
use tessera_engine::{Communicator, exchange, frameworks};
use tessera_mca::verdict::{Verdict, announce};
use tessera_runtime::stable_hash;
use tessera_sdk::osc::{ComponentHandle, Flavor, WindowHandle};
use tessera_sdk::{ErrorClass, Result, fail};

use crate::windows::memory::Memory;

/// How many components a rank offers, best first.
const MOST_OFFERED: usize = 8;

/// Asks the components that all ranks have, in rank 0's order of priority.
pub(crate) fn choose(
    communicator: &Rc<Communicator>,
    flavor: Flavor,
    memory: &mut Memory,
) -> Result<WindowHandle> {
    let (worker, tag) = (communicator.worker(), communicator.next_creation_tag());
    let components = frameworks::osc_components(worker);
    let own = components.as_deref().unwrap_or_default();
    let key = |component: &Opened<_>| stable_hash(component.name.as_bytes());
    let offer: [u64; MOST_OFFERED] = std::array::from_fn(|index| own.get(index).map_or(0, key));
    let offers = worker.block_on(exchange::allgather(communicator, tag, offer))?;
    components.as_ref().map_err(Clone::clone)?;

    let is_common = |wanted: &u64| offers.without_repeats().all(|offer| offer.contains(wanted));
    let common = offers.get(0).into_iter().filter(is_common);
    for component in common.filter_map(|wanted| own.iter().find(|other| key(other) == wanted)) {
        let window = format_args!("for a window of flavor {flavor:?}");
        if let Some(module) = ask(&component.module, communicator, flavor, memory)? {
            announce("osc", &component.name, Verdict::Chosen, window);
            return Ok(module);
        }
        announce("osc", &component.name, Verdict::Declined, window);
    }
    let names: Vec<_> = own.iter().map(|component| component.name.as_str()).collect();
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    fail!(OTHER, "no osc component that all ranks have takes this window (this rank has {names})")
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
