//! `libmpi_abi.so.1`: MPI in the standard ABI, whose values are the core's own.

mod sentinels;

use tessera_bindings::prelude::{INVALID_HANDLE, Kind, constants};
use tessera_bindings::{Abi, CAbi, Family, PlainStatus, Pointer, Sentinel};

// The components that a vendor's build links in.
#[cfg(feature = "linked")]
use tessera_linked as _;

include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));

tessera_bindings::exclusive!(c"libmpi_abi.so.1");

struct Interface;

impl Abi for Interface {
    const IS_STANDARD: bool = true;
    const DISPLACEMENT_CURRENT: i64 = constants::DISPLACEMENT_CURRENT;

    type Handle = usize;
    type File = usize;
    type Status = PlainStatus<2>;

    #[inline(always)]
    fn decode_handle(_: Kind, raw: usize) -> u32 {
        raw.try_into().unwrap_or_else(|_| {
            std::hint::cold_path();
            INVALID_HANDLE
        })
    }

    #[inline(always)]
    fn decode_handle_to_word(_: Kind, raw: usize) -> u64 {
        raw as u64
    }

    #[inline(always)]
    fn encode_handle(_: Kind, bits: u32) -> usize {
        bits as usize
    }

    #[inline(always)]
    fn decode_constant(family: Family, raw: i32) -> i32 {
        const DEFAULT: u32 = constants::DISTRIBUTE_DFLT_DARG.unsigned_abs();
        if matches!(family, Family::Darg) && raw.unsigned_abs() == DEFAULT { -raw } else { raw }
    }

    #[inline(always)]
    fn encode_constant(family: Family, value: i32) -> i32 {
        Self::decode_constant(family, value)
    }

    #[inline(always)]
    fn sentinel(sentinel: Sentinel) -> Pointer {
        sentinels::in_c(sentinel)
    }
}

impl CAbi for Interface {
    #[inline(always)]
    fn decode_fortran_handle(_: Kind, raw: i32) -> u32 {
        raw as u32
    }

    #[inline(always)]
    fn encode_fortran_handle(_: Kind, bits: u32) -> i32 {
        bits as i32
    }

    #[inline(always)]
    fn fortran_sentinel(sentinel: Sentinel) -> Pointer {
        sentinels::in_fortran(sentinel)
    }
}
