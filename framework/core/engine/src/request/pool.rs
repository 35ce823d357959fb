//! Where requests live: they are made in blocks, never move, and are reused newest first.

use std::cell::{Cell, RefCell};

use tessera_arguments::RequestId;
use tessera_sdk::pml::Completion;
use tessera_sdk::{Result, error};

use super::Request;
use crate::{Global, bad_handle};

// The table module shows the layout of a handle.
const KIND_BITS: u32 = 0b111 << 29;
const INDEX_BITS: u32 = 24;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
/// Cleared in the handle of a slot that no user may name.
const LIVE_BIT: u32 = 1 << 31;
const BLOCK: usize = 32;

static ALL: Global<RefCell<Vec<&'static Request>>> = Global::new(RefCell::new(Vec::new()));
static FIRST_FREE: Global<Cell<Option<&'static Request>>> = Global::new(Cell::new(None));

pub(super) struct Slot {
    handle: Cell<u32>,
    next_free: Cell<Option<&'static Request>>,
}

impl Request {
    #[inline(always)]
    pub fn lookup(id: RequestId) -> Result<&'static Self> {
        match ALL.borrow().get((id.0 & INDEX_MASK) as usize) {
            Some(request) if request.slot.handle.get() == id.0 && id.0 & LIVE_BIT != 0 => {
                Ok(request)
            }
            _ => Err(bad_handle(id)),
        }
    }

    #[inline(always)]
    pub fn id(&self) -> RequestId {
        RequestId(self.slot.handle.get())
    }

    #[inline(always)]
    pub(super) fn allocate() -> Result<&'static Self> {
        let request = match FIRST_FREE.get() {
            Some(request) => request,
            None => grow()?,
        };
        FIRST_FREE.set(request.slot.next_free.get());
        request
            .slot
            .handle
            .set(request.slot.handle.get().wrapping_add(1 << INDEX_BITS) | KIND_BITS);
        Ok(request)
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
        self.slot.next_free.set(FIRST_FREE.replace(Some(self)));
        drop(transfer);
    }
}

/// Adds a block of free requests, and returns the first.
#[cold]
fn grow() -> Result<&'static Request> {
    let mut all = ALL.borrow_mut();
    let first = all.len();
    let exhausted = || error!(NO_MEM, "there is no room for more than the {first} requests in use");
    let mut block = Vec::new();
    if first > INDEX_MASK as usize
        || all.try_reserve(BLOCK).is_err()
        || block.try_reserve_exact(BLOCK).is_err()
    {
        return Err(exhausted());
    }
    block.extend((first..first + BLOCK).map(|index| Request {
        completion: Completion::new(),
        slot: Slot { handle: Cell::new(index as u32), next_free: Cell::new(None) },
        is_active: Cell::new(false),
        is_send: Cell::new(false),
        transfer: Cell::new(None),
        behaviour: RefCell::new(None),
    }));
    let block: &'static [Request] = block.leak();
    for pair in block.windows(2) {
        pair[0].slot.next_free.set(Some(&pair[1]));
    }
    all.extend(block);
    Ok(&block[0])
}
