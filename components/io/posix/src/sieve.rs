//! Moves many small pieces that lie close together with a few system calls.

use std::ops::Range;

use tessera_sdk::Result;
use tessera_sdk::io::Stripe;

use crate::descriptor::Descriptor;
use crate::mapped::MOST_PIECES;
use crate::memory::grow;

tessera_sdk::parameter! {
    /// The furthest apart that the pieces of an independent transfer may start, to be moved together.
    /// With zero, each piece takes a system call and no gap is read.
    // Reading a page costs about as much as a system call.
    static SIEVE_STRIDE: Size = 4 << 10, level 5, range 0..=1 << 20;
}

/// A mapping must save this many writes, and one more for each fault that it takes.
const WRITES_PER_MAPPING: u64 = 16;
const BYTES_PER_SAVED_WRITE: u64 = 2 << 10;
/// It keeps what has been read in the second-level cache.
const LONGEST_GROUP: u64 = 256 << 10;

/// Pieces that lie close together, and the part of the file that holds them all.
#[derive(Default)]
struct Group {
    pieces: Vec<Range<u64>>,
    extent: Range<u64>,
}

struct Groups<I: Iterator> {
    pieces: std::iter::Peekable<I>,
    current: Group,
}

fn groups(stripes: &[Stripe]) -> Groups<impl Iterator<Item = Range<u64>>> {
    let pieces = stripes.iter().flat_map(|stripe| stripe.pieces()).peekable();
    Groups { pieces, current: Group::default() }
}

impl<I: Iterator<Item = Range<u64>>> Groups<I> {
    fn next(&mut self) -> Option<&Group> {
        let (Group { pieces, extent }, stride) = (&mut self.current, SIEVE_STRIDE.get() as u64);
        *extent = self.pieces.next()?;
        pieces.clear();
        pieces.push(extent.clone());
        let mut last_start = extent.start;
        while pieces.len() < MOST_PIECES
            && let Some(piece) = self.pieces.next_if(|piece| {
                (last_start..last_start + stride).contains(&piece.start)
                    && piece.end - extent.start <= LONGEST_GROUP
            })
        {
            (last_start, extent.end) = (piece.start, extent.end.max(piece.end));
            pieces.push(piece);
        }
        Some(&self.current)
    }
}

fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

/// Fills `bytes`, or as many as the file has. Returns their number.
pub fn read(descriptor: &Descriptor, stripes: &[Stripe], bytes: &mut [u8]) -> Result<usize> {
    if let [Stripe { offset, count: 1, .. }] = *stripes {
        return descriptor.read(offset, bytes);
    }
    let (mut groups, mut filled, mut with_gaps) = (groups(stripes), 0, Vec::new());
    while let Some(Group { pieces, extent }) = groups.next() {
        if let [piece] = pieces.as_slice() {
            let read = descriptor.read(piece.start, &mut bytes[filled..filled + length(piece)])?;
            filled += read;
            if read < length(piece) {
                break;
            }
            continue;
        }
        grow(&mut with_gaps, length(extent))?;
        let read = descriptor.read(extent.start, &mut with_gaps[..length(extent)])?;
        for piece in pieces {
            let start = (piece.start - extent.start) as usize;
            let found = &with_gaps[start.min(read)..(start + length(piece)).min(read)];
            bytes[filled..filled + found.len()].copy_from_slice(found);
            filled += found.len();
            if found.len() < length(piece) {
                return Ok(filled);
            }
        }
    }
    Ok(filled)
}

/// Writes no byte between the pieces, since anybody may be writing there.
pub fn write(descriptor: &Descriptor, stripes: &[Stripe], mut bytes: &[u8]) -> Result<()> {
    if let [Stripe { offset, count: 1, .. }] = *stripes {
        return descriptor.write(offset, bytes);
    }
    let mut groups = groups(stripes);
    while let Some(Group { pieces, extent }) = groups.next() {
        let mut data = take(&mut bytes, pieces.iter().map(length).sum());
        let break_even = WRITES_PER_MAPPING + (extent.end - extent.start) / BYTES_PER_SAVED_WRITE;
        if pieces.len() as u64 > break_even && descriptor.write_mapped(pieces, data)? {
            continue;
        }
        for piece in pieces {
            descriptor.write(piece.start, take(&mut data, length(piece)))?;
        }
    }
    Ok(())
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> &'a [u8] {
    bytes.split_off(..count).expect("the pieces add up to the transfer")
}
