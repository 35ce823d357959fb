//! Gives each datatype to the component of highest priority that takes it.

use std::cell::OnceCell;

use tessera_sdk::datatype::{Framework, PreparedHandle, Representation};
use tessera_sdk::tracing::debug;
use tessera_sdk::{HostHandle, Result, fail};

use crate::Global;
use crate::frameworks::{Opened, open_all};

static COMPONENTS: Global<OnceCell<Vec<Opened<Framework>>>> = Global::new(OnceCell::new());

/// Comes before the pml is opened, which asks whether one of them demands every byte.
pub(crate) fn open_components(host: &'static HostHandle) -> Result<()> {
    if COMPONENTS.get().is_none() {
        _ = COMPONENTS.set(open_all(host)?);
    }
    Ok(())
}

/// Whether messages must go through convertors even if they are contiguous.
pub(crate) fn demands_every_byte() -> bool {
    components().first().is_some_and(|best| best.module.demands_every_byte())
}

pub(super) fn prepare(program: &[i64], representation: Representation) -> Result<PreparedHandle> {
    for Opened { name, module, .. } in components() {
        if let Some(prepared) = module.prepare(program, representation)? {
            debug!(target: "datatype", "{name} takes a program of {} words ({representation:?})", program.len());
            return Ok(prepared);
        }
    }
    let names: Vec<_> = components().iter().map(|component| &component.name).collect();
    fail!(
        TYPE,
        "none of the datatype components {names:?} takes this datatype; \"generic\" takes any"
    );
}

fn components() -> &'static [Opened<Framework>] {
    COMPONENTS.get().map_or(&[], Vec::as_slice)
}
