//! A process as its own neighbour, so that a long message takes one copy.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;

use tessera_sdk::btl::{NOTES_SIZE, Neighbour};
use tessera_sdk::{Span, SpanMut};

#[repr(align(64))]
pub struct Itself(UnsafeCell<[u8; NOTES_SIZE]>);

impl Itself {
    pub fn new() -> Self {
        Self(UnsafeCell::new([0; NOTES_SIZE]))
    }
}

// SAFETY: the notes are its own bytes, which its handle keeps in place.
unsafe impl Neighbour for Itself {
    fn own_notes(&self) -> SpanMut<'_> {
        // SAFETY: they lie in a cell, for as long as it is borrowed.
        unsafe { Span::new(self.0.get().cast(), NOTES_SIZE) }
    }

    fn their_notes(&self) -> Option<SpanMut<'_>> {
        Some(self.own_notes())
    }

    fn read(&self, room: SpanMut<'_>, address: usize) -> bool {
        room.copy_from(offered(address, room.len()));
        true
    }

    fn write(&self, data: Span<'_>, address: usize) -> bool {
        offered(address, data.len()).copy_from(data);
        true
    }
}

fn offered(address: usize, len: usize) -> SpanMut<'static> {
    // SAFETY: the caller of a copy vouches that this process has offered those bytes for it.
    unsafe { Span::new(std::ptr::with_exposed_provenance_mut(address), len) }
}
