//! An endpoint's operations in flight, and their completions.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::rc::Rc;

use tessera_sdk::{Error, Result, error};

use super::object::check;
use super::stand_ins::StandIns;
use super::work::Posting;
use super::{Block, Endpoint, Failure, Memory, Region, Work, sys};

/// The most completions that one poll takes.
const BATCH: usize = 256;

/// An endpoint whose operations each carry a `T`, which says what they are for.
pub struct Queue<T> {
    /// It is closed first, and so lets go of the slots' memory.
    endpoint: Endpoint,
    slots: Vec<Slot<T>>,
    free: Vec<usize>,
    /// Pulls whose second step has found no room yet.
    found: Vec<usize>,
    finished: VecDeque<Finished<T>>,
    stand_ins: StandIns,
}

/// An operation that has ended.
pub struct Finished<T> {
    pub purpose: T,
    /// The memory that it owned, cut to the message if it was a receive.
    pub block: Block,
    /// The length of a received message.
    pub result: Result<usize, Failure>,
}

struct Slot<T> {
    /// It never moves, since the provider points to it.
    context: Rc<Context>,
    operation: Option<(Work, T)>,
    region: Option<Region>,
    /// The operation's own block, while it has a stand-in.
    displaced: Option<Block>,
}

#[repr(C)]
struct Context {
    providers_part: UnsafeCell<sys::fi_context2>,
    slot: usize,
}

