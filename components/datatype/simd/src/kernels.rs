//! The copying loops. Each moves one field of many elements, with moves of a fixed width.
//!
//! Everything here is inlined into the functions of `processor`, and so compiled for each vector
//! width.

#![allow(unsafe_code)]

use tessera_datatype_loops::{Places, ends};

use crate::pattern::Field;

/// A struct is copied one field at a time over this many elements, which stay in the first cache
/// from one field to the next.
const TILE: usize = 64;

/// Above this many bytes, a call to `memcpy` costs nothing that matters.
pub(crate) const LONGEST_FIELD: usize = 256;

/// Copies the `fields` of an element at each of `places`. The packed elements are `size` apart.
///
/// # Safety
/// The `fields` of each element and the packed bytes are valid, and the destination is writable.
#[inline(always)]
pub(crate) unsafe fn elements<const PACK: bool>(
    fields: &[Field],
    size: usize,
    places: impl Places,
    packed: *mut u8,
) {
    // SAFETY: each call covers some fields of some of the elements.
    unsafe {
        if fields[0].len == size
            && interleaved::<PACK>(size, places.shifted(fields[0].offset), packed)
        {
            return;
        }
        let tile = if fields.len() == 1 { usize::MAX } else { TILE };
        for first in (0..places.count()).step_by(tile) {
            let places = places.slice(first..places.count().min(first.saturating_add(tile)));
            let mut packed = packed.add(first * size);
            for field in fields {
                column::<PACK>(field.len, places.shifted(field.offset), packed, size);
                packed = packed.add(field.len);
            }
        }
    }
}

/// Copies `len` bytes at each of `places`; their packed copies are `spacing` apart.
#[inline(always)]
unsafe fn column<const PACK: bool>(
    len: usize,
    places: impl Places,
    packed: *mut u8,
    spacing: usize,
) {
    macro_rules! each {
        (|$from:ident, $to:ident| $copy:expr) => {
            for (index, memory) in places.addresses().enumerate() {
                let ($from, $to) = ends::<PACK>(memory, packed.wrapping_add(index * spacing));
                // SAFETY: every arm below stays within the `len` bytes at each end.
                unsafe { $copy }
            }
        };
    }
    match len {
        1 => each!(|from, to| exactly::<1>(from, to)),
        2 => each!(|from, to| exactly::<2>(from, to)),
        3 => each!(|from, to| exactly::<3>(from, to)),
        4 => each!(|from, to| exactly::<4>(from, to)),
        5..8 => each!(|from, to| both_ends::<4, 4>(from, to, len)),
        8 => each!(|from, to| exactly::<8>(from, to)),
        9..=12 => each!(|from, to| both_ends::<8, 4>(from, to, len)),
        13..16 => each!(|from, to| both_ends::<8, 8>(from, to, len)),
        16 => each!(|from, to| exactly::<16>(from, to)),
        17..=24 => each!(|from, to| both_ends::<16, 8>(from, to, len)),
        25..32 => each!(|from, to| both_ends::<16, 16>(from, to, len)),
        32 => each!(|from, to| exactly::<32>(from, to)),
        33..64 => each!(|from, to| both_ends::<32, 32>(from, to, len)),
        64 => each!(|from, to| exactly::<64>(from, to)),
        65..=128 => each!(|from, to| both_ends::<64, 64>(from, to, len)),
        129..=LONGEST_FIELD => each!(|from, to| both_ends::<128, 128>(from, to, len)),
        _ => each!(|from, to| to.copy_from_nonoverlapping(from, len)),
    }
}

#[inline(always)]
unsafe fn exactly<const LEN: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller has `LEN` bytes at each end.
    unsafe { to.copy_from_nonoverlapping(from, LEN) }
}

/// Copies up to `HEAD + TAIL` bytes with two moves that overlap in the middle.
#[inline(always)]
unsafe fn both_ends<const HEAD: usize, const TAIL: usize>(
    from: *const u8,
    to: *mut u8,
    len: usize,
) {
    // SAFETY: the caller has `len` bytes at each end, and that is at least `HEAD` and `TAIL`.
    unsafe {
        exactly::<HEAD>(from, to);
        exactly::<TAIL>(from.add(len - TAIL), to.add(len - TAIL));
    }
}

/// Takes every second, third or fourth value of an array: one part of complex numbers, points or
/// pixels. With the stride known, the compiler loads whole vectors and shuffles them. Says whether
/// the layout is of that kind.
#[inline(always)]
unsafe fn interleaved<const PACK: bool>(size: usize, places: impl Places, packed: *mut u8) -> bool {
    macro_rules! shapes {
        ($($value:ty: $($every:literal)+;)+) => {
            match (size, places.stride()) {
                $($((size, Some(stride)) if size == size_of::<$value>() && stride == $every * size as isize => {
                    // SAFETY: the arm has checked the size and the stride.
                    unsafe { every::<PACK, $value, $every>(places.address(0).cast(), packed.cast(), places.count()) };
                    true
                })+)+
                _ => false,
            }
        };
    }
    shapes! { u8: 2 3 4; u16: 2 3 4; u32: 2 3 4; u64: 2 3 4; }
}

#[inline(always)]
unsafe fn every<const PACK: bool, T, const EVERY: usize>(
    memory: *mut T,
    packed: *mut T,
    count: usize,
) {
    for index in 0..count {
        // SAFETY: the caller has `count` values at each end.
        unsafe {
            let (memory, packed) = (memory.add(index * EVERY), packed.add(index));
            let (from, to) = if PACK { (memory, packed) } else { (packed, memory) };
            to.write_unaligned(from.read_unaligned());
        }
    }
}
