//! Waiting for several requests and testing them. They may belong to different workers.

use tessera_arguments::constants::{SUCCESS, UNDEFINED};
use tessera_arguments::{RequestId, RequestSlot, Status};
use tessera_engine::{Cursor, Request, Worker, WorkerRef, faults};
use tessera_sdk::{Error, ErrorClass, Result, error};

use crate::messaging::completion::{Conclude, active, finish, peek, wait_for};

/// The handles from the first that is not null on, and the worker of that one, which the call waits in.
struct Live<'a, S> {
    home: &'static Worker,
    handles: &'a [S],
    skipped: usize,
}

enum Found {
    Done(usize),
    NoneActive,
}

impl<'a, S: RequestSlot> Live<'a, S> {
    /// Enters that worker, unless all handles are null.
    #[inline(always)]
    fn enter(cursor: &mut Cursor, handles: &'a [S]) -> Result<Option<Self>> {
        let Some(skipped) = handles.iter().position(|handle| !handle.is_null()) else {
            return Ok(None);
        };
        let home = cursor.lookup(handles[skipped].get())?.worker();
        Ok(Some(Self { home, handles: &handles[skipped..], skipped }))
    }

    /// Whether a request is due, unless it is null or inactive.
    #[inline(always)]
    fn is_due(&self, handle: &S) -> Result<Option<bool>> {
        if handle.is_null() { Ok(None) } else { is_due(self.home, handle.get()) }
    }

    /// Returns nothing while every active request is pending.
    #[inline(always)]
    fn first_due(&self) -> Result<Option<Found>> {
        let mut found = Some(Found::NoneActive);
        for (position, handle) in self.handles.iter().enumerate() {
            match self.is_due(handle)? {
                Some(true) => return Ok(Some(Found::Done(self.skipped + position))),
                Some(false) => found = None,
                None => {}
            }
        }
        Ok(found)
    }

    #[inline(always)]
    fn wait_for_any(&self) -> Result<Found> {
        let (home, look) = (self.home, || self.first_due().transpose());
        let is_here = |handle: &S| {
            handle.is_null()
                || Request::worker_of(handle.get()).is_ok_and(|it| it == home.reference())
        };
        look().unwrap_or_else(|| {
            match WorkerRef::is_the_only_one() || self.handles.iter().all(is_here) {
                true => home.wait_to_find(look),
                false => home.wait_across_workers(look),
            }
        })
    }

    /// The others may never complete once one has failed for a death, so they are then left pending.
    fn wait_for_all_or_a_fault(&self) -> Result<()> {
        let mut rest = self.handles;
        let is_struck = |handle: &S| {
            let (is_null, handle) = (handle.is_null(), handle.get());
            let ask = |worker: &Worker| {
                Request::find(worker, handle).is_ok_and(|it| it.is_some_and(Request::is_struck))
            };
            !is_null && Request::worker_of(handle).is_ok_and(|it| self.home.serve(it, ask))
        };
        let mut look = || {
            while let [handle, later @ ..] = rest {
                if self.is_due(handle)? == Some(false) || is_struck(handle) {
                    let suspects = if faults::has_any_died() { rest } else { &rest[..1] };
                    return Ok(suspects.iter().any(is_struck).then_some(()));
                }
                rest = later;
            }
            Ok::<_, Error>(Some(()))
        };
        self.home.wait_across_workers(|| look().transpose())
    }
}

#[inline(always)]
fn is_due(home: &Worker, handle: RequestId) -> Result<Option<bool>> {
    match Request::find(home, handle)? {
        Some(request) => Ok(request.is_active().then(|| request.is_due())),
        None => is_due_elsewhere(home, handle),
    }
}

#[cold]
fn is_due_elsewhere(home: &Worker, handle: RequestId) -> Result<Option<bool>> {
    let (outcome, has_moved) = home.serve(Request::worker_of(handle)?, |worker| {
        let has_moved = matches!(is_due(worker, handle), Ok(Some(false))) && worker.own_round();
        (is_due(worker, handle), has_moved)
    });
    if has_moved {
        home.note_progress();
    }
    outcome
}

#[inline(always)]
pub fn waitany(handles: &[impl RequestSlot], index: &mut i32, status: &mut Status) -> Result<()> {
    let cursor = &mut Cursor::new();
    let found = match Live::enter(cursor, handles)? {
        Some(live) => live.wait_for_any()?,
        None => Found::NoneActive,
    };
    conclude_any(cursor, found, handles, index, status, finish)
}

#[inline(always)]
pub fn testany(
    handles: &[impl RequestSlot],
    index: &mut i32,
    flag: &mut bool,
    status: &mut Status,
) -> Result<()> {
    test_any(handles, index, flag, status, finish)
}

pub fn request_get_status_any(
    handles: &[impl RequestSlot],
    index: &mut i32,
    flag: &mut bool,
    status: &mut Status,
) -> Result<()> {
    test_any(handles, index, flag, status, peek)
}

