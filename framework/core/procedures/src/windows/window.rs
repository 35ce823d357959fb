//! The window object, and the checks that every access goes through.

use std::cell::Cell;
use std::rc::Rc;

use tessera_arguments::constants::PROC_NULL;
use tessera_arguments::{RequestId, WinId};
use tessera_engine::{
    Attendance, Attributes, Communicator, Datatype, Errhandler, HandlerSlot, Info, Name, Reporter,
    Request, Shared, Worker, WorkerObject, WorkerTable,
};
use tessera_sdk::coll::Call;
use tessera_sdk::osc::{Flavor, Part, Target, WindowHandle};
use tessera_sdk::pml::Envelope;
use tessera_sdk::{Result, fail};

use crate::windows::epoch::{Awaited, Epochs};
use crate::windows::members::{Member, Members};
use crate::windows::memory::Memory;

pub struct Window {
    // Fields drop in this order: the component's state before the memory that it points into.
    pub(crate) module: WindowHandle,
    /// There is one if other ranks' operations may need this process's progress.
    pub(crate) attendance: Option<Attendance>,
    pub(crate) members: Members,
    pub(crate) epochs: Epochs,
    pub(crate) id: WinId,
    pub(crate) flavor: Flavor,
    /// Whether its component can serve memory on a device.
    pub(crate) takes_devices: bool,
    /// The window's own, which has no handle.
    pub communicator: Rc<Communicator>,
    pub(crate) memory: Memory,
    pub name: Name,
    pub(crate) hints: Info,
    pub(crate) errhandler: HandlerSlot,
    pub(crate) attributes: Attributes,
    /// Counts down to the next call that runs progress with no need to.
    pub(crate) calls_until_poll: Cell<u8>,
    /// There has been a direct put since the last flush.
    pub(crate) has_stored: Cell<bool>,
}

impl WorkerObject for Window {
    type Id = WinId;

    #[inline(always)]
    fn table() -> &'static WorkerTable<Self> {
        static TABLE: WorkerTable<Window> = WorkerTable::new();
        &TABLE
    }
}

impl Reporter for Window {
    fn errhandler(&self) -> Shared<Errhandler> {
        self.errhandler.get()
    }

    fn handle(&self) -> u32 {
        self.id.0
    }

    fn describe(&self) -> String {
        match self.name.get() {
            name if name.is_empty() => format!("a window of {} ranks", self.members.len()),
            name => name,
        }
    }
}

impl Window {
    pub(crate) fn worker(&self) -> &'static Worker {
        self.communicator.worker()
    }

    /// The offset of `len` bytes, if it is plain that they may be accessed. [`Window::target`]
    /// decides the rest.
    #[inline(always)]
    pub(crate) fn plain_offset(&self, rank: i32, displacement: i64, len: usize) -> Option<usize> {
        let member = self.members.get(rank as usize)?;
        let offset = (displacement as usize).checked_mul(member.unit)?;
        (offset.checked_add(len.checked_sub(1)?)? < member.permit.reach()).then_some(offset)
    }

    /// Checks the target of an operation. `None` if there is nothing to access.
    pub(crate) fn target<'a>(
        &self,
        rank: i32,
        displacement: i64,
        count: i64,
        datatype: &'a Datatype,
    ) -> Result<Option<Target<'a>>> {
        let (count, datatype) = (datatype.checked_count(count)?, datatype.committed()?);
        let Some(rank) = self.rank(rank)? else { return Ok(None) };
        if displacement < 0 {
            fail!(DISP, "the target displacement is {displacement}, but must not be negative");
        }
        self.open(rank)?;
        let Member { unit, size, .. } = self.members[rank];
        let offset = (displacement as usize).saturating_mul(unit);
        let target = Target { rank, offset, count, datatype };
        if target.size() == 0 {
            return Ok(None);
        }
        let reach = target.reach();
        if reach.start < 0 || reach.end > size as i128 {
            let (start, end) = (reach.start, reach.end);
            fail!(
                RMA_RANGE,
                "the target covers bytes {start} to {end}, but rank {rank} has {size}"
            );
        }
        Ok(Some(target))
    }

    /// Checks a rank. `None` for `MPI_PROC_NULL`.
    #[inline]
    pub(crate) fn rank(&self, rank: i32) -> Result<Option<usize>> {
        match usize::try_from(rank) {
            Ok(rank) if rank < self.members.len() => Ok(Some(rank)),
            _ if rank == PROC_NULL => Ok(None),
            _ => fail!(RANK, "the rank is {rank}, but the window has {} ranks", self.members.len()),
        }
    }

    /// A request for the local completion of what has been issued to `rank`, which has been
    /// checked.
    #[inline]
    pub(crate) fn request(self: &Rc<Self>, rank: i32) -> Result<RequestId> {
        let completion = self.rank(rank)?.map(|rank| self.module.completion(rank)).transpose()?;
        match completion.flatten() {
            Some(task) => Request::from_future(self.communicator.requests(), self.clone(), task),
            None => Request::done(self.communicator.requests(), Envelope::EMPTY),
        }
    }

    pub(crate) fn barrier(&self) -> Result<()> {
        let barrier = || Call::barrier(&self.communicator.to_handle()).in_order()?.run();
        self.epochs.wait_for(Awaited::AllRanks, barrier)
    }

    /// Where this process's part starts.
    pub fn base(&self) -> usize {
        self.own_part().address
    }

    pub(crate) fn own_part(&self) -> Part {
        self.memory.part(self.communicator.rank())
    }
}
