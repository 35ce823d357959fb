//! The user's statuses.
#![allow(unsafe_code)]

use tessera_arguments::Status;
use tessera_sdk::{Error, Result, error, fail};

use crate::arrays::{self, Scratch};
use crate::codec::{Codec, ErrorCode, Rank, Tag};
use crate::scalars::require;
use crate::{Abi, CAbi, Fortran, Pointer, RawStatus, Sentinel};

/// A status that the procedure reads, and which therefore cannot be ignored.
#[inline(always)]
pub unsafe fn read<A: Abi>(pointer: Pointer, name: &'static str) -> Result<Status> {
    if is_ignored::<A>(pointer) {
        return Err(ignored(name));
    }
    require(pointer, name)?;
    // SAFETY: the pointer is neither null nor a sentinel.
    Ok(unsafe { decode::<A>(pointer) })
}

#[cold]
#[inline(never)]
fn ignored(name: &str) -> Error {
    error!(ARG, "argument {name} is MPI_STATUS_IGNORE, but has to be a status")
}

/// The status at a pointer that is neither null nor a sentinel.
#[inline(always)]
pub(crate) unsafe fn decode<A: Abi>(pointer: Pointer) -> Status {
    // SAFETY: the crate's contract.
    let raw = unsafe { &*pointer.cast::<A::Status>() }.get();
    Status {
        source: Rank::<A>::decode(raw.source),
        tag: Tag::<A>::decode(raw.tag),
        error: raw.error.map(ErrorCode::<A>::decode),
        ..raw
    }
}

/// A status for the procedure to fill in.
#[inline(always)]
pub fn prepare<A: Abi>(pointer: Pointer, name: &'static str) -> Result<Status> {
    if !is_ignored::<A>(pointer) {
        require(pointer, name)?;
    }
    Ok(Status::BLANK)
}

/// Stores a status that `read` or `prepare` accepted.
#[inline]
pub unsafe fn write<A: Abi>(pointer: Pointer, status: &Status) {
    if !is_ignored::<A>(pointer) {
        // SAFETY: the pointer is neither null nor a sentinel.
        unsafe { &mut *pointer.cast::<A::Status>() }.set(Status {
            source: Rank::<A>::encode(status.source),
            tag: Tag::<A>::encode(status.tag),
            error: status.error.map(ErrorCode::<A>::encode),
            ..*status
        });
    }
}

/// Fills `scratch` with `len` statuses, or with none if the user ignores them.
#[inline]
pub fn prepare_array<A: Abi>(
    scratch: &mut Scratch<Status>,
    pointer: Pointer,
    len: usize,
    name: &'static str,
) -> Result<()> {
    if is_ignored::<A>(pointer) {
        return Ok(());
    }
    arrays::prepare(scratch, pointer, len, Status::BLANK, name)
}

/// Stores the first `len` of the statuses that `prepare_array` made.
#[inline]
pub unsafe fn write_array<A: Abi>(pointer: Pointer, len: usize, statuses: &[Status]) {
    for (index, status) in statuses.iter().take(len).enumerate() {
        // SAFETY: the user's array is at least as long as `statuses`.
        unsafe { write::<A>(pointer.cast::<A::Status>().add(index).cast(), status) };
    }
}

/// Converts a status between C and either form of Fortran, all of which have one layout.
pub unsafe fn convert<A: CAbi>(from: Pointer, to: Pointer) -> Result<()> {
    for pointer in [from, to] {
        if pointer.is_null() || is_ignored::<A>(pointer) || is_ignored::<Fortran<A>>(pointer) {
            fail!(ARG, "a null or ignored status cannot be converted");
        }
    }
    // SAFETY: both point to statuses.
    unsafe { to.cast::<A::Status>().copy_from(from.cast(), 1) };
    Ok(())
}

/// Programs mix up the two sentinels, and get away with it where they are equal.
#[inline(always)]
pub(crate) fn is_ignored<A: Abi>(pointer: Pointer) -> bool {
    A::is(pointer, Sentinel::StatusIgnore) || A::is(pointer, Sentinel::StatusesIgnore)
}
