//! The user's arrays, whose elements need converting.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::{ptr, slice};

use smallvec::{Array, SmallVec};
use tessera_arguments::{Id, List, ReadArray, RequestId, RequestSlot, WriteArray};
use tessera_sdk::{Error, ErrorClass, Result, error};

use crate::codec::{Codec, Int};
use crate::scalars::{null_pointer, require, too_large};
use crate::{Abi, Pointer, Sentinel};

/// A copy of an array, on the stack if it is short.
pub type Scratch<T> = SmallVec<[T; 128]>;

/// Checks the argument `name`, which gives the length of an array.
#[inline]
pub fn length(value: i64, name: &'static str) -> Result<usize> {
    usize::try_from(value).map_err(|_| negative(value, name))
}

/// Fills `scratch` from the user's array.
#[inline(always)]
pub unsafe fn read<C: Codec>(
    scratch: &mut SmallVec<impl Array<Item = C::Value>>,
    pointer: Pointer,
    len: usize,
    name: &'static str,
) -> Result<()> {
    // SAFETY: the crate's contract.
    let raw = unsafe { borrow::<C::Raw>(pointer, len, name)? };
    reserve(scratch, len, name)?;
    let start = scratch.as_mut_ptr();
    for (index, &raw) in raw.iter().enumerate() {
        // SAFETY: there is room for `len` elements.
        unsafe { start.add(index).write(C::decode(raw)) };
    }
    // SAFETY: those elements have just been written.
    unsafe { scratch.set_len(len) };
    Ok(())
}

/// Fills `scratch` with `len` copies of `value`, to stand for an output array of the user's.
pub fn prepare<T: Copy>(
    scratch: &mut Scratch<T>,
    pointer: Pointer,
    len: usize,
    value: T,
    name: &'static str,
) -> Result<()> {
    if len > 0 && pointer.is_null() {
        return Err(null_pointer(name));
    }
    reserve(scratch, len, name)?;
    scratch.resize(len, value);
    Ok(())
}

/// Stores as many of the values as there is room for.
#[inline]
pub unsafe fn write<C: Codec>(
    pointer: Pointer,
    room: usize,
    values: &[C::Value],
    name: &'static str,
) -> Result<()> {
    // SAFETY: the crate's contract.
    unsafe { write_each::<C>(pointer, room, values.iter().copied(), name) }
}

#[inline(always)]
pub unsafe fn write_each<C: Codec>(
    pointer: Pointer,
    room: usize,
    values: impl IntoIterator<Item = C::Value>,
    name: &'static str,
) -> Result<()> {
    let mut values = values.into_iter();
    for index in 0..room {
        let Some(value) = values.next() else { break };
        require(pointer, name)?;
        if !C::fits(value) {
            return Err(too_large(name));
        }
        // SAFETY: the user's array has `room` elements.
        unsafe { pointer.cast::<C::Raw>().add(index).write(C::encode(value)) };
    }
    Ok(())
}

/// An array whose length only the procedure's body knows.
pub struct Lazy<C> {
    pointer: Pointer,
    name: &'static str,
    codec: PhantomData<C>,
}

impl<C: Codec> Lazy<C> {
    pub unsafe fn new(pointer: Pointer, name: &'static str) -> Self {
        Self { pointer, name, codec: PhantomData }
    }

    /// The error codes of a spawn, which the user may ignore.
    pub unsafe fn error_codes<A: Abi>(pointer: Pointer, name: &'static str) -> Self {
        let is_ignored = A::is(pointer, Sentinel::ErrcodesIgnore);
        Self {
            pointer: if is_ignored { ptr::null_mut() } else { pointer },
            name,
            codec: PhantomData,
        }
    }
}

impl<C: Codec> ReadArray<C::Value> for Lazy<C> {
    #[inline]
    fn check(&self, len: usize) -> Result<()> {
        // SAFETY: the body asks for the length that the standard gives this array.
        unsafe { borrow::<C::Raw>(self.pointer, len, self.name) }.map(drop)
    }

