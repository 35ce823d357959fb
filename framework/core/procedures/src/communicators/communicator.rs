//! What a communicator says about itself, and its end.

use std::rc::Rc;

use tessera_arguments::constants::{COMM_NULL, CONGRUENT, IDENT};
use tessera_arguments::{CommId, GroupId};
use tessera_engine::{Communicator, Outline, WorkerObject};
use tessera_sdk::Result;

use crate::communicators::group_compare;

#[inline(always)]
pub fn comm_rank(comm: CommId) -> Result<i32> {
    Ok(Outline::of(comm)?.rank as i32)
}

#[inline(always)]
pub fn comm_size(comm: CommId) -> Result<i32> {
    Ok(Outline::of(comm)?.size as i32)
}

#[inline]
pub fn comm_group(comm: &Communicator) -> Result<GroupId> {
    comm.group().register()
}

pub fn comm_compare(first: &Communicator, second: CommId) -> Result<i32> {
    if first.id() == second {
        return Ok(IDENT);
    }
    let (local, peers) = (&**first.group(), &**first.peer_group());
    first.worker().visit_object(second, |second: &Rc<Communicator>| {
        // The results are numbered from most to least alike.
        let local = group_compare(local, second.group())?;
        Ok(local.max(group_compare(peers, second.peer_group())?).max(CONGRUENT))
    })?
}

pub fn comm_get_name(comm: Option<&Rc<Communicator>>) -> Result<String> {
    Ok(comm.map_or_else(|| "MPI_COMM_NULL".into(), |comm| comm.name().get()))
}

pub fn comm_set_name(comm: &Communicator, name: &str) -> Result<()> {
    comm.name().set(name);
    Ok(())
}

pub fn comm_free(handle: &mut CommId) -> Result<()> {
    Communicator::lookup(*handle)?.free()?;
    *handle = COMM_NULL;
    Ok(())
}
