//! Builds each shape in its simplest form, so that equal layouts get the same loops however the
//! user described them. Counts are positive and lists are not empty.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tessera_sdk::Result;
use tessera_sdk::datatype::Primitive;

use crate::checked::{add, multiply, subtract};
use crate::shape::{Kind, Placed, Shape};

/// A sequence of up to this many parts is copied into one that contains it, where its ends may
/// merge with their neighbours. Longer ones are shared, which bounds the growth of a deep type.
const SHORT_SEQUENCE: usize = 8;

/// Blocks of one length are copied without a branch, so merging the few that touch would slow them
/// down. They are merged only if that divides their number by this much.
const WORTHWHILE_MERGE: usize = 4;

/// `count` copies of `child`, `stride` bytes apart.
pub(crate) fn stride(child: &Arc<Shape>, count: i64, stride: i64) -> Result<Arc<Shape>> {
    match &child.kind {
        _ if count == 1 => Ok(child.clone()),
        Kind::Run { primitive, count: length } if child.size == stride => {
            Shape::run(*primitive, multiply(*length, count)?)
        }
        Kind::Stride { child, count: inner_count, stride: inner_stride }
            if inner_count.checked_mul(*inner_stride) == Some(stride) =>
        {
            let count = multiply(*inner_count, count)?;
            Shape::new(Kind::Stride { child: child.clone(), count, stride: *inner_stride })
        }
        _ => Shape::new(Kind::Stride { child: child.clone(), count, stride }),
    }
}

/// For each `(offset, count)`, that many copies of `child`, `spacing` bytes apart.
pub(crate) fn blocks(child: &Arc<Shape>, spacing: i64, given: &[(i64, i64)]) -> Result<Placed> {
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
        Shape::new(Kind::Blocks { child: child.clone(), stride: spacing, offsets, counts })?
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
pub(crate) fn index(child: &Arc<Shape>, offsets: Vec<i64>) -> Result<Arc<Shape>> {
    let step = offsets.get(1).copied().unwrap_or(0);
    if offsets.windows(2).all(|pair| pair[0].checked_add(step) == Some(pair[1])) {
        return stride(child, offsets.len() as i64, step);
    }
    Shape::new(Kind::Index { child: child.clone(), offsets })
}

/// The `parts`, one after another.
pub(crate) fn sequence(parts: Vec<Placed>) -> Result<Placed> {
    if parts.iter().all(|part| same(&part.shape, &parts[0].shape)) {
        let places: Vec<_> = parts.iter().map(|part| (part.offset, 1)).collect();
        return blocks(&parts[0].shape, parts[0].shape.size, &places);
    }
    let mut parts = splice(parts)?;
    if let Some((primitive, runs)) = runs_of_one_primitive(&parts) {
        return blocks(&Shape::run(primitive, 1)?, primitive.size() as i64, &runs);
    }
    let origin = parts[0].offset;
    for part in &mut parts {
        part.offset = subtract(part.offset, origin)?;
    }
    Ok(Placed { offset: origin, shape: Shape::new(Kind::Sequence { parts })? })
}

fn same(left: &Arc<Shape>, right: &Arc<Shape>) -> bool {
    Arc::ptr_eq(left, right) || (left.as_run().is_some() && left.as_run() == right.as_run())
}

/// Opens up short sequences among `parts`, and joins runs that touch.
fn splice(parts: Vec<Placed>) -> Result<Vec<Placed>> {
    let mut spliced = Vec::with_capacity(parts.len());
    for part in parts {
        match &part.shape.kind {
            Kind::Sequence { parts } if parts.len() <= SHORT_SEQUENCE => {
                for inner in parts {
                    append(&mut spliced, inner.clone().shifted(part.offset)?)?;
                }
            }
            _ => append(&mut spliced, part)?,
        }
    }
    Ok(spliced)
}

fn append(parts: &mut Vec<Placed>, next: Placed) -> Result<()> {
    if let Some(last) = parts.last_mut()
        && let Some((primitive, count)) = last.shape.as_run()
        && let Some((next_primitive, next_count)) = next.shape.as_run()
        && primitive == next_primitive
        && last.offset.checked_add(last.shape.size) == Some(next.offset)
    {
        last.shape = Shape::run(primitive, add(count, next_count)?)?;
    } else {
        parts.push(next);
    }
    Ok(())
}

fn runs_of_one_primitive(parts: &[Placed]) -> Option<(Primitive, Vec<(i64, i64)>)> {
    let (primitive, _) = parts[0].shape.as_run()?;
    let run = |part: &Placed| {
        let (_, count) = part.shape.as_run().filter(|run| run.0 == primitive)?;
        Some((part.offset, count))
    };
    let are_alike = parts.iter().all(|part| run(part).is_some());
    are_alike.then(|| (primitive, parts.iter().filter_map(run).collect()))
}

/// The same bytes as `shape` with their types forgotten, which lets more of them merge.
pub(crate) fn untyped(shape: &Arc<Shape>) -> Result<Arc<Shape>> {
    forget_types(shape, &mut FxHashMap::default())
}

fn forget_types(
    shape: &Arc<Shape>,
    done: &mut FxHashMap<*const Shape, Arc<Shape>>,
) -> Result<Arc<Shape>> {
    if let Some(known) = done.get(&Arc::as_ptr(shape)) {
        return Ok(known.clone());
    }
    let plain = match &shape.kind {
        Kind::Run { .. } => return Shape::run(Primitive::BYTE, shape.size),
        Kind::Stride { child, count, stride: spacing } => {
            stride(&forget_types(child, done)?, *count, *spacing)?
        }
        Kind::Index { child, offsets } => index(&forget_types(child, done)?, offsets.clone())?,
        Kind::Blocks { child, stride, offsets, counts } => {
            let (offsets, counts) = (offsets.clone(), counts.clone());
            let child = forget_types(child, done)?;
            Shape::new(Kind::Blocks { child, stride: *stride, offsets, counts })?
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
