//! Reduction operations, and reducing within one process.

use tessera_arguments::constants::OP_NULL;
use tessera_arguments::{Address, OpId, UserFunction};
use tessera_engine::{Datatype, Op, Shared, WorkerRef};
use tessera_sdk::{OperationKind, Result, fail};

use crate::collectives::collective::refuse_alias;

pub fn op_create(user_fn: UserFunction, commute: bool) -> Result<OpId> {
    Op::create(user_fn, commute)
}

pub fn op_free(op: &mut OpId) -> Result<()> {
    Op::free(*op)?;
    *op = OP_NULL;
    Ok(())
}

pub fn op_commutative(op: &Shared<Op>) -> Result<bool> {
    Ok(op.operation().is_commutative())
}

#[inline(always)]
pub fn reduce_local(
    inbuf: Address,
    inoutbuf: Address,
    count: i64,
    datatype: &Shared<Datatype>,
    op: &Shared<Op>,
) -> Result<()> {
    check_reduction(op, datatype)?;
    let (left, right) = (datatype.buffer(inbuf, count)?, datatype.buffer(inoutbuf, count)?);
    refuse_alias(left, right)?;
    let reduce = || op.operation().reduce(&left, &right);
    if left.contiguous().is_some() {
        return reduce();
    }
    // Only a worker has the components that pack.
    let _entered = WorkerRef::FIRST.enter();
    reduce()
}

#[inline(always)]
pub(crate) fn check_reduction(op: &Op, datatype: &Datatype) -> Result<()> {
    if let kind @ (OperationKind::REPLACE | OperationKind::NO_OP) = op.kind() {
        fail!(OP, "MPI_{kind:?} is only for one-sided calls");
    }
    op.check(datatype)
}
