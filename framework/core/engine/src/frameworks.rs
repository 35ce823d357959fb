//! The frameworks that MPI has, and the opening of their components.

use std::cell::Cell;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use tessera_arguments::constants::{THREAD_MULTIPLE, THREAD_SERIALIZED};
use tessera_mca::verdict::{Verdict, announce};
use tessera_mca::{Loaded, Registry, Source};
use tessera_sdk::need::Need;
use tessera_sdk::{
    Framework, HostHandle, Result, accelerator, btl, coll, datatype, fail, hook, io, osc, pml,
};

use crate::worker::helper;
use crate::{PerWorker, Worker, faults, hierarchy, library};

tessera_sdk::parameter! {
    /// Makes rank 0 print parameters at start-up: `all` for every one, and any other text but 0
    /// for those that are set.
    static MPI_SHOW_MCA_PARAMS: Text = "", level 3;
}

static MAX_THREAD_LEVEL: AtomicI32 = AtomicI32::new(THREAD_MULTIPLE);
static ALL_OPEN_PER_WORKER: AtomicBool = AtomicBool::new(true);
/// Whether the user has named the component that is being opened.
static WAS_NAMED: PerWorker<Cell<bool>> = PerWorker::new();

static OSC: Components<osc::Framework> = Components::new();
static IO: Components<io::Framework> = Components::new();

/// A component that has been opened.
pub struct Opened<F: Framework> {
    pub name: String,
    pub priority: i32,
    pub module: F::Module,
}

/// The components of a framework that each worker opens at its first use.
pub(crate) struct Components<F: Framework>(PerWorker<Result<Vec<Opened<F>>>>);

impl<F: Framework<Host = HostHandle>> Components<F> {
    pub const fn new() -> Self {
        Self(PerWorker::new())
    }

    /// Those that do not decline, highest priority first.
    pub fn open(&self, worker: &'static Worker) -> Result<&[Opened<F>]> {
        worker.host()?;
        let open_all = || Ok(open_in_turn(worker, load()?).collect());
        self.0.get_or_init(worker, open_all).as_deref().map_err(Clone::clone)
    }

    /// None, if they have not been opened yet.
    pub fn opened(&self, worker: &Worker) -> &[Opened<F>] {
        self.0.get(worker).and_then(|opened| opened.as_deref().ok()).unwrap_or_default()
    }
}

pub fn osc_components(worker: &'static Worker) -> Result<&'static [Opened<osc::Framework>]> {
    OSC.open(worker)
}

pub fn io_components(worker: &'static Worker) -> Result<&'static [Opened<io::Framework>]> {
    IO.open(worker)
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
    registry.components::<accelerator::Framework>()?;
    Ok(())
}

/// Loads the components of `F` that this job can have a use for.
pub fn load<F: Framework>() -> Result<Vec<Loaded<F>>> {
    let library = library::get()?;
    let may_span_hosts = library.may_span_hosts();
    load_for(|need| match need {
        Need::Always | Need::Packing => true,
        Need::Network => may_span_hosts,
        Need::Hierarchy => may_span_hosts || hierarchy::suits(library.job.size() as usize),
        Need::Request | Need::Driver => false,
    })
}

/// Loads the frameworks that are otherwise left until their first use, if the user has set any of
/// their components' parameters or one may have to be refused. So a bad value does not stop a job
/// that has long been running.
pub(crate) fn check_late_settings(registry: &Registry) -> Result<()> {
    if faults::is_tolerant() || registry.has_settings_for(osc::Framework::NAME) {
        load::<osc::Framework>()?;
    }
    if faults::is_tolerant() || registry.has_settings_for(io::Framework::NAME) {
        load::<io::Framework>()?;
    }
    if registry.has_settings_for(accelerator::Framework::NAME) {
        load::<accelerator::Framework>()?;
    }
    Ok(())
}

/// Loads those with certain needs. Rank 0 passes on whatever the registry has to warn of by now.
pub(crate) fn load_for<F: Framework>(has_arisen: impl Fn(Need) -> bool) -> Result<Vec<Loaded<F>>> {
    let registry = library::registry()?;
    let mut components = registry.components_for::<F>(has_arisen)?;
    let knows_other_ranks =
        ![datatype::Framework::NAME, accelerator::Framework::NAME].contains(&F::NAME);
    if faults::is_tolerant() && knows_other_ranks {
        keep_tolerant(&mut components)?;
    }
    if library::get()?.process.rank == 0 {
        for warning in registry.warnings() {
            _ = std::io::stderr().write_all(format!("tessera: warning: {warning}\n").as_bytes());
        }
    }
    Ok(components)
}

fn keep_tolerant<F: Framework>(components: &mut Vec<Loaded<F>>) -> Result<()> {
    for component in components.extract_if(.., |component| !component.tolerates_failures()) {
        let (name, why) = (component.name(), "cannot carry on when a rank dies");
        if component.was_named() {
            fail!(
                UNSUPPORTED_OPERATION,
                "{}/{name} was asked for, but {why}; leave it out, or run without --with-ft",
                F::NAME
            );
        }
        announce(F::NAME, name, Verdict::PassedOver, format_args!("it {why}"));
    }
    Ok(())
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

/// Opens each component only when the iterator comes to it, and passes over those that decline.
pub(crate) fn open_in_turn<F: Framework<Host = HostHandle>>(
    worker: &'static Worker,
    components: Vec<Loaded<F>>,
) -> impl Iterator<Item = Opened<F>> {
    components.into_iter().filter_map(move |component| open(worker, &component).ok())
}

pub(crate) fn open<F: Framework<Host = HostHandle>>(
    worker: &'static Worker,
    component: &Loaded<F>,
) -> Result<Opened<F>> {
    let level = component.max_thread_level().0;
    if level < library::thread_level() && !component.was_named() {
        let why = "it does not support the thread level that the program asked for";
        announce(F::NAME, component.name(), Verdict::PassedOver, format_args!("{why}"));
        fail!(OTHER, "{why}");
    }
    // It has declined on the first worker, or there would be no other.
    if worker.index() > 0 && !component.opens_per_worker() {
        fail!(OTHER, "it can be opened only once");
    }
    let was_named = WAS_NAMED.get_or_default(worker);
    let outer = was_named.replace(component.was_named());
    let module = component.open(worker.host()?);
    was_named.set(outer);
    let module = module?;
    MAX_THREAD_LEVEL.fetch_min(level, Relaxed);
    if level < THREAD_SERIALIZED {
        helper::forbid();
    }
    if !component.opens_per_worker() {
        keep_to_one_worker();
    }
    Ok(Opened { name: component.name().to_owned(), priority: component.priority(), module })
}

pub(crate) fn was_named(worker: &Worker) -> bool {
    WAS_NAMED.get_or_default(worker).get()
}

/// The highest thread level that all opened components support.
pub(crate) fn max_thread_level() -> i32 {
    MAX_THREAD_LEVEL.load(Relaxed)
}

pub(crate) fn keep_to_one_worker() {
    ALL_OPEN_PER_WORKER.store(false, Relaxed);
}

/// Whether every component that has been opened can be opened again for another worker.
pub(crate) fn all_open_per_worker() -> bool {
    ALL_OPEN_PER_WORKER.load(Relaxed)
}
