//! Attribute keys, and the attributes of communicators and datatypes.

use tessera_arguments::constants::{
    ANY_SOURCE, APPNUM, FT, HOST, IO, KEYVAL_INVALID, LASTUSEDCODE, PROC_NULL, TAG_UB,
    UNIVERSE_SIZE, WTIME_IS_GLOBAL,
};
use tessera_arguments::{Attribute, CommId, CopyAttribute, DeleteAttribute, Kind};
use tessera_engine::{Communicator, Datatype, Key, Outline, WorkerObject, codes, library};
use tessera_sdk::Result;

pub fn comm_create_keyval(copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
    Key::create(Kind::Comm, copy, delete)
}

pub fn comm_free_keyval(key: &mut i32) -> Result<()> {
    free_key(Kind::Comm, key)
}

pub fn type_create_keyval(copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
    Key::create(Kind::Datatype, copy, delete)
}

pub fn type_free_keyval(key: &mut i32) -> Result<()> {
    free_key(Kind::Datatype, key)
}

pub fn win_create_keyval(copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
    Key::create(Kind::Win, copy, delete)
}

pub fn win_free_keyval(key: &mut i32) -> Result<()> {
    free_key(Kind::Win, key)
}

fn free_key(kind: Kind, key: &mut i32) -> Result<()> {
    Key::free(kind, *key)?;
    *key = KEYVAL_INVALID;
    Ok(())
}

#[inline(always)]
pub fn comm_get_attr(comm: Outline, key: i32) -> Result<Option<Attribute>> {
    match key {
        TAG_UB => Ok(Some(Attribute::Int(comm.max_tag()))),
        IO | HOST | WTIME_IS_GLOBAL | APPNUM | UNIVERSE_SIZE | LASTUSEDCODE | FT => {
            attribute_of_job(key)
        }
        _ => comm.attributes().get(comm.id(), key),
    }
}

#[inline(never)]
fn attribute_of_job(key: i32) -> Result<Option<Attribute>> {
    let job = &library::get()?.job;
    let predefined = match key {
        IO => Some(ANY_SOURCE),
        HOST => Some(PROC_NULL),
        // The ranks of one host read one clock.
        WTIME_IS_GLOBAL => Some((job.local_size() == job.size()).into()),
        APPNUM => job.appnum().map(u32::cast_signed),
        UNIVERSE_SIZE => job.universe_size().map(u32::cast_signed),
        FT => Some(job.is_tolerant().into()),
        LASTUSEDCODE => Some(codes::last_class()),
        _ => None,
    };
    Ok(predefined.map(Attribute::Int))
}

#[inline(always)]
pub fn comm_set_attr(comm: Outline, key: i32, value: Attribute) -> Result<()> {
    #[inline(never)]
    fn set(comm: CommId, key: i32, value: Attribute) -> Result<()> {
        // The communicator must outlast a delete function.
        Communicator::lookup(comm)?.attributes().set(comm, key, value)
    }
    if comm.attributes().overwrite(key, value) { Ok(()) } else { set(comm.id(), key, value) }
}

pub fn comm_delete_attr(comm: &Communicator, key: i32) -> Result<()> {
    comm.attributes().delete(comm.id(), key)
}

pub fn type_get_attr(datatype: &Datatype, key: i32) -> Result<Option<Attribute>> {
    datatype.attributes.get(datatype.id(), key)
}

pub fn type_set_attr(datatype: &Datatype, key: i32, value: Attribute) -> Result<()> {
    datatype.attributes.set(datatype.id(), key, value)
}

pub fn type_delete_attr(datatype: &Datatype, key: i32) -> Result<()> {
    datatype.attributes.delete(datatype.id(), key)
}
