//! What users ask of a window or attach to it: its memory, group, name, hints, attributes and error
//! handler.

use std::rc::Rc;

use tessera_arguments::constants::{
    WIN_BASE, WIN_CREATE_FLAVOR, WIN_DISP_UNIT, WIN_MODEL, WIN_SIZE, WIN_UNIFIED,
};
use tessera_arguments::{Address, Attribute, ErrhandlerId, GroupId, InfoId};
use tessera_engine::accelerator::kinds;
use tessera_engine::{Errhandler, Info, Recipient, Shared};
use tessera_sdk::osc::{Flavor, Part};
use tessera_sdk::{Result, fail};

use crate::windows::{Window, hints};

/// A part that this process cannot load from has the size zero.
pub fn win_shared_query(win: &Window, rank: i32) -> Result<(i64, i64, Address)> {
    if win.flavor == Flavor::DYNAMIC {
        fail!(RMA_FLAVOR, "a dynamic window has no memory to ask about");
    }
    let is_visible = |part: &Part| part.size > 0 && !part.mapped.is_null();
    let first_visible = || Some(win.memory.known_parts().find(|(_, part)| is_visible(part))?.0);
    let rank = win.rank(rank)?.or_else(first_visible).unwrap_or(0);
    let part = win.memory.part(rank);
    let size = if is_visible(&part) { part.size } else { 0 };
    Ok((size as i64, win.members[rank].unit as i64, Address(part.mapped)))
}

pub fn win_get_group(win: &Window) -> Result<GroupId> {
    win.communicator.group().register()
}

pub fn win_get_name(win: Option<&Rc<Window>>) -> Result<String> {
    Ok(win.map_or_else(|| "MPI_WIN_NULL".into(), |win| win.name.get()))
}

pub fn win_set_name(win: &Window, win_name: &str) -> Result<()> {
    win.name.set(win_name);
    Ok(())
}

pub fn win_get_info(win: &Window) -> Result<InfoId> {
    let info = win.hints.clone();
    kinds::report(&info, win.communicator.group());
    info.register()
}

pub fn win_set_info(win: &Window, info: Option<&Shared<Info>>) -> Result<()> {
    hints::change(&win.hints, info);
    Ok(())
}

pub fn win_get_attr(win: &Window, win_keyval: i32) -> Result<Option<Attribute>> {
    let unit = win.members[win.communicator.rank()].unit;
    Ok(Some(match win_keyval {
        WIN_BASE => Attribute::Pointer(Address(win.own_part().mapped)),
        WIN_SIZE => Attribute::Aint(win.own_part().size as i64),
        WIN_DISP_UNIT => i32::try_from(unit).map_or(Attribute::Aint(unit as i64), Attribute::Int),
        WIN_CREATE_FLAVOR => Attribute::Int(win.flavor.0),
        WIN_MODEL => Attribute::Int(WIN_UNIFIED),
        _ => return win.attributes.get(win.id, win_keyval),
    }))
}

pub fn win_set_attr(win: &Window, win_keyval: i32, attribute_val: Attribute) -> Result<()> {
    win.attributes.set(win.id, win_keyval, attribute_val)
}

pub fn win_delete_attr(win: &Window, win_keyval: i32) -> Result<()> {
    win.attributes.delete(win.id, win_keyval)
}

pub fn win_get_errhandler(win: &Window) -> Result<ErrhandlerId> {
    Ok(win.errhandler.get_handle())
}

pub fn win_set_errhandler(win: &Window, errhandler: &Shared<Errhandler>) -> Result<()> {
    win.errhandler.set(errhandler.clone())
}

pub fn win_call_errhandler(win: &Window, errorcode: i32) -> Result<()> {
    Recipient::of(win).call(errorcode);
    Ok(())
}
