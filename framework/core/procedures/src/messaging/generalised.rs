//! Generalised requests, whose operation is the user's. They belong to the first worker.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tessera_arguments::{
    CallbackResult, CancelRequest, FreeRequest, QueryRequest, RequestId, Status,
};
use tessera_engine::{Behaviour, PerWorker, Pool, Request, WorkerRef};
use tessera_sdk::pml::{Completer, Completion, Envelope};
use tessera_sdk::{Error, ErrorClass, Result, fail};

/// They are kept by handle, since the user may complete a request that it has freed.
static UNFINISHED: PerWorker<RefCell<BTreeMap<RequestId, Completer>>> = PerWorker::new();

pub fn grequest_start(
    query: QueryRequest,
    free: FreeRequest,
    cancel: CancelRequest,
) -> Result<RequestId> {
    let (first, callbacks) = (WorkerRef::FIRST.enter(), Rc::new(Callbacks { query, free, cancel }));
    let (request, completer) = Request::pending(Pool::of(first.worker()), callbacks)?;
    UNFINISHED.get_or_default(&first).borrow_mut().insert(request, completer);
    Ok(request)
}

pub fn grequest_complete(request: RequestId) -> Result<()> {
    let first = WorkerRef::FIRST.enter();
    let Some(completer) = UNFINISHED.get_or_default(&first).borrow_mut().remove(&request) else {
        fail!(REQUEST, "the request is not a generalised one, or it has been completed already");
    };
    completer.received(Envelope::EMPTY);
    // A request that has been freed ends now, and runs its free function.
    first.progress();
    Ok(())
}

struct Callbacks {
    query: QueryRequest,
    free: FreeRequest,
    cancel: CancelRequest,
}

impl Behaviour for Callbacks {
    fn query(&self, status: &mut Status) -> Result<()> {
        outcome("query", (self.query)(status))
    }

    fn cancel(&self, completion: &Completion) -> Result<()> {
        outcome("cancel", (self.cancel)(completion.is_done()))
    }

    fn release(&self) -> Result<()> {
        outcome("free", (self.free)())
    }

    fn calls_user(&self) -> bool {
        true
    }
}

fn outcome(callback: &str, result: CallbackResult) -> Result<()> {
    result.map_err(|code| {
        Error::new(
            ErrorClass(code),
            format_args!("the request's {callback} function returned {code}"),
        )
    })
}
