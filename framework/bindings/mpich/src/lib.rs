//! `libmpi.so.12`: MPI in MPICH's binary interface, which Intel MPI, MVAPICH and Cray share.
//!
//! Handles are integers. The core's own pass as they are, because no predefined handle of MPICH's
//! has both of its top bits set.

mod sentinels;
mod status;

use tessera_bindings::prelude::{INVALID_HANDLE, Kind, constants};
use tessera_bindings::{Abi, CAbi, Family, Pointer, Sentinel, is_allocated, is_tool};

#[allow(clippy::all)]
mod translation {
    use super::{Family, Kind};

    include!(concat!(env!("OUT_DIR"), "/translation.rs"));
}

// The components that a vendor's build links in.
#[cfg(feature = "linked")]
use tessera_linked as _;

include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));

tessera_bindings::exclusive!(c"libmpi.so.12");

struct Interface;

impl Abi for Interface {
    const DISPLACEMENT_CURRENT: i64 = translation::DISPLACEMENT_CURRENT;

    type Handle = i32;
    type File = usize;
    type Status = status::MpichStatus;

    #[inline(always)]
    fn decode_handle(kind: Kind, raw: usize) -> u32 {
        match u32::try_from(raw) {
            Ok(bits) if is_allocated(bits) || is_tool(kind) => bits,
            Ok(raw) => translation::decode_predefined(kind, raw).unwrap_or(INVALID_HANDLE),
            Err(_) => INVALID_HANDLE,
        }
    }

    #[inline(always)]
    fn encode_handle(kind: Kind, bits: u32) -> usize {
        let raw =
            if is_allocated(bits) { None } else { translation::encode_predefined(kind, bits) };
        raw.unwrap_or(bits) as usize
    }

    #[inline(always)]
    fn decode_constant(family: Family, raw: i32) -> i32 {
        translation::decode_constant(family, raw)
    }

    #[inline(always)]
    fn encode_constant(family: Family, value: i32) -> i32 {
        translation::encode_constant(family, value)
    }

    #[inline(always)]
    fn sentinel(sentinel: Sentinel) -> Pointer {
        sentinels::in_c(sentinel)
    }
}

impl CAbi for Interface {
    #[inline(always)]
    fn decode_fortran_handle(kind: Kind, raw: i32) -> u32 {
        Self::decode_handle(kind, raw as u32 as usize)
    }

    #[inline(always)]
    fn encode_fortran_handle(kind: Kind, bits: u32) -> i32 {
        Self::encode_handle(kind, bits) as i32
    }

    #[inline(always)]
    fn decode_fortran_constant(family: Family, raw: i32) -> i32 {
        let in_c = Self::decode_constant(family, raw.wrapping_sub(1));
        if is_predefined_keyval(family, in_c) { in_c } else { Self::decode_constant(family, raw) }
    }

    #[inline(always)]
    fn encode_fortran_constant(family: Family, value: i32) -> i32 {
        Self::encode_constant(family, value) + i32::from(is_predefined_keyval(family, value))
    }

    #[inline(always)]
    fn fortran_sentinel(sentinel: Sentinel) -> Pointer {
        sentinels::in_fortran(sentinel)
    }

    #[inline(always)]
    fn other_fortran_sentinel(sentinel: Sentinel) -> Option<Pointer> {
        sentinels::in_fortran_08(sentinel)
    }
}

/// In Fortran, each of these is one more than in C.
#[inline(always)]
fn is_predefined_keyval(family: Family, value: i32) -> bool {
    use constants::{FT, TAG_UB, UNIVERSE_SIZE, WIN_BASE, WIN_MODEL};
    matches!((family, value), (Family::Keyval, TAG_UB..=UNIVERSE_SIZE | WIN_BASE..=WIN_MODEL | FT))
}
