//! Blocking and nonblocking sends and receives. This is the small-message path.

use std::rc::Rc;

use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Communicator, Datatype, Request, Shared, faults};
use tessera_sdk::pml::{ANY_SOURCE, ChannelHandle, Envelope, SendMode};
use tessera_sdk::{BufferMut, Result};

use crate::messaging::check::{self, FROM_PROC_NULL};
use crate::messaging::status::status_of;
use crate::messaging::wildcard;

#[inline(always)]
pub fn send(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<()> {
    send_in_mode(SendMode::STANDARD, buf, count, datatype, dest, tag, comm)
}

pub fn ssend(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<()> {
    send_in_mode(SendMode::SYNCHRONOUS, buf, count, datatype, dest, tag, comm)
}

pub fn rsend(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<()> {
    send_in_mode(SendMode::READY, buf, count, datatype, dest, tag, comm)
}

#[inline(always)]
fn send_in_mode(
    mode: SendMode,
    buf: Address,
    count: i64,
    datatype: &Datatype,
    dest: i32,
    tag: i32,
    comm: &Communicator,
) -> Result<()> {
    comm.with_buffer(
        datatype,
        buf,
        count,
        #[inline(always)]
        move |buffer, channel| {
            let Some(dest) = check::destination(comm, dest, tag)? else { return Ok(()) };
            channel.send_blocking(&buffer, dest, tag, mode)
        },
    )
}

#[inline(always)]
pub fn recv(
    buf: Address,
    count: i64,
    datatype: &Datatype,
    source: i32,
    tag: i32,
    comm: &Communicator,
    status: &mut Status,
) -> Result<()> {
    comm.with_buffer(
        datatype,
        buf,
        count,
        #[inline(always)]
        move |buffer, channel| {
            receive(comm, channel, &buffer, check::source(comm, source, tag)?, tag, status)
        },
    )
}

/// A blocking receive whose arguments have been checked.
#[inline(always)]
pub(super) fn receive(
    comm: &Communicator,
    channel: &ChannelHandle,
    buffer: &BufferMut<'_>,
    source: Option<i32>,
    tag: i32,
    status: &mut Status,
) -> Result<()> {
    let Some(source) = source else {
        *status = Status::FROM_PROC_NULL;
        return Ok(());
    };
    if source == ANY_SOURCE && faults::is_tolerant() {
        return receive_from_any_survivor(comm, buffer, tag, status);
    }
    let mut envelope = Envelope::EMPTY;
    let result = channel.receive_blocking(buffer, source, tag, &mut envelope);
    *status = status_of(envelope);
    result
}

#[cold]
#[inline(never)]
fn receive_from_any_survivor(
    comm: &Communicator,
    buffer: &BufferMut<'_>,
    tag: i32,
    status: &mut Status,
) -> Result<()> {
    comm.worker().progress();
    let (envelope, result) = comm.worker().block_on(wildcard::receive(comm, buffer, tag));
    *status = status_of(envelope);
    result
}

#[inline(always)]
pub fn isend(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    start_send(SendMode::STANDARD, buf, count, datatype, dest, tag, comm)
}

pub fn issend(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    start_send(SendMode::SYNCHRONOUS, buf, count, datatype, dest, tag, comm)
}

pub fn irsend(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    start_send(SendMode::READY, buf, count, datatype, dest, tag, comm)
}

#[inline(always)]
fn start_send(
    mode: SendMode,
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    comm.with_buffer(
        datatype,
        buf,
        count,
        #[inline(always)]
        move |buffer, channel| {
            let Some(dest) = check::destination(comm, dest, tag)? else {
                return Request::done(comm.requests(), FROM_PROC_NULL);
            };
            Request::transfer(comm, datatype, buffer.as_read_only(), true, |loan| {
                loan.send(channel, dest, tag, mode)
            })
        },
    )
}

#[inline(always)]
pub fn irecv(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    source: i32,
    tag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    comm.with_buffer(
        datatype,
        buf,
        count,
        #[inline(always)]
        move |buffer, channel| {
            let Some(source) = check::source(comm, source, tag)? else {
                return Request::done(comm.requests(), FROM_PROC_NULL);
            };
            Request::transfer(comm, datatype, &buffer, false, |loan| {
                loan.receive(channel, source, tag)
            })
        },
    )
}
