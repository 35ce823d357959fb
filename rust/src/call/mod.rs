//! A message or collective that has been described, and the ways to make it happen.
#![allow(unsafe_code)]

mod outcome;
pub(crate) mod procedures;

use std::marker::PhantomData;
use std::sync::Arc;

pub use outcome::Outcome;
use procedures::{Arguments, Procedure, Way};

use crate::buffer::Span;
use crate::error::Result;
use crate::plain::Element;
use crate::raw::*;
use crate::reduction::{Reduction, Registered};
use crate::request::{Flight, Parked, Role};
use crate::{Buffer, BufferMut, Peer, Persistent, Request, Status};

/// A message or collective on the buffers `B`, which has not happened yet.
///
/// Every method whose name ends in `_into`, `_from` or `_in_place` gives one. `O` is [`Status`]
/// for a receive, and otherwise `()`.
///
/// | To | Write | The buffers are |
/// |---|---|---|
/// | Block | [`call.run()`](Self::run) | Borrowed or owned. Nothing is copied or allocated. |
/// | Go on meanwhile | [`call.start()`](Self::start), or `call.await` | Owned, and handed back |
/// | The same, with borrowed buffers | [`scope.start(call)`](crate::Scope::start) | Borrowed until the scope ends |
/// | Repeat it | [`call.persist()`](Self::persist) | Owned |
///
/// The ranks of a collective must agree on whether it blocks, goes on meanwhile, or persists.
///
/// ```
/// use tessera_mpi::op::Sum;
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let mut sums = vec![0; 2];
/// world.all_reduce_into(&[1, 2], &mut sums, Sum).run()?;
///
/// let request = world.all_reduce_into([1, 2], vec![0; 2], Sum).start()?;
/// let (_, again) = request.wait()?;
/// assert_eq!(sums, again);
/// # Ok(()) });
/// ```
#[must_use = "a call does nothing until it is run, started or awaited"]
pub struct Call<'a, B, O = ()> {
    buffers: B,
    describe: Describe<B>,
    procedure: Procedure,
    arguments: Arguments<'a>,
    reduction: Option<Reduction>,
    /// It is not `Send`, since a collective must stay on its communicator's thread.
    marker: PhantomData<*const O>,
}

/// Finds the memory that a call reads, and the memory that it writes.
pub(crate) type Describe<B> = fn(&mut B) -> [Span; 2];

impl<B, O: Outcome> Call<'_, B, O> {
    /// Makes the call, and returns when it is complete on this rank.
    #[inline(always)]
    pub fn run(mut self) -> Result<O> {
        let (spans, mut raw) = ((self.describe)(&mut self.buffers), MPI_Status::default());
        let _closure = self.arguments.complete(spans, self.reduction)?;
        // SAFETY: the buffers and the closure stay where they are until the call has returned.
        unsafe { (self.procedure)(&self.arguments, Way::Blocking(&mut raw)) }?;
        let size = self.arguments.element.size;
        O::new(if O::IS_RECEIVE { Some(Status::read(&raw, size)?) } else { None })
    }

    /// Starts the call, and returns at once.
    pub fn start(self) -> Result<Request<B, O>>
    where
        B: Send + 'static,
    {
        // SAFETY: the buffers borrow nothing.
        unsafe { self.start_as(Role::Owned) }
    }

    /// Prepares the call, to be made many times.
    pub fn persist(self) -> Result<Persistent<B, O>>
    where
        B: Send + 'static,
    {
        let instance = Arc::clone(&self.arguments.peer.handle.instance);
        // SAFETY: the buffers borrow nothing, and the flight has parked them.
        unsafe { Ok(Persistent::new(self.launch(Role::Persistent)?, instance)) }
    }

    /// # Safety
    ///
    /// Whatever the buffers borrow must stay borrowed until the request is done.
    pub(crate) unsafe fn start_as(self, role: Role) -> Result<Request<B, O>>
    where
        B: Send,
    {
        let instance = Arc::clone(&self.arguments.peer.handle.instance);
        // SAFETY: the caller answers for the buffers, which the flight has parked.
        unsafe { Ok(Request::new(self.launch(role)?, instance)) }
    }

    /// # Safety
    ///
    /// As for [`Self::start_as`].
    unsafe fn launch(mut self, role: Role) -> Result<Arc<Flight>>
    where
        B: Send,
    {
        let (payload, spans) = Parked::park(self.buffers, self.describe);
        let closure = self.arguments.complete(spans, self.reduction)?;
        let mut request = MPI_REQUEST_NULL;
        let way = match role {
            Role::Persistent => Way::Persistent(&mut request),
            Role::Owned | Role::Scoped => Way::Nonblocking(&mut request),
        };
        let receives = O::IS_RECEIVE.then_some(self.arguments.element.size);
        // SAFETY: the flight keeps the buffers and the closure until the request is done.
        unsafe {
            (self.procedure)(&self.arguments, way)?;
            Ok(Flight::new(request, role, receives, payload, closure))
        }
    }
}

