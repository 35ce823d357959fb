//! What a communicator says about itself, and its end.

use std::ops::Deref;

use tessera_arguments::constants::{COMM_NULL, CONGRUENT, IDENT};
use tessera_arguments::{CommId, GroupId};
use tessera_engine::{Communicator, Name, Outline, WorkerObject};
use tessera_sdk::Result;

use crate::communicators::group_compare;

#[inline(always)]
pub fn comm_rank(comm: Outline) -> Result<i32> {
    Ok(comm.rank() as i32)
}

#[inline(always)]
pub fn comm_size(comm: Outline) -> Result<i32> {
    Ok(comm.size() as i32)
}

#[inline]
pub fn comm_group(comm: Outline) -> Result<GroupId> {
    comm.group().register()
}

#[inline]
pub fn comm_compare(first: Outline, second: Outline) -> Result<i32> {
    if first.id() == second.id() {
        return Ok(IDENT);
    }
    // The results are numbered from most to least alike.
    let local = group_compare(first.group(), second.group())?.max(CONGRUENT);
    if !first.is_inter() && !second.is_inter() {
        return Ok(local);
    }
    Ok(local.max(group_compare(first.peer_group(), second.peer_group())?))
}

#[inline]
pub fn comm_get_name(comm: Option<Outline<'_>>) -> Result<impl Deref<Target = str>> {
    static NULL: Name = Name::new("MPI_COMM_NULL");
    Ok(comm.map_or(&NULL, Outline::name).lock())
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
