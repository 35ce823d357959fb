//! Builds each shape in its simplest form, so that equal layouts get the same loops however the
//! user described them. Counts are positive and lists are not empty.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tessera_sdk::Result;
use tessera_sdk::datatype::Primitive;

use crate::checked::{add, multiply, subtract};
use crate::shape::{Kind, Loop, Placed, Run, Shape};

/// A sequence of up to this many parts is copied into one that contains it, where its ends may
/// merge with their neighbours. Longer ones are shared, which bounds the growth of a deep type.
const SHORT_SEQUENCE: usize = 8;

/// Blocks of one length are copied without a branch, so merging the few that touch would slow them
/// down. They are merged only if that divides their number by this much.
const WORTHWHILE_MERGE: usize = 4;

/// `count` copies of `child`, `stride` bytes apart.
#[inline(always)]
pub(crate) fn stride(child: &Shape, count: i64, stride: i64) -> Result<Shape> {
    match *child {
        _ if count == 1 => Ok(child.clone()),
        Shape::Run(run) if child.size() == stride => {
            Shape::run(run.primitive, multiply(run.count, count)?)
        }
        _ => strided_loop(child, count, stride),
    }
}

fn strided_loop(child: &Shape, count: i64, stride: i64) -> Result<Shape> {
    let (child, count, stride) = match child.kind() {
        Some(Kind::Stride { child, count: inner_count, stride: inner_stride })
            if inner_count.checked_mul(*inner_stride) == Some(stride) =>
        {
            (child, multiply(*inner_count, count)?, *inner_stride)
        }
        _ => (child, count, stride),
    };
    Shape::of_loop(Kind::Stride { child: child.clone(), count, stride })
}

/// For each `(offset, count)`, that many copies of `child`, `spacing` bytes apart.
pub(crate) fn blocks(child: &Shape, spacing: i64, given: &[(i64, i64)]) -> Result<Placed> {
    let uniform = |blocks: &[(i64, i64)]| blocks.iter().all(|block| block.1 == blocks[0].1);
    let merged = merge_blocks(given, spacing)?;
    let keep_given =
        uniform(given) && !uniform(&merged) && merged.len() * WORTHWHILE_MERGE > given.len();
    let blocks = if keep_given { given } else { &merged };

    let (origin, first_count) = blocks[0];
    let mut offsets = Vec::with_capacity(blocks.len());
    for &(offset, _) in blocks {
        offsets.push(subtract(offset, origin)?);
    }
    let shape = if uniform(blocks) {
        index(&stride(child, first_count, spacing)?, offsets)?
    } else {
        let counts = blocks.iter().map(|block| block.1).collect();
        Shape::of_loop(Kind::Blocks { child: child.clone(), stride: spacing, offsets, counts })?
    };
    Ok(Placed { offset: origin, shape })
}

fn merge_blocks(blocks: &[(i64, i64)], spacing: i64) -> Result<Vec<(i64, i64)>> {
    let end = |(offset, count): (i64, i64)| count.checked_mul(spacing)?.checked_add(offset);
    let mut merged: Vec<(i64, i64)> = Vec::with_capacity(blocks.len());
    for &(offset, count) in blocks {
        match merged.last_mut() {
            Some(last) if end(*last) == Some(offset) => last.1 = add(last.1, count)?,
            _ => merged.push((offset, count)),
        }
    }
    Ok(merged)
}

/// A copy of `child` at each of `offsets`, the first of which is zero.
pub(crate) fn index(child: &Shape, offsets: Vec<i64>) -> Result<Shape> {
    let step = offsets.get(1).copied().unwrap_or(0);
    if offsets.windows(2).all(|pair| pair[0].checked_add(step) == Some(pair[1])) {
        return stride(child, offsets.len() as i64, step);
    }
    Shape::of_loop(Kind::Index { child: child.clone(), offsets })
}

