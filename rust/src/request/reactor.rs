//! A thread that waits in MPI for the requests that are being awaited, and wakes their tasks.
//!
//! It starts when a request is first found pending. A generalised request, the *bell*, is in each
//! of its waits, so that another thread can end the wait to give it more.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::{mem, ptr};

use super::flight::{Flight, lost_track};
use crate::error::{error, output};
use crate::raw::*;
use crate::{job, lock};

pub(crate) struct Reactor {
    mailbox: Arc<Mailbox>,
    thread: Option<JoinHandle<()>>,
}

pub(crate) enum Notice {
    Watch(Arc<Flight>, MPI_Request),
    Cancel(Arc<Flight>),
    Stop,
}

#[derive(Default)]
pub(crate) struct Mailbox {
    inbox: Mutex<Inbox>,
    /// Wakes the thread while it watches nothing, and so is outside MPI.
    noticed: Condvar,
}

#[derive(Default)]
struct Inbox {
    notices: Vec<Notice>,
    /// The bell, until somebody rings it.
    bell: Option<MPI_Request>,
}

impl Reactor {
    pub fn start() -> Self {
        let mailbox = Arc::<Mailbox>::default();
        let own = Arc::clone(&mailbox);
        let thread = thread::Builder::new().name("mpi-reactor".into()).spawn(move || watch(&own));
        let refuse =
            |cause| job::fail(&error!(Other, "cannot start a thread for futures: {cause}"));
        Self { mailbox, thread: Some(thread.unwrap_or_else(refuse)) }
    }

    pub fn mailbox(&self) -> &Arc<Mailbox> {
        &self.mailbox
    }

    pub fn is_current_thread(&self) -> bool {
        self.thread.as_ref().is_some_and(|it| it.thread().id() == thread::current().id())
    }
}

/// Everything that it watched is done by now.
impl Drop for Reactor {
    fn drop(&mut self) {
        self.mailbox.notify(Notice::Stop);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Mailbox {
    pub fn notify(&self, notice: Notice) {
        let mut inbox = lock(&self.inbox);
        inbox.notices.push(notice);
        inbox.ring();
        drop(inbox);
        self.noticed.notify_one();
    }
}

impl Inbox {
    fn ring(&mut self) {
        if let Some(bell) = self.bell.take() {
            // SAFETY: it is a generalised request, which lives until it has been completed.
            unsafe { MPI_Grequest_complete(bell) };
        }
    }
}

fn watch(mailbox: &Mailbox) {
    let _guard = job::EndOnPanic;
    let mut list = WatchList { requests: vec![MPI_REQUEST_NULL], ..WatchList::default() };
    loop {
        let is_idle = |inbox: &mut Inbox| list.flights.is_empty() && inbox.notices.is_empty();
        let inbox = mailbox.noticed.wait_while(lock(&mailbox.inbox), is_idle);
        let mut inbox = inbox.unwrap_or_else(PoisonError::into_inner);
        if list.requests[0] == MPI_REQUEST_NULL {
            list.requests[0] = new_bell();
            inbox.bell = Some(list.requests[0]);
        }
        let notices = mem::take(&mut inbox.notices);
        drop(inbox);

        for notice in notices {
            match notice {
                Notice::Watch(flight, request) => {
                    list.flights.push(flight);
                    list.requests.push(request);
                }
                // SAFETY: this is the reactor's thread.
                Notice::Cancel(flight) => unsafe { flight.cancel_watched() },
                Notice::Stop => {
                    lock(&mailbox.inbox).ring();
                    // SAFETY: the bell is alive, and has been rung.
                    unsafe { MPI_Wait(&mut list.requests[0], MPI_STATUS_IGNORE) };
                    return;
                }
            }
        }
        if !list.flights.is_empty() {
            list.wait();
        }
    }
}

#[derive(Default)]
struct WatchList {
    /// The bell, and then the request of each flight.
    requests: Vec<MPI_Request>,
    flights: Vec<Arc<Flight>>,
    indices: Vec<c_int>,
    statuses: Vec<MPI_Status>,
}

impl WatchList {
    fn wait(&mut self) {
        let (len, mut count) = (self.requests.len(), 0);
        self.indices.resize(len, 0);
        self.statuses.resize(len, MPI_Status::default());
        let (indices, statuses) = (self.indices.as_mut_ptr(), self.statuses.as_mut_ptr());
        // SAFETY: the handles are alive and this thread's, and each list has a place for each.
        let code = unsafe {
            MPI_Waitsome(len as c_int, self.requests.as_mut_ptr(), &mut count, indices, statuses)
        };
        // SAFETY: the library made the code.
        let class = || output(|class| unsafe { MPI_Error_class(code, class) }).ok();
        if count < 0 || (code != MPI_SUCCESS && class() != Some(MPI_ERR_IN_STATUS)) {
            lost_track(code);
        }
        let done = self.indices.iter().zip(&self.statuses).take(count as usize);
        let mut done: Vec<_> = done.map(|(&index, &raw)| (index as usize, raw)).collect();
        // Removing one moves only a later one.
        done.sort_unstable_by_key(|&(index, _)| std::cmp::Reverse(index));
        for (index, raw) in done.into_iter().filter(|&(index, _)| index > 0) {
            let own_code = if code == MPI_SUCCESS { code } else { raw.MPI_ERROR };
            let request = self.requests.swap_remove(index);
            // SAFETY: these are what the wait gave for this flight.
            unsafe { self.flights.swap_remove(index - 1).complete(request, own_code, raw) };
        }
    }
}

fn new_bell() -> MPI_Request {
    extern "C" fn query(_: *mut c_void, _: *mut MPI_Status) -> c_int {
        MPI_SUCCESS
    }
    extern "C" fn free(_: *mut c_void) -> c_int {
        MPI_SUCCESS
    }
    extern "C" fn cancel(_: *mut c_void, _: c_int) -> c_int {
        MPI_SUCCESS
    }
    // SAFETY: MPI runs for as long as the reactor does, and the functions do nothing.
    let bell = output(|bell| unsafe {
        MPI_Grequest_start(Some(query), Some(free), Some(cancel), ptr::null_mut(), bell)
    });
    bell.unwrap_or_else(|error| job::fail(&error))
}