impl<B: Send + 'static, O: Outcome> IntoFuture for Call<'_, B, O> {
    type Output = Result<O::With<B>>;
    type IntoFuture = Request<B, O>;

    fn into_future(self) -> Request<B, O> {
        let instance = Arc::clone(&self.arguments.peer.handle.instance);
        self.start().unwrap_or_else(|error| Request::failed(error, instance))
    }
}

// A collective's peer is its root, if it has one.
impl<'a, B, O> Call<'a, B, O> {
    #[inline(always)]
    fn new<T: crate::Plain>(
        peer: Peer<'a>,
        buffers: B,
        describe: Describe<B>,
        procedure: Procedure,
    ) -> Self {
        let arguments = Arguments::new(peer, Element::of::<T>());
        Self { buffers, describe, procedure, arguments, reduction: None, marker: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn reading(peer: Peer<'a>, data: B, procedure: Procedure) -> Self
    where
        B: Buffer,
    {
        Self::new::<B::Item>(peer, data, |data| [Span::of(data), Span::EMPTY], procedure)
    }

    #[inline(always)]
    pub(crate) fn writing(peer: Peer<'a>, room: B, procedure: Procedure) -> Self
    where
        B: BufferMut,
    {
        Self::new::<B::Item>(peer, room, |room| [Span::EMPTY, Span::of_mut(room)], procedure)
    }

    #[inline(always)]
    pub(crate) fn reducing(self, reduction: Reduction) -> Self {
        Self { reduction: Some(reduction), ..self }
    }
}

impl<'a> Call<'a, ()> {
    #[inline(always)]
    pub(crate) fn without_data(peer: Peer<'a>, procedure: Procedure) -> Self {
        Self::new::<u8>(peer, (), |()| [Span::EMPTY; 2], procedure)
    }
}

impl<'a, S: Buffer, R: BufferMut<Item = S::Item>> Call<'a, (S, R)> {
    #[inline(always)]
    pub(crate) fn moving(peer: Peer<'a>, data: S, room: R, procedure: Procedure) -> Self {
        let describe: Describe<(S, R)> = |(data, room)| [Span::of(data), Span::of_mut(room)];
        Self::new::<S::Item>(peer, (data, room), describe, procedure)
    }
}

impl Arguments<'_> {
    /// Adds the buffers and the operation. The result must live until the call is complete.
    #[inline(always)]
    fn complete(
        &mut self,
        spans: [Span; 2],
        reduction: Option<Reduction>,
    ) -> Result<Option<Registered>> {
        [self.data, self.room] = spans;
        match reduction {
            None => {}
            Some(Reduction::Predefined(op)) => self.op = op,
            Some(Reduction::Closure { combine, commutes }) => {
                let closure = Registered::new(combine, commutes, self.element.size)?;
                self.element = Element { datatype: closure.datatype, units: 1, ..self.element };
                self.op = closure.op;
                return Ok(Some(closure));
            }
        }
        Ok(None)
    }
}
