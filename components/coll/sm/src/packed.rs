//! A user's buffer, as packed bytes that are copied to and from the board in pieces.
#![allow(unsafe_code)]

use std::ops::Range;

use tessera_sdk::{Access, Buffer, Courier, Fetcher, Permission, Result, Span, SpanMut, Writable};

use crate::board::CACHE_LINE;

tessera_sdk::parameter! {
    /// Data of this size or more is read from shared memory at several places at once, while that is
    /// measured to be quicker.
    // An allgather of 64 KiB between dies gains a quarter.
    static STREAMS_FROM: Size = Fetcher::WORTHWHILE_LEN, level 6;
}

pub struct Packed<'a, P: Permission>(Access<'a, P>);

impl<'a, P: Permission> Packed<'a, P> {
    #[inline(always)]
    pub fn new(buffer: Buffer<'a, P>) -> Result<Self> {
        buffer.access().map(Self)
    }

    /// Whether a rank that has a like buffer puts `len` bytes sooner into lines that are soiled.
    pub fn is_put_sooner_if_soiled(&self, len: usize) -> bool {
        let is_copied = matches!(self.0, Access::Contiguous(_));
        Courier::wants_lines_soiled() && !(is_copied && Courier::replaces_lines(len))
    }

    /// Copies some of the bytes to the start of `shared`, which is this rank's to write.
    #[inline(always)]
    pub fn put(&self, bytes: Range<usize>, shared: SpanMut<'_>, courier: &Courier) {
        match &self.0 {
            Access::Contiguous(span) if bytes.len() <= Span::SHORT => {
                shared.copy_short_from(span.slice(bytes))
            }
            Access::Contiguous(span) => courier.copy(shared, span.slice(bytes)),
            Access::Gapped(convertor) => {
                convertor.seek(bytes.start);
                // SAFETY: the board is no part of a user's buffer.
                convertor.pack(unsafe { shared.slice(0..bytes.len()).as_mut_slice() });
            }
        }
    }
}

impl Packed<'_, Writable> {
    /// Fills some of the bytes from the start of `shared`.
    #[inline(always)]
    pub fn get(&self, bytes: Range<usize>, shared: SpanMut<'_>, fetcher: &Fetcher) {
        let shared = shared.slice(0..bytes.len());
        match &self.0 {
            Access::Contiguous(span) if bytes.len() < STREAMS_FROM.get() => {
                span.slice(bytes).copy_short_from(shared)
            }
            Access::Contiguous(span) => fetcher.copy(span.slice(bytes), shared.read_only()),
            Access::Gapped(convertor) => {
                convertor.seek(bytes.start);
                // SAFETY: the board is no part of a user's buffer.
                convertor.unpack(unsafe { shared.as_slice() });
            }
        }
    }
}

/// The length of the fewest like pieces, of `most` at most, that make up `total`. After a short last piece
/// the next [round](crate::round) would write to lines that another core has read last.
#[inline(always)]
pub fn even_piece(total: usize, most: usize) -> usize {
    if total <= most {
        return total;
    }
    total.div_ceil(total.div_ceil(most)).next_multiple_of(CACHE_LINE).min(most)
}

/// Cuts `0..total` into pieces of `each` at most. Nothing gives one empty piece, since even then
/// the ranks should compare their signatures.
#[inline(always)]
pub fn pieces(total: usize, each: usize) -> impl Iterator<Item = Range<usize>> {
    let piece = move |start: usize| start..total.min(start + each);
    std::iter::successors(Some(piece(0)), move |last| (last.end < total).then(|| piece(last.end)))
}
