//! Communicators: a group or two, a context, and a channel through the pml.

mod context;
pub mod create;
mod devices;
pub mod exchange;
pub mod faults;
pub mod foreign;
mod join;
mod outline;
mod placement;
mod predefined;
mod reserved_tags;
mod shared;
pub mod topology;

use std::cell::{Cell, OnceCell};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use context::{Context, Contexts, Members, Preference};
use faults::{Health, Joint, Monitor};
pub use outline::Outline;
pub(crate) use placement::cores_at_start;
use placement::{Destination, Load};
pub use predefined::process_recipient;
pub use reserved_tags::Reservation;
use reserved_tags::ReservedTags;
use tessera_arguments::constants::{COMM_SELF, COMM_WORLD};
use tessera_arguments::{CommId, Id, Kind};
use tessera_sdk::pml::{ChannelHandle, PeersHandle};
use tessera_sdk::{CommunicatorHandle, ProcessId, Result, error, fail};
use topology::Topology;

use crate::collective::Stack;
use crate::tags::{self, Counter, TagSpace};
use crate::{
    Attributes, Errhandler, Group, HandlerSlot, Info, Name, Pool, Reporter, SendBuffer, Shared,
    Worker, WorkerObject, WorkerTable,
};

/// It has cache lines of its own, since its neighbour in memory may be another worker's.
#[repr(align(64))]
pub struct Communicator {
    // Fields drop in this order: what uses the channel, then the channel, then its context.
    pub(crate) collectives: Stack,
    /// The channel above the pml's, once a buffer has been on a device.
    staging: OnceCell<ChannelHandle>,
    health: Health,
    channel: ChannelHandle,
    context: Arc<Context>,
    worker: &'static Worker,
    requests: &'static Pool,
    destination: Cell<Option<Destination>>,
    load: Cell<Option<Load>>,
    /// The local group of an intercommunicator.
    local: Option<Rc<Communicator>>,
    group: Shared<Group>,
    peers: Rc<Members>,
    rank: usize,
    size: usize,
    peer_count: usize,
    max_tag: i32,
    /// The user may give the tags below this. Once it is revoked there is none, so one test finds both.
    tag_end: Cell<u32>,
    id: Cell<CommId>,
    collectives_started: Counter,
    creations_started: Counter,
    reserved_tags: ReservedTags,
    is_in_own_job: OnceCell<bool>,
    /// Whether it serves one persistent collective.
    is_private: Cell<bool>,
    name: Name,
    errhandler: HandlerSlot,
    attributes: Attributes,
    hints: Info,
    /// Its hints promise that no buffer lies on a device.
    is_host_only: Cell<bool>,
    send_buffer: SendBuffer,
    topology: OnceCell<Arc<Topology>>,
}

/// All that a new intracommunicator takes along to another worker.
pub(crate) struct Portable {
    context: Arc<Context>,
    members: Members,
    errhandler: Shared<Errhandler>,
    hints: Info,
    topology: Option<Arc<Topology>>,
}

impl WorkerObject for Communicator {
    type Id = CommId;

    #[inline(always)]
    fn table() -> &'static WorkerTable<Self> {
        static TABLE: WorkerTable<Communicator> = WorkerTable::new();
        &TABLE
    }
}

impl Communicator {
    /// Makes an intracommunicator, whose members have exchanged their contexts.
    fn intra(
        worker: &'static Worker,
        context: Context,
        members: Members,
        errhandler: Shared<Errhandler>,
    ) -> Result<Rc<Self>> {
        Self::new(worker, context.into(), members.group.clone(), members, None, errhandler)
    }

    /// Makes an intercommunicator between the members of `local`, which it takes for its own use,
    /// and `remote`.
    fn inter(context: Context, local: Rc<Self>, remote: Members) -> Result<Rc<Self>> {
        let errhandler = local.errhandler.get();
        Self::new(
            local.worker,
            context.into(),
            local.group.clone(),
            remote,
            Some(local.clone()),
            errhandler,
        )
        .inspect(|inter| local.serve(inter, Joint::Collectives))
    }

