//! Puts and gets.

use std::rc::Rc;

use tessera_arguments::{Address, RequestId};
use tessera_engine::Datatype;
use tessera_sdk::osc::Target;
use tessera_sdk::{Buffer, BufferMut, Result, SpanMut, fail};

use crate::windows::Window;

#[inline(always)]
pub fn put(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    win: &Window,
) -> Result<()> {
    let origin = origin_datatype.buffer(origin_addr, origin_count)?;
    if origin_count == target_count
        && std::ptr::eq(origin_datatype, target_datatype)
        && let Some(bytes) = plain_bytes(&origin)
        && let Some(offset) = win.plain_offset(target_rank, target_disp, bytes.len())
    {
        return win.put_bytes(bytes.read_only(), target_rank as usize, offset);
    }
    put_any(origin.read_only(), target_rank, target_disp, target_count, target_datatype, win)
}

#[inline(always)]
pub fn get(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    win: &Window,
) -> Result<()> {
    let origin = origin_datatype.buffer(origin_addr, origin_count)?;
    if origin_count == target_count
        && std::ptr::eq(origin_datatype, target_datatype)
        && let Some(bytes) = plain_bytes(&origin)
        && let Some(offset) = win.plain_offset(target_rank, target_disp, bytes.len())
    {
        return win.get_bytes(bytes, target_rank as usize, offset);
    }
    get_any(origin, target_rank, target_disp, target_count, target_datatype, win)
}

#[inline(always)]
pub fn rput(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    win: &Rc<Window>,
) -> Result<RequestId> {
    put(
        origin_addr,
        origin_count,
        origin_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        win,
    )?;
    win.request(target_rank)
}

#[inline(always)]
pub fn rget(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    win: &Rc<Window>,
) -> Result<RequestId> {
    get(
        origin_addr,
        origin_count,
        origin_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        win,
    )?;
    win.request(target_rank)
}

#[inline(never)]
fn put_any(
    origin: Buffer<'_>,
    rank: i32,
    displacement: i64,
    count: i64,
    datatype: &Datatype,
    win: &Window,
) -> Result<()> {
    let target = win.target(rank, displacement, count, datatype)?;
    if win.rank(rank)?.is_some() {
        check_fit("origin", origin.size(), "target", target.map_or(0, |target| target.size()))?;
    }
    let Some(target) = target.filter(|_| origin.size() > 0) else { return Ok(()) };
    match origin.contiguous().zip(dense_offset(&target)) {
        Some((bytes, offset)) => win.put_bytes(bytes, target.rank, offset),
        None => win.put(&origin, &target),
    }
}

#[inline(never)]
fn get_any(
    origin: BufferMut<'_>,
    rank: i32,
    displacement: i64,
    count: i64,
    datatype: &Datatype,
    win: &Window,
) -> Result<()> {
    let Some(target) = win.target(rank, displacement, count, datatype)? else { return Ok(()) };
    check_fit("target", target.size(), "origin", origin.size())?;
    match origin.contiguous().zip(dense_offset(&target)) {
        Some((bytes, offset)) => win.get_bytes(bytes.slice(0..target.size()), target.rank, offset),
        None => win.get(&origin, &target),
    }
}

/// The data of a buffer, if it is one run that starts at the buffer's address.
#[inline(always)]
pub(crate) fn plain_bytes<'a>(buffer: &BufferMut<'a>) -> Option<SpanMut<'a>> {
    buffer.contiguous().filter(|bytes| bytes.address() == buffer.address())
}

/// Where the target's data starts, if it is one run.
fn dense_offset(target: &Target<'_>) -> Option<usize> {
    let layout = &target.datatype.layout;
    layout.is_dense.then(|| target.offset.wrapping_add_signed(layout.true_lower_bound))
}

pub(crate) fn check_fit(source: &str, size: usize, destination: &str, room: usize) -> Result<()> {
    if size > room {
        fail!(TRUNCATE, "the {source} has {size} bytes of data, but the {destination} only {room}");
    }
    Ok(())
}
