//! Requests whose operation is a future.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use tessera_arguments::RequestId;
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{Result, Task};

use super::{Behaviour, Pool, Request};
use crate::{Reporter, Worker};

/// The arguments of an operation, which a request keeps for its task to borrow.
pub trait Plan: 'static {
    fn task(&self) -> Task<'_>;

    /// The object whose error handler gets the task's error.
    fn owner(&self) -> Rc<dyn Reporter>;
}

impl Request {
    /// Makes a request of a future, which is polled once now. Its error goes to the handler of
    /// `owner`.
    #[inline]
    pub fn from_future(
        pool: &'static Pool,
        owner: Rc<dyn Reporter>,
        future: impl Future<Output = Result<()>> + 'static,
    ) -> Result<RequestId> {
        let (id, completer) = Self::pending(pool, Rc::new(Once(owner)))?;
        pool.worker.spawn_for(Task::new(future), completer);
        Ok(id)
    }

    /// The same, for an operation whose status has a size.
    #[inline]
    pub fn from_future_with_status(
        pool: &'static Pool,
        owner: Rc<dyn Reporter>,
        future: impl Future<Output = Result<Envelope>> + 'static,
    ) -> Result<RequestId> {
        let (id, completer) = Self::pending(pool, Rc::new(Once(owner)))?;
        Self::complete_with(pool.worker, completer, future);
        Ok(id)
    }

    /// Makes a request that performs `plan` once, from now on.
    #[inline(always)]
    pub fn of_plan(pool: &'static Pool, plan: impl Plan) -> Result<RequestId> {
        let planned = Rc::new(Planned { worker: pool.worker, plan });
        let (id, completer) = Self::pending(pool, planned.clone())?;
        planned.start(completer);
        Ok(id)
    }

    /// Makes a persistent request, which performs `plan` at each start.
    pub fn persistent(pool: &'static Pool, plan: impl Plan) -> Result<RequestId> {
        Self::inactive(pool, Rc::new(Planned { worker: pool.worker, plan }))
    }

    /// Polls `future` now and in the background, and gives its outcome to `completer`.
    #[inline]
    pub fn complete_with(
        worker: &'static Worker,
        completer: Completer,
        future: impl Future<Output = Result<Envelope>> + 'static,
    ) {
        worker.spawn(Task::new(then(future, move |outcome| {
            match outcome {
                Ok(envelope) => completer.received(envelope),
                Err(error) => completer.failed(Envelope::EMPTY, error),
            }
            Ok(())
        })));
    }
}

/// As `async { finish(future.await) }`, which would keep room for two copies of the future.
fn then<F: Future, T, G: FnOnce(F::Output) -> T>(future: F, finish: G) -> Then<F, G> {
    Then { future, finish: Some(finish) }
}

struct Then<F, G> {
    future: F,
    finish: Option<G>,
}

impl<F: Future, T, G: FnOnce(F::Output) -> T> Future for Then<F, G> {
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // SAFETY: the future is never moved out, and the other field is never pinned.
        let (future, finish) = unsafe {
            let Self { future, finish } = self.get_unchecked_mut();
            (Pin::new_unchecked(future), finish)
        };
        future.poll(context).map(|output| finish.take().expect("a future finishes once")(output))
    }
}

struct Once(Rc<dyn Reporter>);

impl Behaviour for Once {
    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.0.clone())
    }
}

struct Planned<P> {
    worker: &'static Worker,
    plan: P,
}

impl<P: Plan> Behaviour for Planned<P> {
    fn start(self: Rc<Self>, completer: Completer) {
        // SAFETY: its request keeps the plan in place until the completer is used, by when the task
        // has been dropped.
        let plan = unsafe { &*std::ptr::from_ref(&self.plan) };
        self.worker.spawn_for(plan.task(), completer);
    }

    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.plan.owner())
    }
}
