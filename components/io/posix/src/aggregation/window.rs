//! An aggregator's copy of one stretch of the file.

use std::ops::Range;

use tessera_sdk::Result;
use tessera_sdk::io::Stripe;

use crate::descriptor::Descriptor;
use crate::memory::grow;

const WORD: usize = u64::BITS as usize;

#[derive(Default)]
pub struct Window {
    start: u64,
    bytes: Vec<u8>,
    /// One bit for each byte that some rank has asked for.
    wanted: Vec<u64>,
}

impl Window {
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        grow(&mut self.bytes, len)?;
        grow(&mut self.wanted, len.div_ceil(WORD))
    }

    /// Moves to another stretch, of which nothing is wanted yet.
    pub fn reset(&mut self, stretch: Range<u64>) {
        self.start = stretch.start;
        self.wanted.clear();
        self.wanted.resize(((stretch.end - stretch.start) as usize).div_ceil(WORD), 0);
    }

    pub fn want(&mut self, stripes: &[Stripe]) {
        for_each_piece(self.start, stripes, |piece| {
            let (first, last) = (piece.start / WORD, (piece.end - 1) / WORD);
            let (head, tail) =
                (!0 << (piece.start % WORD), !0 >> (WORD - 1 - (piece.end - 1) % WORD));
            if first == last {
                self.wanted[first] |= head & tail;
            } else {
                self.wanted[first] |= head;
                self.wanted[first + 1..last].fill(!0);
                self.wanted[last] |= tail;
            }
        });
    }

    /// Puts packed bytes in their places.
    pub fn scatter(&mut self, stripes: &[Stripe], packed: &[u8]) {
        let mut position = 0;
        for_each_piece(self.start, stripes, |piece| {
            let from = position..position + piece.len();
            position = from.end;
            self.bytes[piece].copy_from_slice(&packed[from]);
        });
    }

    /// Packs the bytes at some places.
    pub fn gather(&self, stripes: &[Stripe], packed: &mut [u8]) {
        let mut position = 0;
        for_each_piece(self.start, stripes, |piece| {
            let to = position..position + piece.len();
            position = to.end;
            packed[to].copy_from_slice(&self.bytes[piece]);
        });
    }

    /// Writes the wanted bytes.
    pub fn write(&self, descriptor: &Descriptor) -> Result<()> {
        runs(&self.wanted)
            .try_for_each(|run| descriptor.write(self.start + run.start as u64, &self.bytes[run]))
    }

    /// Reads the wanted bytes. Any that have been cut off the file meanwhile read as zeros.
    pub fn read(&mut self, descriptor: &Descriptor) -> Result<()> {
        runs(&self.wanted).try_for_each(|run| {
            let read =
                descriptor.read(self.start + run.start as u64, &mut self.bytes[run.clone()])?;
            self.bytes[run][read..].fill(0);
            Ok(())
        })
    }
}

/// Visits the pieces, counted from `origin`.
fn for_each_piece(origin: u64, stripes: &[Stripe], mut visit: impl FnMut(Range<usize>)) {
    for stripe in stripes {
        for piece in stripe.pieces() {
            visit((piece.start - origin) as usize..(piece.end - origin) as usize);
        }
    }
}

/// The longest runs of set bits.
fn runs(bits: &[u64]) -> impl Iterator<Item = Range<usize>> {
    // The first bit from `start` on that differs from `background`.
    let find = |start: usize, background: u64| {
        let first = start / WORD;
        let rest_of_first = (bits.get(first)? ^ background) & (!0 << (start % WORD));
        let (index, word) = if rest_of_first != 0 {
            (first, rest_of_first)
        } else {
            let index =
                first + 1 + bits[first + 1..].iter().position(|&word| word != background)?;
            (index, bits[index] ^ background)
        };
        Some(index * WORD + word.trailing_zeros() as usize)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = find(end, 0)?;
        end = find(start, !0).unwrap_or(bits.len() * WORD);
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_the_union_of_the_wanted_pieces() {
        let mut window = Window::default();
        window.reset(1000..1320);
        window.want(&[Stripe { offset: 1000, length: 3, stride: 6, count: 3 }]);
        window.want(&[Stripe::piece(1003, 3), Stripe::piece(1060, 4), Stripe::piece(1100, 150)]);
        window.want(&[Stripe::piece(1240, 20), Stripe::piece(1319, 1)]);
        let runs: Vec<_> = runs(&window.wanted).collect();
        assert_eq!(runs, [0..9, 12..15, 60..64, 100..260, 319..320]);
    }
}
