//! Loop bodies that are short enough to list.

use tessera_datatype_loops::{Kind, Node};

/// Longer lists would cost memory for every step of a program, and gain little.
const MAX_FIELDS: usize = 32;

/// Up to this mean length, a block's copies cost less one by one than the branch on its length,
/// which the processor mispredicts.
const SHORT_BLOCK: usize = 6;

/// The runs of bytes in one copy of a node, in packed order, if they are few.
pub(crate) type Pattern = Option<Vec<Field>>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub offset: isize,
    pub len: usize,
}

/// Turns short blocks of unequal length into a list of single copies.
pub(crate) fn split_short_blocks(kind: &mut Kind<Pattern>) {
    if let Kind::Blocks { child, stride, blocks } = kind
        && child.note.is_some()
        && blocks.iter().map(|block| block.content).sum::<usize>() <= SHORT_BLOCK * blocks.len()
    {
        let places = blocks.iter().flat_map(|block| strided(block.offset, block.content, *stride));
        *kind = Kind::Index { child: child.clone(), offsets: places.collect() };
    }
}

pub(crate) fn of(kind: &Kind<Pattern>) -> Pattern {
    match kind {
        &Kind::Run { bytes, .. } => Some(vec![Field { offset: 0, len: bytes as usize }]),
        Kind::Stride { child, count, stride } => match child.note.as_deref()? {
            // Copies of one field that do not touch never merge.
            &[Field { offset, len }] if len as isize != *stride => {
                (*count <= MAX_FIELDS).then(|| {
                    strided(offset, *count, *stride).map(|offset| Field { offset, len }).collect()
                })
            }
            _ => join(strided(0, *count, *stride).map(|at| (at, &**child))),
        },
        Kind::Index { child, offsets } => join(offsets.iter().map(|&at| (at, &**child))),
        Kind::Blocks { child, stride, blocks } => {
            let places =
                blocks.iter().flat_map(|block| strided(block.offset, block.content, *stride));
            join(places.map(|at| (at, &**child)))
        }
        Kind::Sequence(parts) => join(parts.iter().map(|part| (part.offset, &*part.content))),
    }
}

/// Gives up after a bounded number of copies, since a loop may have billions.
fn join<'a>(copies: impl Iterator<Item = (isize, &'a Node<Pattern>)>) -> Pattern {
    let mut fields: Vec<Field> = Vec::with_capacity(copies.size_hint().0.min(MAX_FIELDS + 1));
    for (seen, (place, node)) in copies.enumerate() {
        for field in node.note.as_ref()? {
            let offset = place + field.offset;
            match fields.last_mut() {
                Some(last) if last.offset + last.len as isize == offset => last.len += field.len,
                _ => fields.push(Field { offset, ..*field }),
            }
        }
        if fields.len() > MAX_FIELDS || seen > MAX_FIELDS * MAX_FIELDS {
            return None;
        }
    }
    Some(fields)
}

fn strided(first: isize, count: usize, stride: isize) -> impl Iterator<Item = isize> {
    (0..count).map(move |index| first + index as isize * stride)
}
