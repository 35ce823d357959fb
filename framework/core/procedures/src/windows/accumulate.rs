//! The atomic operations.

use std::rc::Rc;

use tessera_arguments::{Address, DatatypeId, RequestId};
use tessera_engine::{Datatype, Object, Op};
use tessera_sdk::osc::{Accumulate, Target, Update};
use tessera_sdk::{Buffer, BufferMut, OperationKind, Primitive, Result, Span, SpanMut, fail};

use crate::windows::Window;
use crate::windows::transfer::{check_fit, plain_bytes};

#[inline(always)]
pub fn accumulate(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    op: &Op,
    win: &Window,
) -> Result<()> {
    if op.kind() == OperationKind::NO_OP {
        fail!(OP, "MPI_NO_OP is only for calls that fetch");
    }
    let operands = origin_datatype.buffer(origin_addr, origin_count)?;
    if is_like(&operands, target_count, target_datatype)
        && update_bytes(&operands, Span::EMPTY, target_rank, target_disp, target_datatype, op, win)?
    {
        return Ok(());
    }
    update(
        operands.read_only(),
        None,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        op,
        win,
    )
}

pub fn get_accumulate(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: DatatypeId,
    result_addr: Address,
    result_count: i64,
    result_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    op: &Op,
    win: &Window,
) -> Result<()> {
    let has_operands = op.kind() != OperationKind::NO_OP;
    let origin_datatype = has_operands.then(|| Datatype::lookup(origin_datatype)).transpose()?;
    let operands = match &origin_datatype {
        Some(datatype) => datatype.buffer(origin_addr, origin_count)?,
        None => Buffer::EMPTY,
    };
    let results = result_datatype.buffer(result_addr, result_count)?;
    if [&operands, &results].iter().all(|side| is_like(side, target_count, target_datatype))
        && let Some(results) = plain_bytes(&results)
        && update_bytes(&operands, results, target_rank, target_disp, target_datatype, op, win)?
    {
        return Ok(());
    }
    update(
        operands.read_only(),
        Some(results),
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        op,
        win,
    )
}

pub fn raccumulate(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    op: &Op,
    win: &Rc<Window>,
) -> Result<RequestId> {
    accumulate(
        origin_addr,
        origin_count,
        origin_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        op,
        win,
    )?;
    win.request(target_rank)
}

pub fn rget_accumulate(
    origin_addr: Address,
    origin_count: i64,
    origin_datatype: DatatypeId,
    result_addr: Address,
    result_count: i64,
    result_datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    target_count: i64,
    target_datatype: &Datatype,
    op: &Op,
    win: &Rc<Window>,
) -> Result<RequestId> {
    get_accumulate(
        origin_addr,
        origin_count,
        origin_datatype,
        result_addr,
        result_count,
        result_datatype,
        target_rank,
        target_disp,
        target_count,
        target_datatype,
        op,
        win,
    )?;
    win.request(target_rank)
}

#[inline(always)]
pub fn fetch_and_op(
    origin_addr: Address,
    result_addr: Address,
    datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    op: &Op,
    win: &Window,
) -> Result<()> {
    if !datatype.is_predefined() {
        fail!(TYPE, "the datatype must be a predefined one");
    }
    let result = datatype.buffer(result_addr, 1)?;
    let operand = datatype.buffer(origin_addr, (op.kind() != OperationKind::NO_OP).into())?;
    if let Some((result, operand)) = plain_bytes(&result).zip(operand.contiguous())
        && let Some(offset) = win.plain_offset(target_rank, target_disp, result.len())
    {
        let update = checked_update(op, datatype)?;
        return win.module.fetch_and_op(
            target_rank as usize,
            offset,
            update,
            result,
            operand.read_only(),
        );
    }
    update(operand.read_only(), Some(result), target_rank, target_disp, 1, datatype, op, win)
}

