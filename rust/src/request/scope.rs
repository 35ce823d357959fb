//! Requests that borrow their buffers.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Flight, Request, Role, Unfinished};
use crate::error::{Error, Result};
use crate::instance::Instance;
use crate::{Call, Outcome, job};

/// Calls `body` with a [`Scope`], in which requests may borrow their buffers, and then waits for
/// all of them.
///
/// If `body` fails, the receives that have not matched are cancelled first. Otherwise the result
/// is the first failure of a request that was dropped. A panic in `body` ends the job.
///
/// ```
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let (own, mut rows) = ([world.rank(); 3], vec![[0; 3]; world.size()]);
/// tessera_mpi::scope(|scope| {
///     for (rank, row) in rows.iter_mut().enumerate() {
///         scope.start(world.peer(rank).receive_into(row))?;
///         scope.start(world.peer(rank).send_from(&own))?;
///     }
///     Ok(())
/// })?;
/// assert_eq!(rows[world.size() - 1], [world.size() - 1; 3]);
/// # Ok(()) });
/// ```
pub fn scope<'env, T>(
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
) -> Result<T> {
    let scope = Scope { state: RefCell::default(), lifetimes: PhantomData };
    // Unwinding would free what the library still reads and writes.
    let _guard = job::EndOnPanic;
    let result = body(&scope);
    if result.is_err() {
        scope.state.borrow().unfinished.iter().for_each(Flight::cancel);
        job::explain_delay("a scope", || {
            scope.state.borrow().unfinished.iter().all(|it| it.is_done())
        });
    }
    scope.finish_all();
    let failure = scope.state.borrow_mut().failure.take();
    result.and_then(|value| failure.map_or(Ok(value), Err))
}

/// Starts requests that borrow their buffers. [`scope`] makes one, and has an example.
pub struct Scope<'scope, 'env: 'scope> {
    state: RefCell<State>,
    /// Both are invariant, as in `std::thread::Scope`.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

#[derive(Default)]
struct State {
    unfinished: Unfinished,
    /// MPI must go on until the flights are done.
    instances: Vec<Arc<Instance>>,
    failure: Option<Error>,
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a call. Wait for the request to have its buffers back early, or drop it and leave
    /// that to the scope.
    pub fn start<B, O>(&'scope self, call: Call<B, O>) -> Result<Request<B, O>>
    where
        B: Send + 'scope,
        O: Outcome,
    {
        // SAFETY: what the buffers borrow outlives the scope, which waits for the flight whatever
        // becomes of the request.
        let request = unsafe { call.start_as(Role::Scoped) }?;
        let mut state = self.state.borrow_mut();
        if !state.instances.iter().any(|known| Arc::ptr_eq(known, &request.instance)) {
            state.instances.push(Arc::clone(&request.instance));
        }
        let finished = state.unfinished.add(Arc::clone(&request.flight));
        drop(state);
        finished.iter().for_each(|flight| self.finish(flight));
        Ok(request)
    }

    fn finish_all(&self) {
        // The state is not borrowed while a buffer is dropped, which could start another request.
        let next = || self.state.borrow_mut().unfinished.pop();
        std::iter::from_fn(next).for_each(|flight| self.finish(&flight));
    }

    fn finish(&self, flight: &Flight) {
        if let Err(error) = flight.finish_abandoned() {
            self.state.borrow_mut().failure.get_or_insert(error);
        }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Scope").finish_non_exhaustive()
    }
}
