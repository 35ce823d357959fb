//! Typed memory: an address, a count and a datatype.
#![allow(unsafe_code)]

mod scratch;
mod span;

use std::ops::Range;

use bytemuck::Pod;

pub use scratch::Scratch;
pub use span::Span;

use crate::datatype::ConvertorHandle;
use crate::{Datatype, Result, fail, plain};

/// How much of a copy between two gapped buffers is packed at a time: little enough to stay in the
/// first cache.
const COPY_PIECE: usize = 8192;

/// `count` elements of a datatype, or plain bytes.
///
/// Like a pointer it can be copied freely, and MPI's rules say who may write to it: never to a
/// buffer that was given for sending.
///
/// ```
/// use tessera_sdk::{Buffer, ErrorClass};
///
/// let mut copy = [0_u16; 3];
/// Buffer::of_mut(&mut copy).copy_from(&Buffer::of(&[7_u16, 8]))?;
/// assert_eq!(copy, [7, 8, 0]);
///
/// let too_long = Buffer::of_mut(&mut copy).copy_from(&Buffer::of(&[0_u64]));
/// assert_eq!(too_long.unwrap_err().class(), ErrorClass::TRUNCATE);
/// # Ok::<(), tessera_sdk::Error>(())
/// ```
#[plain]
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    address: *mut u8,
    count: usize,
    datatype: Option<&'a Datatype>,
}

impl<'a> Buffer<'a> {
    /// No bytes.
    pub const EMPTY: Self = Self { address: std::ptr::dangling_mut(), count: 0, datatype: None };

    /// Describes memory that someone else owns.
    ///
    /// # Safety
    /// Every byte that the elements cover must stay valid for `'a`, and their size must fit a
    /// `usize`.
    #[inline(always)]
    pub const unsafe fn new(address: *mut u8, count: usize, datatype: &'a Datatype) -> Self {
        Self { address, count, datatype: Some(datatype) }
    }

    /// The bytes of some values, for sending.
    #[inline]
    pub fn of<T: Pod>(values: &'a [T]) -> Self {
        Self {
            address: values.as_ptr().cast_mut().cast(),
            count: size_of_val(values),
            datatype: None,
        }
    }

    /// The bytes of some values, for receiving.
    #[inline]
    pub fn of_mut<T: Pod>(values: &'a mut [T]) -> Self {
        Self { address: values.as_mut_ptr().cast(), count: size_of_val(values), datatype: None }
    }

    /// The address that the datatype's displacements start from. It may be `MPI_BOTTOM`.
    #[inline(always)]
    pub fn address(&self) -> *mut u8 {
        self.address
    }

    /// The number of elements.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The type of the elements, unless they are plain bytes.
    #[inline(always)]
    pub fn datatype(&self) -> Option<&'a Datatype> {
        self.datatype
    }

    /// The bytes of data in one element.
    #[inline(always)]
    pub fn element_size(&self) -> usize {
        self.datatype.map_or(1, |datatype| datatype.layout.size)
    }

    /// The size of the packed form.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.count * self.element_size()
    }

    /// The data, if it is one run of bytes.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<Span<'a>> {
        let (start, len) = match self.datatype.map(|datatype| &datatype.layout) {
            None => {
                // Only for the layout of the code: a user's buffer, which has a type, falls
                // through.
                std::hint::cold_path();
                (self.address, self.count)
            }
            Some(layout) if layout.is_dense => {
                (self.address.wrapping_offset(layout.true_lower_bound), self.count * layout.size)
            }
            Some(_) => return None,
        };
        // SAFETY: these are the bytes that the elements cover.
        Some(unsafe { Span::new(start, len) })
    }

    /// Some of the elements.
    ///
    /// # Panics
    /// If the range goes past the last element.
    #[inline]
    pub fn elements(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.count, "elements outside the buffer");
        let extent = self.datatype.map_or(1, |datatype| datatype.layout.extent);
        Self {
            address: self.address.wrapping_offset(range.start as isize * extent),
            count: range.len(),
            ..*self
        }
    }

    /// Forgets how long the memory lives, to hand it to an operation that outlasts a call.
    ///
    /// # Safety
    /// The memory and the datatype must outlive every use of the result.
    #[inline(always)]
    pub unsafe fn detach(&self) -> &Buffer<'static> {
        // SAFETY: only the lifetime changes, and the caller vouches for it.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// A convertor at the start of the buffer, which must not be used after `'a`.
    /// Plain bytes are taken as elements of `byte_type`.
    pub fn convertor_or(&self, byte_type: &Datatype) -> Result<ConvertorHandle> {
        // SAFETY: this is the buffer's own memory.
        unsafe { self.datatype.unwrap_or(byte_type).committed.convertor(self.address, self.count) }
    }

    /// The data as one run of bytes, or else a convertor for it, which must not be used after `'a`.
    #[inline]
    pub fn access(&self) -> Result<Access<'a>> {
        match (self.contiguous(), self.datatype) {
            (None, Some(datatype)) => self.convertor_or(datatype).map(Access::Gapped),
            (span, _) => Ok(Access::Contiguous(span.unwrap_or(Span::EMPTY))),
        }
    }

    /// Copies the data of `source` to the start of this buffer. Their datatypes may differ.
    pub fn copy_from(&self, source: &Buffer<'_>) -> Result<()> {
        let (size, room) = (source.size(), self.size());
        if size > room {
            fail!(TRUNCATE, "{size} bytes do not fit a buffer of {room}");
        }
        match (source.access()?, self.access()?) {
            (Access::Contiguous(from), Access::Contiguous(to)) => to.copy_from(from),
            (Access::Contiguous(from), Access::Gapped(to)) => _ = to.unpack(from.as_slice()),
            (Access::Gapped(from), Access::Contiguous(to)) => {
                // SAFETY: nothing else uses the destination during the copy.
                _ = from.pack(unsafe { to.as_mut_slice() })
            }
            (Access::Gapped(from), Access::Gapped(to)) => {
                let mut piece = vec![0; size.min(COPY_PIECE)];
                while let packed @ 1.. = from.pack(&mut piece) {
                    to.unpack(&piece[..packed]);
                }
            }
        }
        Ok(())
    }
}

impl<'a> From<Span<'a>> for Buffer<'a> {
    #[inline]
    fn from(span: Span<'a>) -> Self {
        Self { address: span.address(), count: span.len(), datatype: None }
    }
}

/// The way to a buffer's data.
pub enum Access<'a> {
    /// It is one run of bytes.
    Contiguous(Span<'a>),
    /// It must be packed or unpacked.
    Gapped(ConvertorHandle),
}
