//! Visits the memory behind any range of a message's packed bytes.
//!
//! A walk starts afresh from the root and finds its first byte by division and binary search. A
//! convertor therefore keeps no stack, only a position, and resuming costs the same as seeking.

use std::ops::{ControlFlow, Range};

use tessera_sdk::datatype::Primitive;

use crate::places::{Indexed, Places, Strided};
use crate::plan::{Kind, Node, Part, Plan};

/// `Break` ends the walk.
pub type Flow = ControlFlow<()>;

/// Is shown memory in the order of the packed form.
pub trait Visitor<N>: Sized {
    /// Visits `range` of the packed form of the adjacent values at `address`.
    fn run(&mut self, address: *mut u8, primitive: Primitive, range: Range<usize>) -> Flow;

    /// Visits a whole copy of `node` at each of `places`. This is the method to specialise.
    #[inline]
    fn copies(&mut self, node: &Node<N>, places: impl Places) -> Flow {
        one_by_one(self, node, places)
    }
}

/// What [`Visitor::copies`] does by default.
#[inline]
pub fn one_by_one<N>(visitor: &mut impl Visitor<N>, node: &Node<N>, places: impl Places) -> Flow {
    let mut addresses = places.addresses();
    match node.kind {
        // Contiguous pieces with gaps between them.
        Kind::Run { primitive, .. } => {
            addresses.try_for_each(|at| visitor.run(at, primitive, 0..node.size))
        }
        _ => addresses.try_for_each(|at| visit(visitor, node, at, 0..node.size)),
    }
}

impl<N> Plan<N> {
    /// Visits `range` of the packed form of the `count` elements at `base`.
    pub fn walk(
        &self,
        base: *mut u8,
        count: usize,
        range: Range<usize>,
        visitor: &mut impl Visitor<N>,
    ) {
        if let Some(root) = self.root.as_deref().filter(|_| !range.is_empty()) {
            let first = base.wrapping_offset(self.origin);
            let _ = match count {
                1 => visit(visitor, root, first, range),
                _ => array(visitor, root, Strided { first, count, stride: self.extent }, range),
            };
        }
    }
}

/// Visits `range`, which is not empty, of the copy of `node` at `address`.
fn visit<N>(
    visitor: &mut impl Visitor<N>,
    node: &Node<N>,
    address: *mut u8,
    range: Range<usize>,
) -> Flow {
    match &node.kind {
        Kind::Run { primitive, .. } => visitor.run(address, *primitive, range),
        &Kind::Stride { ref child, count, stride } => {
            repeat(visitor, child, Strided { first: address, count, stride }, range)
        }
        Kind::Index { child, offsets } => {
            repeat(visitor, child, Indexed { base: address, offsets }, range)
        }
        &Kind::Blocks { ref child, stride, ref blocks } => {
            overlapping(blocks, range, |count| count * child.size).try_for_each(|(block, range)| {
                let first = address.wrapping_offset(block.offset);
                array(visitor, child, Strided { first, count: block.content, stride }, range)
            })
        }
        Kind::Sequence(parts) => {
            overlapping(parts, range, |node| node.size).try_for_each(|(part, range)| {
                visit(visitor, &part.content, address.wrapping_offset(part.offset), range)
            })
        }
    }
}

/// Like [`repeat`], for the loops that normalisation could not tell to be contiguous.
#[inline(always)]
fn array<N>(
    visitor: &mut impl Visitor<N>,
    node: &Node<N>,
    places: Strided,
    range: Range<usize>,
) -> Flow {
    match node.kind {
        Kind::Run { primitive, bytes } if places.stride == bytes => {
            visitor.run(places.first, primitive, range)
        }
        _ => repeat(visitor, node, places, range),
    }
}

/// Visits the end of one copy of `node`, some whole copies, and the start of another.
fn repeat<N>(
    visitor: &mut impl Visitor<N>,
    node: &Node<N>,
    places: impl Places,
    range: Range<usize>,
) -> Flow {
    if range.len() == node.size * places.count() {
        return visitor.copies(node, places);
    }
    let (mut first, skipped) = (range.start / node.size, range.start % node.size);
    let (last, rest) = (range.end / node.size, range.end % node.size);
    if first == last {
        return visit(visitor, node, places.address(first), skipped..rest);
    }
    if skipped > 0 {
        visit(visitor, node, places.address(first), skipped..node.size)?;
        first += 1;
    }
    visitor.copies(node, places.slice(first..last))?;
    if rest > 0 {
        visit(visitor, node, places.address(last), 0..rest)?;
    }
    Flow::Continue(())
}

/// The parts that hold some of `range`, each with the range of its own bytes.
#[inline(always)]
fn overlapping<T>(
    parts: &[Part<T>],
    Range { start, end }: Range<usize>,
    size_of: impl Fn(&T) -> usize,
) -> impl Iterator<Item = (&Part<T>, Range<usize>)> {
    let first = if start == 0 { 0 } else { parts.partition_point(|part| part.start <= start) - 1 };
    parts[first..].iter().take_while(move |part| part.start < end).map(move |part| {
        (part, start.saturating_sub(part.start)..size_of(&part.content).min(end - part.start))
    })
}
