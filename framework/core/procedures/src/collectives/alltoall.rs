//! Exchanges between all ranks.

use std::rc::Rc;

use tessera_arguments::{Address, Array, DatatypeId, RequestId};
use tessera_engine::{Communicator, Info, Shared};
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::collectives::collective::{Collective, refuse_alias};
use crate::collectives::side::Given::{self, Equal, Mixed, Varied};

pub fn alltoall(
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

pub fn ialltoall(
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

pub fn alltoall_init(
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

pub fn alltoallv(
    sendbuf: Address,
    sendcounts: Array<i64>,
    sdispls: Array<i64>,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    rdispls: Array<i64>,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
) -> Result<()> {
    let (send, receive) = (
        Varied(sendbuf, sendcounts, sdispls, sendtype),
        Varied(recvbuf, recvcounts, rdispls, recvtype),
    );
    describe(send, receive, comm)?.run(comm)
}

pub fn ialltoallv(
    sendbuf: Address,
    sendcounts: Array<i64>,
    sdispls: Array<i64>,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    rdispls: Array<i64>,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let (send, receive) = (
        Varied(sendbuf, sendcounts, sdispls, sendtype),
        Varied(recvbuf, recvcounts, rdispls, recvtype),
    );
    describe(send, receive, comm)?.start(comm)
}

pub fn alltoallv_init(
    sendbuf: Address,
    sendcounts: Array<i64>,
    sdispls: Array<i64>,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    rdispls: Array<i64>,
    recvtype: DatatypeId,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let (send, receive) = (
        Varied(sendbuf, sendcounts, sdispls, sendtype),
        Varied(recvbuf, recvcounts, rdispls, recvtype),
    );
    describe(send, receive, comm)?.prepare(comm)
}

pub fn alltoallw(
    sendbuf: Address,
    sendcounts: Array<i64>,
    sdispls: Array<i64>,
    sendtypes: Array<DatatypeId>,
    recvbuf: Address,
    recvcounts: Array<i64>,
    rdispls: Array<i64>,
    recvtypes: Array<DatatypeId>,
    comm: &Rc<Communicator>,
) -> Result<()> {
    let (send, receive) = (
        Mixed(sendbuf, sendcounts, sdispls, sendtypes),
        Mixed(recvbuf, recvcounts, rdispls, recvtypes),
    );
    describe(send, receive, comm)?.run(comm)
}

pub fn ialltoallw(
    sendbuf: Address,
    sendcounts: Array<i64>,
    sdispls: Array<i64>,
    sendtypes: Array<DatatypeId>,
    recvbuf: Address,
    recvcounts: Array<i64>,
    rdispls: Array<i64>,
    recvtypes: Array<DatatypeId>,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let (send, receive) = (
        Mixed(sendbuf, sendcounts, sdispls, sendtypes),
        Mixed(recvbuf, recvcounts, rdispls, recvtypes),
    );
    describe(send, receive, comm)?.start(comm)
}

pub fn alltoallw_init(
    sendbuf: Address,
    sendcounts: Array<i64>,
    sdispls: Array<i64>,
    sendtypes: Array<DatatypeId>,
    recvbuf: Address,
    recvcounts: Array<i64>,
    rdispls: Array<i64>,
    recvtypes: Array<DatatypeId>,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let (send, receive) = (
        Mixed(sendbuf, sendcounts, sdispls, sendtypes),
        Mixed(recvbuf, recvcounts, rdispls, recvtypes),
    );
    describe(send, receive, comm)?.prepare(comm)
}

#[inline(always)]
fn describe(send: Given, receive: Given, comm: &Communicator) -> Result<Collective> {
    let kind = if receive.is_equal() { Kind::ALLTOALL } else { Kind::ALLTOALLV };
    let receive = receive.blocks(comm.peer_count())?;
    if send.is_in_place() {
        return Collective::in_place(kind, receive.clone(), receive, comm);
    }
    let send = send.blocks(comm.peer_count())?;
    for rank in 0..if kind == Kind::ALLTOALL { 1 } else { comm.peer_count() } {
        refuse_alias(send.blocks().block(rank), receive.blocks().block(rank))?;
    }
    Ok(Collective::new(kind, send, receive))
}
