//! Persistent sends and receives, and the start of any persistent request.
#![allow(unsafe_code)]

use std::rc::Rc;

use tessera_arguments::{Address, RequestId, RequestSlot};
use tessera_engine::{Behaviour, Communicator, Cursor, Datatype, Reporter, Request, Shared};
use tessera_sdk::Result;
use tessera_sdk::pml::{Completer, Completion, Envelope, PersistentHandle, SendMode};

use crate::messaging::bsend;
use crate::messaging::check::{self, FROM_PROC_NULL};

#[inline(always)]
pub fn send_init(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    prepare_send(SendMode::STANDARD, buf, count, datatype, dest, tag, comm)
}

pub fn ssend_init(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    prepare_send(SendMode::SYNCHRONOUS, buf, count, datatype, dest, tag, comm)
}

pub fn rsend_init(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    prepare_send(SendMode::READY, buf, count, datatype, dest, tag, comm)
}

pub fn bsend_init(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    prepare_send(SendMode::BUFFERED, buf, count, datatype, dest, tag, comm)
}

#[inline(always)]
fn prepare_send(
    mode: SendMode,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let buffer = datatype.buffer(buf, count)?;
    let action = match check::destination(comm, dest, tag)? {
        None => Action::Nothing,
        Some(_) if mode == SendMode::BUFFERED => Action::BufferedSend { buf, count, dest, tag },
        Some(dest) => {
            // SAFETY: the request holds the datatype; the user keeps the memory while it is active.
            Action::Send(unsafe {
                comm.channel_for(&buffer).prepare_send(&buffer, dest, tag, mode)
            })
        }
    };
    Request::inactive(
        comm.requests(),
        Rc::new(Prepared { action, comm: comm.clone(), datatype: datatype.clone() }),
    )
}

#[inline(always)]
pub fn recv_init(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    source: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let buffer = datatype.buffer(buf, count)?;
    let action = match check::source(comm, source, tag)? {
        None => Action::Nothing,
        Some(source) => {
            // SAFETY: the request holds the datatype; the user keeps the memory while it is active.
            Action::Receive(unsafe {
                comm.channel_for(&buffer).prepare_receive(&buffer, source, tag)
            })
        }
    };
    Request::inactive(
        comm.requests(),
        Rc::new(Prepared { action, comm: comm.clone(), datatype: datatype.clone() }),
    )
}

#[inline(always)]
pub fn start(request: RequestId) -> Result<()> {
    start_one(&mut Cursor::new(), request)
}

#[inline]
pub fn startall(requests: &[impl RequestSlot]) -> Result<()> {
    let mut cursor = Cursor::new();
    for request in requests {
        start_one(&mut cursor, request.get())?;
    }
    Ok(())
}

#[inline(always)]
fn start_one(cursor: &mut Cursor, request: RequestId) -> Result<()> {
    let request = cursor.lookup(request)?;
    request.start().inspect_err(|_| request.blame())
}

struct Prepared {
    action: Action,
    comm: Rc<Communicator>,
    datatype: Shared<Datatype>,
}

enum Action {
    /// The peer is `MPI_PROC_NULL`.
    Nothing,
    Send(PersistentHandle),
    Receive(PersistentHandle),
    BufferedSend {
        buf: Address,
        count: i64,
        dest: i32,
        tag: i32,
    },
}

impl Behaviour for Prepared {
    #[inline]
    fn start(self: Rc<Self>, completer: Completer) {
        match &self.action {
            _ if self.comm.is_revoked() => {
                completer.failed(Envelope::EMPTY, self.comm.revocation())
            }
            Action::Nothing => completer.received(FROM_PROC_NULL),
            Action::Send(prepared) | Action::Receive(prepared) => prepared.start(completer),
            &Action::BufferedSend { buf, count, dest, tag } => {
                match bsend(buf, count, &self.datatype, dest, tag, &self.comm) {
                    Ok(()) => completer.sent(),
                    Err(error) => completer.failed(Envelope::EMPTY, error),
                }
            }
        }
    }

    fn cancel(&self, completion: &Completion) -> Result<()> {
        if !completion.is_done() {
            self.comm.cancel(completion);
        }
        Ok(())
    }

    fn is_send(&self) -> bool {
        matches!(self.action, Action::Send(_))
    }

    fn communicator(&self) -> Option<Rc<Communicator>> {
        Some(self.comm.clone())
    }

    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.comm.clone())
    }
}
