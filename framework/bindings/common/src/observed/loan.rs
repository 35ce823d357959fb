//! Lends a call's arguments to the hooks, with no allocation.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;
use std::rc::Rc;

use tessera_engine::{Communicator, PerWorker, callers};
use tessera_sdk::hook::{Arguments, ArgumentsHandle, Peer, Status};
use tessera_sdk::{CommunicatorHandle, ProcessId};

use super::arguments::Reader;
use super::room::StatusRoom;

/// Lends a reader until it is dropped.
pub struct Loan<'a>(&'static Slot, &'static Idle, PhantomData<&'a Reader<'a>>);

/// The first of the slots that no call is using.
type Idle = Cell<Option<&'static Slot>>;

/// There is one for each call that has been going on at the same time, and it is used again.
struct Slot {
    lent: Rc<Lent>,
    handle: ArgumentsHandle,
    room: StatusRoom,
    next_idle: Cell<Option<&'static Slot>>,
}

/// A hook that keeps its handle finds this null after the call, or lent again.
struct Lent(Cell<*const Reader<'static>>);

impl<'a> Loan<'a> {
    #[inline(always)]
    pub fn of(reader: &'a Reader<'a>) -> Self {
        static IDLE: PerWorker<Idle> = PerWorker::new();
        let idle = IDLE.get_or_default(reader.worker);
        let slot = idle.get().unwrap_or_else(Slot::leak);
        idle.set(slot.next_idle.get());
        slot.lent.0.set(ptr::from_ref(reader).cast());
        Self(slot, idle, PhantomData)
    }

    #[inline(always)]
    pub fn arguments(&self) -> &ArgumentsHandle {
        &self.0.handle
    }

    #[inline(always)]
    pub fn room(&self) -> &StatusRoom {
        &self.0.room
    }
}

impl Drop for Loan<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.lent.0.set(ptr::null());
        self.0.next_idle.set(self.1.replace(Some(self.0)));
    }
}

impl Slot {
    #[cold]
    fn leak() -> &'static Self {
        let lent = Rc::new(Lent(Cell::new(ptr::null())));
        let handle = ArgumentsHandle::from_rc(lent.clone());
        Box::leak(Box::new(Self {
            lent,
            handle,
            room: StatusRoom::default(),
            next_idle: Cell::new(None),
        }))
    }
}

impl Lent {
    #[inline(always)]
    fn reader(&self) -> Option<&Reader<'_>> {
        // SAFETY: a loan borrows the reader for as long as the pointer is set.
        unsafe { self.0.get().as_ref() }
    }
}

impl Arguments for Lent {
    fn length(&self, parameter: usize) -> Option<usize> {
        self.reader()?.length(parameter)
    }

    fn integer(&self, parameter: usize, element: usize) -> Option<i64> {
        self.reader()?.integer(parameter, element)
    }

    fn name(&self, parameter: usize, element: usize) -> Option<String> {
        self.reader()?.name(parameter, element)
    }

    fn text(&self, parameter: usize) -> Option<String> {
        self.reader()?.text(parameter)
    }

    fn status(&self, parameter: usize, element: usize) -> Option<Status> {
        self.reader()?.status(parameter, element)
    }

    fn datatype_size(&self, parameter: usize, element: usize) -> Option<usize> {
        self.reader()?.datatype_size(parameter, element)
    }

    fn communicator(&self, parameter: usize) -> Option<CommunicatorHandle> {
        self.reader()?.with_communicator(parameter, Communicator::to_handle)
    }

    fn context(&self, parameter: usize) -> Option<u32> {
        self.reader()?.with_communicator(parameter, |communicator| communicator.context_id())
    }

    fn peer(&self, parameter: usize, rank: i64) -> Option<Peer> {
        self.reader()?.peer(parameter, rank)
    }

    fn caller(&self) -> Option<usize> {
        let reader = self.reader()?;
        let (procedure, anchor) =
            (reader.description.procedure.index(), self.0.get().expose_provenance());
        // SAFETY: the reader is a variable of the function that runs the hooks.
        unsafe { callers::innermost(reader.worker, procedure, anchor) }
    }

    fn callers(&self, room: &mut [usize]) -> usize {
        self.reader().map_or(0, |_| callers::all(self.0.get().addr(), room))
    }

    fn datatype_program(&self, parameter: usize, element: usize) -> Option<Vec<i64>> {
        self.reader()?.with_datatype(parameter, element, |it| it.typemap().typed_program())
    }

    fn group_member(&self, parameter: usize, rank: usize) -> Option<ProcessId> {
        self.reader()?.group_member(parameter, rank)
    }

    fn window_base(&self, parameter: usize) -> Option<usize> {
        self.reader()?.window_base(parameter)
    }

    fn ignores_status(&self) -> bool {
        self.reader().is_some_and(|reader| reader.ignores_status.get())
    }

    fn has_gaps(&self, parameter: usize) -> bool {
        self.reader().is_some_and(|reader| reader.has_gaps(parameter))
    }

    unsafe fn redirect(&self, parameter: usize, address: *mut u8) -> bool {
        self.reader().is_some_and(|reader| reader.redirect(parameter, address))
    }

    fn is_on_device(&self, address: usize) -> bool {
        super::arguments::is_on_device(address)
    }
}