    fn new(
        worker: &'static Worker,
        context: Arc<Context>,
        group: Shared<Group>,
        peers: Members,
        local: Option<Rc<Self>>,
        errhandler: Shared<Errhandler>,
    ) -> Result<Rc<Self>> {
        let pml = worker.pml()?;
        let rank = group.rank().ok_or_else(|| error!(GROUP, "this process is not in the group"))?;
        let peers = Rc::new(peers);
        foreign::hold(worker, &peers);
        let max_tag = pml.limits().max_tag.min(tags::MAX_TAG);
        let comm = Rc::new(Self {
            collectives: Stack::default(),
            health: Health::default(),
            send_buffer: SendBuffer::default(),
            staging: OnceCell::new(),
            channel: pml.add_communicator(
                context.id(),
                rank,
                PeersHandle::from_rc(peers.clone()),
            )?,
            context,
            worker,
            requests: Pool::of(worker),
            destination: Cell::new(None),
            load: Cell::new(None),
            local,
            size: group.size(),
            group,
            rank,
            peer_count: peers.group.size(),
            peers,
            max_tag,
            tag_end: Cell::new(max_tag as u32 + 1),
            id: Cell::new(CommId::NULL),
            collectives_started: Counter::default(),
            creations_started: Counter::default(),
            reserved_tags: ReservedTags::default(),
            is_in_own_job: OnceCell::new(),
            is_private: Cell::new(false),
            name: Name::default(),
            errhandler: HandlerSlot::new(Kind::Comm, errhandler),
            attributes: Attributes::default(),
            hints: Info::default(),
            is_host_only: Cell::new(false),
            topology: OnceCell::new(),
        });
        Monitor::of(worker).enrol(&comm);
        Ok(comm)
    }

    pub(crate) fn take_destination(&self) -> Option<Destination> {
        self.destination.take()
    }

    pub(crate) fn to_portable(&self) -> Portable {
        Portable {
            context: self.context.clone(),
            members: Members::clone(&self.peers),
            errhandler: self.errhandler.get(),
            hints: self.hints.clone(),
            topology: self.topology().cloned(),
        }
    }

    pub(crate) fn from_portable(worker: &'static Worker, portable: Portable) -> Result<Rc<Self>> {
        let Portable { context, members, errhandler, hints, topology } = portable;
        let comm = Self::new(worker, context, members.group.clone(), members, None, errhandler)?;
        hints.entries().iter().for_each(|(key, value)| comm.hints.set(key, value));
        comm.assert_memory_kinds(&hints);
        topology.into_iter().for_each(|topology| comm.set_topology(topology));
        Ok(comm)
    }

    /// Gives it a handle on the worker that it was made on.
    pub(crate) fn register_here(self: &Rc<Self>) -> Result<CommId> {
        Self::table().reserve().inspect(|&id| self.register_as(id))
    }

    fn register_as(self: &Rc<Self>, id: CommId) {
        self.id.set(id);
        self.load.set((id != COMM_SELF).then(|| Load::on(self.worker.index())));
        Self::table().fill(self.worker, id, self.clone());
    }

    /// Ends the user's handle, after the attributes' delete functions and the buffered sends.
    /// Operations that are still going on keep the communicator alive.
    pub fn free(&self) -> Result<()> {
        if matches!(self.id(), COMM_WORLD | COMM_SELF) {
            fail!(COMM, "{} cannot be freed", self.name.get());
        }
        self.attributes.clear(self.id())?;
        self.send_buffer.detach(self.worker);
        self.load.take();
        Self::table().remove(self.worker, self.id());
        Ok(())
    }

    /// The same communicator, as components see it.
    #[inline]
    pub fn to_handle(self: &Rc<Self>) -> CommunicatorHandle {
        CommunicatorHandle::from_rc(self.clone())
    }

    #[inline]
    pub fn id(&self) -> CommId {
        self.id.get()
    }

