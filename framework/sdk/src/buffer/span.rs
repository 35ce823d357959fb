//! One run of bytes that someone else owns.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, Range};

use super::{Permission, ReadOnly, Writable};
use crate::plain;

/// Bytes in a user's buffer or in shared memory. It has the layout of a `struct iovec`.
///
/// Several spans may cover the same bytes, so they are read and written by copying.
#[plain]
#[derive(Clone, Copy, Debug)]
pub struct Span<'a, P: Permission = ReadOnly> {
    address: *mut u8,
    len: usize,
    borrows: PhantomData<&'a P>,
}

/// A [`Span`] that may be written to. Like a `&[Cell<u8>]`, it can be copied.
pub type SpanMut<'a> = Span<'a, Writable>;

impl<'a> Span<'a> {
    /// The bytes of a slice, for reading.
    #[inline(always)]
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { address: bytes.as_ptr().cast_mut(), len: bytes.len(), borrows: PhantomData }
    }

    /// Lets the bytes be written to.
    ///
    /// # Safety
    /// They may be, or nothing ever writes through the result.
    #[inline(always)]
    pub const unsafe fn assume_writable(self) -> SpanMut<'a> {
        Span { address: self.address, len: self.len, borrows: PhantomData }
    }
}

impl<'a, P: Permission> Span<'a, P> {
    /// No bytes.
    pub const EMPTY: Self =
        Self { address: std::ptr::dangling_mut(), len: 0, borrows: PhantomData };

    /// No bytes, as zeroed memory has it.
    pub(crate) const NULL: Self = Self { address: std::ptr::null_mut(), ..Self::EMPTY };

    /// Describes `len` bytes at `address`, which may be null if there are none.
    ///
    /// # Safety
    /// If they are ever read or written, they must be initialised and stay valid for `'a`, and no
    /// reference may then be in use that forbids it.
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

    /// The same bytes, for reading only.
    #[inline(always)]
    pub const fn read_only(self) -> Span<'a> {
        Span { address: self.address, len: self.len, borrows: PhantomData }
    }

    /// Forgets how long the bytes live, to keep them for an operation that outlasts a call.
    ///
    /// # Safety
    /// They must outlive every use of the result.
    #[inline(always)]
    pub const unsafe fn detach(self) -> Span<'static, P> {
        Span { address: self.address, len: self.len, borrows: PhantomData }
    }

    /// Fills `bytes` from the start of the span.
    ///
    /// # Panics
    /// If it is too short.
    #[inline(always)]
    pub fn read(&self, bytes: &mut [u8]) {
        assert!(bytes.len() <= self.len, "bytes outside the span");
        // SAFETY: both sides have that many valid bytes, and no span covers a borrowed slice.
        unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(self.address, bytes.len()) }
    }

    /// Adds the bytes to the end of a vector.
    #[inline(always)]
    pub fn append_to(&self, vector: &mut Vec<u8>) {
        // SAFETY: only the vector is written to meanwhile, and no span covers that.
        vector.extend_from_slice(unsafe { self.as_slice() });
    }

    /// A copy of the bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        // SAFETY: nothing is written to them during the copy.
        unsafe { self.as_slice() }.to_vec()
    }

    /// The bytes, with no copy.
    ///
    /// # Safety
    /// Nothing may write to them while the slice lives.
    #[inline(always)]
    pub unsafe fn as_slice(&self) -> &'a [u8] {
        // SAFETY: they are valid for `'a`, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts(self.non_null(), self.len) }
    }

    /// A slice must not start at null, as an empty user's buffer may.
    #[inline(always)]
    fn non_null(&self) -> *mut u8 {
        if self.address.is_null() { std::ptr::dangling_mut() } else { self.address }
    }
}

impl<'a> SpanMut<'a> {
    /// The most that [`copy_short_from`](Span::copy_short_from) copies with no call.
    pub const SHORT: usize = 64;

    /// The bytes of a slice, for writing.
    #[inline(always)]
    pub fn of_mut(bytes: &'a mut [u8]) -> Self {
        Self { address: bytes.as_mut_ptr(), len: bytes.len(), borrows: PhantomData }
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
        unsafe { copy(bytes.as_ptr(), self.address, bytes.len()) }
    }

    /// Copies `source`, which may overlap it, to the start of the span.
    ///
    /// # Panics
    /// If it does not fit.
    #[inline(always)]
    pub fn copy_from(&self, source: Span<'_, impl Permission>) {
        assert!(source.len <= self.len, "bytes outside the span");
        // SAFETY: both sides have that many valid bytes.
        unsafe { copy(source.address, self.address, source.len) }
    }

