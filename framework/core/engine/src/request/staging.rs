//! Requests whose operation works on a copy of the user's buffer.

use std::cell::Cell;
use std::rc::Rc;

use tessera_arguments::Status;
use tessera_sdk::Result;
use tessera_sdk::pml::{Completer, Completion, Envelope};

use super::{Behaviour, Request};
use crate::Reporter;

/// A copy that stands in for a buffer.
pub trait StandIn: 'static {
    fn copy_in(&self) -> Result<()>;

    fn copy_back(&self) -> Result<()>;
}

impl Request {
    /// Keeps `copy`, which is filled now, for as long as this request with a behaviour lives. It is
    /// filled again at each start, and copied back when the user sees the operation complete.
    pub fn keep(&self, copy: impl StandIn) {
        let staged = self.behaviour.take().map(|inner| {
            Rc::new(Staged { inner, copy, is_owed: Cell::new(self.is_active()) }) as Rc<_>
        });
        self.behaviour.replace(staged);
    }
}

struct Staged<C> {
    inner: Rc<dyn Behaviour>,
    copy: C,
    /// The user may change the buffer after `MPI_Request_get_status`, so it is copied back once.
    is_owed: Cell<bool>,
}

impl<C: StandIn> Behaviour for Staged<C> {
    fn start(self: Rc<Self>, completer: Completer) {
        if let Err(error) = self.copy.copy_in() {
            return completer.failed(Envelope::EMPTY, error);
        }
        self.is_owed.set(true);
        self.inner.clone().start(completer);
    }

    fn cancel(&self, completion: &Completion) -> Result<()> {
        self.inner.cancel(completion)
    }

    fn query(&self, status: &mut Status) -> Result<()> {
        if self.is_owed.take() {
            self.copy.copy_back()?;
        }
        self.inner.query(status)
    }

    fn allow_abandoning(&self) -> Result<()> {
        self.inner.allow_abandoning()
    }

    fn release(&self) -> Result<()> {
        self.inner.release()
    }

    fn is_send(&self) -> bool {
        self.inner.is_send()
    }

    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        self.inner.reporter()
    }
}
