//! Scatters.

use std::rc::Rc;

use tessera_arguments::{Address, Array, DatatypeId, RequestId};
use tessera_engine::{Communicator, Info, Shared};
use tessera_sdk::Result;
use tessera_sdk::coll::Kind;

use crate::collectives::collective::{Collective, Role, refuse_alias_among};
use crate::collectives::side::Given::{self, Equal, Varied};
use crate::collectives::side::Side;

pub fn scatter(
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

pub fn iscatter(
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

pub fn scatter_init(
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

pub fn scatterv(
    sendbuf: Address,
    sendcounts: Array<i64>,
    displs: Array<i64>,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<()> {
    let (send, receive) =
        (Varied(sendbuf, sendcounts, displs, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, root, comm)?.run(comm)
}

pub fn iscatterv(
    sendbuf: Address,
    sendcounts: Array<i64>,
    displs: Array<i64>,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    let (send, receive) =
        (Varied(sendbuf, sendcounts, displs, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, root, comm)?.start(comm)
}

pub fn scatterv_init(
    sendbuf: Address,
    sendcounts: Array<i64>,
    displs: Array<i64>,
    sendtype: DatatypeId,
    recvbuf: Address,
    recvcount: i64,
    recvtype: DatatypeId,
    root: i32,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let (send, receive) =
        (Varied(sendbuf, sendcounts, displs, sendtype), Equal(recvbuf, recvcount, recvtype));
    describe(send, receive, root, comm)?.prepare(comm)
}

#[inline(always)]
fn describe(send: Given, receive: Given, root: i32, comm: &Communicator) -> Result<Collective> {
    let kind = if send.is_equal() { Kind::SCATTER } else { Kind::SCATTERV };
    let all = || send.blocks(comm.peer_count());
    let collective = match Role::of(comm, root)? {
        Role::Bystander => Collective::new(kind, Side::NONE, Side::NONE),
        Role::Member => Collective::new(kind, Side::NONE, receive.one()?),
        Role::RootAcross => Collective::new(kind, all()?, Side::NONE),
        Role::Root if receive.is_in_place() => {
            let all = all()?;
            // The root's own block is in the user's send buffer, which no module may write to.
            let own = Side::spare(all.blocks().block(comm.rank()).size())?;
            Collective::in_place(kind, all, own, comm)?
        }
        Role::Root => {
            let (all, own) = (all()?, receive.one()?);
            refuse_alias_among(&own, &all, comm)?;
            Collective::new(kind, all, own)
        }
    };
    Ok(collective.rooted(root))
}
