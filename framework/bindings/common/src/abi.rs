//! What differs between binary interfaces.

use std::marker::PhantomData;

use tessera_arguments::{Kind, Status};

use crate::Pointer;
pub use crate::codec::Family;

/// A binary interface in one language. To decode is to turn its value into the standard ABI's.
pub trait Abi: 'static {
    /// Whether callbacks, indices and attributes follow Fortran's rules.
    const IS_FORTRAN: bool = false;
    const IS_STANDARD: bool = false;
    const DISPLACEMENT_CURRENT: i64;

    type Handle: RawHandle;
    /// MPICH has pointers for files, and integers for all other handles.
    type File: RawHandle;
    type Status: RawStatus;

    /// Gives `INVALID_HANDLE`, or other bits that name nothing, for what is not a handle.
    fn decode_handle(kind: Kind, raw: usize) -> u32;
    fn encode_handle(kind: Kind, bits: u32) -> usize;

    /// Decodes a handle for a look-up that compares all 64 bits, and so needs no other check.
    #[inline(always)]
    fn decode_handle_to_word(kind: Kind, raw: usize) -> u64 {
        Self::decode_handle(kind, raw).into()
    }

    /// The two are inverses over all integers, so a wrong value never becomes a right one.
    fn decode_constant(family: Family, raw: i32) -> i32;
    fn encode_constant(family: Family, value: i32) -> i32;

    fn sentinel(sentinel: Sentinel) -> Pointer;

    /// Whether `pointer` is that sentinel, in any of its forms.
    #[inline(always)]
    fn is(pointer: Pointer, sentinel: Sentinel) -> bool {
        pointer == Self::sentinel(sentinel)
    }
}

/// A binary interface in C, with what its Fortran interface does differently.
pub trait CAbi: Abi {
    fn decode_fortran_handle(kind: Kind, raw: i32) -> u32;
    fn encode_fortran_handle(kind: Kind, bits: u32) -> i32;

    #[inline(always)]
    fn decode_fortran_constant(family: Family, raw: i32) -> i32 {
        Self::decode_constant(family, raw)
    }

    #[inline(always)]
    fn encode_fortran_constant(family: Family, value: i32) -> i32 {
        Self::encode_constant(family, value)
    }

    fn fortran_sentinel(sentinel: Sentinel) -> Pointer;

    /// MPICH's `mpi_f08` has variables of its own.
    #[inline(always)]
    fn other_fortran_sentinel(_: Sentinel) -> Option<Pointer> {
        None
    }
}

/// The pointers that have a meaning of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sentinel {
    Bottom,
    InPlace,
    BufferAutomatic,
    StatusIgnore,
    StatusesIgnore,
    Unweighted,
    WeightsEmpty,
    ErrcodesIgnore,
    ArgvNull,
    ArgvsNull,
    /// `MPI_COMM_DUP_FN` and its like. Null where those are real functions.
    DuplicateFunction,
}

/// An `MPI_Status`, which has the same layout in C and in Fortran. Its values are not decoded.
pub trait RawStatus {
    fn get(&self) -> Status;
    fn set(&mut self, status: Status);
}

/// The three public fields, then ours, then `SPARE` integers. Fortran aligns it like an integer.
#[repr(C, packed(4))]
pub struct PlainStatus<const SPARE: usize> {
    source: i32,
    tag: i32,
    error: i32,
    cancelled: i32,
    bytes: u64,
    spare: [i32; SPARE],
}

impl<const SPARE: usize> RawStatus for PlainStatus<SPARE> {
    #[inline(always)]
    fn get(&self) -> Status {
        let Self { source, tag, error, cancelled, bytes, .. } = *self;
        Status { source, tag, error: Some(error), cancelled: cancelled != 0, bytes }
    }

    #[inline(always)]
    fn set(&mut self, status: Status) {
        (self.source, self.tag) = (status.source, status.tag);
        (self.cancelled, self.bytes) = (status.cancelled.into(), status.bytes);
        if let Some(error) = status.error {
            self.error = error;
        }
    }
}

/// Whether these are the bits of a handle that the core allocated, and not of a predefined one.
#[inline(always)]
pub fn is_allocated(bits: u32) -> bool {
    bits >> 30 == 0b11
}

/// Whether handles of this kind belong to MPI_T. Their null handle is zero in every interface.
#[inline(always)]
pub fn is_tool(kind: Kind) -> bool {
    kind.null() == 0
}

/// The machine type of a handle.
pub trait RawHandle: Copy + PartialEq {
    fn widen(self) -> usize;
    fn narrow(raw: usize) -> Self;
}

impl RawHandle for usize {
    #[inline(always)]
    fn widen(self) -> usize {
        self
    }

    #[inline(always)]
    fn narrow(raw: usize) -> Self {
        raw
    }
}

impl RawHandle for i32 {
    #[inline(always)]
    fn widen(self) -> usize {
        self as u32 as usize
    }

    #[inline(always)]
    fn narrow(raw: usize) -> Self {
        raw as i32
    }
}

/// The Fortran interface that goes with the C interface `A`.
pub struct Fortran<A>(PhantomData<A>);

impl<A: CAbi> Abi for Fortran<A> {
    const IS_FORTRAN: bool = true;
    const IS_STANDARD: bool = A::IS_STANDARD;
    const DISPLACEMENT_CURRENT: i64 = A::DISPLACEMENT_CURRENT;

    type Handle = i32;
    type File = i32;
    type Status = A::Status;

    #[inline(always)]
    fn decode_handle(kind: Kind, raw: usize) -> u32 {
        A::decode_fortran_handle(kind, i32::narrow(raw))
    }

    #[inline(always)]
    fn encode_handle(kind: Kind, bits: u32) -> usize {
        A::encode_fortran_handle(kind, bits).widen()
    }

    #[inline(always)]
    fn decode_constant(family: Family, raw: i32) -> i32 {
        A::decode_fortran_constant(family, raw)
    }

    #[inline(always)]
    fn encode_constant(family: Family, value: i32) -> i32 {
        A::encode_fortran_constant(family, value)
    }

    #[inline(always)]
    fn sentinel(sentinel: Sentinel) -> Pointer {
        A::fortran_sentinel(sentinel)
    }

    #[inline(always)]
    fn is(pointer: Pointer, sentinel: Sentinel) -> bool {
        pointer == Self::sentinel(sentinel) || Some(pointer) == A::other_fortran_sentinel(sentinel)
    }
}
