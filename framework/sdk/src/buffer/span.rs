//! One run of bytes that someone else owns.

use std::marker::PhantomData;
use std::ops::Range;

use crate::plain;

/// Bytes in a user's buffer or in shared memory. It has the layout of a `struct iovec`.
#[plain]
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    address: *mut u8,
    len: usize,
    borrows: PhantomData<&'a ()>,
}

impl<'a> Span<'a> {
    /// No bytes.
    pub const EMPTY: Self =
        Self { address: std::ptr::dangling_mut(), len: 0, borrows: PhantomData };

    /// Describes `len` bytes at `address`, which may be null if there are none.
    ///
    /// # Safety
    /// They must stay valid for `'a`, if they are ever read or written.
    #[inline(always)]
    pub const unsafe fn new(address: *mut u8, len: usize) -> Self {
        Self { address, len, borrows: PhantomData }
    }

    /// The first byte.
    #[inline(always)]
    pub fn address(&self) -> *mut u8 {
        self.address
    }

    /// The number of bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of the bytes.
    ///
    /// # Panics
    /// If the range goes past the end.
    #[inline(always)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "bytes outside the span");
        Self {
            address: self.address.wrapping_add(range.start),
            len: range.len(),
            borrows: PhantomData,
        }
    }

    /// The bytes, which nobody may write while the slice lives.
    #[inline(always)]
    pub fn as_slice(&self) -> &'a [u8] {
        // SAFETY: they are valid for `'a`.
        unsafe { std::slice::from_raw_parts(self.non_null(), self.len) }
    }

    /// The bytes, for writing.
    ///
    /// # Safety
    /// Nothing else may read or write them while the slice lives.
    #[inline(always)]
    pub unsafe fn as_mut_slice(&self) -> &'a mut [u8] {
        // SAFETY: they are valid for `'a`, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts_mut(self.non_null(), self.len) }
    }

    /// Copies `bytes` to the start of the span.
    ///
    /// # Panics
    /// If they do not fit.
    #[inline(always)]
    pub fn write(&self, bytes: &[u8]) {
        assert!(bytes.len() <= self.len, "bytes outside the span");
        // SAFETY: both sides have that many valid bytes.
        unsafe { self.address.copy_from(bytes.as_ptr(), bytes.len()) }
    }

    /// Copies `source`, which may overlap it, to the start of the span.
    ///
    /// # Panics
    /// If it does not fit.
    #[inline(always)]
    pub fn copy_from(&self, source: Span<'_>) {
        assert!(source.len <= self.len, "bytes outside the span");
        // SAFETY: both sides have that many valid bytes.
        unsafe { self.address.copy_from(source.address, source.len) }
    }

    /// A slice must not start at null, as an empty user's buffer may.
    #[inline(always)]
    fn non_null(&self) -> *mut u8 {
        if self.address.is_null() { std::ptr::dangling_mut() } else { self.address }
    }
}