impl<T> Queue<T> {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            slots: Vec::new(),
            free: Vec::new(),
            found: Vec::new(),
            finished: VecDeque::new(),
            stand_ins: StandIns::default(),
        }
    }

    /// Lets operations start even if their blocks, of up to `capacity` bytes, cannot be registered.
    pub fn keep_stand_ins(&mut self, capacity: usize) -> Result<()> {
        StandIns::new(&self.endpoint, capacity).map(|stand_ins| self.stand_ins = stand_ins)
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Gives up the endpoint, unless an operation is in flight.
    pub fn into_endpoint(self) -> Option<Endpoint> {
        (self.free.len() == self.slots.len()).then_some(self.endpoint)
    }

    /// Starts to form a group of the endpoints with these names, its own among them. It must have
    /// been opened with collectives, and know no other address.
    pub fn join(&mut self, names: &[&[u8]]) -> Result<()> {
        self.endpoint.join(names)
    }

    /// Starts an operation, or gives it back if the provider has no room until it is polled. An
    /// error means that a block of its own could not be registered, and can have no stand-in.
    pub fn start(&mut self, work: Work, purpose: T) -> Result<Option<(Work, T)>> {
        let index = self.free.pop().unwrap_or_else(|| self.add_slot());
        self.slots[index].operation = Some((work, purpose));
        match self.post(index) {
            Ok(Err(Failure::NO_ROOM)) => return Ok(self.vacate(index)),
            Ok(Err(failure)) => self.finish(index, Err(failure)),
            Ok(Ok(())) => {}
            Err(error) => {
                self.vacate(index);
                return Err(error);
            }
        }
        Ok(None)
    }

    /// Ends an operation that was never started.
    pub fn fail(&mut self, work: Work, purpose: T, failure: Failure) {
        let (block, result) = (work.into_block(), Err(failure));
        self.finished.push_back(Finished { purpose, block, result });
    }

    /// Asks for the receive whose purpose `is_it` back. It still finishes, in one way or the other.
    pub fn cancel(&mut self, mut is_it: impl FnMut(&T) -> bool) {
        let is_it = |slot: &&Slot<T>| slot.operation.as_ref().is_some_and(|(_, it)| is_it(it));
        let Some(slot) = self.slots.iter().find(is_it) else { return };
        let endpoint = &self.endpoint.endpoint;
        // SAFETY: the context is that of an operation in flight.
        unsafe { call!(endpoint.get(), ops => cancel(endpoint.fid(), slot.context())) };
    }

    /// What the operations that have not been [taken](Self::take) are for.
    pub fn purposes(&self) -> impl Iterator<Item = &T> {
        let in_flight = self.slots.iter().filter_map(|slot| Some(&slot.operation.as_ref()?.1));
        in_flight.chain(self.finished.iter().map(|finished| &finished.purpose))
    }

    /// The next operation that is known to have ended.
    pub fn take(&mut self) -> Option<Finished<T>> {
        self.finished.pop_front()
    }

    /// Lets the provider work, and reads some completions.
    pub fn poll(&mut self) -> Result<()> {
        for index in std::mem::take(&mut self.found) {
            self.receive_found(index)?;
        }
        let queue = self.endpoint.completions.get();
        let mut entries = [MaybeUninit::<sys::fi_cq_tagged_entry>::uninit(); BATCH];
        // SAFETY: the room is for that many entries of the queue's format.
        let count = unsafe { call!(queue, ops => read(queue, entries.as_mut_ptr().cast(), BATCH)) };
        match Failure::check(count) {
            Err(Failure::NO_ROOM) => Ok(()),
            Err(Failure(sys::FI_EAVAIL)) => self.read_error(),
            _ => {
                check("fi_cq_read", count)?;
                entries[..count as usize].iter().try_for_each(|entry| {
                    // SAFETY: the provider has filled that many, with our contexts.
                    let (index, len, tag) = unsafe {
                        let entry = entry.assume_init_ref();
                        (slot_of(entry.op_context), entry.len, entry.tag)
                    };
                    index.map_or(Ok(()), |index| self.succeed(index, len, tag))
                })
            }
        }
    }

    fn read_error(&mut self) -> Result<()> {
        let (queue, mut entry) = (self.endpoint.completions.get(), sys::fi_cq_err_entry::default());
        // SAFETY: there is room for one entry, and none is offered for the provider's own data.
        let result = unsafe { call!(queue, ops => readerr(queue, &raw mut entry, 0)) };
        if Failure::check(result) == Err(Failure::NO_ROOM) {
            return Ok(());
        }
        check("fi_cq_readerr", result)?;
        let failure = Failure(entry.err.unsigned_abs());
        // SAFETY: the context is one of ours, or null.
        let index = unsafe { slot_of(entry.op_context) };
        self.finish(index.ok_or_else(|| unexplained(failure))?, Err(failure));
        Ok(())
    }

    fn succeed(&mut self, index: usize, len: usize, tag: u64) -> Result<()> {
        if let Some((work, _)) = &mut self.slots[index].operation
            && let Work::Pull { room, .. } = work
        {
            // Not `FI_CLAIM`, with which ofi_rxd loses the messages that come meanwhile.
            *work = Work::Match { tag, ignore: 0, room: Memory::Owned(std::mem::take(room)) };
            return self.receive_found(index);
        }
        self.finish(index, Ok(len));
        Ok(())
    }

    fn receive_found(&mut self, index: usize) -> Result<()> {
        match self.post(index)? {
            Ok(()) => {}
            Err(Failure::NO_ROOM) => self.found.push(index),
            Err(failure) => self.finish(index, Err(failure)),
        }
        Ok(())
    }

    fn post(&mut self, index: usize) -> Result<Result<(), Failure>> {
        let slot = &mut self.slots[index];
        let context = slot.context();
        let (work, _) = slot.operation.as_mut().expect("the slot has an operation");
        if !self.stand_ins.provide(&self.endpoint, work, &mut slot.displaced)? {
            return Ok(Err(Failure::NO_ROOM));
        }
        let posting = Posting { context, region: &mut slot.region };
        // SAFETY: the slot is left alone until its completion is read, and outlives the endpoint.
        match unsafe { self.endpoint.post(work, posting) }.map(Failure::check) {
            outcome @ Ok(Ok(()) | Err(Failure::NO_ROOM)) => outcome,
            // Providers that register it themselves each have their own errors for that.
            _ if work.has_lent_memory() => Ok(Err(Failure::NOT_REGISTERED)),
            outcome => outcome,
        }
    }

    fn finish(&mut self, index: usize, result: Result<usize, Failure>) {
        let Some((work, purpose)) = self.vacate(index) else { return };
        let is_receive = matches!(work, Work::Receive { .. } | Work::Match { .. });
        let mut block = work.into_block();
        if let (true, Ok(len)) = (is_receive, result) {
            block.set_len(len.min(block.len()));
        }
        self.finished.push_back(Finished { purpose, block, result });
    }

    fn vacate(&mut self, index: usize) -> Option<(Work, T)> {
        let slot = &mut self.slots[index];
        let mut operation = slot.operation.take()?;
        if let Some(displaced) = slot.displaced.take() {
            self.stand_ins.take_back(&mut operation.0, displaced);
        }
        slot.region = None;
        self.free.push(index);
        Some(operation)
    }

    fn add_slot(&mut self) -> usize {
        let slot = self.slots.len();
        let context = Rc::new(Context { providers_part: UnsafeCell::default(), slot });
        self.slots.push(Slot { context, operation: None, region: None, displaced: None });
        slot
    }
}

impl<T> Slot<T> {
    fn context(&self) -> *mut c_void {
        Rc::as_ptr(&self.context).cast_mut().cast()
    }
}

/// # Safety
/// `context` is null or that of a slot.
unsafe fn slot_of(context: *mut c_void) -> Option<usize> {
    // SAFETY: the caller vouches for it.
    unsafe { context.cast::<Context>().as_ref() }.map(|context| context.slot)
}

fn unexplained(failure: Failure) -> Error {
    error!(OTHER, "libfabric reports an error that belongs to no operation: {failure}")
}
