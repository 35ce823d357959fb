//! Probes, and messages that a probe has matched.

use std::cell::Cell;
use std::rc::Rc;

use tessera_arguments::constants::{MESSAGE_NO_PROC, MESSAGE_NULL};
use tessera_arguments::{Address, MessageId, RequestId, Status};
use tessera_engine::{
    Communicator, Datatype, Pool, Request, Shared, WorkerObject, WorkerRef, WorkerTable,
    bad_handle, blame, hang,
};
use tessera_sdk::pml::{Claimed, Completion, Envelope};
use tessera_sdk::{BufferMut, Result};

use crate::messaging::check::{self, FROM_PROC_NULL};
use crate::messaging::status::status_of;

struct Message {
    comm: Rc<Communicator>,
    claimed: Cell<Option<Claimed>>,
}

impl WorkerObject for Message {
    type Id = MessageId;

    fn table() -> &'static WorkerTable<Self> {
        static TABLE: WorkerTable<Message> = WorkerTable::new();
        &TABLE
    }
}

#[inline(always)]
pub fn probe(source: i32, tag: i32, comm: &Communicator, status: &mut Status) -> Result<()> {
    let source = check::source(comm, source, tag)?;
    let found = source.map(|source| wait_for_message(comm, source, tag)).transpose()?;
    *status = status_of(found.unwrap_or(FROM_PROC_NULL));
    Ok(())
}

#[inline(always)]
fn wait_for_message(comm: &Communicator, source: i32, tag: i32) -> Result<Envelope> {
    let look = || {
        comm.channel()
            .probe(source, tag)
            .map(Ok)
            .or_else(|| comm.check_source(source).err().map(Err))
    };
    // Most messages come within a short spin, and need no note for reports on hangs.
    comm.worker().spin_to_find(look).unwrap_or_else(|| {
        hang::while_probing(comm, source, tag, || comm.worker().wait_to_find(look))
    })
}

#[inline(always)]
fn poll_for_message<T>(
    comm: &Communicator,
    source: i32,
    tag: i32,
    look: impl FnMut() -> Option<T>,
) -> Result<Option<T>> {
    let found = comm.worker().poll_for(look);
    if found.is_none() {
        comm.check_source(source)?;
        hang::probed_in_vain(comm, source, tag);
    }
    Ok(found)
}

#[inline(always)]
pub fn iprobe(source: i32, tag: i32, comm: &Communicator, status: &mut Status) -> Result<bool> {
    let found = match check::source(comm, source, tag)? {
        Some(source) => poll_for_message(comm, source, tag, || comm.channel().probe(source, tag))?,
        None => Some(FROM_PROC_NULL),
    };
    Ok(found.map(|envelope| *status = status_of(envelope)).is_some())
}

#[inline(always)]
pub fn mprobe(
    source: i32,
    tag: i32,
    comm: &Rc<Communicator>,
    status: &mut Status,
) -> Result<MessageId> {
    match check::source(comm, source, tag)? {
        Some(source) => loop {
            match comm.channel().claim(source, tag) {
                Some(claimed) => break register(comm, claimed, status),
                None => _ = wait_for_message(comm, source, tag)?,
            }
        },
        None => Ok(from_proc_null(status)),
    }
}

#[inline(always)]
pub fn improbe(
    source: i32,
    tag: i32,
    comm: &Rc<Communicator>,
    status: &mut Status,
) -> Result<Option<MessageId>> {
    let Some(source) = check::source(comm, source, tag)? else {
        return Ok(Some(from_proc_null(status)));
    };
    poll_for_message(comm, source, tag, || comm.channel().claim(source, tag))?
        .map(|claimed| register(comm, claimed, status))
        .transpose()
}

#[inline(always)]
fn register(comm: &Rc<Communicator>, claimed: Claimed, status: &mut Status) -> Result<MessageId> {
    *status = status_of(claimed.envelope);
    Message::table().insert(
        comm.worker(),
        Rc::new(Message { comm: comm.clone(), claimed: Cell::new(Some(claimed)) }),
    )
}

fn from_proc_null(status: &mut Status) -> MessageId {
    *status = Status::FROM_PROC_NULL;
    MESSAGE_NO_PROC
}

#[inline(always)]
pub fn mrecv(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    message: &mut MessageId,
    status: &mut Status,
) -> Result<()> {
    if *message == MESSAGE_NO_PROC {
        (*message, *status) = (MESSAGE_NULL, Status::FROM_PROC_NULL);
        return Ok(());
    }
    take(buf, count, datatype, message, |comm, buffer, claimed| {
        let receive = Completion::new();
        // SAFETY: the buffer and the completion outlast the wait below.
        #[expect(unsafe_code)]
        unsafe {
            comm.guarded_channel_for(&buffer).receive_claimed(claimed, &buffer, receive.begin())
        };
        comm.worker().wait_until(|| receive.is_done());
        *status = status_of(receive.envelope());
        receive.take_result().inspect_err(|_| blame(&**comm))
    })
}

#[inline(always)]
pub fn imrecv(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    handle: &mut MessageId,
) -> Result<RequestId> {
    if *handle == MESSAGE_NO_PROC {
        *handle = MESSAGE_NULL;
        let first = WorkerRef::FIRST.enter();
        return Request::done(Pool::of(first.worker()), FROM_PROC_NULL);
    }
    take(buf, count, datatype, handle, |comm, buffer, claimed| {
        Request::transfer(comm, datatype, &buffer, false, |loan| {
            loan.receive_claimed(comm.guarded_channel_for(&buffer), claimed)
        })
    })
}

/// Ends the handle of a message, unless the buffer is refused, and lets `receive` have it.
#[inline(always)]
fn take<R>(
    buf: Address,
    count: i64,
    datatype: &Datatype,
    handle: &mut MessageId,
    receive: impl FnOnce(&Rc<Communicator>, BufferMut<'_>, Claimed) -> Result<R>,
) -> Result<R> {
    let message = Message::lookup(*handle)?;
    let Message { comm, claimed } = &**message;
    let buffer = datatype.buffer(buf, count).inspect_err(|_| blame(&**comm))?;
    let claimed = claimed.take().ok_or_else(|| bad_handle(*handle))?;
    Message::table().remove(comm.worker(), std::mem::replace(handle, MESSAGE_NULL));
    receive(comm, buffer, claimed)
}
