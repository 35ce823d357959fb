//! Exchanges with the neighbours in a topology.

use std::rc::Rc;

use tessera_arguments::{Address, Array, DatatypeId, RequestId};
use tessera_engine::{Communicator, Info, Shared};
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::collectives::collective::Collective;
use crate::collectives::side::Given::{self, Equal, Mixed, Varied};

pub fn neighbor_alltoall(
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

pub fn ineighbor_alltoall(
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

pub fn neighbor_alltoall_init(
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

pub fn neighbor_alltoallv(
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

pub fn ineighbor_alltoallv(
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

pub fn neighbor_alltoallv_init(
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

pub fn neighbor_alltoallw(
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

pub fn ineighbor_alltoallw(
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

pub fn neighbor_alltoallw_init(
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
    let edges = comm.edges()?;
    let (send, receive) = (send.blocks(edges.out_degree)?, receive.blocks(edges.in_degree)?);
    Ok(Collective { edges: Some(edges), ..Collective::new(Kind::NEIGHBOR_ALLTOALL, send, receive) })
}
