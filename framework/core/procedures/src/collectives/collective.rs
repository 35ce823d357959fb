//! A collective whose arguments are checked, and the three ways to perform it.

use std::rc::Rc;

use tessera_arguments::RequestId;
use tessera_engine::collective::Edges;
use tessera_engine::{Communicator, Op, Plan, Reporter, Request, Shared, on_users_threads};
use tessera_sdk::coll::{Call, Form, Kind, Layer, Root};
use tessera_sdk::{BufferMut, CommunicatorHandle, OperationKind, Result, Task, fail};

use crate::collectives::persistent::Persistent;
use crate::collectives::side::Side;
use crate::collectives::staging::Staging;

/// It holds everything that the user may free while it runs, except the communicator.
pub(crate) struct Collective {
    pub kind: Kind,
    pub send: Side,
    pub receive: Side,
    pub root: Root,
    pub is_in_place: bool,
    pub op: Option<Shared<Op>>,
    pub edges: Option<Rc<Edges>>,
}

impl Collective {
    #[inline(always)]
    pub fn new(kind: Kind, send: Side, receive: Side) -> Self {
        Self { kind, send, receive, root: Root::NONE, is_in_place: false, op: None, edges: None }
    }

    /// One whose sides overlap, because the user gave `MPI_IN_PLACE`.
    #[inline(always)]
    pub fn in_place(kind: Kind, send: Side, receive: Side, comm: &Communicator) -> Result<Self> {
        allow_in_place(comm)?;
        Ok(Self { is_in_place: true, ..Self::new(kind, send, receive) })
    }

    #[inline(always)]
    pub fn rooted(mut self, root: i32) -> Self {
        self.root = Root(root);
        self
    }

    #[inline(always)]
    pub fn reducing(mut self, op: &Shared<Op>) -> Self {
        self.op = Some(op.clone());
        self
    }

    /// Performs it, and returns when it has finished.
    #[inline(always)]
    pub fn run(&self, comm: &Rc<Communicator>) -> Result<()> {
        if comm.may_use_devices() || self.is_very_long_reduction() {
            // A copy, so that other calls need not lay it out in memory.
            return self.duplicate().run_in_general(comm);
        }
        self.run_as_it_is(comm)
    }

    #[inline(always)]
    fn duplicate(&self) -> Self {
        let (send, receive) = (self.send.clone(), self.receive.clone());
        Self { send, receive, op: self.op.clone(), edges: self.edges.clone(), ..*self }
    }

    #[cold]
    #[inline(never)]
    fn run_in_general(&self, comm: &Rc<Communicator>) -> Result<()> {
        if self.is_very_long_reduction() && !comm.is_inter() && self.is_on_any_device(comm)? {
            // The other ranks go on after an error of this one's.
            return self.segments(comm).map(|it| it.run_staged(comm)).fold(Ok(()), Result::and);
        }
        self.run_staged(comm)
    }

    fn run_staged(&self, comm: &Rc<Communicator>) -> Result<()> {
        if !comm.may_use_devices() {
            return self.run_as_it_is(comm);
        }
        let staging = Staging::new(self, comm)?;
        staging.finish(staging.collective().run_as_it_is(comm))
    }

    #[inline(always)]
    pub(super) fn run_as_it_is(&self, comm: &Rc<Communicator>) -> Result<()> {
        let (handle, tag) = (comm.to_handle(), comm.next_blocking_tag(self.kind));
        let stack = comm.begin_collective(self.kind, self.root, tag)?;
        self.call(&handle, stack, tag, true).run()
    }

    /// Starts it as a request.
    #[inline(always)]
    pub fn start(self, comm: &Rc<Communicator>) -> Result<RequestId> {
        Request::of_plan(comm.requests(), Nonblocking { collective: self, venue: Venue::of(comm) })
    }

    /// Makes a persistent request of it.
    pub fn prepare(self, comm: &Rc<Communicator>) -> Result<RequestId> {
        Request::persistent(comm.requests(), Persistent::new(self, comm)?)
    }

    /// The task that performs it while the program goes on.
    #[inline(always)]
    pub(super) fn task<'a>(&'a self, venue: &'a Venue, tag: i32, is_ordered: bool) -> Task<'a> {
        let task = match venue.comm.may_use_devices() {
            false => self.task_as_it_is(venue, tag, is_ordered),
            true => Task::new(async move {
                let staging = Staging::new(self, &venue.comm)?;
                staging.finish(staging.collective().task_as_it_is(venue, tag, is_ordered).await)
            }),
        };
        self.keep_from_the_helper(task)
    }

