//! Where requests live: each worker makes its own in blocks, which never move, and reuses them newest
//! first.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceRef;
use tessera_arguments::RequestId;
use tessera_sdk::pml::Completion;
use tessera_sdk::{Result, error};

use super::Request;
use crate::handles::Sparse;
use crate::{Entered, PerWorker, Worker, WorkerRef, bad_handle};

// The handles module shows the layout of a handle.
const KIND_BITS: u32 = 0b111 << 29;
const INDEX_BITS: u32 = 24;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
/// Cleared in the handle of a slot that no user may name.
const LIVE_BIT: u32 = 1 << 31;
const BLOCK_LEN: u32 = 32;

static BLOCKS: Sparse<OnceRef<'static, Block>> = Sparse::new();

/// Neighbouring blocks may be in use on different cores.
#[repr(align(64))]
struct Block {
    worker: WorkerRef,
    requests: [Request; BLOCK_LEN as usize],
}

// SAFETY: its requests are reached only inside its worker.
unsafe impl Sync for Block {}

/// The requests of one worker.
#[repr(align(64))]
pub struct Pool {
    pub(super) worker: &'static Worker,
    first_free: Cell<Option<&'static Request>>,
    /// The sends that have no request any more, and must still leave before the process does.
    pub(super) unowned_sends: Cell<usize>,
}

pub(super) struct Slot {
    handle: Cell<u32>,
    next_free: Cell<Option<&'static Request>>,
    pub pool: &'static Pool,
}

impl Pool {
    pub fn of(worker: &'static Worker) -> &'static Self {
        static POOLS: PerWorker<Pool> = PerWorker::new();
        let (first_free, unowned_sends) = Default::default();
        POOLS.get_or_init(worker, || Self { worker, first_free, unowned_sends })
    }

    #[inline(always)]
    pub(super) fn allocate(&'static self) -> Result<&'static Request> {
        let request = match self.first_free.get() {
            Some(request) => request,
            None => self.grow()?,
        };
        self.first_free.set(request.slot.next_free.get());
        request.slot.handle.update(|handle| handle.wrapping_add(1 << INDEX_BITS) | KIND_BITS);
        Ok(request)
    }

    /// Adds a block of free requests, and returns the first.
    #[cold]
    fn grow(&'static self) -> Result<&'static Request> {
        static BLOCKS_MADE: AtomicU32 = AtomicU32::new(0);
        let exhausted = |blocks| {
            error!(
                NO_MEM,
                "there is no room for more than the {} requests in use",
                blocks * BLOCK_LEN
            )
        };
        let mut room = Vec::new();
        room.try_reserve_exact(1).map_err(|_| exhausted(BLOCKS_MADE.load(Relaxed)))?;
        let next = |made| (made * BLOCK_LEN <= INDEX_MASK).then_some(made + 1);
        let number = BLOCKS_MADE.fetch_update(Relaxed, Relaxed, next).map_err(exhausted)?;
        let request = |offset: usize| Request {
            completion: Completion::new(),
            slot: Slot {
                handle: Cell::new(number * BLOCK_LEN + offset as u32),
                next_free: Cell::new(None),
                pool: self,
            },
            is_active: Cell::new(false),
            is_send: Cell::new(false),
            is_persistent: Cell::new(false),
            transfer: Cell::new(None),
            behaviour: RefCell::new(None),
        };
        room.push(Block {
            worker: self.worker.reference(),
            requests: std::array::from_fn(request),
        });
        let block = &room.leak()[0];
        for pair in block.requests.windows(2) {
            pair[0].slot.next_free.set(Some(&pair[1]));
        }
        _ = BLOCKS.get_or_add(number).set(block);
        Ok(&block.requests[0])
    }
}

/// Finds requests by their handles, and keeps this thread inside the worker of the last one.
pub struct Cursor(Option<Entered>);

impl Cursor {
    /// This thread must not be inside another worker than that of its requests.
    #[inline(always)]
    pub const fn new() -> Self {
        Self(None)
    }

    /// The result is for use until the next look-up.
    #[inline(always)]
    pub fn lookup(&mut self, id: RequestId) -> Result<&'static Request> {
        let block = block_of(id).ok_or_else(|| bad_handle(id))?;
        if self.0.as_ref().is_none_or(|entered| entered.reference() != block.worker) {
            self.0 = None;
            self.0 = Some(block.worker.enter());
        }
        block.request(id)
    }
}

impl Default for Cursor {
    fn default() -> Self {
        Self::new()
    }
}

#[inline(always)]
fn block_of(id: RequestId) -> Option<&'static Block> {
    BLOCKS.get((id.0 & INDEX_MASK) / BLOCK_LEN)?.get()
}

impl Block {
    #[inline(always)]
    fn request(&'static self, id: RequestId) -> Result<&'static Request> {
        let request = &self.requests[(id.0 % BLOCK_LEN) as usize];
        let is_valid = request.slot.handle.get() == id.0 && id.0 & LIVE_BIT != 0;
        if is_valid { Ok(request) } else { Err(bad_handle(id)) }
    }
}

impl Request {
    /// The worker that a request belongs to, if the handle has ever named one.
    #[inline(always)]
    pub fn worker_of(id: RequestId) -> Result<WorkerRef> {
        block_of(id).map(|block| block.worker).ok_or_else(|| bad_handle(id))
    }

    /// The request of a handle. There is none if it belongs to another worker.
    #[inline(always)]
    pub fn find(worker: &Worker, id: RequestId) -> Result<Option<&'static Self>> {
        let block = block_of(id).ok_or_else(|| bad_handle(id))?;
        (block.worker == worker.reference()).then(|| block.request(id)).transpose()
    }

    #[inline(always)]
    pub fn id(&self) -> RequestId {
        RequestId(self.slot.handle.get())
    }

    #[inline(always)]
    pub fn worker(&self) -> &'static Worker {
        self.slot.pool.worker
    }

    /// Makes its handle invalid, while its operation goes on.
    #[inline(always)]
    pub(super) fn abandon(&self) {
        self.slot.handle.set(self.slot.handle.get() & !KIND_BITS);
    }

    #[inline(always)]
    pub(super) fn recycle(&'static self) {
        let transfer = self.transfer.take();
        self.abandon();
        self.slot.next_free.set(self.slot.pool.first_free.replace(Some(self)));
        drop(transfer);
    }
}
