//! An operation in the library, with all that must live until it is done.
//!
//! | Stage | Who passes the handle to MPI | Who may touch the buffers |
//! |---|---|---|
//! | `Held` | Whoever holds the lock | The library |
//! | `Watched` | The reactor | The library |
//! | `Done` | Whoever holds the lock, if it is persistent | Its request, or else whoever adopted it |

use std::ffi::c_int;
use std::mem;
use std::ptr::NonNull;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::Waker;

use super::payload::Payload;
use super::reactor::{Mailbox, Notice};
use crate::error::{Error, Result, check, error};
use crate::fault::MPIX_ERR_PROC_FAILED_PENDING;
use crate::instance::Instance;
use crate::raw::*;
use crate::reduction::Registered;
use crate::{Status, job, lock, status};

pub(crate) struct Flight {
    pub role: Role,
    /// The size of an element, if it is a receive.
    receives: Option<usize>,
    state: Mutex<State>,
    /// Signalled when the reactor makes it done.
    finished: Condvar,
    _closure: Option<Registered>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Owned,
    Scoped,
    Persistent,
}

struct State {
    request: MPI_Request,
    stage: Stage,
    payload: Option<Payload>,
    wants_cancel: bool,
    /// Its request has been dropped, and has not taken the outcome.
    is_abandoned: bool,
}

enum Stage {
    Held,
    Watched(Waker, Arc<Mailbox>),
    Done(Completion),
}

/// It has a status if it is a receive that was not cancelled.
pub(crate) type Completion = Result<Option<Status>>;

impl Flight {
    /// # Safety
    ///
    /// `request` is new, and uses no memory but the payload's. Until it is done, the flight must
    /// be kept or leaked, and MPI must go on. It must not be dropped after MPI has ended.
    pub unsafe fn new(
        request: MPI_Request,
        role: Role,
        receives: Option<usize>,
        payload: Payload,
        closure: Option<Registered>,
    ) -> Arc<Self> {
        let stage = if role == Role::Persistent { Stage::Done(Ok(None)) } else { Stage::Held };
        let state = Mutex::new(State::new(request, stage, Some(payload)));
        Arc::new(Self { role, receives, state, finished: Condvar::new(), _closure: closure })
    }

    pub fn failed(error: Error) -> Arc<Self> {
        let state = Mutex::new(State::new(MPI_REQUEST_NULL, Stage::Done(Err(error)), None));
        let (role, finished) = (Role::Owned, Condvar::new());
        Arc::new(Self { role, receives: None, state, finished, _closure: None })
    }

