//! The way to the data of a buffer that may have gaps.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Buffer, COPY_PIECE, Permission, ReadOnly, Span, SpanMut, Writable, meets};
use crate::Result;
use crate::datatype::ConvertorHandle;

/// The way to a buffer's data.
pub enum Access<'a, P: Permission = ReadOnly> {
    /// It is one run of bytes.
    Contiguous(Span<'a, P>),
    /// It must be packed or unpacked.
    Gapped(Conversion<'a, P>),
}

impl<P: Permission> Access<'_, P> {
    /// As [`Conversion::finish`].
    #[inline]
    pub fn finish(&self) -> Result<()> {
        match self {
            Self::Contiguous(_) => Ok(()),
            Self::Gapped(conversion) => conversion.finish(),
        }
    }
}

/// The way to the data of a [`BufferMut`](super::BufferMut).
pub type AccessMut<'a> = Access<'a, Writable>;

/// A [`Convertor`](crate::datatype::Convertor) with the lifetime and the permission of its buffer.
/// Each call goes on from where the last one stopped.
pub struct Conversion<'a, P: Permission = ReadOnly> {
    convertor: ConvertorHandle,
    /// The buffer's, since a convertor must not be given packed bytes from within that.
    reach: Range<usize>,
    borrows: PhantomData<&'a P>,
}

impl<'a, P: Permission> Conversion<'a, P> {
    /// Ties a convertor to its memory.
    ///
    /// # Safety
    /// It was made for the elements of `buffer`.
    #[inline(always)]
    pub unsafe fn new(convertor: ConvertorHandle, buffer: &Buffer<'a, P>) -> Self {
        Self { convertor, reach: buffer.reach(), borrows: PhantomData }
    }

    /// Moves to a byte of the packed form.
    #[inline(always)]
    pub fn seek(&self, position: usize) {
        self.convertor.seek(position);
    }

    /// Fills `packed` from the buffer. Returns the bytes copied, which are fewer only at its end.
    #[inline(always)]
    pub fn pack(&self, packed: &mut [u8]) -> usize {
        self.convertor.pack(packed)
    }

    /// As [`pack`](Self::pack), into a span. If that may overlap the buffer, the bytes go through a copy.
    #[inline(always)]
    pub fn pack_into(&self, packed: SpanMut<'_>) -> usize {
        if meets(&self.reach, *packed) {
            return in_pieces(packed.len(), |done, piece| {
                let len = self.pack(piece);
                packed.slice(done..done + len).write(&piece[..len]);
                len
            });
        }
        // SAFETY: the convertor is all that runs meanwhile, and its buffer lies elsewhere.
        self.pack(unsafe { packed.as_mut_slice() })
    }

    /// Lists where the next bytes lie, `limit` at most, without copying. Returns the number of
    /// spans filled. Bytes that are adjacent in memory share a span.
    #[inline(always)]
    pub fn spans(&self, spans: &mut [Span<'a, P>], limit: usize) -> usize {
        // SAFETY: the layout is the same, and a convertor lists only its buffer's memory.
        let spans = unsafe { &mut *(std::ptr::from_mut(spans) as *mut [Span<'static>]) };
        self.convertor.spans(spans, limit)
    }

    /// The digest of the packed form up to the furthest byte reached, if one is computed.
    #[inline(always)]
    pub fn digest(&self) -> Option<u32> {
        self.convertor.digest()
    }

    /// Completes the copies so far with a [device](super::Buffer::is_on_device), and gives the first
    /// error among them.
    #[inline(always)]
    pub fn finish(&self) -> Result<()> {
        self.convertor.finish()
    }
}

impl Conversion<'_, Writable> {
    /// Copies `packed` into the buffer. Returns the bytes copied, which are fewer only at its end.
    #[inline(always)]
    pub fn unpack(&self, packed: &[u8]) -> usize {
        self.convertor.unpack(packed)
    }

    /// As [`unpack`](Self::unpack), from a span. If that may overlap the buffer, the bytes go through a
    /// copy.
    #[inline(always)]
    pub fn unpack_from(&self, packed: Span<'_, impl Permission>) -> usize {
        if meets(&self.reach, packed.read_only()) {
            return in_pieces(packed.len(), |done, piece| {
                packed.slice(done..packed.len()).read(piece);
                self.unpack(piece)
            });
        }
        // SAFETY: the convertor is all that runs meanwhile, and its buffer lies elsewhere.
        self.unpack(unsafe { packed.as_slice() })
    }
}

/// Has `copy` move `len` bytes at most through some room, until it moves none. Returns how many it did.
#[cold]
#[inline(never)]
fn in_pieces(len: usize, copy: impl Fn(usize, &mut [u8]) -> usize) -> usize {
    let (mut room, mut done) = (vec![0; len.min(COPY_PIECE)], 0);
    while let moved @ 1.. = copy(done, &mut room[..COPY_PIECE.min(len - done)]) {
        done += moved;
    }
    done
}
