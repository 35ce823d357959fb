//! Asking the coll components for a communicator's modules.

use std::cell::OnceCell;
use std::rc::Rc;

use tessera_mca::{Registry, inform};
use tessera_sdk::coll::{Framework, Layer, ModuleHandle};
use tessera_sdk::{ErrorClass, Result};

use super::reproducible::Reproducible;
use crate::frameworks::{self, Opened};
use crate::{Communicator, Global, Reporter, instance};

tessera_sdk::parameter! {
    /// Whether MPI_SUM of float, double and their complex types is correctly rounded in
    /// collectives, so that neither the order of ranks nor the algorithm changes a bit of it.
    static COLL_BASE_REPRODUCIBLE: Flag = false, level 3;
}

/// Ranks with the same text choose the same modules.
pub(crate) fn fingerprint(registry: &Registry) -> String {
    let layer = if COLL_BASE_REPRODUCIBLE.get() { " coll_base_reproducible=1" } else { "" };
    registry.fingerprint("coll") + layer
}

pub(super) fn select(comm: &Rc<Communicator>) -> Result<Box<[Layer]>> {
    let mut layers = Vec::new();
    if COLL_BASE_REPRODUCIBLE.get() {
        let host = instance::host()?;
        layers.push(Layer::new(ModuleHandle::of(host, Reproducible::new(host)?)));
    }
    let mut by_priority = query_components(comm)?;
    layers.extend(by_priority.iter_mut().filter_map(Layer::split_forced));
    layers.append(&mut by_priority);
    Ok(layers.into())
}

fn query_components(comm: &Rc<Communicator>) -> Result<Vec<Layer>> {
    let (handle, mut layers) = (comm.to_handle(), Vec::new());
    for Opened { name, priority, module } in components()? {
        let tell = |verdict: &dyn std::fmt::Display| {
            inform(
                "coll",
                format_args!("{name} (priority {priority}) on {}: {verdict}", comm.describe()),
            );
        };
        if *priority < 0 {
            tell(&"left out, as its priority is negative");
            continue;
        }
        match module.query(&handle) {
            Ok(module) => {
                tell(&"chosen");
                layers.push(Layer::new(module));
            }
            Err(reason) if reason.class() == ErrorClass::UNSUPPORTED_OPERATION => {
                tell(&format_args!("declines, as {reason}"));
            }
            Err(error) => return Err(error.context(format_args!("coll/{name}"))),
        }
    }
    Ok(layers)
}

fn components() -> Result<&'static [Opened<Framework>]> {
    static OPENED: Global<OnceCell<Vec<Opened<Framework>>>> = Global::new(OnceCell::new());
    if let Some(opened) = OPENED.get() {
        return Ok(opened);
    }
    let opened = frameworks::open_all(instance::host()?)?;
    Ok(OPENED.get_or_init(|| opened))
}
