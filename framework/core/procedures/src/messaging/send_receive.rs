//! A send and a receive in one call.

use std::pin::pin;
use std::rc::Rc;

use tessera_arguments::{Address, RequestId, Status};
use tessera_engine::{Communicator, Datatype, Request, Shared, faults};
use tessera_sdk::pml::{ANY_SOURCE, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, BufferMut, Result, Scratch, batch, poll_once};

use crate::messaging::check::{self, FROM_PROC_NULL};
use crate::messaging::status::status_of;
use crate::messaging::transfer::{irecv, receive};
use crate::messaging::{wait, wildcard};

/// From this size on, a second copy costs more than a request.
const WORTH_ONE_COPY: usize = 16 << 10;

#[inline(always)]
pub fn sendrecv(
    sendbuf: Address,
    sendcount: i64,
    sendtype: &Datatype,
    dest: i32,
    sendtag: i32,
    recvbuf: Address,
    recvcount: i64,
    recvtype: &Shared<Datatype>,
    source: i32,
    recvtag: i32,
    comm: &Rc<Communicator>,
    status: &mut Status,
) -> Result<()> {
    let outgoing = sendtype.buffer(sendbuf, sendcount)?;
    let dest = check::destination(comm, dest, sendtag)?;
    let incoming = recvtype.buffer(recvbuf, recvcount)?;
    let (given_source, source) = (source, check::source(comm, source, recvtag)?);
    if dest == Some(comm.rank()) && outgoing.size() >= WORTH_ONE_COPY && !faults::is_tolerant() {
        std::hint::cold_path();
        // A message that finds its receive posted is copied once.
        let mut request = irecv(recvbuf, recvcount, recvtype, given_source, recvtag, comm)?;
        return while_sending(comm, &outgoing, dest, sendtag, |_| wait(&mut request, status));
    }
    let mut envelope = Envelope::EMPTY;
    let outcome = while_sending(comm, &outgoing, dest, sendtag, |_| {
        receive(comm, comm.channel_for(&incoming), &incoming, source, recvtag, &mut envelope)
    });
    *status = status_of(envelope);
    outcome
}

pub fn sendrecv_replace(
    buf: Address,
    count: i64,
    datatype: &Datatype,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: &Rc<Communicator>,
    status: &mut Status,
) -> Result<()> {
    let buffer = datatype.buffer(buf, count)?;
    let (dest, source) =
        (check::destination(comm, dest, sendtag)?, check::source(comm, source, recvtag)?);
    let (mut aside, mut envelope) = (None, Envelope::EMPTY);
    let outcome = while_sending(comm, &buffer, dest, sendtag, |has_left| {
        let room =
            if has_left { buffer } else { aside.insert(Scratch::bytes(buffer.size())?).buffer() };
        receive(comm, comm.channel_for(&room), &room, source, recvtag, &mut envelope)
    });
    *status = status_of(envelope);
    let received = aside.as_ref().map(|aside| aside.buffer().elements(0..envelope.size));
    outcome.and(received.map_or(Ok(()), |received| buffer.copy_from(&received)))
}

/// Runs `meanwhile`, which is told whether the message has left its buffer already.
#[inline(always)]
fn while_sending(
    comm: &Communicator,
    message: &Buffer<'_>,
    dest: Option<usize>,
    tag: i32,
    meanwhile: impl FnOnce(bool) -> Result<()>,
) -> Result<()> {
    let Some(dest) = dest else { return meanwhile(true) };
    let send = Completion::new();
    // SAFETY: the buffer and the completion outlast the wait below.
    #[expect(unsafe_code)]
    unsafe {
        comm.channel_for(message).send(message, dest, tag, SendMode::STANDARD, send.begin())
    };
    if send.is_done() {
        send.take_result()?;
    }
    let outcome = meanwhile(send.is_done());
    comm.worker().wait_until(|| send.is_done());
    send.take_result().and(outcome)
}

pub fn isendrecv(
    sendbuf: Address,
    sendcount: i64,
    sendtype: &Shared<Datatype>,
    dest: i32,
    sendtag: i32,
    recvbuf: Address,
    recvcount: i64,
    recvtype: &Shared<Datatype>,
    source: i32,
    recvtag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let route = Route::check(comm, dest, sendtag, source, recvtag)?;
    sendtype.buffer(sendbuf, sendcount)?;
    recvtype.buffer(recvbuf, recvcount)?;
    let (sendtype, recvtype) = (sendtype.clone(), recvtype.clone());
    Request::from_future_with_status(comm.requests(), comm.clone(), async move {
        route
            .exchange(sendtype.buffer(sendbuf, sendcount)?, recvtype.buffer(recvbuf, recvcount)?)
            .await
    })
}

pub fn isendrecv_replace(
    buf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let route = Route::check(comm, dest, sendtag, source, recvtag)?;
    datatype.buffer(buf, count)?;
    let datatype = datatype.clone();
    Request::from_future_with_status(comm.requests(), comm.clone(), async move {
        route.replace(datatype.buffer(buf, count)?).await
    })
}

/// Where one message goes and another comes from.
struct Route {
    comm: Rc<Communicator>,
    dest: Option<usize>,
    sendtag: i32,
    source: Option<i32>,
    recvtag: i32,
}

impl Route {
    fn check(
        comm: &Rc<Communicator>,
        dest: i32,
        sendtag: i32,
        source: i32,
        recvtag: i32,
    ) -> Result<Self> {
        let (dest, source) =
            (check::destination(comm, dest, sendtag)?, check::source(comm, source, recvtag)?);
        Ok(Self { comm: comm.clone(), dest, sendtag, source, recvtag })
    }

    async fn replace(&self, buffer: BufferMut<'_>) -> Result<Envelope> {
        let copy = Scratch::bytes(buffer.size())?;
        copy.buffer().copy_from(&buffer)?;
        self.exchange(copy.buffer(), buffer).await
    }

    async fn exchange(&self, outgoing: BufferMut<'_>, incoming: BufferMut<'_>) -> Result<Envelope> {
        if outgoing.is_on_device() || incoming.is_on_device() {
            self.comm.take_device_buffers();
        }
        let comm = self.comm.to_handle();
        let mut receive = pin!(async {
            match self.source {
                Some(ANY_SOURCE) if faults::is_tolerant() => {
                    let receive = Box::pin(wildcard::receive(&self.comm, &incoming, self.recvtag));
                    let (envelope, result) = receive.await;
                    result.map(|()| envelope)
                }
                Some(source) => comm.receive_matching(incoming, source, self.recvtag).await,
                None => Ok(FROM_PROC_NULL),
            }
        });
        // A message that finds its receive posted is copied once.
        let is_to_self = self.dest == Some(self.comm.rank());
        let early = is_to_self.then(|| poll_once(receive.as_mut())).flatten();
        let send = batch!(comm, 1, self.sendtag);
        if let Some(dest) = self.dest {
            send.send(outgoing, dest);
        }
        let received = match early {
            Some(received) => received,
            None => receive.await,
        };
        send.finish().await.and(received)
    }
}
