//! Gives each datatype to the component of highest priority that takes it.

use std::cell::OnceCell;

use tessera_mca::verdict::{Verdict, record};
use tessera_sdk::datatype::{Framework, PreparedHandle, Representation};
use tessera_sdk::need::Need;
use tessera_sdk::tracing::debug;
use tessera_sdk::{HostHandle, Result, fail};

use crate::frameworks::{Opened, load_for, open_all};
use crate::{Global, instance};

static COMPONENTS: Global<OnceCell<Vec<Opened<Framework>>>> = Global::new(OnceCell::new());

/// Comes before the pml is opened, which asks whether one of them demands every byte. If none
/// can, they are left until a datatype needs packing.
pub(crate) fn open_components(host: &'static HostHandle) -> Result<()> {
    let is_early = |need| matches!(need, Need::Always | Need::Network);
    if !load_for::<Framework>(is_early)?.is_empty() {
        opened(host)?;
    }
    Ok(())
}

/// Whether messages must go through convertors even if they are contiguous.
pub(crate) fn demands_every_byte() -> bool {
    let best = COMPONENTS.get().and_then(|components| components.first());
    best.is_some_and(|best| best.module.demands_every_byte())
}

pub(super) fn prepare(program: &[i64], representation: Representation) -> Result<PreparedHandle> {
    let components = opened(instance::host()?)?;
    for Opened { name, module, .. } in components {
        if let Some(prepared) = module.prepare(program, representation)? {
            debug!(target: "datatype", "{name} takes a program of {} words ({representation:?})", program.len());
            record("datatype", name, Verdict::Chosen, format_args!(""));
            return Ok(prepared);
        }
        record("datatype", name, Verdict::Declined, format_args!(""));
    }
    let names: Vec<_> = components.iter().map(|component| &component.name).collect();
    fail!(
        TYPE,
        "none of the datatype components {names:?} takes this datatype; \"generic\" takes any"
    );
}

fn opened(host: &'static HostHandle) -> Result<&'static [Opened<Framework>]> {
    if let Some(components) = COMPONENTS.get() {
        return Ok(components);
    }
    let components = open_all(host)?;
    Ok(COMPONENTS.get_or_init(|| components))
}
