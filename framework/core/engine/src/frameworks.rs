//! The frameworks that MPI has, and the opening of their components.

use std::cell::Cell;
use std::io::Write;

use tessera_arguments::constants::THREAD_MULTIPLE;
use tessera_mca::verdict::{Verdict, announce};
use tessera_mca::{Loaded, Registry, Source};
use tessera_sdk::need::Need;
use tessera_sdk::{Framework, Result, btl, coll, datatype, fail, hook, io, osc, pml};

use crate::{Global, instance};

tessera_sdk::parameter! {
    /// Makes rank 0 print parameters at start-up: `all` for every one, and any other text but 0
    /// for those that are set.
    static MPI_SHOW_MCA_PARAMS: Text = "", level 3;
}

static MAX_THREAD_LEVEL: Global<Cell<i32>> = Global::new(Cell::new(THREAD_MULTIPLE));

/// Whether the user has named the component that is being opened.
pub(crate) static WAS_NAMED: Global<Cell<bool>> = Global::new(Cell::new(false));

/// A component that has been opened.
pub struct Opened<F: Framework> {
    pub name: String,
    pub priority: i32,
    pub module: F::Module,
}

/// Loads every component, so that all parameters are known. It opens none.
pub fn load_all_frameworks(registry: &Registry) -> Result<()> {
    registry.components::<pml::Framework>()?;
    registry.components::<btl::Framework>()?;
    registry.components::<coll::Framework>()?;
    registry.components::<datatype::Framework>()?;
    registry.components::<osc::Framework>()?;
    registry.components::<io::Framework>()?;
    registry.components::<hook::Framework>()?;
    Ok(())
}

/// Loads the components of `F` that this job can have a use for.
pub fn load<F: Framework>() -> Result<Vec<Loaded<F>>> {
    let may_span_hosts = instance::library()?.may_span_hosts();
    load_for(|need| match need {
        Need::Always | Need::Packing => true,
        Need::Network => may_span_hosts,
        Need::Request => false,
    })
}

/// Loads the frameworks that are otherwise left until their first use, if the user has set any of
/// their components' parameters. So a bad value does not stop a job that has long been running.
pub(crate) fn check_late_settings(registry: &Registry) -> Result<()> {
    if registry.has_settings_for(osc::Framework::NAME) {
        load::<osc::Framework>()?;
    }
    if registry.has_settings_for(io::Framework::NAME) {
        load::<io::Framework>()?;
    }
    Ok(())
}

/// Loads those with certain needs. Rank 0 passes on whatever the registry has to warn of by now.
pub(crate) fn load_for<F: Framework>(has_arisen: impl Fn(Need) -> bool) -> Result<Vec<Loaded<F>>> {
    let registry = instance::registry()?;
    let components = registry.components_for::<F>(has_arisen)?;
    if instance::library()?.process.rank == 0 {
        for warning in registry.warnings() {
            _ = std::io::stderr().write_all(format!("tessera: warning: {warning}\n").as_bytes());
        }
    }
    Ok(components)
}

/// Prints the parameters that the user has asked to see.
pub(crate) fn show_parameters(registry: &Registry) -> Result<()> {
    let wanted = MPI_SHOW_MCA_PARAMS.get();
    if matches!(wanted, "" | "0") {
        return Ok(());
    }
    load_all_frameworks(registry)?;
    for variable in registry.variables() {
        if wanted == "all" || variable.source != Source::Default {
            let (name, value, source) = (&variable.name, variable.value(), &variable.source);
            _ = std::io::stderr().write_all(format!("{name} = {value} ({source})\n").as_bytes());
        }
    }
    Ok(())
}

/// Opens every component that does not decline, highest priority first.
pub fn open_all<F: Framework>(host: &'static F::Host) -> Result<Vec<Opened<F>>> {
    Ok(open_in_turn(load()?, host).collect())
}

/// Opens each component only when the iterator comes to it, and passes over those that decline.
pub(crate) fn open_in_turn<F: Framework>(
    components: Vec<Loaded<F>>,
    host: &'static F::Host,
) -> impl Iterator<Item = Opened<F>> {
    components.into_iter().filter_map(move |component| open(&component, host).ok())
}

pub(crate) fn open<F: Framework>(
    component: &Loaded<F>,
    host: &'static F::Host,
) -> Result<Opened<F>> {
    let level = component.max_thread_level().0;
    if level < instance::thread_level() && !component.was_named() {
        let why = "it does not support the thread level that the program asked for";
        announce(F::NAME, component.name(), Verdict::PassedOver, format_args!("{why}"));
        fail!(OTHER, "{why}");
    }
    let outer = WAS_NAMED.replace(component.was_named());
    let module = component.open(host);
    WAS_NAMED.set(outer);
    let module = module?;
    MAX_THREAD_LEVEL.set(MAX_THREAD_LEVEL.get().min(level));
    Ok(Opened { name: component.name().to_owned(), priority: component.priority(), module })
}

/// The highest thread level that all opened components support.
pub(crate) fn max_thread_level() -> i32 {
    MAX_THREAD_LEVEL.get()
}
