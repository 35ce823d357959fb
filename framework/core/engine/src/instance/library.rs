//! Start-up: joining the job, choosing the pml and exchanging addresses.

use std::cell::OnceCell;
use std::rc::Rc;

use tessera_mca::{Installation, Registry};
use tessera_runtime::{Job, PmiVersion, Preferences};
use tessera_sdk::pml::{Limits, PmlHandle};
use tessera_sdk::{HostHandle, ProcessId, Result, error, fail};

use super::host::Services;
use super::{Directory, runtime_error};
use crate::{Communicator, Global, datatype, frameworks, progress, tags};

tessera_sdk::parameter! {
    /// The PMIx library through which to join a job that Open MPI's mpirun or `srun --mpi=pmix`
    /// started.
    static PMIX_LIBRARY: Text = "libpmix.so.2", level 3;
    /// The version of PMI's wire protocol that another launcher is asked for first. With 0 that is
    /// 2 under `srun --mpi=pmi2`, and otherwise 1.
    static PMI_VERSION: Integer = 0, level 5, range 0..=2;
    /// Whether a job on one host opens network ports all the same, to connect with a job on
    /// another.
    static MPI_OPEN_TO_NETWORK: Flag = false, level 3;
}

/// What the process keeps from its first initialisation until it exits.
pub struct Library {
    pub job: Job,
    pub process: ProcessId,
    pub directory: Directory,
    pub(super) host: HostHandle,
    /// A child of `fork` is not the rank.
    pub(super) pid: u32,
    started: OnceCell<Result<Started>>,
}

struct Started {
    pml: PmlHandle,
    limits: Limits,
    bootstrap: OnceCell<Rc<Communicator>>,
}

/// The parameters and components of this installation, which are read on first use.
pub fn registry() -> Result<&'static Registry> {
    static REGISTRY: Global<OnceCell<Result<Registry>>> = Global::new(OnceCell::new());
    REGISTRY.get_or_init(|| Registry::load(&Installation::locate()?)).as_ref().map_err(Clone::clone)
}

impl Library {
    pub(super) fn join() -> Result<Self> {
        tessera_mca::report_panics();
        // Only a member of the job can report a bad parameter just once, so that waits for `start`.
        _ = registry();
        let pmi_version =
            [None, Some(PmiVersion::One), Some(PmiVersion::Two)][PMI_VERSION.get() as usize];
        let preferences = Preferences { pmix_library: PMIX_LIBRARY.get(), pmi_version };
        let job = Job::join(&preferences).map_err(runtime_error)?;
        let process = ProcessId { job: job.id(), rank: job.rank() };
        Ok(Self {
            job,
            process,
            directory: Directory::default(),
            host: HostHandle::new(Services),
            pid: std::process::id(),
            started: OnceCell::new(),
        })
    }

    /// Opens the components, once. It waits for the job's other processes to do the same.
    pub(super) fn start(&'static self) -> Result<()> {
        self.started.get_or_init(|| self.open_components()).as_ref().map(drop).map_err(Clone::clone)
    }

    fn open_components(&'static self) -> Result<Started> {
        let registry = registry()?;
        progress::configure(self.job.local_size() > self.job.cores_on_host());
        registry.check_lists()?;
        frameworks::check_late_settings(registry)?;
        datatype::open_components(&self.host)?;
        let (name, pml) = super::pml_choice::choose(&self.host)?;
        frameworks::load::<tessera_sdk::coll::Framework>()?;
        if self.process.rank == 0 {
            frameworks::show_parameters(registry)?;
        }

        let verification = if datatype::demands_every_byte() { "verified" } else { "not verified" };
        let choices = [
            ("pml", name),
            ("coll", crate::collective::fingerprint(registry)),
            ("hook", crate::hooks::wanted(registry).unwrap_or_else(|| "none".to_owned())),
            ("messages", verification.to_owned()),
        ];
        self.directory.publish(self, &choices)?;
        self.job.fence().map_err(runtime_error)?;
        self.directory.card(ProcessId { rank: 0, ..self.process })?;

        pml.add_processes(self.process.job, 0, self.job.size())?;
        progress::set_pml(&pml);
        Ok(Started { limits: pml.limits(), pml, bootstrap: OnceCell::new() })
    }

    fn started(&self) -> Result<&Started> {
        match self.started.get() {
            Some(started) => started.as_ref().map_err(Clone::clone),
            None => fail!(INTERN, "no pml has been chosen yet"),
        }
    }

    /// Whether there is reason to open a network port.
    pub fn may_span_hosts(&self) -> bool {
        self.job.may_span_hosts() || MPI_OPEN_TO_NETWORK.get()
    }

    pub fn pml(&self) -> Result<&PmlHandle> {
        Ok(&self.started()?.pml)
    }

    /// The value of `MPI_TAG_UB`.
    pub fn max_tag(&self) -> Result<i32> {
        Ok(self.started()?.limits.max_tag.min(tags::MAX_TAG))
    }

    pub(crate) fn max_context(&self) -> Result<u32> {
        Ok(self.started()?.limits.max_context)
    }

    /// The communicator that receives whatever is sent before there is any other.
    pub(crate) fn bootstrap(&self) -> Result<&Rc<Communicator>> {
        let cell = &self.started()?.bootstrap;
        if cell.get().is_none() {
            _ = cell.set(Communicator::bootstrap()?);
        }
        cell.get().ok_or_else(|| error!(INTERN, "the bootstrap communicator is missing"))
    }
}
