//! The communicators that need no exchange, which all belong to the first worker.

use std::rc::Rc;

use tessera_arguments::Kind;
use tessera_arguments::constants::{COMM_SELF, COMM_WORLD};
use tessera_sdk::Result;

use super::{Communicator, Context, Members};
use crate::{
    Errhandler, Group, InitialErrhandler, PerWorker, Recipient, Shared, Worker, WorkerObject,
    WorkerRef, library,
};

tessera_sdk::parameter! {
    /// Whether an error that belongs to no object goes to the handler of MPI_COMM_WORLD, as long as
    /// none was chosen for MPI_COMM_SELF. Programs from before MPI 4 need this.
    static MPI_ERRORS_FALL_BACK_TO_WORLD: Flag = true, level 3;
}

impl Communicator {
    /// Makes `MPI_COMM_WORLD` and `MPI_COMM_SELF`.
    pub fn create_predefined(first: &'static Worker) -> Result<()> {
        let process = library::get()?.process;
        let predefined = [
            (COMM_WORLD, "MPI_COMM_WORLD", Context::WORLD, Group::world(None)?),
            (COMM_SELF, "MPI_COMM_SELF", Context::SELF, Group::range(process, 1, None)),
        ];
        for (id, name, context, group) in predefined {
            let comm = Self::on_fixed_context(first, context, group)?;
            comm.name.set(name);
            comm.register_as(id);
        }
        Ok(())
    }

    /// The communicator that receives whatever is sent before there is any other.
    pub(crate) fn bootstrap(first: &'static Worker) -> Result<&'static Rc<Self>> {
        static BOOTSTRAP: PerWorker<Rc<Communicator>> = PerWorker::new();
        let make = || Self::on_fixed_context(first, Context::BOOTSTRAP, Group::world(None)?);
        BOOTSTRAP.get_or_try_init(first, make)
    }

    fn on_fixed_context(
        first: &'static Worker,
        context: Context,
        group: Shared<Group>,
    ) -> Result<Rc<Self>> {
        let members = Members::all_on(group, &context);
        Self::intra(first, context, members, Errhandler::initial())
    }
}

/// Where errors go that belong to no object: to `MPI_COMM_SELF`, or to the initial error handler
/// while that does not exist.
pub fn process_recipient() -> Recipient {
    let find = |first: &Worker| {
        let own = Communicator::table().find(first, COMM_SELF)?;
        let falls_back = MPI_ERRORS_FALL_BACK_TO_WORLD.get()
            && !own.errhandler.was_set()
            && InitialErrhandler::get() == InitialErrhandler::Unset;
        let world = Communicator::table().find(first, COMM_WORLD);
        let world = world.filter(|world| falls_back && !world.errhandler.get().ends_job());
        Some(Recipient::of(&*world.unwrap_or(own)))
    };
    let initial = || Recipient::unattached(Errhandler::initial(), Kind::Comm);
    WorkerRef::FIRST.with(find).unwrap_or_else(initial)
}
