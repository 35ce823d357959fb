//! Typed memory: an address, a count and a datatype.
#![allow(unsafe_code)]

mod conversion;
mod permission;
mod pool;
mod scratch;
mod span;

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::Pod;

pub use conversion::{Access, AccessMut, Conversion};
pub use permission::{Permission, ReadOnly, Writable};
pub use scratch::Scratch;
pub(crate) use span::suits_string_copy;
pub use span::{Span, SpanMut};

use crate::{Datatype, HostHandle, Primitive, Result, fail, plain};

/// How much of a copy between two gapped buffers is packed at a time: little enough to stay in the
/// first cache.
const COPY_PIECE: usize = 8192;

/// `count` elements of a datatype, or plain bytes.
///
/// It can be copied freely, and several may cover the same memory. Only a [`BufferMut`] can be
/// written to.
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
pub struct Buffer<'a, P: Permission = ReadOnly> {
    address: *mut u8,
    count: usize,
    datatype: Option<&'a Datatype>,
    permission: PhantomData<P>,
}

/// A [`Buffer`] that may be written to. A reference to it also serves as one to a `Buffer`.
pub type BufferMut<'a> = Buffer<'a, Writable>;

impl<'a> Buffer<'a> {
    /// The bytes of some values, for sending.
    #[inline]
    pub fn of<T: Pod>(values: &'a [T]) -> Self {
        Self::from_parts(values.as_ptr().cast_mut().cast(), size_of_val(values), None)
    }

    /// Lets the memory be written to.
    ///
    /// # Safety
    /// It may be, or nothing ever writes through the result.
    #[inline(always)]
    pub const unsafe fn assume_writable(self) -> BufferMut<'a> {
        Buffer::from_parts(self.address, self.count, self.datatype)
    }
}

impl<'a, P: Permission> Buffer<'a, P> {
    pub(crate) const NOTHING: Self = Self::from_parts(std::ptr::dangling_mut(), 0, None);

    /// Describes memory that someone else owns.
    ///
    /// # Safety
    /// Every byte that the elements cover must be as [`Span::new`] demands, and their size must fit
    /// a `usize`. The datatype must be as the host gave it.
    #[inline(always)]
    pub const unsafe fn new(address: *mut u8, count: usize, datatype: &'a Datatype) -> Self {
        Self::from_parts(address, count, Some(datatype))
    }

    #[inline(always)]
    const fn from_parts(address: *mut u8, count: usize, datatype: Option<&'a Datatype>) -> Self {
        Self { address, count, datatype, permission: PhantomData }
    }

    /// The same memory, for reading only.
    #[inline(always)]
    pub const fn read_only(self) -> Buffer<'a> {
        Buffer::from_parts(self.address, self.count, self.datatype)
    }

    /// As [`read_only`](Self::read_only), with no copy.
    #[inline(always)]
    pub const fn as_read_only(&self) -> &Buffer<'a> {
        // SAFETY: a permission is no part of the layout.
        unsafe { &*std::ptr::from_ref(self).cast() }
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
    pub fn contiguous(&self) -> Option<Span<'a, P>> {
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

    /// Whether its data may lie in a device's memory. Only a component that asks for such buffers
    /// meets one, as by [`Pml::takes_device_buffers`](crate::pml::Pml::takes_device_buffers).
    ///
    /// It is never [contiguous](Self::contiguous). Its conversions pack and unpack, and list no spans.
    /// They read ahead and write behind, so drop or [finish](Conversion::finish) one before the data is
    /// used in another way. The host returns their errors from the call that the buffer belongs to.
    #[inline(always)]
    pub fn is_on_device(&self) -> bool {
        self.datatype.is_some_and(|datatype| datatype.layout.on_device != 0)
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

    /// The addresses from the first byte of data to the end of the last, with all gaps.
    #[inline]
    pub fn reach(&self) -> Range<usize> {
        let start = self.address.addr();
        let Some(layout) = self.datatype.map(|it| &it.layout).filter(|_| self.count > 0) else {
            return start..start + self.count;
        };
        let first = start.wrapping_add_signed(layout.true_lower_bound);
        let last = first.wrapping_add_signed(layout.extent.wrapping_mul(self.count as isize - 1));
        first.min(last)..first.max(last).saturating_add(layout.true_extent)
    }

    /// Forgets how long the memory lives, to keep it for an operation that outlasts a call.
    ///
    /// # Safety
    /// The memory and the datatype must outlive every use of the result.
    #[inline(always)]
    pub unsafe fn detach(&self) -> &Buffer<'static, P> {
        // SAFETY: only the lifetime changes, and the caller vouches for it.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// A conversion at the start of the buffer, even if that has no gaps.
    pub fn conversion(&self, host: &HostHandle) -> Result<Conversion<'a, P>> {
        self.conversion_by(self.datatype.map_or_else(|| host.primitive_type(Primitive::U8), Ok)?)
    }

    /// The data as one run of bytes, or else a conversion for it.
    #[inline]
    pub fn access(&self) -> Result<Access<'a, P>> {
        match (self.contiguous(), self.datatype) {
            (None, Some(datatype)) => self.conversion_by(datatype).map(Access::Gapped),
            (span, _) => Ok(Access::Contiguous(span.unwrap_or(Span::EMPTY))),
        }
    }

    /// `element` is the buffer's own datatype, or a byte if it has none.
    fn conversion_by(&self, element: &Datatype) -> Result<Conversion<'a, P>> {
        // SAFETY: this is the buffer's own memory, with its own lifetime and permission.
        unsafe {
            element
                .committed
                .convertor(self.address, self.count)
                .map(|it| Conversion::new(it, self))
        }
    }
}

