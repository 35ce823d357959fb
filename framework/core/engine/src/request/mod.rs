//! Requests.
//!
//! Every request is a [`Completion`] that stays in place, so waiting is the same for all kinds.
//!
//! | State | Who may finish the completion | Leaves it by |
//! |---|---|---|
//! | free | nobody | being made |
//! | active and pending | the holder of its `Completer`: the pml, a task or the user | that holder |
//! | active and done | nobody | [`Request::finish`], to free or, if persistent, inactive |
//! | inactive | nobody | [`Request::start`] or [`Request::free`] |
//!
//! A plain send or receive needs nothing more. Any other kind adds a [`Behaviour`].
#![allow(unsafe_code)]

mod pool;
mod staging;
mod tasks;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tessera_arguments::constants::REQUEST_NULL;
use tessera_arguments::{RequestId, Status};
use tessera_sdk::pml::{ANY_SOURCE, Completer, Completion, Envelope, Loan};
use tessera_sdk::{Buffer, Error, Permission, Result, Task, error, fail};

pub use self::pool::{Cursor, Pool};
pub use self::staging::StandIn;
pub use self::tasks::Plan;
use crate::{Communicator, Datatype, Reporter, Shared, faults, on_users_threads};

/// What a request does besides completing.
pub trait Behaviour: Any {
    /// Begins a persistent request's operation.
    fn start(self: Rc<Self>, completer: Completer) {
        completer.sent();
    }

    fn cancel(&self, _completion: &Completion) -> Result<()> {
        fail!(REQUEST, "this kind of request cannot be cancelled")
    }

    /// Adds to the status of a finished operation.
    fn query(&self, _status: &mut Status) -> Result<()> {
        Ok(())
    }

    /// Checks that the user may free the request before its operation has finished.
    fn allow_abandoning(&self) -> Result<()> {
        Ok(())
    }

    /// Runs as the request ends.
    fn release(&self) -> Result<()> {
        Ok(())
    }

    /// Whether that runs a user's function.
    fn calls_user(&self) -> bool {
        false
    }

    /// Whether the process must not exit before the operation has finished.
    fn is_send(&self) -> bool {
        false
    }

    /// The communicator on which it may be a receive from any source.
    fn communicator(&self) -> Option<Rc<Communicator>> {
        None
    }

    /// The object whose error handler gets the request's errors.
    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        None
    }
}

pub struct Request {
    completion: Completion,
    slot: pool::Slot,
    is_active: Cell<bool>,
    is_send: Cell<bool>,
    is_persistent: Cell<bool>,
    /// What a plain send or receive must keep alive.
    transfer: Cell<Option<(Rc<Communicator>, Shared<Datatype>)>>,
    behaviour: RefCell<Option<Rc<dyn Behaviour>>>,
}

impl Request {
    /// Makes a plain send or receive of `buffer`, which `begin` hands to the communicator's
    /// channel.
    #[inline(always)]
    pub fn transfer<P: Permission>(
        comm: &Rc<Communicator>,
        datatype: &Shared<Datatype>,
        buffer: &Buffer<'_, P>,
        is_send: bool,
        begin: impl FnOnce(Loan<P>),
    ) -> Result<RequestId> {
        let request = comm.requests().allocate()?;
        request.is_send.set(is_send);
        // SAFETY: the request holds the datatype, and the user keeps the memory until it completes.
        begin(unsafe { Loan::new(buffer, request.begin()) });
        // The slot was empty, so there is nothing to drop.
        std::mem::forget(request.transfer.replace(Some((comm.clone(), datatype.clone()))));
        if !request.is_done() {
            comm.worker().attend();
        }
        Ok(request.id())
    }

    /// Makes a request that is done already.
    pub fn done(pool: &'static Pool, envelope: Envelope) -> Result<RequestId> {
        let request = pool.allocate()?;
        request.begin().received(envelope);
        Ok(request.id())
    }

