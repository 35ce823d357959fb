//! The user's strings: ended by a null in C, padded with blanks in Fortran.
#![allow(unsafe_code)]

mod escape;
mod words;

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::slice;

use tessera_sdk::{Result, Span, SpanMut};

pub use self::words::{argument_lists, arguments, words};
use crate::codec::Int;
use crate::scalars::{self, require};
use crate::{Pointer, arrays};

/// An argument that is made of characters.
#[derive(Clone, Copy)]
pub struct Chars {
    pub pointer: Pointer,
    /// The length that Fortran passes after all other arguments.
    pub fortran_len: Option<usize>,
    pub name: &'static str,
}

/// A key, value or name of a resource. Fortran's blanks at both ends are dropped.
#[inline]
pub unsafe fn string<'a>(chars: Chars) -> Result<Cow<'a, str>> {
    // SAFETY: the crate's contract.
    Ok(escape::to_text(unsafe { chars.trimmed()? }))
}

/// A text for people to read, in which leading blanks count.
pub unsafe fn label<'a>(chars: Chars) -> Result<Cow<'a, str>> {
    // SAFETY: the crate's contract.
    Ok(escape::to_text(unsafe { chars.bytes()? }))
}

/// A string for the operating system.
pub unsafe fn word(chars: Chars) -> Result<OsString> {
    // SAFETY: the crate's contract.
    Ok(OsStr::from_bytes(unsafe { chars.trimmed()? }).into())
}

/// The length of `text` as the user sees it.
#[inline]
pub fn length(text: &str) -> i32 {
    escape::to_bytes(text).len().try_into().unwrap_or(i32::MAX)
}

/// Stores at most `room` bytes of `text` and its ending, and says how many bytes that was.
#[inline(always)]
pub unsafe fn write(chars: Chars, room: usize, text: &str) -> Result<i32> {
    // SAFETY: the crate's contract.
    unsafe { write_bytes(chars, room, &escape::to_bytes(text)) }
}

#[inline(always)]
unsafe fn write_bytes(chars: Chars, room: usize, bytes: &[u8]) -> Result<i32> {
    require(chars.pointer, chars.name)?;
    let len = bytes.len().min(room).min(chars.fortran_len.unwrap_or(usize::MAX));
    let start = chars.pointer.cast::<u8>();
    // SAFETY: C's buffer holds `room` bytes and a null, and Fortran's holds `fortran_len`.
    unsafe {
        SpanMut::new(start, len).copy_short_from(Span::of(&bytes[..len]));
        match chars.fortran_len {
            Some(fortran_len) => start.add(len).write_bytes(b' ', fortran_len - len),
            None => start.add(len).write(0),
        }
    }
    Ok(len as i32)
}

/// Stores `text` in a buffer whose size is at `capacity`, and puts the size it needs there.
#[inline(always)]
pub unsafe fn write_sized(
    chars: Chars,
    capacity: Pointer,
    optional: bool,
    text: &str,
) -> Result<()> {
    let (bytes, ending) = (escape::to_bytes(text), i32::from(chars.fortran_len.is_none()));
    // SAFETY: the crate's contract.
    unsafe {
        let is_declined = optional && chars.pointer.is_null();
        let size = if is_declined { 0 } else { scalars::read_or::<Int>(capacity, 0) };
        let size = arrays::length(size.into(), "the buffer's length")?;
        if size > 0 {
            write_bytes(chars, size - ending as usize, &bytes)?;
        }
        let needed = i32::try_from(bytes.len()).unwrap_or(i32::MAX).saturating_add(ending);
        scalars::write::<Int>(capacity, needed, chars.name)
    }
}

impl Chars {
    pub(crate) unsafe fn bytes<'a>(self) -> Result<&'a [u8]> {
        require(self.pointer, self.name)?;
        // SAFETY: the pointer is not null, and the string ends as its language says.
        Ok(unsafe {
            match self.fortran_len {
                Some(len) => slice::from_raw_parts(self.pointer.cast::<u8>(), len).trim_ascii_end(),
                None => CStr::from_ptr(self.pointer.cast()).to_bytes(),
            }
        })
    }

    unsafe fn trimmed<'a>(self) -> Result<&'a [u8]> {
        // SAFETY: the crate's contract.
        let bytes = unsafe { self.bytes()? };
        Ok(if self.fortran_len.is_some() { bytes.trim_ascii_start() } else { bytes })
    }
}
