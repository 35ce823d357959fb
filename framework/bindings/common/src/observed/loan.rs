//! Lends a call's arguments to the hooks, with no allocation.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;

use tessera_engine::Global;
use tessera_sdk::CommunicatorHandle;
use tessera_sdk::hook::{Arguments, ArgumentsHandle, Peer, Status};

use super::arguments::Reader;

/// Points to a reader while that is lent. A hook that keeps its handle finds it null afterwards, or
/// lent again.
struct Loan(Cell<*const Reader>);

type BothEnds = (Rc<Loan>, ArgumentsHandle);

static IDLE: Global<RefCell<Vec<BothEnds>>> = Global::new(RefCell::new(Vec::new()));

#[inline(always)]
pub fn lend(reader: &Reader, borrower: impl FnOnce(&ArgumentsHandle)) {
    let idle = IDLE.borrow_mut().pop();
    let (loan, handle) = idle.unwrap_or_else(|| {
        let loan = Rc::new(Loan(Cell::new(ptr::null())));
        (loan.clone(), ArgumentsHandle::from_rc(loan))
    });
    loan.0.set(reader);
    borrower(&handle);
    loan.0.set(ptr::null());
    IDLE.borrow_mut().push((loan, handle));
}

impl Loan {
    fn reader(&self) -> Option<&Reader> {
        // SAFETY: `lend` borrows the reader for as long as the pointer is set.
        unsafe { self.0.get().as_ref() }
    }
}

impl Arguments for Loan {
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
        self.reader()?.datatype(parameter, element)?.size().try_into().ok()
    }

    fn communicator(&self, parameter: usize) -> Option<CommunicatorHandle> {
        Some(self.reader()?.communicator(parameter)?.to_handle())
    }

    fn context(&self, parameter: usize) -> Option<u32> {
        Some(self.reader()?.communicator(parameter)?.context_id())
    }

    fn peer(&self, parameter: usize, rank: i64) -> Option<Peer> {
        self.reader()?.peer(parameter, rank)
    }
}
