//! A call that is prepared once and made many times.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Flight, Parked, Request, Unpack};
use crate::Outcome;
use crate::error::{Result, ensure};
use crate::instance::Instance;

/// A [`Call`](crate::Call) that can be made many times, and is not under way now.
///
/// It dereferences to its buffers. Change their elements as you like, but not their lengths or
/// addresses: it would refuse to start.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let mut maximum = world.all_reduce_in_place([0], tessera_mpi::op::Max).persist()?;
/// for step in 0..10 {
///     maximum[0] = step + world.rank();
///     let request = maximum.start()?;
///     maximum = request.wait()?;
///     assert_eq!(maximum[0], step + world.size() - 1);
/// }
/// maximum.run()?;
/// assert_eq!(maximum.into_inner(), [8 + world.size()]);
/// # Ok(()) });
/// ```
pub struct Persistent<B, O = ()> {
    flight: Arc<Flight>,
    instance: Arc<Instance>,
    /// The flight owns it.
    parked: NonNull<Parked<B>>,
    marker: PhantomData<(B, fn() -> O)>,
}

// SAFETY: it stands for its buffers, as a box would.
unsafe impl<B: Send, O> Send for Persistent<B, O> {}
// SAFETY: a shared one gives only `&B`.
unsafe impl<B: Sync, O> Sync for Persistent<B, O> {}

impl<B, O: Outcome> Persistent<B, O> {
    /// Makes the call once, and returns when it is complete on this rank.
    pub fn run(&mut self) -> Result<O> {
        // SAFETY: the buffers stay borrowed until the wait has returned.
        unsafe { self.restart() }?;
        O::new(self.flight.wait()?)
    }

    /// Starts the call. The request hands this value back.
    pub fn start(mut self) -> Result<Request<Self, O>> {
        // SAFETY: a request gives no way to the buffers until it is done.
        unsafe { self.restart() }?;
        // SAFETY: it is the same flight, and it is done.
        let unpack: Unpack<Self> = |flight, it| unsafe { Self::new(flight.clone(), it.clone()) };
        let Self { flight, instance, .. } = self;
        Ok(Request { flight, instance, unpack: Some(unpack), marker: PhantomData })
    }

    /// Frees the request, and gives the buffers.
    pub fn into_inner(self) -> B {
        let payload = self.flight.take_payload().expect("a persistent request has its buffers");
        // SAFETY: the flight has parked a `B`.
        unsafe { payload.into_buffers() }
    }

    /// # Safety
    ///
    /// The flight is a persistent one of `instance`, is done, has parked a `B` that borrows
    /// nothing, and nothing else will start it.
    pub(crate) unsafe fn new(flight: Arc<Flight>, instance: Arc<Instance>) -> Self {
        let parked = flight.payload_address().expect("a persistent request has its buffers").cast();
        Self { flight, instance, parked, marker: PhantomData }
    }

    /// # Safety
    ///
    /// The buffers must be left alone until the flight is done again.
    unsafe fn restart(&mut self) -> Result<()> {
        // SAFETY: the flight is done, so the buffers are this value's.
        let is_in_place = unsafe { self.parked.as_mut() }.is_in_place();
        ensure!(
            is_in_place,
            Argument,
            "a persistent request's buffer has been resized or replaced"
        );
        // SAFETY: they are where they were, and the caller leaves them alone.
        unsafe { self.flight.restart() }
    }
}

impl<B, O> Deref for Persistent<B, O> {
    type Target = B;

    fn deref(&self) -> &B {
        // SAFETY: the flight is done, so the buffers are this value's.
        unsafe { &self.parked.as_ref().buffers }
    }
}

impl<B, O> DerefMut for Persistent<B, O> {
    fn deref_mut(&mut self) -> &mut B {
        // SAFETY: the flight is done, so the buffers are this value's.
        unsafe { &mut self.parked.as_mut().buffers }
    }
}

impl<B: fmt::Debug, O> fmt::Debug for Persistent<B, O> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Persistent").field(&**self).finish()
    }
}
