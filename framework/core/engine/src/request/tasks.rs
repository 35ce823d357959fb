//! Requests whose operation is a future.

use std::rc::Rc;

use tessera_arguments::RequestId;
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{Result, Task};

use super::{Behaviour, Request};
use crate::{Reporter, progress};

impl Request {
    /// Makes a request of a future, which is polled once now. Its error goes to the handler of
    /// `owner`.
    pub fn from_future(
        owner: Rc<dyn Reporter>,
        future: impl Future<Output = Result<()>> + 'static,
    ) -> Result<RequestId> {
        Self::from_future_with_status(owner, async { future.await.map(|()| Envelope::EMPTY) })
    }

    /// The same, for an operation whose status has a size.
    pub fn from_future_with_status(
        owner: Rc<dyn Reporter>,
        future: impl Future<Output = Result<Envelope>> + 'static,
    ) -> Result<RequestId> {
        let (id, completer) = Self::pending(Rc::new(Once(owner)))?;
        Self::complete_with(completer, future);
        Ok(id)
    }

    /// Makes a persistent request, which runs a new future from `make` at each start.
    pub fn persistent<F: Future<Output = Result<()>> + 'static>(
        owner: Rc<dyn Reporter>,
        make: impl Fn() -> F + 'static,
    ) -> Result<RequestId> {
        Self::inactive(Rc::new(Repeated { owner, make }))
    }

    /// Polls `future` now and in the background, and gives its outcome to `completer`.
    pub fn complete_with(
        completer: Completer,
        future: impl Future<Output = Result<Envelope>> + 'static,
    ) {
        progress::spawn(Task::new(async move {
            match future.await {
                Ok(envelope) => completer.received(envelope),
                Err(error) => completer.failed(Envelope::EMPTY, error),
            }
            Ok(())
        }));
    }
}

struct Once(Rc<dyn Reporter>);

impl Behaviour for Once {
    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.0.clone())
    }
}

struct Repeated<M> {
    owner: Rc<dyn Reporter>,
    make: M,
}

impl<F: Future<Output = Result<()>> + 'static, M: Fn() -> F + 'static> Behaviour for Repeated<M> {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(self: Rc<Self>, completer: Completer) {
        let future = (self.make)();
        Request::complete_with(completer, async { future.await.map(|()| Envelope::EMPTY) });
    }

    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.owner.clone())
    }
}
