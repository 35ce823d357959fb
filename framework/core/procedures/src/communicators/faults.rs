//! The fault tolerance extension.

use std::rc::Rc;

use tessera_arguments::{CommId, GroupId, Later, RequestId};
use tessera_engine::{Communicator, Group, Request, faults};
use tessera_sdk::{ProcessId, Result, error};

use crate::communicators::creation::register;

pub fn comm_revoke(comm: &Rc<Communicator>) -> Result<()> {
    comm.revoke()
}

pub fn comm_is_revoked(comm: &Communicator) -> Result<bool> {
    comm.refresh_health();
    Ok(comm.is_revoked())
}

pub fn comm_get_failed(comm: &Communicator) -> Result<GroupId> {
    comm.refresh_health();
    group_of(comm.failures(), comm)
}

pub fn comm_ack_failed(comm: &Communicator, num_to_ack: i32) -> Result<i32> {
    let count = usize::try_from(num_to_ack)
        .map_err(|_| error!(ARG, "num_to_ack is {num_to_ack}, but must not be negative"))?;
    comm.refresh_health();
    Ok(comm.acknowledge_failures(count) as i32)
}

pub fn comm_failure_ack(comm: &Communicator) -> Result<()> {
    comm_ack_failed(comm, i32::MAX).map(drop)
}

pub fn comm_failure_get_acked(comm: &Communicator) -> Result<GroupId> {
    group_of(comm.acknowledged_failures(), comm)
}

fn group_of(processes: Vec<ProcessId>, comm: &Communicator) -> Result<GroupId> {
    Group::new(processes, comm.group().session().cloned()).register()
}

pub fn comm_agree(comm: &Rc<Communicator>, flag: &mut i32) -> Result<()> {
    let outcome;
    (*flag, outcome) = comm.worker().block_on(faults::agree(comm, *flag)?);
    outcome
}

pub fn comm_iagree(comm: &Rc<Communicator>, (flag, store): (i32, Later<i32>)) -> Result<RequestId> {
    let agreement = faults::agree(comm, flag)?;
    Request::from_future(comm.requests(), comm.clone(), async {
        let (flag, outcome) = agreement.await;
        store(flag).and(outcome)
    })
}

pub fn comm_shrink(comm: &Rc<Communicator>) -> Result<CommId> {
    register(comm.worker().block_on(faults::shrink(comm)?)?)
}

pub fn comm_ishrink(comm: &Rc<Communicator>, store: Later<CommId>) -> Result<RequestId> {
    let shrinking = faults::shrink(comm)?;
    Request::from_future(comm.requests(), comm.clone(), async {
        store(register(shrinking.await?)?)
    })
}

/// Open MPI's way for a test to lose the calling rank.
pub fn comm_failure_inject(_comm: &Communicator, _notify: i32) -> Result<()> {
    let killed =
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    killed.map_err(|cause| error!(OTHER, "cannot kill this process: {cause}"))
}