#[inline(always)]
pub fn compare_and_swap(
    origin_addr: Address,
    compare_addr: Address,
    result_addr: Address,
    datatype: &Datatype,
    target_rank: i32,
    target_disp: i64,
    win: &Window,
) -> Result<()> {
    let primitive = datatype.committed()?.layout.primitive;
    if !datatype.is_predefined() || !(Primitive::BYTE..=Primitive::U64).contains(&primitive) {
        fail!(TYPE, "the datatype must be a predefined integer, logical or byte type");
    }
    let new = datatype.buffer(origin_addr, 1)?;
    let (expected, result) = (datatype.buffer(compare_addr, 1)?, datatype.buffer(result_addr, 1)?);
    let offset = match win.plain_offset(target_rank, target_disp, result.size()) {
        Some(offset) => Some(offset),
        None => win.target(target_rank, target_disp, 1, datatype)?.map(|target| target.offset),
    };
    let Some(offset) = offset else { return Ok(()) };
    let rank = target_rank as usize;
    match (result.contiguous(), expected.contiguous(), new.contiguous()) {
        (Some(result), Some(expected), Some(new)) => {
            win.module.compare_and_swap(rank, offset, result, *expected, *new)
        }
        _ => win.compare_and_swap(rank, offset, [result, expected, new]),
    }
}

#[inline(always)]
fn is_like(buffer: &BufferMut<'_>, count: i64, datatype: &Datatype) -> bool {
    let types = buffer.datatype().zip(datatype.committed().ok());
    buffer.count() as i64 == count && types.is_some_and(|(own, other)| std::ptr::eq(own, other))
}

/// Starts an update whose sides are all alike, if they have no gaps. Says whether it has.
#[inline(always)]
fn update_bytes(
    operands: &BufferMut<'_>,
    results: SpanMut<'_>,
    rank: i32,
    displacement: i64,
    datatype: &Datatype,
    op: &Op,
    win: &Window,
) -> Result<bool> {
    let Some(operands) = plain_bytes(operands) else { return Ok(false) };
    let Some(offset) = win.plain_offset(rank, displacement, operands.len()) else {
        return Ok(false);
    };
    let update = checked_update(op, datatype)?;
    win.module.accumulate_bytes(rank as usize, offset, update, results, operands.read_only())
}

#[inline(never)]
fn update(
    operands: Buffer<'_>,
    results: Option<BufferMut<'_>>,
    rank: i32,
    displacement: i64,
    count: i64,
    datatype: &Datatype,
    op: &Op,
    win: &Window,
) -> Result<()> {
    let target = win.target(rank, displacement, count, datatype)?;
    if win.rank(rank)?.is_some() {
        check_fit("origin", operands.size(), "target", target.map_or(0, |target| target.size()))?;
    }
    let Some(target) = target else { return Ok(()) };
    let update = checked_update(op, datatype)?;
    check_elements("origin", &operands, &target)?;
    let Some(results) = results else {
        let accumulate = Accumulate { update, operands, results: BufferMut::EMPTY, target };
        return if operands.size() > 0 { win.accumulate(&accumulate) } else { Ok(()) };
    };
    check_elements("result", &results, &target)?;
    check_fit("target", target.size(), "result", results.size())?;

    // Elements past the last operand are only fetched. The second call fetches the others again.
    if operands.size() < target.size() {
        let update = Update { operation: OperationKind::NO_OP, ..update };
        win.accumulate(&Accumulate {
            update,
            operands: Buffer::EMPTY.read_only(),
            results,
            target,
        })?;
    }
    if operands.size() > 0 {
        win.accumulate(&Accumulate { update, operands, results, target })?;
    }
    Ok(())
}

#[inline(always)]
fn checked_update(op: &Op, datatype: &Datatype) -> Result<Update> {
    if op.kind() == OperationKind::USER {
        fail!(OP, "one-sided calls take only predefined operations");
    }
    op.check(datatype)?;
    let primitive = match datatype.committed()?.layout.primitive {
        // Only MPI_REPLACE and MPI_NO_OP get here with it, and they need no meaning.
        Primitive::MIXED => Primitive::BYTE,
        primitive => primitive,
    };
    Ok(Update { operation: op.kind(), primitive })
}

fn check_elements(role: &str, buffer: &Buffer<'_>, target: &Target<'_>) -> Result<()> {
    let theirs = target.datatype.layout.primitive;
    match buffer.datatype().map(|datatype| datatype.layout.primitive) {
        Some(ours) if ours != theirs && buffer.size() > 0 => {
            fail!(TYPE, "the {role} holds values of type {ours:?}, but the target {theirs:?}")
        }
        _ => Ok(()),
    }
}