    #[inline]
    unsafe fn get(&self, index: usize) -> C::Value {
        // SAFETY: the caller has checked a length that includes it.
        C::decode(unsafe { self.pointer.cast::<C::Raw>().add(index).read() })
    }

    fn read(&self, len: usize) -> Result<List<C::Value>> {
        let mut list = List::new();
        // SAFETY: as for the check.
        unsafe { read::<C>(&mut list, self.pointer, len, self.name)? };
        Ok(list)
    }
}

impl<C: Codec> WriteArray<C::Value> for Lazy<C> {
    fn write(&self, values: &[C::Value]) {
        // SAFETY: the body gives as many values as the standard has room for in this array.
        // An ignored array is null, and so the error is of no interest.
        let _ = unsafe { write::<C>(self.pointer, values.len(), values, self.name) };
    }
}

/// A handle in the user's array of requests.
#[repr(transparent)]
pub struct Slot<C: Codec>(Cell<C::Raw>);

impl<C: Codec<Value = RequestId, Raw: PartialEq>> RequestSlot for Slot<C> {
    #[inline(always)]
    fn is_null(&self) -> bool {
        self.0.get() == C::encode(RequestId::NULL)
    }

    #[inline(always)]
    fn get(&self) -> RequestId {
        C::decode(self.0.get())
    }

    #[inline(always)]
    fn set(&self, request: RequestId) {
        self.0.set(C::encode(request));
    }
}

#[inline(always)]
pub unsafe fn requests<'a, C: Codec>(
    pointer: Pointer,
    len: usize,
    name: &'static str,
) -> Result<&'a [Slot<C>]> {
    // SAFETY: the crate's contract, and a slot has the layout of a handle.
    unsafe { borrow(pointer, len, name) }
}

/// The weights of a graph's edges, unless they are `MPI_UNWEIGHTED`.
pub unsafe fn weights<A: Abi>(pointer: Pointer, name: &'static str) -> Option<Lazy<Int>> {
    let is_empty = A::is(pointer, Sentinel::WeightsEmpty);
    let array = if is_empty { ptr::null_mut() } else { pointer };
    // SAFETY: the crate's contract.
    (!A::is(pointer, Sentinel::Unweighted)).then(|| unsafe { Lazy::new(array, name) })
}

pub unsafe fn write_weights<A: Abi>(
    pointer: Pointer,
    room: usize,
    values: &[i32],
    name: &'static str,
) -> Result<()> {
    // SAFETY: the crate's contract.
    unsafe {
        weights::<A>(pointer, name)
            .map_or(Ok(()), |array| write::<Int>(array.pointer, room, values, name))
    }
}

#[inline]
pub(crate) unsafe fn borrow<'a, T>(
    pointer: Pointer,
    len: usize,
    name: &'static str,
) -> Result<&'a [T]> {
    if len == 0 {
        Ok(&[])
    } else if pointer.is_null() {
        Err(null_pointer(name))
    } else if len > isize::MAX as usize / size_of::<T>() {
        Err(too_long(len, name))
    } else {
        // SAFETY: the pointer is not null, and the user's array has `len` elements.
        Ok(unsafe { slice::from_raw_parts(pointer.cast(), len) })
    }
}

#[inline(always)]
fn reserve(scratch: &mut SmallVec<impl Array>, len: usize, name: &'static str) -> Result<()> {
    if len > scratch.capacity() && scratch.try_grow(len).is_err() {
        return Err(too_long(len, name));
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn too_long(len: usize, name: &str) -> Error {
    error!(NO_MEM, "there is no memory for the {len} elements of {name}")
}

#[cold]
#[inline(never)]
fn negative(value: i64, name: &str) -> Error {
    let class = match name {
        "count" | "incount" => ErrorClass::COUNT,
        "ndims" => ErrorClass::DIMS,
        _ => ErrorClass::ARG,
    };
    Error::new(class, format_args!("{name} is {value}, but must not be negative"))
}
