//! Waiting for requests and testing them.
//!
//! The wait, test and get-status forms differ only in how long they look, and in whether they
//! [`finish`] a request that is done or [`peek`] at it. The requests of one call may belong to
//! different workers.

use tessera_arguments::constants::{REQUEST_NULL, SUCCESS, UNDEFINED};
use tessera_arguments::{Id, RequestId, Status};
use tessera_engine::{Cursor, Request, Worker, WorkerRef, faults};
use tessera_sdk::{Error, ErrorClass, Result, error};

/// What is done with a request that is [due](Request::is_due).
type Conclude = fn(&'static Request, &mut RequestId, &mut Status) -> Result<()>;

#[inline(always)]
fn finish(request: &'static Request, handle: &mut RequestId, status: &mut Status) -> Result<()> {
    if request.is_done() { request.finish(handle, status) } else { Err(stall_of(request, status)) }
}

fn peek(request: &'static Request, _: &mut RequestId, status: &mut Status) -> Result<()> {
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
fn active(cursor: &mut Cursor, handle: RequestId) -> Result<Option<&'static Request>> {
    if handle.is_null() {
        return Ok(None);
    }
    Ok(Some(cursor.lookup(handle)?).filter(|request| request.is_active()))
}

/// Enters the worker of the first request, which a call on several then waits in.
#[inline(always)]
fn enter_first(cursor: &mut Cursor, handles: &[RequestId]) -> Result<Option<&'static Worker>> {
    let first = handles.iter().find(|handle| !handle.is_null());
    first.map(|&handle| Ok(cursor.lookup(handle)?.worker())).transpose()
}

/// Whether a request is due, unless it is null or inactive.
#[inline(always)]
fn is_done(home: &Worker, handle: RequestId) -> Result<Option<bool>> {
    if handle.is_null() {
        return Ok(None);
    }
    match Request::find(home, handle)? {
        Some(request) => Ok(request.is_active().then(|| request.is_due())),
        None => is_done_elsewhere(home, handle),
    }
}

#[cold]
fn is_done_elsewhere(home: &Worker, handle: RequestId) -> Result<Option<bool>> {
    let (outcome, has_moved) = home.serve(Request::worker_of(handle)?, |worker| {
        let has_moved = matches!(is_done(worker, handle), Ok(Some(false))) && worker.own_round();
        (is_done(worker, handle), has_moved)
    });
    if has_moved {
        home.note_progress();
    }
    outcome
}

#[inline(always)]
pub fn wait(handle: &mut RequestId, status: &mut Status) -> Result<()> {
    let cursor = &mut Cursor::new();
    wait_for(active(cursor, *handle)?, handle, status)
}

