//! Blocking and nonblocking sends and receives. This is the small-message path.

use std::rc::Rc;

use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Communicator, Datatype, Request, Shared, faults};
use tessera_sdk::pml::{ANY_SOURCE, ChannelHandle, Envelope, SendMode};
use tessera_sdk::{BufferMut, Result};

use crate::messaging::check::{self, FROM_PROC_NULL};
use crate::messaging::status::status_of;
use crate::messaging::wildcard;
use crate::out_of_line;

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

#[inline(always)]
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
    if let Some(buffer) = datatype.plain_buffer(buf, count)
        && check::is_usual_destination(comm, dest, tag)
    {
        return comm.channel().send_blocking(&buffer, dest as usize, tag, mode);
    }
    out_of_line(move || {
        let (buffer, channel) = comm.locate(datatype, buf, count)?;
        let Some(dest) = check::destination(comm, dest, tag)? else { return Ok(()) };
        channel.send_blocking(&buffer, dest, tag, mode)
    })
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
    let mut envelope = Envelope::EMPTY;
    let found = &mut envelope;
    let outcome = match datatype.plain_buffer(buf, count) {
        Some(buffer) if check::is_usual_source(comm, source, tag) => {
            comm.channel().receive_blocking(&buffer, source, tag, found)
        }
        _ => out_of_line(move || {
            let (buffer, channel) = comm.locate(datatype, buf, count)?;
            receive(comm, channel, &buffer, check::source(comm, source, tag)?, tag, found)
        }),
    };
    *status = status_of(envelope);
    outcome
}

/// A blocking receive whose arguments have been checked.
#[inline(always)]
pub(super) fn receive(
    comm: &Communicator,
    channel: &ChannelHandle,
    buffer: &BufferMut<'_>,
    source: Option<i32>,
    tag: i32,
    envelope: &mut Envelope,
) -> Result<()> {
    let Some(source) = source else {
        *envelope = FROM_PROC_NULL;
        return Ok(());
    };
    if source == ANY_SOURCE && faults::is_tolerant() {
        return receive_from_any_survivor(comm, buffer, tag, envelope);
    }
    channel.receive_blocking(buffer, source, tag, envelope)
}

#[cold]
#[inline(never)]
fn receive_from_any_survivor(
    comm: &Communicator,
    buffer: &BufferMut<'_>,
    tag: i32,
    envelope: &mut Envelope,
) -> Result<()> {
    comm.worker().progress();
    let result;
    (*envelope, result) = comm.worker().block_on(wildcard::receive(comm, buffer, tag));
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
    if let Some(buffer) = datatype.plain_buffer(buf, count)
        && check::is_usual_destination(comm, dest, tag)
    {
        return Request::transfer(comm, datatype, buffer.as_read_only(), true, |loan| {
            loan.send(comm.channel(), dest as usize, tag, mode)
        });
    }
    out_of_line(move || {
        let (buffer, channel) = comm.locate(datatype, buf, count)?;
        let Some(dest) = check::destination(comm, dest, tag)? else {
            return Request::done(comm.requests(), FROM_PROC_NULL);
        };
        Request::transfer(comm, datatype, buffer.as_read_only(), true, |loan| {
            loan.send(channel, dest, tag, mode)
        })
    })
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
    if let Some(buffer) = datatype.plain_buffer(buf, count)
        && check::is_usual_source(comm, source, tag)
    {
        return Request::transfer(comm, datatype, &buffer, false, |loan| {
            loan.receive(comm.channel(), source, tag)
        });
    }
    out_of_line(move || {
        let (buffer, channel) = comm.locate(datatype, buf, count)?;
        let Some(source) = check::source(comm, source, tag)? else {
            return Request::done(comm.requests(), FROM_PROC_NULL);
        };
        Request::transfer(comm, datatype, &buffer, false, |loan| loan.receive(channel, source, tag))
    })
}
