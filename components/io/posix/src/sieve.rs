//! Moves many small pieces that lie close together with a few system calls.

use std::ops::Range;

use tessera_sdk::io::Stripe;
use tessera_sdk::{Result, Span};

use crate::cursor::total_size;
use crate::descriptor::Descriptor;
use crate::mapped::MOST_PIECES;
use crate::staging::Staging;

tessera_sdk::parameter! {
    /// The furthest apart that the pieces of an independent transfer may start, to be moved together.
    /// With zero, each piece takes a system call and no gap is read.
    // Reading five pages costs a little less than a system call.
    static SIEVE_STRIDE: Size = 20 << 10, level 5, range 0..=1 << 20;
}

/// A mapping must save this many writes.
const WRITES_PER_MAPPING: u64 = 12;
/// A fault may bring in more than a page, so a mapping takes only pieces that lie in every page, or that
/// fill one in so many bytes.
const LEAST_FILLING: u64 = 8;
const PAGE: u64 = 4 << 10;
/// It keeps what has been read in the second-level cache.
const LONGEST_GROUP: u64 = 256 << 10;

/// Pieces that lie close together, and the part of the file that holds them all.
#[derive(Default)]
struct Group {
    stripes: Vec<Stripe>,
    pieces: u64,
    extent: Range<u64>,
}

struct Groups<'a> {
    stripes: &'a [Stripe],
    /// The pieces of the first stripe that earlier groups have.
    taken: u64,
    most_pieces: u64,
    current: Group,
}

impl<'a> Groups<'a> {
    fn new(stripes: &'a [Stripe], most_pieces: u64) -> Self {
        Self { stripes, taken: 0, most_pieces, current: Group::default() }
    }

    fn next(&mut self) -> Option<&Group> {
        let (group, widest) = (&mut self.current, SIEVE_STRIDE.get() as u64);
        let mut last_start = self.stripes.first().map(|it| it.offset + self.taken * it.stride)?;
        group.stripes.clear();
        (group.pieces, group.extent) = (0, last_start..last_start);
        while let [stripe, rest @ ..] = self.stripes {
            let (offset, is_first) =
                (stripe.offset + self.taken * stripe.stride, group.pieces == 0);
            let room = (group.extent.start + LONGEST_GROUP).checked_sub(offset + stripe.length);
            let is_near = (last_start..last_start + widest).contains(&offset) && room.is_some();
            if !(is_first || is_near) || group.pieces == self.most_pieces {
                break;
            }
            let mut count = (stripe.count - self.taken).min(self.most_pieces - group.pieces);
            if count > 1 {
                let further = room.filter(|_| stripe.stride < widest).unwrap_or(0) / stripe.stride;
                count = count.min(1 + further);
            }
            let part = Stripe { offset, count, ..*stripe };
            group.stripes.push(part);
            (group.pieces, group.extent.end) =
                (group.pieces + count, group.extent.end.max(part.end()));
            (last_start, self.taken) = (part.end() - part.length, self.taken + count);
            if self.taken < stripe.count {
                break;
            }
            (self.stripes, self.taken) = (rest, 0);
        }
        Some(group)
    }
}

/// What reading `pieces` within an `extent` costs beside their own bytes, as the bytes that take as long.
pub fn cost_of_gaps(pieces: u64, extent: u64) -> u64 {
    let widest = SIEVE_STRIDE.get() as u64;
    if widest == 0 { u64::MAX } else { extent.min(pieces.saturating_mul(widest)) }
}

/// Fills `bytes`, or as many as the file has. Returns their number.
pub fn read(descriptor: &Descriptor, stripes: &[Stripe], bytes: &mut [u8]) -> Result<usize> {
    if let [Stripe { offset, count: 1, .. }] = *stripes {
        return descriptor.read(offset, bytes);
    }
    let (mut groups, mut filled) = (Groups::new(stripes, u64::MAX), 0);
    let mut staging = Staging::default();
    while let Some(Group { stripes, pieces, extent }) = groups.next() {
        let (room, len) = (&mut bytes[filled..][..total_size(stripes)], extent.end - extent.start);
        let found = if *pieces == 1 {
            descriptor.read(extent.start, room)?
        } else {
            staging.grow(len as usize)?;
            let with_gaps = staging.first(len as usize);
            let read = descriptor.read(extent.start, with_gaps)?;
            pick(stripes, extent.start, &with_gaps[..read], room)
        };
        filled += found;
        if found < room.len() {
            break;
        }
    }
    Ok(filled)
}

/// Copies pieces out of the file's bytes from `start` on, until one is cut short. Returns their size.
fn pick(stripes: &[Stripe], start: u64, with_gaps: &[u8], room: &mut [u8]) -> usize {
    let mut filled = 0;
    for stripe in stripes {
        let found = stripe.bytes_before(start + with_gaps.len() as u64) as usize;
        let pieces = with_gaps.get((stripe.offset - start) as usize..).unwrap_or_default();
        let (room, stride) = (&mut room[filled..][..found], stripe.stride as usize);
        // A piece of a few numbers takes one or two moves if the compiler knows its length.
        match stripe.length {
            4 => gather(pieces, 4, stride, room),
            8 => gather(pieces, 8, stride, room),
            16 => gather(pieces, 16, stride, room),
            32 => gather(pieces, 32, stride, room),
            length => gather(pieces, length as usize, stride, room),
        }
        filled += found;
        if found < stripe.size() as usize {
            break;
        }
    }
    filled
}