    pub fn wait(&self) -> Completion {
        let mut state = lock(&self.state);
        loop {
            match &state.stage {
                Stage::Done(completion) => return completion.clone(),
                Stage::Watched(..) => {
                    state = self.finished.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
                Stage::Held => {
                    let mut raw = MPI_Status::default();
                    // SAFETY: the handle is alive, and the lock is held.
                    let code = unsafe { MPI_Wait(&mut state.request, &mut raw) };
                    self.conclude(&mut state, code, raw);
                }
            }
        }
    }

    pub fn is_done(&self) -> bool {
        self.test(&mut lock(&self.state))
    }

    /// Whether it is done. If not, the waker is woken when it is.
    pub fn poll(self: &Arc<Self>, waker: &Waker, instance: &Instance) -> bool {
        let waker = waker.clone();
        let mut state = lock(&self.state);
        if self.test(&mut state) {
            return true;
        }
        if !threads::are_free() {
            // No other thread may wait, so the task must look again.
            drop(state);
            waker.wake();
            return false;
        }
        let reactor = instance.reactor().mailbox();
        let earlier = mem::replace(&mut state.stage, Stage::Watched(waker, Arc::clone(reactor)));
        if matches!(earlier, Stage::Held) {
            reactor.notify(Notice::Watch(Arc::clone(self), state.request));
        }
        // Dropping the earlier waker runs the executor's code.
        drop(state);
        false
    }

    /// Waits until one is done, and gives its index. It gives up if the reactor has one of them.
    pub fn wait_any(flights: &[&Self]) -> Option<usize> {
        let mut states: Vec<_> = flights.iter().map(|flight| lock(&flight.state)).collect();
        if !states.iter().all(|state| matches!(state.stage, Stage::Held)) {
            return states.iter().position(|state| matches!(state.stage, Stage::Done(_)));
        }
        let mut requests: Vec<_> = states.iter().map(|state| state.request).collect();
        let (len, mut index, mut raw) =
            (requests.len().try_into().ok()?, -1, MPI_Status::default());
        // SAFETY: the handles are alive, and their locks are held.
        let code = unsafe { MPI_Waitany(len, requests.as_mut_ptr(), &mut index, &mut raw) };
        let Some(index) = usize::try_from(index).ok().filter(|&index| index < requests.len())
        else {
            lost_track(code)
        };
        states[index].request = requests[index];
        flights[index].conclude(&mut states[index], code, raw);
        Some(index)
    }

    /// Asks a receive not to match. It must still be waited for.
    pub fn cancel(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        if self.receives.is_none() || mem::replace(&mut state.wants_cancel, true) {
            return;
        }
        match &state.stage {
            // SAFETY: the handle is alive, and the lock is held.
            Stage::Held => _ = unsafe { MPI_Cancel(&mut state.request) },
            Stage::Watched(_, reactor) => reactor.notify(Notice::Cancel(Arc::clone(self))),
            Stage::Done(_) => {}
        }
    }

    /// Starts a persistent request that is done.
    ///
    /// # Safety
    ///
    /// Its buffers are where they were, and are left alone until it is done again.
    pub unsafe fn restart(&self) -> Result<()> {
        let mut state = lock(&self.state);
        if state.request == MPI_REQUEST_NULL {
            return Err(error!(Other, "the library freed the persistent request when it failed"));
        }
        // SAFETY: the handle is alive and inactive, and the caller answers for the buffers.
        check(unsafe { MPI_Start(&mut state.request) })?;
        (state.stage, state.wants_cancel) = (Stage::Held, false);
        Ok(())
    }

    pub fn payload_address(&self) -> Option<NonNull<()>> {
        lock(&self.state).payload.as_ref().map(Payload::address)
    }

    /// Gives the buffers, if the library is done with them.
    pub fn take_payload(&self) -> Option<Payload> {
        lock(&self.state).take_payload()
    }

    /// Notes that its request is gone. Gives the buffers, if the library is done with them.
    pub fn abandon(&self) -> Option<Payload> {
        let mut state = lock(&self.state);
        state.is_abandoned = true;
        state.take_payload()
    }

    /// Waits. If its request has been dropped, this drops the buffers and gives the outcome.
    pub fn finish_abandoned(&self) -> Result<()> {
        let completion = self.wait();
        if !lock(&self.state).is_abandoned {
            return Ok(());
        }
        drop(self.take_payload());
        completion.map(drop)
    }

    fn test(&self, state: &mut State) -> bool {
        if matches!(state.stage, Stage::Held) {
            let (mut is_done, mut raw) = (0, MPI_Status::default());
            // SAFETY: the handle is alive, and the lock is held.
            let code = unsafe { MPI_Test(&mut state.request, &mut is_done, &mut raw) };
            if is_done != 0 || code != MPI_SUCCESS {
                self.conclude(state, code, raw);
            }
        }
        matches!(state.stage, Stage::Done(_))
    }

    /// Takes what a wait has given. Returns the stage that it was in.
    fn conclude(&self, state: &mut State, code: c_int, raw: MPI_Status) -> Stage {
        let raw = check(code).map_or_else(|error| self.settle(state, error), |()| Ok(raw));
        let completion = raw.and_then(|raw| match self.receives {
            Some(_) if state.wants_cancel && status::is_cancelled(&raw)? => Ok(None),
            Some(size) => Status::read(&raw, size).map(Some),
            None => Ok(None),
        });
        mem::replace(&mut state.stage, Stage::Done(completion))
    }

    /// Makes sure that a request which has failed is over.
    #[cold]
    fn settle(&self, state: &mut State, error: Error) -> Result<MPI_Status> {
        // A receive from any rank stays posted when a possible sender dies.
        if error.class() == Some(MPIX_ERR_PROC_FAILED_PENDING) {
            let mut raw = MPI_Status::default();
            // SAFETY: the handle is still alive, and the lock is held.
            let code = unsafe {
                MPI_Cancel(&mut state.request);
                MPI_Wait(&mut state.request, &mut raw)
            };
            if code != MPI_SUCCESS {
                lost_track(code);
            }
            return if status::is_cancelled(&raw)? { Err(error) } else { Ok(raw) };
        }
        if self.role != Role::Persistent && state.request != MPI_REQUEST_NULL {
            job::fail(&error!(Other, "a request has failed, but still holds its buffers: {error}"));
        }
        Err(error)
    }
}

/// What the reactor does to those that it watches, between its waits.
impl Flight {
    /// # Safety
    ///
    /// A wait for this request has just given this handle, code and status.
    pub(super) unsafe fn complete(&self, request: MPI_Request, code: c_int, raw: MPI_Status) {
        let mut state = lock(&self.state);
        state.request = request;
        let earlier = self.conclude(&mut state, code, raw);
        drop(state);
        self.finished.notify_all();
        if let Stage::Watched(waker, _) = earlier {
            waker.wake();
        }
    }

