//! `MPI_MINLOC` and `MPI_MAXLOC`.

#![allow(unsafe_code)]

use std::mem::offset_of;

use tessera_sdk::OperationKind;

use crate::kernel::Loop;

/// How the value and the index of a pair are laid out.
#[derive(Clone, Copy)]
pub(crate) enum Padding {
    AsInC,
    None,
}

/// The loop for pairs of a `V` and an `I`, if `operator` is one of the two that take pairs.
pub(crate) fn select<V, I>(operator: OperationKind, padding: Padding) -> Option<Loop>
where
    V: Copy + PartialOrd,
    I: Copy + PartialOrd,
{
    Some(match (operator, padding) {
        (OperationKind::MINLOC, Padding::AsInC) => locate::<V, I, false, true>,
        (OperationKind::MINLOC, Padding::None) => locate::<V, I, false, false>,
        (OperationKind::MAXLOC, Padding::AsInC) => locate::<V, I, true, true>,
        (OperationKind::MAXLOC, Padding::None) => locate::<V, I, true, false>,
        _ => return None,
    })
}

#[repr(C)]
struct Pair<V, I> {
    value: V,
    index: I,
}

/// Touches no padding: the last pair's may lie outside the buffer.
unsafe extern "C" fn locate<V, I, const GREATEST: bool, const PADDED: bool>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    count: usize,
) where
    V: Copy + PartialOrd,
    I: Copy + PartialOrd,
{
    let (index_offset, stride) = match PADDED {
        true => (offset_of!(Pair<V, I>, index), size_of::<Pair<V, I>>()),
        false => (size_of::<V>(), size_of::<V>() + size_of::<I>()),
    };
    for at in (0..count).map(|pair| pair * stride) {
        // SAFETY: a `Loop` is given `count` pairs at each address.
        let [left, right] = [left, right].map(|pairs| unsafe {
            let value = pairs.add(at).cast::<V>().read_unaligned();
            Pair { value, index: pairs.add(at + index_offset).cast::<I>().read_unaligned() }
        });
        let ahead = if GREATEST { left.value > right.value } else { left.value < right.value };
        let wins_tie = left.value == right.value && left.index < right.index;
        let winner = if ahead || wins_tie { left } else { right };
        // SAFETY: as above.
        unsafe {
            out.add(at).cast::<V>().write_unaligned(winner.value);
            out.add(at + index_offset).cast::<I>().write_unaligned(winner.index);
        }
    }
}