    /// Makes an active request, which the caller must finish with the completer.
    #[inline]
    pub fn pending(
        pool: &'static Pool,
        behaviour: Rc<dyn Behaviour>,
    ) -> Result<(RequestId, Completer)> {
        let request = pool.allocate()?;
        request.behaviour.replace(Some(behaviour));
        Ok((request.id(), request.begin()))
    }

    /// Makes a persistent request, which is inactive.
    #[inline]
    pub fn inactive(pool: &'static Pool, behaviour: Rc<dyn Behaviour>) -> Result<RequestId> {
        let request = pool.allocate()?;
        request.behaviour.replace(Some(behaviour));
        request.is_persistent.set(true);
        Ok(request.id())
    }

    #[inline(always)]
    fn begin(&'static self) -> Completer {
        self.is_active.set(true);
        // SAFETY: a request never moves, and is begun or reused only when it is done.
        unsafe { self.completion.begin() }
    }

    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.is_active.get()
    }

    /// Whether a wait for it would return at once.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.completion.is_done()
    }

    /// Whether a wait for it is over: it is done, or has [stalled](Self::stall).
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.is_done() || faults::has_any_died() && self.stall().is_some()
    }

    /// Whether it has stalled, or failed for a death or a revocation.
    pub fn is_struck(&'static self) -> bool {
        if !self.is_done() {
            return self.is_due();
        }
        let Err(error) = self.completion.take_result() else { return false };
        let is_fault = error.class().is_fault();
        self.begin().failed(self.completion.envelope(), error);
        is_fault
    }

    /// The error for a receive from any source that the dead may have been meant to send to. It stays
    /// pending.
    #[cold]
    #[inline(never)]
    pub fn stall(&self) -> Option<Error> {
        let comm = self.communicator().or_else(|| self.behaviour()?.communicator())?;
        let death = comm.check_source(ANY_SOURCE).err().filter(|_| !comm.is_revoked())?;
        let is_wild =
            !self.is_done() && comm.unguarded_channel().awaits_any_source(&self.completion);
        is_wild.then(|| error!(PROC_FAILED_PENDING, "{death}, and that has not been acknowledged"))
    }

    /// Suspends a task until it is done.
    pub async fn finished(&self) {
        self.completion.finished(|| self.worker().waker()).await
    }

    /// Its behaviour, if that is a `B`.
    pub fn behaviour_as<B: Behaviour>(&self) -> Option<Rc<B>> {
        (self.behaviour()? as Rc<dyn Any>).downcast().ok()
    }

    #[inline(always)]
    fn behaviour(&self) -> Option<Rc<dyn Behaviour>> {
        self.behaviour.borrow().clone()
    }

    fn communicator(&self) -> Option<Rc<Communicator>> {
        let transfer = self.transfer.take();
        let comm = transfer.as_ref().map(|(comm, _)| comm.clone());
        self.transfer.set(transfer);
        comm
    }

    /// Sends the current call's error to the handler of the object that this request was made on.
    #[cold]
    pub fn blame(&self) {
        let comm = self.communicator().map(|comm| comm as Rc<dyn Reporter>);
        if let Some(reporter) = comm.or_else(|| self.behaviour()?.reporter()) {
            crate::blame(&*reporter);
        }
    }

    #[inline]
    pub fn start(&'static self) -> Result<()> {
        let Some(behaviour) = self.behaviour().filter(|_| self.is_persistent.get()) else {
            fail!(REQUEST, "the request is not persistent");
        };
        if self.is_active() {
            fail!(REQUEST, "the request is active already; complete it before it is started again");
        }
        behaviour.start(self.begin());
        if !self.is_done() {
            self.worker().attend();
        }
        Ok(())
    }

    #[inline]
    pub fn cancel(&self) -> Result<()> {
        if !self.is_active() {
            fail!(REQUEST, "the persistent request has not been started");
        }
        if let Some(behaviour) = self.behaviour() {
            return behaviour.cancel(&self.completion);
        }
        if let Some(comm) = self.communicator().filter(|_| !self.is_done()) {
            comm.cancel(&self.completion);
        }
        Ok(())
    }

    /// Reads the outcome of an active request that is done, and leaves it as it is.
    pub fn peek(&'static self, status: &mut Status) -> Result<()> {
        let result = self.take_outcome(status);
        if let Err(error) = &result {
            self.begin().failed(self.completion.envelope(), error.clone());
        }
        let result =
            result.and(self.behaviour().map_or(Ok(()), |behaviour| behaviour.query(status)));
        result.inspect_err(|_| self.blame())
    }

    /// Takes the outcome of an active request that is done. Unless it is persistent, it ends and
    /// `handle` becomes null.
    #[inline(always)]
    pub fn finish(&'static self, handle: &mut RequestId, status: &mut Status) -> Result<()> {
        let result = self.take_outcome(status);
        self.is_active.set(false);
        if result.is_err() || self.behaviour.borrow().is_some() {
            return self.finish_in_general(handle, status, result);
        }
        *handle = REQUEST_NULL;
        self.recycle();
        Ok(())
    }

    #[inline(never)]
    fn finish_in_general(
        &'static self,
        handle: &mut RequestId,
        status: &mut Status,
        result: Result<()>,
    ) -> Result<()> {
        let result = if self.is_persistent.get() {
            result.and(self.behaviour().map_or(Ok(()), |behaviour| behaviour.query(status)))
        } else {
            // A user's function that passes the handle to MPI then gets an error.
            self.abandon();
            match self.behaviour() {
                Some(behaviour) => result.and(behaviour.query(status)).and(behaviour.release()),
                None => result,
            }
        };
        if result.is_err() {
            self.blame();
        }
        if !self.is_persistent.get() {
            *handle = REQUEST_NULL;
            self.behaviour.take();
            self.recycle();
        }
        result
    }

    #[inline(always)]
    fn take_outcome(&self, status: &mut Status) -> Result<()> {
        let Envelope { source, tag, size } = self.completion.envelope();
        *status = Status {
            cancelled: self.completion.was_cancelled(),
            ..Status::new(source, tag, size as u64)
        };
        self.completion.take_result()
    }

    /// Ends the user's handle. An operation that has not finished goes on.
    #[inline]
    pub fn free(&'static self) -> Result<()> {
        if self.is_done() {
            return self.discard();
        }
        self.free_when_done()
    }

    #[inline(never)]
    fn free_when_done(&'static self) -> Result<()> {
        let behaviour = self.behaviour();
        behaviour.as_ref().map_or(Ok(()), |behaviour| behaviour.allow_abandoning())?;
        self.abandon();
        let calls_user = behaviour.as_ref().is_some_and(|behaviour| behaviour.calls_user());
        let rest = async move {
            self.finished().await;
            // No call is left that could return this error, so MPI says that it is fatal.
            let end = async { self.completion.take_result().and(self.discard()) };
            let result = on_users_threads(calls_user, end).await;
            result.map_err(|error| error.context("an operation failed after MPI_Request_free"))
        };
        match behaviour.map_or(self.is_send.get(), |behaviour| behaviour.is_send()) {
            true => self.slot.pool.send_unowned(rest),
            false => self.worker().spawn(Task::new(rest)),
        }
        Ok(())
    }

    #[inline]
    fn discard(&'static self) -> Result<()> {
        _ = self.completion.take_result();
        self.is_active.set(false);
        self.is_persistent.set(false);
        let behaviour = self.behaviour.take();
        self.recycle();
        behaviour.map_or(Ok(()), |behaviour| behaviour.release())
    }
}

impl Pool {
    /// Runs a send that no request stands for, as a [task](crate::Worker::spawn).
    pub(crate) fn send_unowned(&'static self, send: impl Future<Output = Result<()>> + 'static) {
        self.unowned_sends.update(|count| count + 1);
        self.worker.spawn(Task::new(async move {
            let outcome = send.await;
            self.unowned_sends.update(|count| count - 1);
            outcome
        }));
    }

    pub(crate) fn has_unowned_sends(&self) -> bool {
        self.unowned_sends.get() > 0
    }
}
