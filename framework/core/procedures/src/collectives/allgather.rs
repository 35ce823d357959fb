//! Gathers whose result every rank gets.

use std::rc::Rc;

use tessera_arguments::{Address, Array, DatatypeId, RequestId};
use tessera_engine::{Communicator, Info, Shared};
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::collectives::collective::{Collective, refuse_alias_among};
use crate::collectives::side::Given::{self, Equal, Varied};
use crate::collectives::side::Side;

pub fn allgather(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
) -> Result<()> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, comm)?.run(comm)
}

pub fn iallgather(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, comm)?.start(comm)
}

pub fn allgather_init(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, comm)?.prepare(comm)
}

pub fn allgatherv(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    displs: Array<i64>,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
) -> Result<()> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Varied(recvbuf, recvcounts, displs, recvtype));
    describe(send, receive, comm)?.run(comm)
}

pub fn iallgatherv(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    displs: Array<i64>,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Varied(recvbuf, recvcounts, displs, recvtype));
    describe(send, receive, comm)?.start(comm)
}

pub fn allgatherv_init(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    displs: Array<i64>,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Varied(recvbuf, recvcounts, displs, recvtype));
    describe(send, receive, comm)?.prepare(comm)
}

#[inline(always)]
fn describe(send: Given, receive: Given, comm: &Communicator) -> Result<Collective> {
    let kind = if receive.is_equal() { Kind::ALLGATHER } else { Kind::ALLGATHERV };
    let all = receive.blocks(comm.peer_count())?;
    if send.is_in_place() {
        let own = if comm.is_inter() { Side::NONE } else { all.block(comm.rank()) };
        return Collective::in_place(kind, own, all, comm);
    }
    let own = send.one()?;
    refuse_alias_among(&own, &all, comm)?;
    Ok(Collective::new(kind, own, all))
}
