//! MPI's C interface, with the names and values of the standard ABI.
//!
//! Use it for what the safe interface lacks, with handles from the `as_raw` methods. It has what
//! Tessera's `mpi.h` declares under `MPI_`, apart from `MPI_Pcontrol`. Each function finds its
//! symbol at its first call, and panics if there is no library or the library lacks that function.
//! If this crate has started MPI and was refused `MPI_THREAD_MULTIPLE`, only that thread may call.
//!
//! ```
//! use tessera_mpi::raw;
//! # tessera_mpi::run(|world| {
//! let mut is_inter = 1;
//! // SAFETY: the handle is alive, and the flag is an integer.
//! let code = unsafe { raw::MPI_Comm_test_inter(world.as_raw(), &mut is_inter) };
//! assert_eq!((code, is_inter), (raw::MPI_SUCCESS, 0));
//! # });
//! ```
#![allow(unsafe_code, non_camel_case_types, non_snake_case, reason = "this is a C interface")]

pub(crate) mod loader;
pub(crate) mod threads;

use std::ffi::{c_char, c_int, c_void};
use std::{mem, ptr};

use loader::Symbol;

/// An address, or the difference of two.
pub type MPI_Aint = isize;
/// A number of elements or bytes.
pub type MPI_Count = i64;
/// A place in a file.
pub type MPI_Offset = i64;

/// What a receive or a file access did.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct MPI_Status {
    /// The sender's rank.
    pub MPI_SOURCE: c_int,
    /// The message's tag.
    pub MPI_TAG: c_int,
    /// The error code, after a call that completes several requests.
    pub MPI_ERROR: c_int,
    pub(crate) internal: [c_int; 5],
}

/// The buffer of a datatype whose displacements are addresses.
pub const MPI_BOTTOM: *mut c_void = ptr::null_mut();
/// Says that a collective's input is in its output buffer.
pub const MPI_IN_PLACE: *mut c_void = ptr::without_provenance_mut(1);
/// Lets the library find the memory for buffered sends.
pub const MPI_BUFFER_AUTOMATIC: *mut c_void = ptr::without_provenance_mut(2);
/// Asks for no status, or for no statuses.
pub const MPI_STATUS_IGNORE: *mut MPI_Status = ptr::null_mut();
/// Says that a graph's edges have no weights.
pub const MPI_UNWEIGHTED: *mut c_int = ptr::without_provenance_mut(10);
/// The weights of no edges, in a graph that has weights.
pub const MPI_WEIGHTS_EMPTY: *mut c_int = ptr::without_provenance_mut(11);

macro_rules! handles {
    ($($name:ident;)*) => {$(
        #[doc = concat!("The handle type `", stringify!($name), "`, which C sees as a pointer.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {$(
        #[doc = concat!("MPI's constant `", stringify!($name), "`.")]
        pub const $name: $type = $value;
    )*};
}

macro_rules! callbacks {
    ($($name:ident($($parameters:tt)*) -> $returns:ty;)*) => {$(
        #[doc = concat!("A pointer to an `", stringify!($name), "`.")]
        pub type $name = unsafe extern "C" fn($($parameters)*) -> $returns;
    )*};
}

macro_rules! aliases {
    ($($name:ident = $type:ident;)*) => {$(
        #[doc = concat!("An older name for [`", stringify!($type), "`].")]
        pub type $name = $type;
    )*};
}

macro_rules! procedures {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $returns:ty;)*) => {$(
        #[doc = concat!("Calls `", stringify!($name), "`.")]
        ///
        /// # Safety
        ///
        /// The call must be one that the MPI standard allows.
        #[inline]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $type),*) -> $returns {
            static SYMBOL: Symbol = Symbol::new(stringify!($name));
            type Function = unsafe extern "C" fn($($type),*) -> $returns;
            // SAFETY: this is its prototype in the standard ABI, and the caller answers for the call.
            unsafe { mem::transmute::<*mut c_void, Function>(SYMBOL.address())($($parameter),*) }
        }
    )*};
}

include!("generated.rs");
