//! The loop over plain numbers, compiled once for each vector width.

#![allow(unsafe_code)]

use crate::kernel::Loop;
use crate::operators::Binary;

/// The widest loop that this processor can run. `LANES` values fill a cache line.
#[inline]
pub(crate) fn widest<O: Binary<T>, T: Copy, const LANES: usize>() -> Loop {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bw") {
        return avx512::<O, T, LANES>;
    } else if is_x86_feature_detected!("avx2") {
        return avx2::<O, T, LANES>;
    }
    portable::<O, T, LANES>
}

macro_rules! compiled_for {
    ($($(#[$attribute:meta])* $name:ident,)+) => {$(
        $(#[$attribute])*
        unsafe extern "C" fn $name<O: Binary<T>, T: Copy, const LANES: usize>(
            left: *const u8,
            right: *const u8,
            out: *mut u8,
            count: usize,
        ) {
            // SAFETY: a `Loop` is given `count` values at each address.
            unsafe { combine::<O, T, LANES>(left.cast(), right.cast(), out.cast(), count) }
        }
    )+};
}

compiled_for! {
    portable,
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    avx2,
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512bw")]
    avx512,
}

#[inline(always)]
unsafe fn combine<O: Binary<T>, T: Copy, const LANES: usize>(
    left: *const T,
    right: *const T,
    out: *mut T,
    count: usize,
) {
    let mut at = 0;
    while count - at >= LANES {
        // SAFETY: the group lies inside all three arrays.
        unsafe { combine_group::<O, T, LANES>(left.add(at), right.add(at), out.add(at)) };
        at += LANES;
        // A group is already a vector. Left alone, the compiler would also vectorise across
        // groups, with gathers and scatters that are many times slower.
        std::hint::black_box(());
    }
    // The rest takes a smaller group for each bit of its length.
    macro_rules! rest {
        ($($group:literal)+) => {$(
            if $group < LANES && count & $group != 0 {
                // SAFETY: as above.
                unsafe { combine_group::<O, T, $group>(left.add(at), right.add(at), out.add(at)) };
                at += $group;
            }
        )+};
    }
    rest!(32 16 8 4 2 1);
    debug_assert_eq!(at, count);
}

/// Reads a whole group before it writes any of it. The compiler can then use vectors although
/// `out` may be an operand, and one loop serves the two- and three-operand forms.
#[inline(always)]
unsafe fn combine_group<O: Binary<T>, T: Copy, const GROUP: usize>(
    left: *const T,
    right: *const T,
    out: *mut T,
) {
    // SAFETY: the caller has that many values at each address.
    unsafe {
        let mut group = left.cast::<[T; GROUP]>().read_unaligned();
        let other = right.cast::<[T; GROUP]>().read_unaligned();
        for lane in 0..GROUP {
            group[lane] = O::apply(group[lane], other[lane]);
        }
        out.cast::<[T; GROUP]>().write_unaligned(group);
    }
}
