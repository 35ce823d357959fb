//! Evenly spaced pieces of a file.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::plain;

/// `count` pieces of `length` bytes, each `stride` after the one before. No field but `offset` is
/// zero, the pieces do not overlap, and the last ends at `i64::MAX` at most.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Stripe {
    /// Where the first piece starts.
    pub offset: u64,
    /// The bytes in each piece.
    pub length: u64,
    /// The distance from the start of one piece to the start of the next.
    pub stride: u64,
    /// The number of pieces.
    pub count: u64,
}

impl Stripe {
    /// A single piece.
    pub const fn piece(offset: u64, length: u64) -> Self {
        Self { offset, length, stride: length, count: 1 }
    }

    /// The bytes in all pieces.
    pub const fn size(&self) -> u64 {
        self.length * self.count
    }

    /// The offset just past the last piece.
    pub const fn end(&self) -> u64 {
        self.offset + (self.count - 1) * self.stride + self.length
    }

    /// Where each piece lies.
    pub fn pieces(self) -> impl Iterator<Item = Range<u64>> {
        let starts = (0..self.count).map(move |index| self.offset + index * self.stride);
        starts.map(move |start| start..start + self.length)
    }

    /// Where in the file one of its bytes lies.
    pub const fn offset_of(&self, byte: u64) -> u64 {
        self.offset + byte / self.length * self.stride + byte % self.length
    }

    /// How many of its bytes lie before `offset`.
    pub fn bytes_before(&self, offset: u64) -> u64 {
        let distance = offset.min(self.end()).saturating_sub(self.offset);
        distance / self.stride * self.length + (distance % self.stride).min(self.length)
    }

    /// Some of its bytes: the end of one piece, whole pieces, and the start of another.
    pub fn slice(self, bytes: Range<u64>) -> impl Iterator<Item = Self> {
        let whole_start = bytes.start.next_multiple_of(self.length).min(bytes.end);
        let count = (bytes.end - whole_start) / self.length;
        let whole_end = whole_start + count * self.length;
        let parts = [
            (bytes.start, whole_start - bytes.start, 1),
            (whole_start, self.length, count),
            (whole_end, bytes.end - whole_end, 1),
        ];
        parts.into_iter().filter(|&(_, length, count)| length > 0 && count > 0).map(
            move |(start, length, count)| Self {
                offset: self.offset_of(start),
                length,
                count,
                ..self
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRIPE: Stripe = Stripe { offset: 7, length: 3, stride: 5, count: 4 };
    const OFFSETS: [u64; 12] = [7, 8, 9, 12, 13, 14, 17, 18, 19, 22, 23, 24];

    #[test]
    fn every_slice_covers_exactly_its_bytes() {
        for end in 0..=OFFSETS.len() {
            for start in 0..=end {
                let parts = STRIPE.slice(start as u64..end as u64);
                let offsets: Vec<_> = parts.flat_map(Stripe::pieces).flatten().collect();
                assert_eq!(offsets, OFFSETS[start..end]);
            }
        }
    }

    #[test]
    fn bytes_are_counted_up_to_any_offset() {
        for offset in (0..40).chain([u64::MAX]) {
            let expected = OFFSETS.iter().filter(|&&byte| byte < offset).count();
            assert_eq!(STRIPE.bytes_before(offset), expected as u64);
        }
    }
}
