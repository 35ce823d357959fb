//! Gathers.

use std::rc::Rc;

use tessera_arguments::{Address, Array, DatatypeId, RequestId};
use tessera_engine::{Communicator, Info, Shared};
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::collectives::collective::{Collective, Role, refuse_alias_among};
use crate::collectives::side::Given::{self, Equal, Varied};
use crate::collectives::side::Side;

pub fn gather(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<()> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, root, comm)?.run(comm)
}

pub fn igather(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, root, comm)?.start(comm)
}

pub fn gather_init(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, root, comm)?.prepare(comm)
}

pub fn gatherv(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    displs: Array<i64>,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<()> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Varied(recvbuf, recvcounts, displs, recvtype));
    describe(send, receive, root, comm)?.run(comm)
}

pub fn igatherv(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    displs: Array<i64>,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Varied(recvbuf, recvcounts, displs, recvtype));
    describe(send, receive, root, comm)?.start(comm)
}

pub fn gatherv_init(
    sendbuf: Address,
    sendcount: i64,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcounts: Array<i64>,
    displs: Array<i64>,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let (send, receive) =
        (Equal(sendbuf, sendcount, sendtype), Varied(recvbuf, recvcounts, displs, recvtype));
    describe(send, receive, root, comm)?.prepare(comm)
}

#[inline(always)]
fn describe(send: Given, receive: Given, root: i32, comm: &Communicator) -> Result<Collective> {
    let kind = if receive.is_equal() { Kind::GATHER } else { Kind::GATHERV };
    let all = || receive.blocks(comm.peer_count());
    let collective = match Role::of(comm, root)? {
        Role::Bystander => Collective::new(kind, Side::NONE, Side::NONE),
        Role::Member => Collective::new(kind, send.one()?, Side::NONE),
        Role::RootAcross => Collective::new(kind, Side::NONE, all()?),
        Role::Root if send.is_in_place() => {
            let all = all()?;
            Collective::in_place(kind, all.block(comm.rank()), all, comm)?
        }
        Role::Root => {
            let (own, all) = (send.one()?, all()?);
            refuse_alias_among(&own, &all, comm)?;
            Collective::new(kind, own, all)
        }
    };
    Ok(collective.rooted(root))
}
