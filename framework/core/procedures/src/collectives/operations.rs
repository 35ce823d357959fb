//! Reduction operations, and reducing within one process.

use tessera_arguments::constants::OP_NULL;
use tessera_arguments::{Address, OpId, UserFunction};
use tessera_engine::accelerator::{Form, Staged, piece_size};
use tessera_engine::{Datatype, Op, Shared, WorkerRef};
use tessera_sdk::{BufferMut, OperationKind, Result, fail};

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
    if left.contiguous().is_some() && right.contiguous().is_some() {
        return op.operation().reduce(&left, &right);
    }
    reduce_any(left, right, op)
}

#[inline(never)]
fn reduce_any(left: BufferMut<'_>, right: BufferMut<'_>, op: &Op) -> Result<()> {
    // Only a worker has the components that pack.
    let _entered = WorkerRef::FIRST.enter();
    if !left.is_on_device() && !right.is_on_device() {
        return op.operation().reduce(&left, &right);
    }
    let (count, step) = (right.count(), (piece_size() / right.element_size()).max(1));
    (0..count).step_by(step).try_for_each(|start| {
        let stage = |all| {
            Staged::new(BufferMut::elements(all, start..count.min(start + step)), Form::Typed)
        };
        let (left, right) = (stage(&left)?, stage(&right)?);
        left.fill().and(right.fill())?;
        op.operation().reduce(&left.buffer(), &right.buffer())?;
        right.finish(usize::MAX)
    })
}

#[inline(always)]
pub(crate) fn check_reduction(op: &Op, datatype: &Datatype) -> Result<()> {
    if let kind @ (OperationKind::REPLACE | OperationKind::NO_OP) = op.kind() {
        fail!(OP, "MPI_{kind:?} is only for one-sided calls");
    }
    op.check(datatype)
}
