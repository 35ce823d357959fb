//! Reductions to one rank or to all.

use std::rc::Rc;

use tessera_arguments::{Address, RequestId};
use tessera_engine::{Communicator, Datatype, Info, Op, Shared};
use tessera_sdk::Result;
use tessera_sdk::coll::{Kind, Root};

use crate::collectives::collective::{Collective, Role, allow_in_place};
use crate::collectives::operations::check_reduction;
use crate::collectives::side::Side;

pub fn reduce(
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<()> {
    to_root(sendbuf, recvbuf, count, datatype, op, root, comm)?.run(comm)
}

pub fn ireduce(
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    to_root(sendbuf, recvbuf, count, datatype, op, root, comm)?.start(comm)
}

pub fn reduce_init(
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    root: i32,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    to_root(sendbuf, recvbuf, count, datatype, op, root, comm)?.prepare(comm)
}

#[inline]
pub fn allreduce(
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    comm: &Rc<Communicator>,
) -> Result<()> {
    on_every_rank(Kind::ALLREDUCE, sendbuf, recvbuf, count, datatype, op, comm)?.run(comm)
}

pub fn iallreduce(
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    comm: &Rc<Communicator>,
) -> Result<RequestId> {
    on_every_rank(Kind::ALLREDUCE, sendbuf, recvbuf, count, datatype, op, comm)?.start(comm)
}

pub fn allreduce_init(
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    comm: &Rc<Communicator>,
    _info: Option<&Shared<Info>>,
) -> Result<RequestId> {
    on_every_rank(Kind::ALLREDUCE, sendbuf, recvbuf, count, datatype, op, comm)?.prepare(comm)
}

#[inline(always)]
fn to_root(
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    root: i32,
    comm: &Communicator,
) -> Result<Collective> {
    let side =
        |address| check_reduction(op, datatype).and_then(|()| Side::one(address, count, datatype));
    let (send, receive) = match Role::of(comm, root)? {
        Role::Root => {
            return Ok(on_every_rank(Kind::REDUCE, sendbuf, recvbuf, count, datatype, op, comm)?
                .rooted(root));
        }
        Role::RootAcross => (Side::NONE, side(recvbuf)?),
        Role::Member => (side(sendbuf)?, Side::NONE),
        Role::Bystander => (Side::NONE, Side::NONE),
    };
    Ok(Collective::new(Kind::REDUCE, send, receive).rooted(root).reducing(op))
}

/// A reduction in which this rank both sends and receives `count` elements.
#[inline(always)]
pub(crate) fn on_every_rank(
    kind: Kind,
    sendbuf: Address,
    recvbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
    comm: &Communicator,
) -> Result<Collective> {
    check_reduction(op, datatype)?;
    let is_in_place = sendbuf.is_in_place();
    if is_in_place {
        allow_in_place(comm)?;
    }
    let (send, receive) = Side::pair(sendbuf, recvbuf, count, datatype)?;
    let (root, op) = (Root::NONE, Some(op.clone()));
    Ok(Collective { kind, send, receive, root, is_in_place, op, edges: None })
}
