//! `libmpi.so.40`: MPI in Open MPI's binary interface.
//!
//! A predefined handle is the address of an exported object. Every other handle is the core's own
//! number, which programs take for a pointer but never follow.

mod cxx;
mod objects;
mod sentinels;

use tessera_bindings::prelude::{INVALID_HANDLE, Kind, constants};
use tessera_bindings::{Abi, CAbi, Family, PlainStatus, Pointer, Sentinel, is_allocated, is_tool};

#[allow(unsafe_code, clippy::all)]
mod translation {
    use super::{Family, Kind};

    include!(concat!(env!("OUT_DIR"), "/translation.rs"));
}

// The components that a vendor's build links in.
#[cfg(feature = "linked")]
use tessera_linked as _;

include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));

tessera_bindings::exclusive!(c"libmpi.so.40");

const ALL_PVAR_HANDLES: usize = usize::MAX;

struct Interface;

impl Abi for Interface {
    const DISPLACEMENT_CURRENT: i64 = translation::DISPLACEMENT_CURRENT;

    type Handle = usize;
    type File = usize;
    type Status = PlainStatus<0>;

    #[inline(always)]
    fn decode_handle(kind: Kind, raw: usize) -> u32 {
        match u32::try_from(raw) {
            Ok(bits) if is_allocated(bits) || is_tool(kind) => bits,
            _ if kind == Kind::PvarHandle && raw == ALL_PVAR_HANDLES => {
                constants::T_PVAR_ALL_HANDLES.0
            }
            _ => objects::handle_at(raw),
        }
    }

    #[inline(always)]
    fn encode_handle(kind: Kind, bits: u32) -> usize {
        match kind {
            Kind::PvarHandle if bits == constants::T_PVAR_ALL_HANDLES.0 => ALL_PVAR_HANDLES,
            _ if is_allocated(bits) || is_tool(kind) => bits as usize,
            _ => objects::address_of(bits),
        }
    }

    #[inline(always)]
    fn decode_constant(family: Family, raw: i32) -> i32 {
        translation::decode_constant(family, raw)
    }

    #[inline(always)]
    fn encode_constant(family: Family, value: i32) -> i32 {
        // Open MPI lacks these two classes.
        let value = match (family, value) {
            (Family::ErrorCode, constants::ERR_ERRHANDLER) => constants::ERR_ARG,
            (Family::ErrorCode, constants::ERR_ABI) => constants::ERR_OTHER,
            _ => value,
        };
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
        match raw as u32 {
            bits if is_allocated(bits) => bits,
            raw => translation::decode_predefined(kind, raw).unwrap_or(INVALID_HANDLE),
        }
    }

    #[inline(always)]
    fn encode_fortran_handle(kind: Kind, bits: u32) -> i32 {
        let raw =
            if is_allocated(bits) { None } else { translation::encode_predefined(kind, bits) };
        raw.unwrap_or(bits) as i32
    }

    #[inline(always)]
    fn fortran_sentinel(sentinel: Sentinel) -> Pointer {
        sentinels::in_fortran(sentinel)
    }
}
