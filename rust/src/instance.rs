//! One start of MPI, which every handle that comes from it keeps alive.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, OnceLock};
use std::{mem, thread};

use crate::error::{Result, check};
use crate::raw::*;
use crate::request::{Flight, Reactor, Unfinished};
use crate::{job, lock};

pub(crate) struct Instance {
    model: Model,
    /// The requests that were dropped before they were done.
    orphans: Mutex<Unfinished>,
    /// Each instance has its own, since one wait may not mix the requests of two.
    reactor: OnceLock<Reactor>,
}

#[derive(Clone, Copy)]
pub(crate) enum Model {
    World,
    Session(MPI_Session),
    /// Other code has started MPI, and will end it.
    Foreign,
}

impl Instance {
    /// # Safety
    ///
    /// MPI has been started in that way, and nothing else ends it while the instance lives.
    pub unsafe fn new(model: Model) -> Arc<Self> {
        Arc::new(Self { model, orphans: Mutex::default(), reactor: OnceLock::new() })
    }

    pub fn reactor(&self) -> &Reactor {
        self.reactor.get_or_init(Reactor::start)
    }

    /// Keeps a dropped request's buffers until the library is done with them.
    pub fn adopt(&self, flight: Arc<Flight>) {
        let finished = lock(&self.orphans).add(flight);
        finished.into_iter().for_each(|orphan| report(&orphan));
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        job::end_if_panicking();
        let (model, reactor) = (self.model, self.reactor.take());
        let mut orphans = mem::take(&mut *lock(&self.orphans));
        let is_on_reactor = reactor.as_ref().is_some_and(Reactor::is_current_thread);
        let end = move || {
            while let Some(orphan) = orphans.pop() {
                report(&orphan);
            }
            drop(reactor);
            if let Err(error) = finalize(model) {
                job::fail(&error);
            }
        };
        // A waker may drop a task with the last handle, and the reactor cannot wait for itself.
        if is_on_reactor { drop(thread::spawn(end)) } else { end() }
    }
}

fn report(orphan: &Flight) {
    if let Err(error) = orphan.finish_abandoned() {
        job::say(format_args!("a request failed after it was dropped: {error}"));
    }
}

fn finalize(model: Model) -> Result<()> {
    // SAFETY: no handle or request of the instance is left.
    unsafe {
        match model {
            Model::World => check(MPI_Finalize()),
            Model::Session(mut session) => check(MPI_Session_finalize(&mut session)),
            Model::Foreign => Ok(()),
        }
    }
}