    /// Asks for a task that performs it at every start.
    pub(super) fn plan<'a>(&'a self, venue: &'a Venue, stack: &'a [Layer]) -> Option<Task<'a>> {
        let mut call = self.call(&venue.handle, stack, 0, true);
        call.form = Form::NONBLOCKING;
        call.plan()
    }

    /// The helper thread must run no function of the user's.
    #[inline(always)]
    pub(super) fn keep_from_the_helper<'a>(&self, task: Task<'a>) -> Task<'a> {
        let calls_user = self.op.as_ref().is_some_and(|op| op.kind() == OperationKind::USER);
        if calls_user { Task::new(on_users_threads(true, task)) } else { task }
    }

    #[inline(always)]
    fn task_as_it_is<'a>(&'a self, venue: &'a Venue, tag: i32, is_ordered: bool) -> Task<'a> {
        match venue.comm.begin_collective(self.kind, self.root, tag) {
            Ok(stack) => {
                let mut call = self.call(&venue.handle, stack, tag, is_ordered);
                call.form = Form::NONBLOCKING;
                call.start()
            }
            Err(error) => Task::new(async { Err(error) }),
        }
    }

    #[inline(always)]
    fn call<'a>(
        &'a self,
        communicator: &'a CommunicatorHandle,
        stack: &'a [Layer],
        tag: i32,
        is_ordered: bool,
    ) -> Call<'a> {
        let mut call = Call::new(
            self.kind,
            communicator,
            self.send.blocks().read_only(),
            self.receive.blocks(),
        );
        call.operation = self.op.as_ref().map(|op| op.operation());
        call.neighbours = self.edges.as_ref().map(|edges| edges.neighbours());
        call.is_in_place = self.is_in_place;
        call.rooted(self.root).on(stack, tag, is_ordered)
    }
}

/// The communicator of a collective that outlasts its call, and the handle that components borrow.
pub(super) struct Venue {
    pub comm: Rc<Communicator>,
    handle: CommunicatorHandle,
}

impl Venue {
    #[inline(always)]
    pub fn of(comm: &Rc<Communicator>) -> Self {
        Self { comm: comm.clone(), handle: comm.to_handle() }
    }
}

struct Nonblocking {
    collective: Collective,
    venue: Venue,
}

impl Plan for Nonblocking {
    fn task(&self) -> Task<'_> {
        let Self { collective, venue } = self;
        collective.task(venue, venue.comm.next_nonblocking_tag(collective.kind), true)
    }

    fn owner(&self) -> Rc<dyn Reporter> {
        self.venue.comm.clone()
    }
}

/// What a rank does in a collective that has a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The root of an intracommunicator, which has a block like any other rank.
    Root,
    /// The root of an intercommunicator, which has none.
    RootAcross,
    /// A rank that sends to the root, or receives from it.
    Member,
    /// Another rank of the group of an intercommunicator's root.
    Bystander,
}

impl Role {
    #[inline(always)]
    pub fn of(comm: &Communicator, root: i32) -> Result<Self> {
        let (is_inter, size) = (comm.is_inter(), comm.peer_count());
        Ok(match Root(root) {
            Root::THIS_PROCESS if is_inter => Self::RootAcross,
            Root::NONE if is_inter => Self::Bystander,
            root if root.rank() >= size => {
                let roles = if is_inter { ", MPI_ROOT or MPI_PROC_NULL" } else { "" };
                fail!(ROOT, "root is {}, but must be a rank from 0 to {}{roles}", root.0, size - 1)
            }
            root if root.rank() == comm.rank() && !is_inter => Self::Root,
            _ => Self::Member,
        })
    }
}

#[inline(always)]
pub(crate) fn allow_in_place(comm: &Communicator) -> Result<()> {
    if comm.is_inter() {
        fail!(BUFFER, "MPI_IN_PLACE is not allowed on an intercommunicator");
    }
    Ok(())
}

/// Refuses a send and a receive buffer whose data start at the same byte.
#[inline(always)]
pub(crate) fn refuse_alias(send: BufferMut<'_>, receive: BufferMut<'_>) -> Result<()> {
    let start = |buffer: BufferMut<'_>| {
        let offset = buffer.datatype().map_or(0, |datatype| datatype.layout.true_lower_bound);
        buffer.address().wrapping_offset(offset)
    };
    if start(send) == start(receive) && send.size() != 0 && receive.size() != 0 {
        fail!(
            BUFFER,
            "the send and receive buffers overlap; MPI_IN_PLACE is the way to use one buffer"
        );
    }
    Ok(())
}

/// Refuses a single block that starts where this rank's own or the first of `all` does.
#[inline(always)]
pub(crate) fn refuse_alias_among(one: &Side, all: &Side, comm: &Communicator) -> Result<()> {
    let own = if comm.is_inter() { 0 } else { comm.rank() };
    refuse_alias(one.blocks().whole(), all.blocks().block(0))?;
    refuse_alias(one.blocks().whole(), all.blocks().block(own))
}