#[inline(always)]
fn wait_for(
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

pub fn waitany(handles: &mut [RequestId], index: &mut i32, status: &mut Status) -> Result<()> {
    let cursor = &mut Cursor::new();
    let found = match enter_first(cursor, handles)? {
        Some(home) => wait_for_any(home, handles)?,
        None => Found::NoneActive,
    };
    conclude_any(cursor, found, handles, index, status, finish)
}

fn wait_for_any(home: &Worker, handles: &[RequestId]) -> Result<Found> {
    let look = || first_done(home, handles).transpose();
    let is_here = |&handle: &RequestId| {
        handle.is_null() || Request::worker_of(handle).is_ok_and(|it| it == home.reference())
    };
    match WorkerRef::is_the_only_one() || handles.iter().all(is_here) {
        true => home.wait_to_find(look),
        false => home.wait_across_workers(look),
    }
}

pub fn testany(
    handles: &mut [RequestId],
    index: &mut i32,
    flag: &mut bool,
    status: &mut Status,
) -> Result<()> {
    test_any(handles, index, flag, status, finish)
}

pub fn request_get_status_any(
    handles: &[RequestId],
    index: &mut i32,
    flag: &mut bool,
    status: &mut Status,
) -> Result<()> {
    test_any(&mut handles.to_vec(), index, flag, status, peek)
}

#[inline(always)]
fn test_any(
    handles: &mut [RequestId],
    index: &mut i32,
    flag: &mut bool,
    status: &mut Status,
    conclude: Conclude,
) -> Result<()> {
    let cursor = &mut Cursor::new();
    let found = match enter_first(cursor, handles)? {
        Some(home) => home.poll_for(|| first_done(home, handles).transpose()).transpose()?,
        None => Some(Found::NoneActive),
    };
    (*index, *flag) = (UNDEFINED, found.is_some());
    let Some(found) = found else { return Ok(()) };
    conclude_any(cursor, found, handles, index, status, conclude)
        .inspect_err(|error| *flag = error.class() != ErrorClass::PROC_FAILED_PENDING)
}

#[inline(always)]
fn conclude_any(
    cursor: &mut Cursor,
    found: Found,
    handles: &mut [RequestId],
    index: &mut i32,
    status: &mut Status,
    conclude: Conclude,
) -> Result<()> {
    let Found::Done(position) = found else {
        (*index, *status) = (UNDEFINED, Status::EMPTY);
        return Ok(());
    };
    *index = position as i32;
    conclude(cursor.lookup(handles[position])?, &mut handles[position], status)
}

enum Found {
    Done(usize),
    NoneActive,
}

/// Returns nothing while every active request is pending.
#[inline(always)]
fn first_done(home: &Worker, handles: &[RequestId]) -> Result<Option<Found>> {
    let mut found = Some(Found::NoneActive);
    for (position, &handle) in handles.iter().enumerate() {
        match is_done(home, handle)? {
            Some(true) => return Ok(Some(Found::Done(position))),
            Some(false) => found = None,
            None => {}
        }
    }
    Ok(found)
}

#[inline]
pub fn waitall(handles: &mut [RequestId], statuses: &mut [Status]) -> Result<()> {
    let (cursor, mut outcomes) = (&mut Cursor::new(), Outcomes::new(statuses));
    if faults::is_tolerant() {
        return wait_for_all_or_a_fault(cursor, handles, outcomes);
    }
    for handle in handles {
        let request = active(cursor, *handle)?;
        outcomes.add(|status| wait_for(request, handle, status));
    }
    outcomes.into_result()
}

/// The others may never complete once one has failed for a death, so they are then left pending.
#[cold]
#[inline(never)]
fn wait_for_all_or_a_fault(
    cursor: &mut Cursor,
    handles: &mut [RequestId],
    mut outcomes: Outcomes<'_>,
) -> Result<()> {
    if let Some(home) = enter_first(cursor, handles)? {
        let mut first_pending = 0;
        let is_struck = |&handle: &RequestId| {
            let ask = |worker: &Worker| {
                Request::find(worker, handle).is_ok_and(|it| it.is_some_and(Request::is_struck))
            };
            !handle.is_null() && Request::worker_of(handle).is_ok_and(|it| home.serve(it, ask))
        };
        let mut look = || {
            while let Some(&handle) = handles.get(first_pending) {
                if is_done(home, handle)? == Some(false) || is_struck(&handle) {
                    let rest =
                        if faults::has_any_died() { &handles[first_pending..] } else { &[handle] };
                    return Ok(rest.iter().any(is_struck).then_some(()));
                }
                first_pending += 1;
            }
            Ok::<_, Error>(Some(()))
        };
        home.wait_across_workers(|| look().transpose())?;
    }
    for handle in handles {
        let request = active(cursor, *handle)?;
        outcomes.add(|status| match request {
            Some(request) => finish(request, handle, status),
            None => wait_for(None, handle, status),
        });
    }
    outcomes.into_result()
}

pub fn testall(handles: &mut [RequestId], flag: &mut bool, statuses: &mut [Status]) -> Result<()> {
    test_all(handles, flag, statuses, finish)
}

pub fn request_get_status_all(
    handles: &[RequestId],
    flag: &mut bool,
    statuses: &mut [Status],
) -> Result<()> {
    test_all(&mut handles.to_vec(), flag, statuses, peek)
}

fn test_all(
    handles: &mut [RequestId],
    flag: &mut bool,
    statuses: &mut [Status],
    conclude: Conclude,
) -> Result<()> {
    let cursor = &mut Cursor::new();
    let all_done = |home| -> Result<Option<()>> {
        let and = |so_far, &handle| Ok(so_far & is_done(home, handle)?.unwrap_or(true));
        handles.iter().try_fold(true, and).map(|are_done| are_done.then_some(()))
    };
    *flag = match enter_first(cursor, handles)? {
        Some(home) => home.poll_for(|| all_done(home).transpose()).transpose()?.is_some(),
        None => true,
    };
    if !*flag {
        return Ok(());
    }
    let mut outcomes = Outcomes::new(statuses);
    for handle in handles {
        let request = active(cursor, *handle)?;
        *flag &= request.is_none_or(Request::is_done);
        outcomes.add(|status| match request {
            Some(request) => conclude(request, handle, status),
            None => wait_for(None, handle, status),
        });
    }
    outcomes.into_result()
}

pub fn waitsome(
    handles: &mut [RequestId],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
) -> Result<()> {
    let wait = |home: &Worker, handles: &[_]| {
        // Progress comes first, so that a request early in the list cannot starve the others.
        home.progress();
        wait_for_any(home, handles).map(Some)
    };
    conclude_some(wait, handles, outcount, indices, statuses, finish)
}

pub fn testsome(
    handles: &mut [RequestId],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
) -> Result<()> {
    conclude_some(poll_and_look, handles, outcount, indices, statuses, finish)
}

pub fn request_get_status_some(
    handles: &[RequestId],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
) -> Result<()> {
    conclude_some(poll_and_look, &mut handles.to_vec(), outcount, indices, statuses, peek)
}

fn poll_and_look(home: &Worker, handles: &[RequestId]) -> Result<Option<Found>> {
    home.poll();
    first_done(home, handles)
}

fn conclude_some(
    find_first: impl FnOnce(&Worker, &[RequestId]) -> Result<Option<Found>>,
    handles: &mut [RequestId],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
    conclude: Conclude,
) -> Result<()> {
    let cursor = &mut Cursor::new();
    let first = match enter_first(cursor, handles)? {
        Some(home) => find_first(home, handles)?,
        None => Some(Found::NoneActive),
    };
    let Some(Found::Done(first)) = first else {
        *outcount = if first.is_some() { UNDEFINED } else { 0 };
        return Ok(());
    };
    let mut outcomes = Outcomes::new(statuses);
    for (position, handle) in handles.iter_mut().enumerate().skip(first) {
        if let Some(request) = active(cursor, *handle)?.filter(|request| request.is_due()) {
            indices[outcomes.count] = position as i32;
            outcomes.add(|status| conclude(request, handle, status));
            *outcount = outcomes.count as i32;
        }
    }
    outcomes.into_result()
}

/// The statuses of several requests. Each gets its error field even if none fails, since programs
/// read it.
struct Outcomes<'a> {
    statuses: &'a mut [Status],
    count: usize,
    first_error: Option<Error>,
}

impl<'a> Outcomes<'a> {
    #[inline(always)]
    fn new(statuses: &'a mut [Status]) -> Self {
        Self { statuses, count: 0, first_error: None }
    }

    #[inline(always)]
    fn add(&mut self, conclude: impl FnOnce(&mut Status) -> Result<()>) {
        let mut status = Status::BLANK;
        let result = conclude(&mut status);
        status.error = Some(result.as_ref().map_or_else(|error| error.class().0, |()| SUCCESS));
        if let Err(error) = result {
            self.first_error.take_if(|first| first.class() == ErrorClass::PENDING);
            self.first_error.get_or_insert(error);
        }
        if let Some(place) = self.statuses.get_mut(self.count) {
            *place = status;
        }
        self.count += 1;
    }

    #[inline(always)]
    fn into_result(self) -> Result<()> {
        self.first_error.map_or(Ok(()), |error| Err(error!(IN_STATUS, "a request failed: {error}")))
    }
}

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