#[inline(always)]
fn test_any(
    handles: &[impl RequestSlot],
    index: &mut i32,
    flag: &mut bool,
    status: &mut Status,
    conclude: Conclude,
) -> Result<()> {
    let cursor = &mut Cursor::new();
    let found = match Live::enter(cursor, handles)? {
        Some(live) => live.home.poll_for(|| live.first_due().transpose()).transpose()?,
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
    handles: &[impl RequestSlot],
    index: &mut i32,
    status: &mut Status,
    conclude: Conclude,
) -> Result<()> {
    let Found::Done(position) = found else {
        (*index, *status) = (UNDEFINED, Status::EMPTY);
        return Ok(());
    };
    *index = position as i32;
    handles[position].update(|handle| conclude(cursor.lookup(*handle)?, handle, status))
}

#[inline]
pub fn waitall(handles: &[impl RequestSlot], statuses: &mut [Status]) -> Result<()> {
    let cursor = &mut Cursor::new();
    if faults::is_tolerant() {
        return wait_for_all_or_a_fault(cursor, handles, statuses);
    }
    let mut outcomes = Outcomes::new(statuses);
    for slot in handles {
        let request = active(cursor, slot.get())?;
        outcomes.add(|status| slot.update(|handle| wait_for(request, handle, status)));
    }
    outcomes.into_result()
}

#[cold]
#[inline(never)]
fn wait_for_all_or_a_fault(
    cursor: &mut Cursor,
    handles: &[impl RequestSlot],
    statuses: &mut [Status],
) -> Result<()> {
    if let Some(live) = Live::enter(cursor, handles)? {
        live.wait_for_all_or_a_fault()?;
    }
    conclude_all(cursor, handles, &mut true, statuses, finish)
}

pub fn testall(
    handles: &[impl RequestSlot],
    flag: &mut bool,
    statuses: &mut [Status],
) -> Result<()> {
    test_all(handles, flag, statuses, finish)
}

pub fn request_get_status_all(
    handles: &[impl RequestSlot],
    flag: &mut bool,
    statuses: &mut [Status],
) -> Result<()> {
    test_all(handles, flag, statuses, peek)
}

#[inline(always)]
fn test_all<S: RequestSlot>(
    handles: &[S],
    flag: &mut bool,
    statuses: &mut [Status],
    conclude: Conclude,
) -> Result<()> {
    let cursor = &mut Cursor::new();
    let all_due = |live: &Live<'_, S>| -> Result<Option<()>> {
        let and = |so_far, handle| Ok(so_far & live.is_due(handle)?.unwrap_or(true));
        live.handles.iter().try_fold(true, and).map(|are_due| are_due.then_some(()))
    };
    *flag = match Live::enter(cursor, handles)? {
        Some(live) => live.home.poll_for(|| all_due(&live).transpose()).transpose()?.is_some(),
        None => true,
    };
    if *flag { conclude_all(cursor, handles, flag, statuses, conclude) } else { Ok(()) }
}

/// It clears `are_done` if a request has only stalled.
#[inline(always)]
fn conclude_all(
    cursor: &mut Cursor,
    handles: &[impl RequestSlot],
    are_done: &mut bool,
    statuses: &mut [Status],
    conclude: Conclude,
) -> Result<()> {
    let mut outcomes = Outcomes::new(statuses);
    for slot in handles {
        let request = active(cursor, slot.get())?;
        *are_done &= request.is_none_or(Request::is_done);
        outcomes.add(|status| match request {
            Some(request) => slot.update(|handle| conclude(request, handle, status)),
            None => wait_for(None, &mut slot.get(), status),
        });
    }
    outcomes.into_result()
}

pub fn waitsome<S: RequestSlot>(
    handles: &[S],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
) -> Result<()> {
    let wait = |live: &Live<'_, S>| {
        // Progress comes first, so that a request early in the list cannot starve the others.
        live.home.progress();
        live.wait_for_any().map(Some)
    };
    conclude_some(wait, handles, outcount, indices, statuses, finish)
}

pub fn testsome(
    handles: &[impl RequestSlot],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
) -> Result<()> {
    conclude_some(poll_and_look, handles, outcount, indices, statuses, finish)
}

pub fn request_get_status_some(
    handles: &[impl RequestSlot],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
) -> Result<()> {
    conclude_some(poll_and_look, handles, outcount, indices, statuses, peek)
}

fn poll_and_look(live: &Live<'_, impl RequestSlot>) -> Result<Option<Found>> {
    live.home.poll();
    live.first_due()
}

#[inline(always)]
fn conclude_some<S: RequestSlot>(
    find_first: impl FnOnce(&Live<'_, S>) -> Result<Option<Found>>,
    handles: &[S],
    outcount: &mut i32,
    indices: &mut [i32],
    statuses: &mut [Status],
    conclude: Conclude,
) -> Result<()> {
    let cursor = &mut Cursor::new();
    let first = match Live::enter(cursor, handles)? {
        Some(live) => find_first(&live)?,
        None => Some(Found::NoneActive),
    };
    let Some(Found::Done(first)) = first else {
        *outcount = if first.is_some() { UNDEFINED } else { 0 };
        return Ok(());
    };
    let mut outcomes = Outcomes::new(statuses);
    for (position, slot) in handles.iter().enumerate().skip(first) {
        if let Some(request) = active(cursor, slot.get())?.filter(|request| request.is_due()) {
            indices[outcomes.count] = position as i32;
            outcomes.add(|status| slot.update(|handle| conclude(request, handle, status)));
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
