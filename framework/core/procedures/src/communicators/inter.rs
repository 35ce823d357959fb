//! Intercommunicators.

use std::rc::Rc;

use tessera_arguments::constants::COMM_NULL;
use tessera_arguments::{CommId, GroupId};
use tessera_engine::exchange::swap_any_length;
use tessera_engine::tags::TagSpace;
use tessera_engine::{
    Communicator, Errhandler, Group, Info, Outline, Shared, WorkerObject, WorkerRef, create,
};
use tessera_sdk::{Result, fail};

use crate::communicators::creation::check_without_parent;
use crate::communicators::{check_rank, comm_set_info};

#[inline]
pub fn comm_test_inter(comm: Outline) -> Result<bool> {
    Ok(comm.is_inter())
}

pub fn comm_remote_size(comm: Outline) -> Result<i32> {
    Ok(remote_group(comm)?.size() as i32)
}

pub fn comm_remote_group(comm: Outline) -> Result<GroupId> {
    remote_group(comm)?.register()
}

fn remote_group(comm: Outline<'_>) -> Result<&Shared<Group>> {
    if !comm.is_inter() {
        fail!(COMM, "the communicator is not an intercommunicator");
    }
    Ok(comm.peer_group())
}

pub fn intercomm_create(
    local: &Rc<Communicator>,
    local_leader: i32,
    bridge: CommId,
    remote_leader: i32,
    tag: i32,
) -> Result<CommId> {
    local.require_intra()?;
    let leader = check_rank("local_leader", local_leader, local.size())?;
    let group = local.group();
    let swap_over = |bridge: &Rc<Communicator>, bytes: &[u8]| {
        let other = check_rank("remote_leader", remote_leader, bridge.peer_count())?;
        if group.contains(bridge.peer_group().process(other)) {
            fail!(RANK, "remote_leader is {remote_leader}, which is in the local group");
        }
        if !(0..=bridge.max_tag()).contains(&tag) {
            fail!(TAG, "tag is {tag}, but tags go from 0 to {}", bridge.max_tag());
        }
        let (handle, tag) = (bridge.to_handle(), TagSpace::Leaders.tag(tag as u32));
        swap_any_length(bytes, |outgoing, incoming| {
            bridge
                .worker()
                .block_on(handle.exchange(outgoing, other, incoming, other, tag))
                .map(drop)
        })
    };
    let swap =
        |bytes: &[u8]| local.worker().visit_object(bridge, |bridge| swap_over(bridge, bytes))?;
    create::with_answer(local.rank() == leader, swap, |swap| create::join(local, leader, swap))
}

pub fn intercomm_create_from_groups(
    local: &Shared<Group>,
    local_leader: i32,
    remote: &Group,
    remote_leader: i32,
    label: &str,
    hints: Option<&Shared<Info>>,
    errhandler: &Shared<Errhandler>,
) -> Result<CommId> {
    check_without_parent(label, errhandler)?;
    if local.size() == 0 {
        return Ok(COMM_NULL);
    }
    let leader = check_rank("local_leader", local_leader, local.size())?;
    let remote_leader = || {
        let process = remote.process(check_rank("remote_leader", remote_leader, remote.size())?);
        if local.contains(process) {
            fail!(GROUP, "the remote leader is in the local group");
        }
        Ok(process)
    };
    let first = WorkerRef::FIRST.enter();
    let id = create::between_groups(
        first.worker(),
        local,
        leader,
        remote_leader,
        label,
        errhandler.clone(),
    )?;
    comm_set_info(&*Communicator::lookup(id)?, hints).map(|()| id)
}

pub fn intercomm_merge(comm: &Rc<Communicator>, high: bool) -> Result<CommId> {
    comm.worker().block_on(create::merge(comm, high))?.register()
}
