//! Waiting for one request and testing it.
//!
//! The wait, test and get-status forms differ only in how long they look, and in whether they
//! [`finish`] a request that is done or [`peek`] at it.

use tessera_arguments::constants::REQUEST_NULL;
use tessera_arguments::{Id, RequestId, Status};
use tessera_engine::{Cursor, Request};
use tessera_sdk::{Error, Result, error};

/// What is done with a request that is [due](Request::is_due).
pub(super) type Conclude = fn(&'static Request, &mut RequestId, &mut Status) -> Result<()>;

#[inline(always)]
pub(super) fn finish(
    request: &'static Request,
    handle: &mut RequestId,
    status: &mut Status,
) -> Result<()> {
    if request.is_done() { request.finish(handle, status) } else { Err(stall_of(request, status)) }
}

pub(super) fn peek(
    request: &'static Request,
    _: &mut RequestId,
    status: &mut Status,
) -> Result<()> {
    if request.is_done() { request.peek(status) } else { Err(stall_of(request, status)) }
}

/// The error of a request that a call leaves pending.
#[cold]
#[inline(never)]
fn stall_of(request: &Request, status: &mut Status) -> Error {
    *status = Status::EMPTY;
    request.blame();
    request.stall().unwrap_or_else(|| error!(PENDING, "the request has not completed"))
}

/// The request of a handle, unless that is null or inactive.
#[inline(always)]
pub(super) fn active(cursor: &mut Cursor, handle: RequestId) -> Result<Option<&'static Request>> {
    if handle.is_null() {
        return Ok(None);
    }
    Ok(Some(cursor.lookup(handle)?).filter(|request| request.is_active()))
}

#[inline(always)]
pub fn wait(handle: &mut RequestId, status: &mut Status) -> Result<()> {
    let cursor = &mut Cursor::new();
    wait_for(active(cursor, *handle)?, handle, status)
}

#[inline(always)]
pub(super) fn wait_for(
    request: Option<&'static Request>,
    handle: &mut RequestId,
    status: &mut Status,
) -> Result<()> {
    let Some(request) = request else {
        *status = Status::EMPTY;
        return Ok(());
    };
    if !request.is_done() {
        request.worker().wait_until(|| request.is_due());
    }
    finish(request, handle, status)
}

#[inline]
pub fn test(handle: &mut RequestId, flag: &mut bool, status: &mut Status) -> Result<()> {
    test_one(handle, flag, status, finish)
}

#[inline]
pub fn request_get_status(
    mut handle: RequestId,
    flag: &mut bool,
    status: &mut Status,
) -> Result<()> {
    test_one(&mut handle, flag, status, peek)
}

#[inline(always)]
fn test_one(
    handle: &mut RequestId,
    flag: &mut bool,
    status: &mut Status,
    conclude: Conclude,
) -> Result<()> {
    let cursor = &mut Cursor::new();
    let Some(request) = active(cursor, *handle)? else {
        (*flag, *status) = (true, Status::EMPTY);
        return Ok(());
    };
    let is_due = request.worker().poll_for(|| request.is_due().then_some(())).is_some();
    *flag = request.is_done();
    if is_due { conclude(request, handle, status) } else { Ok(()) }
}

#[inline]
pub fn cancel(handle: RequestId) -> Result<()> {
    let cursor = &mut Cursor::new();
    let request = cursor.lookup(handle)?;
    request.cancel().inspect_err(|_| request.blame())
}

#[inline]
pub fn request_free(handle: &mut RequestId) -> Result<()> {
    let cursor = &mut Cursor::new();
    let request = cursor.lookup(*handle)?;
    request.free().inspect_err(|_| request.blame())?;
    *handle = REQUEST_NULL;
    Ok(())
}
