//! Gathers from the neighbours in a topology.

use std::rc::Rc;

use tessera_arguments::{Address, Array, DatatypeId, RequestId};
use tessera_engine::{Communicator, Info, Shared};
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::collectives::collective::Collective;
use crate::collectives::side::Given::{self, Equal, Varied};
use crate::collectives::side::Side;

pub fn neighbor_allgather(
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

pub fn ineighbor_allgather(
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

pub fn neighbor_allgather_init(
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

pub fn neighbor_allgatherv(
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

pub fn ineighbor_allgatherv(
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

pub fn neighbor_allgatherv_init(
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
    let edges = comm.edges()?;
    let send = if edges.out_degree == 0 { Side::NONE } else { send.one()? };
    let receive = receive.blocks(edges.in_degree)?;
    Ok(Collective {
        edges: Some(edges),
        ..Collective::new(Kind::NEIGHBOR_ALLGATHER, send, receive)
    })
}
