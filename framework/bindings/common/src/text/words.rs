//! Arrays of strings: commands and their arguments.

use std::ffi::OsString;

use tessera_sdk::Result;

use super::{Chars, word};
use crate::scalars::require;
use crate::{Abi, Pointer, Sentinel};

/// An array of `count` strings.
pub unsafe fn words(array: Chars, count: usize) -> Result<Vec<OsString>> {
    // SAFETY: the array has `count` elements.
    (0..count).map(|index| unsafe { word(element(array, index)?) }).collect()
}

/// The arguments of one command, which end at a null pointer in C and a blank string in Fortran.
pub unsafe fn arguments<A: Abi>(argv: Chars) -> Result<Vec<OsString>> {
    if A::is(argv.pointer, Sentinel::ArgvNull) {
        return Ok(Vec::new());
    }
    // SAFETY: the crate's contract.
    unsafe { until_end(argv, 0..) }
}

/// The arguments of `count` commands. Fortran has them as the rows of a matrix.
pub unsafe fn argument_lists<A: Abi>(lists: Chars, count: usize) -> Result<Vec<Vec<OsString>>> {
    if A::is(lists.pointer, Sentinel::ArgvsNull) {
        return Ok(vec![Vec::new(); count]);
    }
    // SAFETY: there is a list for each command.
    let list = |command| unsafe {
        match lists.fortran_len {
            Some(_) => until_end(lists, (command..).step_by(count)),
            None => arguments::<A>(element(lists, command)?),
        }
    };
    (0..count).map(list).collect()
}

unsafe fn until_end(array: Chars, indices: impl Iterator<Item = usize>) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    for index in indices {
        // SAFETY: no element before this one was the end.
        unsafe {
            let element = element(array, index)?;
            if element.pointer.is_null()
                || element.fortran_len.is_some() && element.bytes()?.is_empty()
            {
                break;
            }
            words.push(word(element)?);
        }
    }
    Ok(words)
}

unsafe fn element(array: Chars, index: usize) -> Result<Chars> {
    require(array.pointer, array.name)?;
    // SAFETY: the array has that element: a pointer in C, the characters themselves in Fortran.
    let pointer = unsafe {
        match array.fortran_len {
            Some(len) => array.pointer.byte_add(index * len),
            None => array.pointer.cast::<Pointer>().add(index).read(),
        }
    };
    Ok(Chars { pointer, ..array })
}
