//! The callbacks that copy and delete attributes.

use std::ffi::c_int;

use tessera_arguments::{Address, Attribute, CopyAttribute, DeleteAttribute, Id};
use tessera_sdk::Result;

use super::{Function, Word, invoke, outcome};
use crate::attributes::{self, Width};
use crate::codec::{Codec, Keyval};
use crate::{Abi, Sentinel};

pub unsafe fn copy_attribute<A: Abi, H: Codec<Value: Id>>(
    function: Function,
) -> Result<CopyAttribute> {
    let (pointer, width) = (function.address(), function.width);
    if pointer.is_null() {
        return Ok(CopyAttribute::Nothing);
    } else if function.pointer == A::sentinel(Sentinel::DuplicateFunction) {
        return Ok(CopyAttribute::Same);
    }
    // SAFETY: the crate's contract.
    let state = unsafe { function.state::<A>() };
    Ok(CopyAttribute::ByUser(Box::new(move |bits, keyval, attribute| {
        let (mut state, mut old) = (state, to_word::<A>(attribute, keyval, width));
        let (mut handle, mut keyval) =
            (H::encode(H::Value::new(bits)), Keyval::<A>::encode(keyval));
        let (mut new, mut flag): (_, c_int) = (Word::ZERO, 0);
        // SAFETY: that is the function's type, and every field of a word may be read.
        unsafe {
            outcome::<A>(if A::IS_FORTRAN {
                invoke!(pointer, (
                    &raw mut handle, &raw mut keyval, &raw mut state, &raw mut old, &raw mut new,
                    &raw mut flag
                ) -> ierror)
            } else {
                invoke!(pointer, (
                    handle, keyval, state.pointer, old.pointer, &raw mut new, &raw mut flag
                ) -> c_int)
            })?;
            // A value that was only duplicated still belongs to the language that set it.
            let copy = if new.aint == old.aint { attribute } else { from_word::<A>(new, width) };
            Ok((flag != 0).then_some(copy))
        }
    })))
}

pub unsafe fn delete_attribute<A: Abi, H: Codec<Value: Id>>(
    function: Function,
) -> Result<DeleteAttribute> {
    let (pointer, width) = (function.address(), function.width);
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the crate's contract.
    let state = unsafe { function.state::<A>() };
    Ok(Some(Box::new(move |bits, keyval, attribute| {
        let (mut state, mut value) = (state, to_word::<A>(attribute, keyval, width));
        let (mut handle, mut keyval) =
            (H::encode(H::Value::new(bits)), Keyval::<A>::encode(keyval));
        // SAFETY: that is the function's type, and every field of a word may be read.
        outcome::<A>(unsafe {
            if A::IS_FORTRAN {
                invoke!(pointer, (
                    &raw mut handle, &raw mut keyval, &raw mut value, &raw mut state
                ) -> ierror)
            } else {
                invoke!(pointer, (handle, keyval, value.pointer, state.pointer) -> c_int)
            }
        })
    })))
}

fn to_word<A: Abi>(attribute: Attribute, keyval: i32, width: Width) -> Word {
    let mut word = Word::ZERO;
    // SAFETY: a word has room for any attribute.
    unsafe { attributes::write::<A>(word.as_mut_ptr(), attribute, keyval, width) };
    word
}

fn from_word<A: Abi>(mut word: Word, width: Width) -> Attribute {
    // SAFETY: every field of a word may be read.
    unsafe {
        attributes::read::<A>(
            if A::IS_FORTRAN { word.as_mut_ptr() } else { word.pointer.0.cast() },
            width,
        )
    }
}
