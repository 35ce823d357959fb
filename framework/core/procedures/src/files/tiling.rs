//! A filetype repeated without end: the map from the bytes of a view to the bytes of its file.

use std::ops::Range;

use tessera_sdk::io::Stripe;
use tessera_sdk::{Error, Result, error};

use crate::files::pattern::append;

const LARGEST_OFFSET: u64 = i64::MAX as u64;

pub struct Tiling {
    displacement: u64,
    /// The stripes of one tile, each with the number of the tile's bytes that come before it.
    stripes: Vec<(u64, Stripe)>,
    /// The bytes in a tile.
    size: u64,
    extent: u64,
}

impl Tiling {
    pub fn new(displacement: u64, mut stripes: Vec<Stripe>, mut extent: u64) -> Self {
        if let [stripe] = &mut stripes[..]
            && let Some(endless) = continued(*stripe, extent, LARGEST_OFFSET - displacement)
        {
            // One tile then covers the whole file, and an access of any size is a few stripes.
            (*stripe, extent) = (endless, u64::MAX);
        }
        let mut size = 0;
        let stripes = stripes.into_iter().map(|stripe| {
            size += stripe.size();
            (size - stripe.size(), stripe)
        });
        Self { displacement, stripes: stripes.collect(), size, extent }
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// Where some bytes lie, if the view is one piece, as it is in a file that has just been opened.
    #[inline(always)]
    pub fn piece(&self, bytes: Range<u64>) -> Option<Stripe> {
        let [(_, Stripe { offset, count: 1, .. })] = self.stripes[..] else { return None };
        let length =
            (bytes.start < bytes.end && bytes.end <= self.size).then(|| bytes.end - bytes.start)?;
        let end = (offset + bytes.end).checked_add(self.displacement)?;
        (end <= LARGEST_OFFSET).then(|| Stripe::piece(end - length, length))
    }

    /// Where some bytes of the view lie. The view must not be empty, unless they are.
    pub fn stripes(&self, bytes: Range<u64>) -> Result<Vec<Stripe>> {
        if let Some(piece) = self.piece(bytes.clone()) {
            return Ok(vec![piece]);
        }
        let (mut found, mut next) = (Vec::new(), bytes.start);
        while next < bytes.end {
            let (origin, stripe, skipped) = self.locate(next)?;
            let length = (stripe.size() - skipped).min(bytes.end - next);
            for part in stripe.slice(skipped..skipped + length) {
                shifted(part.end(), origin)?;
                found
                    .try_reserve(1)
                    .map_err(|_| error!(NO_MEM, "no memory to list the pieces of an access"))?;
                append(&mut found, Stripe { offset: origin + part.offset, ..part });
            }
            next += length;
        }
        Ok(found)
    }

    /// Where one byte of the view lies.
    pub fn offset_of(&self, byte: u64) -> Result<u64> {
        if self.is_empty() {
            return Ok(self.displacement);
        }
        let (origin, stripe, skipped) = self.locate(byte)?;
        shifted(stripe.offset_of(skipped), origin)
    }

    /// The start of a byte's tile, its stripe in that tile, and its place in that stripe.
    fn locate(&self, byte: u64) -> Result<(u64, Stripe, u64)> {
        let (tile, byte) = (byte / self.size, byte % self.size);
        let origin = shifted(tile.saturating_mul(self.extent), self.displacement)?;
        let (before, stripe) =
            self.stripes[self.stripes.partition_point(|&(before, _)| before <= byte) - 1];
        Ok((origin, stripe, byte - before))
    }
}

/// The stripe that goes on up to `limit`, if repeating `stripe` keeps its pieces evenly spaced.
fn continued(stripe: Stripe, extent: u64, limit: u64) -> Option<Stripe> {
    let stride = if stripe.count == 1 { extent } else { stripe.stride };
    let room = limit.checked_sub(stripe.offset + stripe.length)?;
    if stride < stripe.length || stride.checked_mul(stripe.count) != Some(extent) {
        None
    } else if stride == stripe.length {
        Some(Stripe::piece(stripe.offset, stripe.length + room))
    } else {
        Some(Stripe { stride, count: room / stride + 1, ..stripe })
    }
}

fn shifted(offset: u64, by: u64) -> Result<u64> {
    offset.checked_add(by).filter(|&sum| sum <= LARGEST_OFFSET).ok_or_else(too_far)
}

pub fn too_far() -> Error {
    error!(ARG, "the position lies beyond the largest offset of a file")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_a_random_view_lies_where_a_list_of_its_bytes_says() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (mut stripes, mut tile, mut end) = (Vec::new(), Vec::new(), 0);
            for _ in 0..random.usize(1..6) {
                let (offset, length) = (end + random.u64(0..3), random.u64(1..3));
                append(&mut stripes, Stripe::piece(offset, length));
                end = offset + length;
                tile.extend(offset..end);
            }
            let (displacement, extent) = (random.u64(0..9), end + random.u64(0..4) - 1);
            let tiles = (0..40).map(|index| displacement + index * extent);
            let all: Vec<_> =
                tiles.flat_map(|origin| tile.iter().map(move |byte| origin + byte)).collect();

            let tiling = Tiling::new(displacement, stripes, extent);
            let (start, len) = (random.usize(0..20), random.usize(0..20));
            let found = tiling.stripes(start as u64..(start + len) as u64).unwrap();
            let offsets: Vec<_> = found.into_iter().flat_map(Stripe::pieces).flatten().collect();
            assert_eq!(offsets, all[start..start + len]);
            assert_eq!(tiling.offset_of(start as u64).unwrap(), all[start]);
        }
    }

    #[test]
    fn a_regular_view_gives_one_stripe_for_any_size() {
        let tiling = Tiling::new(8, vec![Stripe::piece(0, 4)], 16);
        let expected = Stripe { offset: 8, length: 4, stride: 16, count: 1 << 38 };
        assert_eq!(tiling.stripes(0..1 << 40).unwrap(), [expected]);
    }

    #[test]
    fn no_byte_lies_beyond_the_largest_offset() {
        let tiling = Tiling::new(LARGEST_OFFSET - 10, vec![Stripe::piece(0, 1)], 1);
        assert!(tiling.stripes(0..10).is_ok());
        assert!(tiling.stripes(0..11).is_err());
    }
}