    #[inline(always)]
    pub fn worker(&self) -> &'static Worker {
        self.worker
    }

    /// Where the requests of its worker come from.
    #[inline(always)]
    pub fn requests(&self) -> &'static Pool {
        self.requests
    }

    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn handler_slot(&self) -> &HandlerSlot {
        &self.errhandler
    }

    pub fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    pub fn hints(&self) -> &Info {
        &self.hints
    }

    pub fn send_buffer(&self) -> &SendBuffer {
        &self.send_buffer
    }

    pub fn topology(&self) -> Option<&Arc<Topology>> {
        self.topology.get()
    }

    /// Gives a new communicator its topology.
    pub fn set_topology(&self, topology: impl Into<Arc<Topology>>) {
        self.topology.get_or_init(|| topology.into());
    }

    /// The id of the context on which this process receives.
    pub fn context_id(&self) -> u32 {
        self.context.id()
    }

    /// The pml's channel, for buffers in the host's memory.
    #[inline(always)]
    pub fn channel(&self) -> &ChannelHandle {
        &self.channel
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The size of the local group.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The number of ranks that messages can go to: the size of the remote group, if there is one.
    #[inline(always)]
    pub fn peer_count(&self) -> usize {
        self.peer_count
    }

    #[inline(always)]
    pub fn max_tag(&self) -> i32 {
        self.max_tag
    }

    /// Whether the user may start an operation with `tag`.
    #[inline(always)]
    pub fn takes_tag(&self, tag: i32) -> bool {
        (tag as u32) < self.tag_end.get()
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.local.is_some()
    }

    /// The local group of an intercommunicator, as an intracommunicator for the library's use.
    pub fn local(&self) -> Option<&Rc<Self>> {
        self.local.as_ref()
    }

    pub fn group(&self) -> &Shared<Group> {
        &self.group
    }

    /// The group that messages go to: the remote one, if there is one.
    pub fn peer_group(&self) -> &Shared<Group> {
        &self.peers.group
    }

    /// The id of the context on which the peer `rank` receives.
    #[inline]
    pub fn peer_context_id(&self, rank: usize) -> u32 {
        self.peers.contexts.of(rank)
    }

    /// Fails with `MPI_ERR_COMM` for an intercommunicator.
    pub fn require_intra(&self) -> Result<()> {
        if self.is_inter() {
            fail!(COMM, "the communicator is an intercommunicator, which this call does not take");
        }
        Ok(())
    }

    /// A tag for one collective operation. All ranks ask in the same order.
    #[inline]
    pub fn next_tag(&self) -> i32 {
        self.next_nonblocking_tag(tags::INTERNAL_KIND)
    }

    /// The same for a nonblocking collective of the user's.
    #[inline]
    pub fn next_nonblocking_tag(&self, kind: tessera_sdk::coll::Kind) -> i32 {
        TagSpace::Collective.tag_of_kind(self.collectives_started.advance(), kind)
    }

    /// A tag for one [`exchange`], good on the local communicator too. All ranks ask in the same
    /// order.
    pub fn next_creation_tag(&self) -> i32 {
        TagSpace::Creation.tag(self.creations_started.advance())
    }

    /// A context for a communicator that is made from this one under a counted `tag`. `role` tells
    /// apart those of one tag.
    fn child_context(self: &Rc<Self>, tag: i32, role: impl Hash) -> Result<Context> {
        self.check_joint()?;
        Context::allocate(self.worker, Some(self.preference(tag, role)))
    }

    fn preference(&self, tag: i32, role: impl Hash) -> Preference {
        let identity = self.local.as_deref().unwrap_or(self).peer_context_id(0);
        Preference::new((identity, role), tag)
    }

    /// Counts the joint operations that have begun, alike on all members.
    fn turn(&self) -> u32 {
        let Self { collectives, collectives_started, creations_started, .. } = self;
        let counters = [&collectives.blocking_started, collectives_started, creations_started];
        counters.into_iter().map(Counter::get).fold(0, u32::wrapping_add)
    }

    /// Whether all its processes, on both sides, belong to this process's job.
    pub fn is_in_own_job(&self) -> bool {
        *self.is_in_own_job.get_or_init(|| {
            let job = self.group.process(self.rank).job;
            self.group.is_within(job) && self.peer_group().is_within(job)
        })
    }

    fn processes(&self) -> impl Iterator<Item = ProcessId> {
        self.peer_group()
            .processes()
            .chain(self.local.iter().flat_map(|local| local.group.processes()))
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        Monitor::of(self.worker).strike_off(self);
    }
}

impl Reporter for Communicator {
    fn errhandler(&self) -> Shared<Errhandler> {
        self.errhandler.get()
    }

    fn handle(&self) -> u32 {
        self.id().0
    }

    fn describe(&self) -> String {
        match self.name.get() {
            name if name.is_empty() => format!("a communicator of {} ranks", self.size()),
            name => name,
        }
    }
}