/// The `parts`, one after another.
pub(crate) fn sequence(parts: Vec<Placed>) -> Result<Placed> {
    if parts.iter().all(|part| same(&part.shape, &parts[0].shape)) {
        let places: Vec<_> = parts.iter().map(|part| (part.offset, 1)).collect();
        return blocks(&parts[0].shape, parts[0].shape.size(), &places);
    }
    let mut parts = splice(parts)?;
    if let Some((primitive, runs)) = runs_of_one_primitive(&parts) {
        return blocks(&Shape::run(primitive, 1)?, primitive.size() as i64, &runs);
    }
    let origin = parts[0].offset;
    for part in &mut parts {
        part.offset = subtract(part.offset, origin)?;
    }
    Ok(Placed { offset: origin, shape: Shape::of_loop(Kind::Sequence { parts })? })
}

fn same(left: &Shape, right: &Shape) -> bool {
    match (left, right) {
        (Shape::Loop(left), Shape::Loop(right)) => Arc::ptr_eq(left, right),
        _ => left.as_run() == right.as_run(),
    }
}

/// Opens up short sequences among `parts`, and joins runs that touch.
fn splice(parts: Vec<Placed>) -> Result<Vec<Placed>> {
    let is_sequence = |part: &Placed| matches!(part.shape.kind(), Some(Kind::Sequence { .. }));
    let are_alike = |pair: &[Placed]| {
        pair[0]
            .shape
            .as_run()
            .zip(pair[1].shape.as_run())
            .is_some_and(|(it, next)| it.primitive == next.primitive)
    };
    if !parts.iter().any(is_sequence) && !parts.windows(2).any(are_alike) {
        return Ok(parts);
    }
    let mut spliced = Vec::with_capacity(parts.len());
    for part in parts {
        match part.shape.kind() {
            Some(Kind::Sequence { parts }) if parts.len() <= SHORT_SEQUENCE => {
                for inner in parts {
                    append(&mut spliced, inner.clone().shifted(part.offset)?)?;
                }
            }
            _ => append(&mut spliced, part)?,
        }
    }
    Ok(spliced)
}

#[inline]
fn append(parts: &mut Vec<Placed>, next: Placed) -> Result<()> {
    if let Some(last) = parts.last_mut()
        && let (Shape::Run(run), Shape::Run(next_run)) = (&last.shape, &next.shape)
        && run.primitive == next_run.primitive
        && last.offset.checked_add(last.shape.size()) == Some(next.offset)
    {
        last.shape = Shape::run(run.primitive, add(run.count, next_run.count)?)?;
    } else {
        parts.push(next);
    }
    Ok(())
}

fn runs_of_one_primitive(parts: &[Placed]) -> Option<(Primitive, Vec<(i64, i64)>)> {
    let Run { primitive, .. } = parts[0].shape.as_run()?;
    let run = |part: &Placed| {
        let run = part.shape.as_run().filter(|run| run.primitive == primitive)?;
        Some((part.offset, run.count))
    };
    let are_alike = parts.iter().all(|part| run(part).is_some());
    are_alike.then(|| (primitive, parts.iter().filter_map(run).collect()))
}

/// The same bytes as `shape` with their types forgotten, which lets more of them merge.
pub(crate) fn untyped(shape: &Shape) -> Result<Shape> {
    forget_types(shape, &mut FxHashMap::default())
}

fn forget_types(shape: &Shape, done: &mut FxHashMap<*const Loop, Shape>) -> Result<Shape> {
    let Shape::Loop(shape) = shape else { return Shape::run(Primitive::BYTE, shape.size()) };
    if let Some(known) = done.get(&Arc::as_ptr(shape)) {
        return Ok(known.clone());
    }
    let plain = match &shape.kind {
        Kind::Stride { child, count, stride: spacing } => {
            stride(&forget_types(child, done)?, *count, *spacing)?
        }
        Kind::Index { child, offsets } => index(&forget_types(child, done)?, offsets.clone())?,
        Kind::Blocks { child, stride, offsets, counts } => {
            let (offsets, counts) = (offsets.clone(), counts.clone());
            let child = forget_types(child, done)?;
            Shape::of_loop(Kind::Blocks { child, stride: *stride, offsets, counts })?
        }
        Kind::Sequence { parts } => {
            let mut plain = Vec::with_capacity(parts.len());
            for Placed { offset, shape } in parts {
                plain.push(Placed { offset: *offset, shape: forget_types(shape, done)? });
            }
            sequence(plain)?.shape
        }
    };
    if Arc::strong_count(shape) > 1 {
        done.insert(Arc::as_ptr(shape), plain.clone());
    }
    Ok(plain)
}
