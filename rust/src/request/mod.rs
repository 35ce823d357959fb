//! Calls that go on while the program does.
#![allow(unsafe_code)]

mod flight;
mod payload;
mod persistent;
mod reactor;
mod scope;

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, future};

pub(crate) use flight::{Flight, Role, Unfinished};
pub(crate) use payload::Parked;
pub use persistent::Persistent;
pub(crate) use reactor::Reactor;
pub use scope::{Scope, scope};

use crate::error::{Error, Result, error};
use crate::instance::Instance;
use crate::{Outcome, Status};

/// A [`Call`](crate::Call) that has been started. It holds the buffers `B`, and hands them back
/// when it is waited for or awaited, with a [`Status`] if it is a receive.
///
/// It is a `Future` under any executor. The first that is found pending starts one thread, which
/// waits inside MPI and wakes the tasks. Where the library lacks `MPI_THREAD_MULTIPLE`, as in a
/// simulation, the tasks poll instead.
///
/// ```
/// # #[tessera_mpi::main]
/// # async fn main(world: &tessera_mpi::Communicator) -> tessera_mpi::Result<()> {
/// let myself = world.peer(world.rank());
/// let mut incoming = myself.receive_into(vec![0; 8]).start()?;
/// assert!(!incoming.is_done());
/// let sent: Vec<i32> = myself.send_from(vec![1, 2, 3]).await?;
/// let (received, status) = incoming.await?;
/// assert_eq!(received[..status.len], sent);
/// # Ok(()) }
/// ```
///
/// # Dropping one
///
/// | The request | If it is dropped before it is done |
/// |---|---|
/// | A receive | It is cancelled. A message that it has matched already is lost. |
/// | A send or collective | It goes on. Its buffers are freed later, and MPI does not end before it does. |
/// | Any in a [`scope`] | It goes on, and the scope waits for it. |
///
/// A request that is forgotten leaks its buffers, and keeps MPI from ending.
pub struct Request<B, O = ()> {
    flight: Arc<Flight>,
    /// It comes after the flight, which may free handles as it is dropped.
    instance: Arc<Instance>,
    /// Makes the `B` of a flight that is done. It is gone once that has been handed back.
    unpack: Option<Unpack<B>>,
    marker: PhantomData<(B, fn() -> O)>,
}

type Unpack<B> = unsafe fn(&Arc<Flight>, &Arc<Instance>) -> B;

impl<B, O: Outcome> Request<B, O> {
    /// Blocks until it is done.
    pub fn wait(mut self) -> Result<O::With<B>> {
        self.outcome()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&mut self) -> bool {
        self.flight.is_done()
    }

    fn outcome(&mut self) -> Result<O::With<B>> {
        let (buffers, status) = self.collect()?;
        Ok(O::new(status)?.with(buffers))
    }
}

impl<B> Request<B, Status> {
    /// Stops a receive and hands back its buffer, with a status if the message had come after all.
    ///
    /// ```
    /// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
    /// let request = world.any_peer().receive_into(vec![0_u8; 100]).start()?;
    /// let (room, status) = request.cancel()?;
    /// assert_eq!((room.len(), status), (100, None));
    /// # Ok(()) });
    /// ```
    pub fn cancel(mut self) -> Result<(B, Option<Status>)> {
        if self.unpack.is_some() {
            self.flight.cancel();
        }
        self.collect()
    }
}

impl<B, O> Request<B, O> {
    /// # Safety
    ///
    /// The flight belongs to `instance`, and has parked a `B`.
    pub(crate) unsafe fn new(flight: Arc<Flight>, instance: Arc<Instance>) -> Self {
        let unpack: Unpack<B> = |flight, _| {
            let payload =
                flight.take_payload().expect("a flight keeps its buffers for its request");
            // SAFETY: as the caller has promised.
            unsafe { payload.into_buffers() }
        };
        Self { flight, instance, unpack: Some(unpack), marker: PhantomData }
    }

    pub(crate) fn failed(error: Error, instance: Arc<Instance>) -> Self {
        // SAFETY: a flight that has failed is never unpacked.
        unsafe { Self::new(Flight::failed(error), instance) }
    }

    fn collect(&mut self) -> Result<(B, Option<Status>)> {
        let unpack = self.unpack.take();
        let unpack = unpack.ok_or_else(|| error!(Other, "the request has been awaited already"))?;
        let status = self.flight.wait().inspect_err(|_| drop(self.flight.take_payload()))?;
        // SAFETY: the function was made for this flight, which is done.
        Ok((unsafe { unpack(&self.flight, &self.instance) }, status))
    }

    fn poll_done(&self, context: &Context) -> bool {
        self.unpack.is_none() || self.flight.poll(context.waker(), &self.instance)
    }
}

/// Blocks until one of the requests is done, and removes it. Gives the index that it had and what
/// [`Request::wait`] would, or `None` if there are no requests.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let ranks = || (0..world.size()).map(|rank| world.peer(rank));
/// let receives = ranks().map(|peer| peer.receive_into([0]).start());
/// let mut receives = receives.collect::<Result<Vec<_>, _>>()?;
/// ranks().try_for_each(|peer| peer.send_from([world.rank()]).start().map(drop))?;
/// while let Some((_, outcome)) = tessera_mpi::wait_any(&mut receives) {
///     let ([sender], status) = outcome?;
///     assert_eq!(sender, status.source);
/// }
/// # Ok(()) });
/// ```
pub fn wait_any<B, O: Outcome>(
    requests: &mut Vec<Request<B, O>>,
) -> Option<(usize, Result<O::With<B>>)> {
    let instance = &requests.first()?.instance;
    let is_ordinary =
        |it: &Request<B, O>| it.unpack.is_some() && Arc::ptr_eq(&it.instance, instance);
    let flights: Vec<_> = requests.iter().map(|request| &*request.flight).collect();
    let index = requests.iter().all(is_ordinary).then(|| Flight::wait_any(&flights)).flatten();
    let index = index.unwrap_or_else(|| {
        pollster::block_on(future::poll_fn(|context| {
            requests.iter().position(|it| it.poll_done(context)).map_or(Poll::Pending, Poll::Ready)
        }))
    });
    Some((index, requests.remove(index).wait()))
}

impl<B, O: Outcome> Future for Request<B, O> {
    type Output = Result<O::With<B>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        if self.poll_done(context) { Poll::Ready(self.outcome()) } else { Poll::Pending }
    }
}

impl<B, O> Unpin for Request<B, O> {}

impl<B, O> Drop for Request<B, O> {
    fn drop(&mut self) {
        if self.unpack.is_none() {
            return;
        }
        let _buffers = self.flight.abandon();
        if self.flight.role != Role::Scoped {
            self.flight.cancel();
            self.instance.adopt(Arc::clone(&self.flight));
        }
    }
}

impl<B, O> fmt::Debug for Request<B, O> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Request").finish_non_exhaustive()
    }
}
