//! Turns strings that are padded with blanks into ones that end in a null, and back.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use tessera_sdk::Result;

use super::arguments::Arguments;
use super::{Extent, Form};
use crate::text::{self, Chars};
use crate::{CAbi, Fortran, Pointer};

/// What an output string holds until C writes it.
const UNWRITTEN: &[u8] = b"\xff\x01\xff";

impl<A: CAbi> Arguments<'_, A> {
    pub(super) unsafe fn text(
        &mut self,
        given: Pointer,
        keeps_leading_blanks: bool,
    ) -> Result<Pointer> {
        // SAFETY: the argument is a string of that length.
        let bytes = unsafe { self.next_string(given).bytes()? };
        Ok(self.string(if keeps_leading_blanks { bytes } else { bytes.trim_ascii_start() }))
    }

    pub(super) unsafe fn answer(&mut self, given: Pointer, room: Extent) -> Result<Pointer> {
        let len = self.next_string(given).fortran_len.unwrap_or(0);
        // SAFETY: the extent names an integer.
        let room = unsafe { self.extent(room)? }.unwrap_or(0);
        let mut buffer = vec![0; room.max(UNWRITTEN.len()) + 1];
        buffer[..UNWRITTEN.len()].copy_from_slice(UNWRITTEN);
        Ok(self.lend(buffer, move |buffer| {
            let answer = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
            if answer != UNWRITTEN {
                for (index, &byte) in
                    answer.iter().chain([b' '].iter().cycle()).take(len).enumerate()
                {
                    // SAFETY: Fortran's string has `len` characters.
                    unsafe { given.cast::<u8>().add(index).write(byte) };
                }
            }
        }))
    }

    pub(super) unsafe fn capacity(&mut self, position: usize) -> Result<Pointer> {
        // SAFETY: the argument is an integer.
        let (given, size) = (self.given[position].cast::<i32>(), unsafe { self.int(position)? });
        let in_c = if size > 0 { size.saturating_add(1) } else { size };
        Ok(self.lend(vec![in_c], move |needed| {
            if needed[0] != in_c {
                // SAFETY: it is also an output.
                unsafe { given.write(needed[0] - 1) };
            }
        }))
    }

    pub(super) unsafe fn result_length(&mut self, given: Pointer) -> Pointer {
        let room = self.lengths[self.strings - 1].try_into().unwrap_or(i32::MAX);
        // SAFETY: the argument is an integer, and an output.
        self.lend(vec![0], move |len: &[i32]| unsafe {
            given.cast::<i32>().write(len[0].min(room))
        })
    }

    pub(super) unsafe fn spawn_strings(
        &mut self,
        form: Form,
        given: Pointer,
        extent: Extent,
    ) -> Result<Pointer> {
        let chars = self.next_string(given);
        // SAFETY: at the root, the argument is an array of this form.
        unsafe {
            let Some(count) = self.extent(extent)? else { return Ok(ptr::null_mut()) };
            Ok(match form {
                Form::Commands(_) => self.list(&text::words(chars, count)?),
                Form::Arguments(_) => self.list(&text::arguments::<Fortran<A>>(chars)?),
                _ => {
                    let lists = text::argument_lists::<Fortran<A>>(chars, count)?;
                    let lists = lists.iter().map(|words| self.list(words)).collect();
                    self.lend(lists, |_| ())
                }
            })
        }
    }

    fn next_string(&mut self, pointer: Pointer) -> Chars {
        self.strings += 1;
        Chars { pointer, fortran_len: Some(self.lengths[self.strings - 1]), name: "a string" }
    }

    fn string(&mut self, bytes: &[u8]) -> Pointer {
        self.lend([bytes, b"\0"].concat(), |_| ())
    }

    /// An array of strings that ends in a null pointer.
    fn list(&mut self, words: &[OsString]) -> Pointer {
        let strings = words.iter().map(|word| self.string(word.as_bytes()));
        let strings = strings.chain([ptr::null_mut()]).collect();
        self.lend(strings, |_| ())
    }
}
