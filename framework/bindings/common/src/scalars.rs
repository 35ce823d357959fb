//! Single values that the user passes by address.
#![allow(unsafe_code)]

use tessera_arguments::{Id, Later};
use tessera_sdk::{Error, Result, error};

use crate::Pointer;
use crate::codec::Codec;

/// Refuses a null pointer.
#[inline(always)]
pub fn require(pointer: Pointer, name: &'static str) -> Result<()> {
    if pointer.is_null() { Err(null_pointer(name)) } else { Ok(()) }
}

#[cold]
#[inline(never)]
pub fn null_pointer(name: &str) -> Error {
    error!(ARG, "argument {name} is a null pointer")
}

/// What Fortran passes where C passes a value. The pointer is not null.
#[inline(always)]
pub unsafe fn dereference<C: Codec>(pointer: Pointer) -> C::Raw {
    // SAFETY: the crate's contract.
    unsafe { pointer.cast::<C::Raw>().read() }
}

#[inline]
pub unsafe fn read<C: Codec>(pointer: Pointer, name: &'static str) -> Result<C::Value> {
    require(pointer, name)?;
    // SAFETY: the pointer is not null.
    Ok(C::decode(unsafe { dereference::<C>(pointer) }))
}

/// The value as the user wrote it, unless the pointer is null.
#[inline(always)]
pub unsafe fn read_raw<C: Codec>(pointer: Pointer) -> Option<C::Raw> {
    // SAFETY: the pointer is not null.
    (!pointer.is_null()).then(|| unsafe { dereference::<C>(pointer) })
}

/// The value, or `default` for a null pointer.
pub unsafe fn read_or<C: Codec>(pointer: Pointer, default: C::Value) -> C::Value {
    // SAFETY: the pointer is not null.
    if pointer.is_null() { default } else { C::decode(unsafe { dereference::<C>(pointer) }) }
}

/// Stores an output, unless the pointer is null.
#[inline]
pub unsafe fn write<C: Codec>(pointer: Pointer, value: C::Value, name: &'static str) -> Result<()> {
    if !C::fits(value) {
        return Err(too_large(name));
    }
    if !pointer.is_null() {
        // SAFETY: the pointer is not null.
        unsafe { pointer.cast::<C::Raw>().write(C::encode(value)) };
    }
    Ok(())
}

/// Gives the way to store an output that the user keeps in place until a request completes.
pub unsafe fn write_later<C: Codec>(
    pointer: Pointer,
    name: &'static str,
) -> Result<Later<C::Value>> {
    require(pointer, name)?;
    // SAFETY: the crate's contract.
    Ok(Box::new(move |value| unsafe { write::<C>(pointer, value, name) }))
}

/// Stores Fortran's error code, which `mpi_f08` lets the caller leave out.
#[inline]
pub unsafe fn write_ierror(ierror: Pointer, code: i32) {
    if !ierror.is_null() {
        // SAFETY: the pointer is not null.
        unsafe { ierror.cast::<i32>().write(code) };
    }
}

/// Readies an output for a new handle, so that it is the null handle if the call fails.
#[inline]
pub unsafe fn clear<C: Codec<Value: Id>>(pointer: Pointer, name: &'static str) -> Result<()> {
    require(pointer, name)?;
    // SAFETY: the crate's contract.
    unsafe { write::<C>(pointer, C::Value::NULL, name) }
}

#[cold]
#[inline(never)]
pub(crate) fn too_large(name: &str) -> Error {
    error!(VALUE_TOO_LARGE, "the value for {name} does not fit an int; use the large-count form")
}