impl<'a> BufferMut<'a> {
    /// No bytes, for sending or receiving.
    pub const EMPTY: Self = Self::NOTHING;

    /// The bytes of some values, for receiving.
    #[inline]
    pub fn of_mut<T: Pod>(values: &'a mut [T]) -> Self {
        Self::from_parts(values.as_mut_ptr().cast(), size_of_val(values), None)
    }

    /// Copies the data of `source` to the start of this buffer. Their datatypes may differ. If they
    /// overlap and either has gaps, the values that arrive are unspecified.
    #[inline]
    pub fn copy_from(&self, source: &Buffer<'_>) -> Result<()> {
        match (source.contiguous(), self.contiguous()) {
            (Some(from), Some(to)) if from.len() <= to.len() => to.copy_short_from(from),
            _ => return self.copy_in_general(source),
        }
        Ok(())
    }

    #[inline(never)]
    fn copy_in_general(&self, source: &Buffer<'_>) -> Result<()> {
        let (size, room) = (source.size(), self.size());
        if size > room {
            fail!(TRUNCATE, "{size} bytes do not fit a buffer of {room}");
        }
        // SAFETY: each datatype gets its own buffer's memory, and the packed bytes lie elsewhere.
        unsafe {
            match (source.contiguous(), source.datatype, self.contiguous(), self.datatype) {
                (None, Some(from), Some(to), _) if !meets(&source.reach(), *to) => {
                    from.committed.pack(source.address, source.count, to.as_mut_slice())
                }
                (Some(from), _, None, Some(to)) if !meets(&self.reach(), from) => {
                    to.committed.unpack(self.address, self.count, from.as_slice())
                }
                _ => self.copy_by_conversions(source, size),
            }
        }
    }

    #[inline(never)]
    fn copy_by_conversions(&self, source: &Buffer<'_>, size: usize) -> Result<()> {
        let (from, to) = (source.access()?, self.access()?);
        match (&from, &to) {
            (Access::Contiguous(from), Access::Contiguous(to)) => to.copy_from(*from),
            (Access::Contiguous(from), Access::Gapped(to)) => _ = to.unpack_from(*from),
            (Access::Gapped(from), Access::Contiguous(to)) => _ = from.pack_into(*to),
            (Access::Gapped(from), Access::Gapped(to)) => copy_in_pieces(from, to, size),
        }
        if source.is_on_device() || self.is_on_device() {
            return from.finish().and(to.finish());
        }
        Ok(())
    }
}

#[inline(always)]
fn meets(addresses: &Range<usize>, span: Span<'_>) -> bool {
    let start = span.address().addr();
    start < addresses.end && addresses.start < start + span.len()
}

#[inline(never)]
fn copy_in_pieces(from: &Conversion<'_>, to: &Conversion<'_, Writable>, size: usize) {
    let mut piece = vec![0; size.min(COPY_PIECE)];
    while let packed @ 1.. = from.pack(&mut piece) {
        to.unpack(&piece[..packed]);
    }
}

impl<'a> Deref for BufferMut<'a> {
    type Target = Buffer<'a>;

    #[inline(always)]
    fn deref(&self) -> &Buffer<'a> {
        self.as_read_only()
    }
}

impl<'a, P: Permission> From<Span<'a, P>> for Buffer<'a, P> {
    #[inline]
    fn from(span: Span<'a, P>) -> Self {
        Self::from_parts(span.address(), span.len(), None)
    }
}