/// Fills `room` with `length` bytes from each `stride` of `pieces`. The last piece may be shorter.
#[inline(always)]
fn gather(pieces: &[u8], length: usize, stride: usize, room: &mut [u8]) {
    let (mut targets, mut start) = (room.chunks_exact_mut(length), 0);
    for target in &mut targets {
        Span::of_mut(target).copy_short_from(Span::of(&pieces[start..start + length]));
        start += stride;
    }
    let rest = targets.into_remainder();
    rest.copy_from_slice(&pieces[start.min(pieces.len())..][..rest.len()]);
}

/// Writes no byte between the pieces, since anybody may be writing there.
pub fn write(descriptor: &Descriptor, stripes: &[Stripe], mut bytes: &[u8]) -> Result<()> {
    if let [Stripe { offset, count: 1, .. }] = *stripes {
        return descriptor.write(offset, bytes);
    }
    let mut groups = Groups::new(stripes, MOST_PIECES as u64);
    let mut furthest = furthest_piece(stripes, bytes);
    while let Some(Group { stripes, pieces, extent }) = groups.next() {
        let mut data = take(&mut bytes, total_size(stripes));
        let is_dense =
            (pieces * PAGE).max(data.len() as u64 * LEAST_FILLING) >= extent.end - extent.start;
        if *pieces > WRITES_PER_MAPPING && is_dense && descriptor.is_mappable() {
            // A mapping cannot make the file longer.
            if let Some((offset, piece)) = furthest.take() {
                descriptor.write(offset, piece)?;
            }
            if descriptor.write_mapped(stripes, data) {
                continue;
            }
        }
        for piece in stripes.iter().flat_map(|stripe| stripe.pieces()) {
            descriptor.write(piece.start, take(&mut data, (piece.end - piece.start) as usize))?;
        }
    }
    Ok(())
}

/// The offset and the bytes of the piece that ends last in the file.
fn furthest_piece<'a>(stripes: &[Stripe], mut bytes: &'a [u8]) -> Option<(u64, &'a [u8])> {
    let parts = stripes.iter().map(|stripe| (stripe, take(&mut bytes, stripe.size() as usize)));
    let (stripe, part) = parts.max_by_key(|(stripe, _)| stripe.end())?;
    Some((stripe.end() - stripe.length, &part[part.len() - stripe.length as usize..]))
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> &'a [u8] {
    bytes.split_off(..count).expect("the pieces add up to the transfer")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_any_length_are_picked_until_the_file_ends() {
        let file = Vec::from_iter(0..=u8::MAX);
        for (length, size) in (1..40).flat_map(|length| (0..=200).map(move |size| (length, size))) {
            let stripe = Stripe { offset: 3, length, stride: length + 5, count: 4 };
            let mut room = vec![0; stripe.size() as usize];
            let filled = pick(&[stripe], 1, &file[1..][..size], &mut room);
            let within = stripe.pieces().flatten().filter(|&offset| offset <= size as u64);
            assert_eq!(room[..filled], Vec::from_iter(within.map(|offset| offset as u8)));
        }
    }

    #[test]
    fn the_furthest_piece_need_not_come_last() {
        let stripes = [
            Stripe::piece(7, 1),
            Stripe { offset: 100, length: 2, stride: 10, count: 3 },
            Stripe::piece(50, 3),
        ];
        assert_eq!(furthest_piece(&stripes, b"abbccddeee"), Some((120, &b"dd"[..])));
    }

    #[test]
    fn groups_keep_every_piece_in_order_and_stay_within_their_limits() {
        let stripe = |offset, length, stride, count| Stripe { offset, length, stride, count };
        let stripes = [
            stripe(10, 4, 8, 2500),
            stripe(20_010, 100, 1000, 600),
            Stripe::piece(5, 7),
            stripe(1 << 30, 8, 1 << 20, 3),
            Stripe::piece(1 << 31, 2 * LONGEST_GROUP),
        ];
        let (mut groups, mut counts, mut pieces) = (Groups::new(&stripes, 1024), vec![], vec![]);
        while let Some(group) = groups.next() {
            let own = Vec::from_iter(group.stripes.iter().flat_map(|it| it.pieces()));
            assert_eq!(group.extent, own[0].start..own[own.len() - 1].end);
            counts.push(group.pieces);
            pieces.extend(own);
        }
        assert_eq!(pieces, Vec::from_iter(stripes.iter().flat_map(|it| it.pieces())));
        assert_eq!(counts, [1024, 1024, 711, 263, 78, 1, 1, 1, 1, 1]);
    }
}
