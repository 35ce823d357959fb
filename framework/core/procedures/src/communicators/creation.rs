//! Communicators made from one other, or from a group.

use std::rc::Rc;

use tessera_arguments::constants::{COMM_NULL, MAX_STRINGTAG_LEN, UNDEFINED};
use tessera_arguments::{CommId, Kind, RequestId};
use tessera_engine::tags::TagSpace;
use tessera_engine::{
    Attributes, Communicator, Errhandler, Group, Info, Request, Shared, WorkerRef, create,
    on_users_threads,
};
use tessera_runtime::stable_hash;
use tessera_sdk::{Result, error, fail};

use crate::communicators::comm_set_info;

pub fn comm_dup(comm: &Rc<Communicator>) -> Result<CommId> {
    comm_dup_with_info(comm, None)
}

pub fn comm_dup_with_info(comm: &Rc<Communicator>, hints: Option<&Shared<Info>>) -> Result<CommId> {
    // A rank whose copy function fails still takes part, so that the others do not hang.
    let attributes = Attributes::default();
    let copied = comm.attributes().copy_to(comm.id(), &attributes);
    let duplicate = comm.worker().block_on(create::duplicate(comm))?;
    comm.topology().into_iter().for_each(|topology| duplicate.set_topology(topology.clone()));
    let id = register_with_hints(Some(duplicate), hints)?;
    comm.worker().visit_object(id, |duplicate: &Rc<Communicator>| {
        duplicate.attributes().take_over(attributes);
        copied.map(|()| id).inspect_err(|_| _ = duplicate.free())
    })?
}

pub fn comm_idup(comm: &Rc<Communicator>) -> Result<(CommId, RequestId)> {
    comm_idup_with_info(comm, None)
}

/// Makes the duplicate and its handle at once, since mpi4py sets its error handler before it waits.
pub fn comm_idup_with_info(
    comm: &Rc<Communicator>,
    hints: Option<&Shared<Info>>,
) -> Result<(CommId, RequestId)> {
    let (duplicate, exchange) = create::start_duplicate(comm)?;
    comm.topology().into_iter().for_each(|topology| duplicate.set_topology(topology.clone()));
    let id = register_with_hints(Some(duplicate.clone()), hints)?;
    let copied = comm.attributes().copy_to(comm.id(), duplicate.attributes());
    let duplication = async move {
        let outcome = exchange.await.and(copied);
        // Freeing runs the attributes' delete functions.
        on_users_threads(outcome.is_err(), async { outcome.inspect_err(|_| _ = duplicate.free()) })
            .await
    };
    Ok((id, Request::from_future(comm.requests(), comm.clone(), duplication)?))
}

pub fn comm_split(comm: &Rc<Communicator>, color: i32, key: i32) -> Result<CommId> {
    if color < 0 && color != UNDEFINED {
        fail!(ARG, "color is {color}, but must be MPI_UNDEFINED or not negative");
    }
    register(comm.worker().block_on(create::split(comm, u64::try_from(color).ok(), key))?)
}

pub fn comm_create(comm: &Rc<Communicator>, group: &Group) -> Result<CommId> {
    // Ranks of an intracommunicator may give different groups, which are then disjoint.
    let first =
        ranks_of(comm, group)?.first().filter(|_| !comm.is_inter()).map_or(0, |&rank| rank as u64);
    let (color, key) = (group.rank().map(|_| first), group.rank().unwrap_or(0) as i32);
    register(comm.worker().block_on(create::split(comm, color, key))?)
}

pub fn comm_create_group(comm: &Rc<Communicator>, group: &Group, tag: i32) -> Result<CommId> {
    comm.require_intra()?;
    if !(0..=comm.max_tag()).contains(&tag) {
        fail!(TAG, "tag is {tag}, but tags go from 0 to {}", comm.max_tag());
    }
    let ranks = ranks_of(comm, group)?;
    if group.rank().is_none() {
        return Ok(COMM_NULL);
    }
    comm.check_not_revoked()?;
    // What a failed call has left behind must not match in the next, whose group lacks the dead.
    let number = tag as u32 ^ stable_hash(bytemuck::cast_slice(&ranks)) as u32;
    comm.worker()
        .block_on(create::subset(comm, &ranks, TagSpace::GroupCreation.tag(number)))?
        .register()
}

fn ranks_of(comm: &Communicator, group: &Group) -> Result<Vec<usize>> {
    let rank_in_comm = |(rank, process)| {
        comm.group()
            .rank_of(process)
            .ok_or_else(|| error!(GROUP, "rank {rank} of the group is not in the communicator"))
    };
    group.processes().enumerate().map(rank_in_comm).collect()
}

pub fn comm_create_from_group(
    group: &Shared<Group>,
    label: &str,
    hints: Option<&Shared<Info>>,
    errhandler: &Shared<Errhandler>,
) -> Result<CommId> {
    check_without_parent(label, errhandler)?;
    let first = WorkerRef::FIRST.enter();
    let make = || create::from_group(first.worker(), group, label, errhandler.clone());
    register_with_hints((group.size() > 0).then(make).transpose()?, hints)
}

/// Checks the arguments of a communicator that has no parent.
pub(crate) fn check_without_parent(label: &str, errhandler: &Errhandler) -> Result<()> {
    errhandler.check_kind(Kind::Comm)?;
    if label.len() >= MAX_STRINGTAG_LEN as usize {
        fail!(
            ARG,
            "stringtag has {} bytes, but must have fewer than {MAX_STRINGTAG_LEN}",
            label.len()
        );
    }
    Ok(())
}

pub(crate) fn register(comm: Option<Rc<Communicator>>) -> Result<CommId> {
    register_with_hints(comm, None)
}

pub(crate) fn register_with_hints(
    comm: Option<Rc<Communicator>>,
    hints: Option<&Shared<Info>>,
) -> Result<CommId> {
    let Some(comm) = comm else { return Ok(COMM_NULL) };
    comm_set_info(&comm, hints)?;
    comm.register()
}