    /// # Safety
    ///
    /// This is the reactor's thread.
    pub(super) unsafe fn cancel_watched(&self) {
        let mut state = lock(&self.state);
        // It may have completed, and even have started again, since the notice was sent.
        if state.wants_cancel && matches!(state.stage, Stage::Watched(..)) {
            // SAFETY: the handle is alive, and no wait has it now.
            unsafe { MPI_Cancel(&mut state.request) };
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        if !matches!(state.stage, Stage::Done(_)) {
            job::fail(&error!(Other, "a request was lost while the library has its buffers"));
        }
        if state.request != MPI_REQUEST_NULL {
            // SAFETY: it is an inactive persistent request, and MPI is still running.
            unsafe { MPI_Request_free(&mut state.request) };
        }
    }
}

impl State {
    fn new(request: MPI_Request, stage: Stage, payload: Option<Payload>) -> Self {
        Self { request, stage, payload, wants_cancel: false, is_abandoned: false }
    }

    fn take_payload(&mut self) -> Option<Payload> {
        if matches!(self.stage, Stage::Done(_)) { self.payload.take() } else { None }
    }
}

/// Ends the job after a wait that did not say which buffers the library still uses.
pub(super) fn lost_track(code: c_int) -> ! {
    let cause = check(code).err().map_or("no error".into(), |error| error.to_string());
    job::fail(&error!(Other, "a wait has ended without completing a request: {cause}"))
}

/// Flights that somebody must wait for in the end.
#[derive(Default)]
pub(crate) struct Unfinished {
    flights: Vec<Arc<Flight>>,
    /// The length at which they are next looked at, which doubles so that the cost is linear.
    limit: usize,
}

impl Unfinished {
    /// Gives back some that are done, and that nothing else refers to.
    pub fn add(&mut self, flight: Arc<Flight>) -> Vec<Arc<Flight>> {
        let mut finished = Vec::new();
        if self.flights.len() >= self.limit {
            let is_over = |it: &mut Arc<Flight>| Arc::strong_count(it) == 1 && it.is_done();
            finished.extend(self.flights.extract_if(.., is_over));
            self.limit = 2 * self.flights.len() + 2;
        }
        self.flights.push(flight);
        finished
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Flight>> {
        self.flights.iter()
    }

    pub fn pop(&mut self) -> Option<Arc<Flight>> {
        self.flights.pop()
    }
}