    /// As [`copy_from`](Span::copy_from), with no call. It suits the few bytes of a small message.
    ///
    /// # Panics
    /// If `source` does not fit.
    #[inline(always)]
    pub fn copy_short_from(&self, source: Span<'_, impl Permission>) {
        /// Copies one or two `T`s' worth, as two values that may overlap.
        #[inline(always)]
        unsafe fn ends<T>(from: *const u8, to: *mut u8, len: usize) {
            let last = len - size_of::<T>();
            // SAFETY: the caller vouches for `len` bytes on both sides.
            unsafe {
                let head = from.cast::<MaybeUninit<T>>().read_unaligned();
                let tail = from.add(last).cast::<MaybeUninit<T>>().read_unaligned();
                to.cast::<MaybeUninit<T>>().write_unaligned(head);
                to.add(last).cast::<MaybeUninit<T>>().write_unaligned(tail);
            }
        }
        assert!(source.len <= self.len, "bytes outside the span");
        let (from, to, len) = (source.address, self.address, source.len);
        // SAFETY: both sides have `len` valid bytes, and each arm stays within them.
        unsafe {
            if len.wrapping_sub(8) <= 8 {
                return ends::<u64>(from, to, len);
            }
            // Only for the layout of the code: one or two numbers fall through.
            std::hint::cold_path();
            if len > Self::SHORT {
                copy(from, to, len);
            } else if len > 32 {
                // As one value, the compiler would take the ends through the stack.
                let read = |at| from.add(at).cast::<MaybeUninit<u128>>().read_unaligned();
                for (at, part) in [0, 16, len - 32, len - 16].map(|at| (at, read(at))) {
                    to.add(at).cast::<MaybeUninit<u128>>().write_unaligned(part);
                }
            } else if len > 16 {
                ends::<u128>(from, to, len);
            } else if len >= 4 {
                ends::<u32>(from, to, len);
            } else if len >= 2 {
                ends::<u16>(from, to, len);
            } else if len == 1 {
                ends::<u8>(from, to, len);
            }
        }
    }
}

impl<'a> Deref for SpanMut<'a> {
    type Target = Span<'a>;

    #[inline(always)]
    fn deref(&self) -> &Span<'a> {
        // SAFETY: a permission is no part of the layout.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

/// Up to this length the C library copies with vectors, and past it perhaps with `rep movsb`.
const VECTOR_COPY: usize = 1024;

/// Copies `len` valid bytes, which may overlap.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller vouches for the bytes.
    unsafe {
        if len > 2 * VECTOR_COPY { copy_long(from, to, len) } else { to.copy_from(from, len) }
    }
}

/// On AMD's Zen 3, `rep movsb` is 15 times slower if the destination lies a few bytes further into
/// its page than the source. A large `malloc` lies just so against shared memory.
#[inline(always)]
fn slows_string_copy(ahead: usize) -> bool {
    (1..64).contains(&(ahead % 4096))
}

/// Whether one `rep movsb` is right and quick.
#[inline(always)]
pub(crate) fn suits_string_copy(from: *const u8, to: *const u8, len: usize) -> bool {
    let ahead = to.addr().wrapping_sub(from.addr());
    ahead >= len && !slows_string_copy(ahead)
}

#[inline(never)]
unsafe fn copy_long(from: *const u8, to: *mut u8, len: usize) {
    let ahead = to.addr().wrapping_sub(from.addr());
    let piece = if slows_string_copy(ahead) && ahead >= len { VECTOR_COPY } else { len };
    for start in (0..len).step_by(piece) {
        // SAFETY: the caller vouches for the bytes, and no piece overwrites a later one's source.
        unsafe { to.add(start).copy_from(from.add(start), piece.min(len - start)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_copy_is_right_at_any_distance() {
        let original: Vec<_> = (0..20_000u32).map(|index| (index % 251) as u8).collect();
        for (from, to) in [(0, 16), (16, 0), (0, 8192 + 16), (4096 - 16, 0), (3, 9000)] {
            let (mut memory, mut expected) = (original.clone(), original.clone());
            expected.copy_within(from..from + 5001, to);
            let all = Span::of_mut(&mut memory);
            all.slice(to..to + 5001).copy_from(all.slice(from..from + 5001));
            assert_eq!(memory, expected, "from {from} to {to}");
        }
    }
}
