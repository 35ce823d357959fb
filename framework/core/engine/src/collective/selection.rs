//! Asking the coll components for a communicator's modules.

use std::fmt;
use std::rc::Rc;

use tessera_mca::Registry;
use tessera_mca::verdict::{Verdict, announce};
use tessera_sdk::coll::{Framework, Kind, Layer, ModuleHandle};
use tessera_sdk::{ErrorClass, Result};

use super::reproducible::Reproducible;
use crate::frameworks::{Components, Opened};
use crate::{Communicator, Reporter, Worker, hierarchy};

tessera_sdk::parameter! {
    /// Whether MPI_SUM of float, double and their complex types is correctly rounded in
    /// collectives, so that neither the order of ranks nor the algorithm changes a bit of it.
    static COLL_BASE_REPRODUCIBLE: Flag = false, level 3;
}

/// A layer, and the component that it came from.
type Named = (&'static str, Layer);

/// Ranks with the same text choose the same modules.
pub(crate) fn fingerprint(registry: &Registry) -> String {
    let layer = if COLL_BASE_REPRODUCIBLE.get() { " coll_base_reproducible=1" } else { "" };
    registry.fingerprint("coll") + layer + &hierarchy::fingerprint()
}

pub(super) fn select(comm: &Rc<Communicator>) -> Result<Box<[Layer]>> {
    let mut layers = Vec::new();
    if COLL_BASE_REPRODUCIBLE.get() {
        let host = comm.worker().host()?;
        layers.push(Layer::new(ModuleHandle::of(host, Reproducible::new(host)?)));
    }
    let mut by_priority = query_components(comm)?;
    let forced = |(name, layer): &mut Named| Some((*name, layer.split_forced()?));
    let mut stack: Vec<_> = by_priority.iter_mut().filter_map(forced).collect();
    stack.append(&mut by_priority);
    for (depth, (name, layer)) in stack.iter().enumerate() {
        let detail = fmt::from_fn(|formatter| {
            write!(formatter, "on {} for {}", comm.describe(), share(layer, &stack[..depth]))
        });
        announce("coll", name, Verdict::Chosen, format_args!("{detail}"));
    }
    layers.extend(stack.into_iter().map(|(_, layer)| layer));
    Ok(layers.into())
}

fn query_components(comm: &Rc<Communicator>) -> Result<Vec<Named>> {
    let (handle, mut layers) = (comm.to_handle(), Vec::new());
    for Opened { name, priority, module } in components(comm.worker())? {
        if *priority < 0 {
            announce("coll", name, Verdict::PassedOver, format_args!("its priority is negative"));
            continue;
        }
        match module.query(&handle) {
            Ok(module) => layers.push((name.as_str(), Layer::new(module))),
            Err(reason) if reason.class() == ErrorClass::UNSUPPORTED_OPERATION => {
                let place = fmt::from_fn(|formatter| write!(formatter, "{}", comm.describe()));
                announce("coll", name, Verdict::Declined, format_args!("on {place}, {reason}"));
            }
            Err(error) => return Err(error.context(format_args!("coll/{name}"))),
        }
    }
    Ok(layers)
}

/// The calls that come to `layer` first, in words.
fn share(layer: &Layer, above: &[Named]) -> String {
    let is_own = |kind| layer.supplies(kind) && !above.iter().any(|(_, it)| it.supplies(kind));
    let kinds: Vec<_> = Kind::ALL.iter().filter(|&&it| is_own(it)).map(Kind::to_string).collect();
    if kinds.is_empty() { "what is passed down".into() } else { kinds.join(", ") }
}

pub(crate) fn components(worker: &'static Worker) -> Result<&'static [Opened<Framework>]> {
    static COMPONENTS: Components<Framework> = Components::new();
    COMPONENTS.open(worker)
}
