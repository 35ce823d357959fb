//! Opening workers, and moving a new communicator to the one that its members have agreed on.

use std::cell::OnceCell;
use std::rc::Rc;

use tessera_arguments::CommId;
use tessera_sdk::pml::PmlHandle;
use tessera_sdk::tracing::info;
use tessera_sdk::{HostHandle, Result, error, fail};

use super::host::Services;
use super::{Model, pml_choice};
use crate::faults::Monitor;
use crate::library::{self, Addresses, Library};
use crate::{
    Communicator, PerWorker, Worker, WorkerRef, collective, datatype, exchange, frameworks, hooks,
};

/// How opening each worker went, and what it has published.
static OPENED: PerWorker<OnceCell<Result<Addresses>>> = PerWorker::new();

/// Opens the first worker, once. It waits for no other process.
pub(super) fn open_first(library: &Library, first: &'static Worker, model: Model) -> Result<()> {
    let open = || {
        let registry = library::registry()?;
        registry.check_lists()?;
        frameworks::check_late_settings(registry)?;
        let (name, pml, addresses) = open_components(library, first)?;
        frameworks::load::<tessera_sdk::coll::Framework>()?;
        if library.process.rank == 0 {
            frameworks::show_parameters(registry)?;
        }

        let is_verified = datatype::demands_every_byte(first);
        let choices = [
            ("pml", name),
            ("coll", collective::fingerprint(registry)),
            ("hook", hooks::wanted(registry).unwrap_or_else(|| "none".to_owned())),
            ("messages", if is_verified { "verified" } else { "not verified" }.to_owned()),
        ];
        library.publish(addresses.clone(), &choices, model == Model::World)?;
        start(library, first, pml).map(|()| addresses)
    };
    OPENED.get_or_default(first).get_or_init(open).as_ref().map(drop).map_err(Clone::clone)
}

/// Opens a further worker, once, and gives what it has published.
fn open_another(worker: &'static Worker) -> Result<Addresses> {
    let open = || {
        let library = library::get()?;
        let (_, pml, addresses) = open_components(library, worker)?;
        let keys = |addresses: &Addresses| Vec::from_iter(addresses.iter().map(|it| it.0.clone()));
        if keys(&addresses) != keys(&library.card(library.process)?.addresses) {
            fail!(OTHER, "it has other transports than the first");
        }
        start(library, worker, pml)?;
        Monitor::of(worker).begin();
        library.publish_addresses(worker.index(), &addresses).map(|()| addresses)
    };
    let index = worker.index();
    let open_and_tell = || {
        open()
            .inspect(|_| info!(target: "pml", "worker {index} is open"))
            .inspect_err(|cause| info!(target: "pml", "worker {index} is not used, since {cause}"))
    };
    OPENED.get_or_default(worker).get_or_init(open_and_tell).clone()
}

fn open_components(
    library: &Library,
    worker: &'static Worker,
) -> Result<(String, PmlHandle, Addresses)> {
    let services = Rc::new(Services::new(worker));
    worker.set_host(HostHandle::from_rc(services.clone()));
    worker.configure_waits(library.job.local_size() > library.job.cores_on_host());
    datatype::open_early(worker)?;
    let (name, pml) = pml_choice::choose(worker)?;
    Ok((name, pml, services.end_publishing()))
}

fn start(library: &Library, worker: &Worker, pml: PmlHandle) -> Result<()> {
    pml.add_processes(library.process.job, 0, library.job.size())?;
    worker.set_pml(pml);
    Ok(())
}

impl Communicator {
    /// Gives a new communicator its worker, and a handle for the user to free. Every member calls
    /// this, and uses nothing but the handle afterwards.
    pub fn register(self: &Rc<Self>) -> Result<CommId> {
        let Some(destination) = self.take_destination() else { return self.register_here() };
        let worker = WorkerRef::numbered(destination.index);
        if destination.needs_addresses && !self.end_service(self.exchange_addresses(worker))? {
            return self.register_here();
        }
        if worker == self.worker().reference() {
            return self.register_here();
        }
        let portable = self.to_portable();
        self.worker().visit(worker, |worker| Self::from_portable(worker, portable)?.register_here())
    }

    /// Opens a worker in every member, and says whether all could.
    fn exchange_addresses(self: &Rc<Self>, worker: WorkerRef) -> Result<bool> {
        let opened = self.worker().visit(worker, open_another).ok();
        let (library, tag) = (library::get()?, self.next_creation_tag());
        if library.job.takes_supplements() {
            let all = exchange::allgather(self, tag, u32::from(opened.is_some()));
            return Ok(self.worker().block_on(all)?.without_repeats().all(|is_open| is_open != 0));
        }
        let own = postcard::to_allocvec(&opened)
            .map_err(|cause| error!(INTERN, "cannot encode a worker's addresses: {cause}"))?;
        let all = self.worker().block_on(exchange::allgather_bytes(self, tag, &own))?;
        let decode = |bytes: &Vec<u8>| postcard::from_bytes::<Option<Addresses>>(bytes).ok()?;
        let Some(all) = all.iter().map(decode).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        for (process, addresses) in self.group().processes().zip(all) {
            library.add_addresses(process.rank, worker.index(), addresses);
        }
        // Nobody may send to a worker that could not answer yet.
        self.worker().block_on(exchange::barrier(self, tag)).map(|()| true)
    }
}
