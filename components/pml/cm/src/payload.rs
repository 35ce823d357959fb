//! The copy between a user's buffer and packed bytes.

use tessera_sdk::{Access, Buffer, Result, Span};

use crate::engine::Engine;

/// A position in a buffer.
pub struct Cursor {
    access: Access<'static>,
    position: usize,
}

impl Engine {
    pub fn cursor(&self, buffer: &Buffer<'static>) -> Result<Cursor> {
        let access = match self.checked_bytes {
            Some(bytes) => Access::Gapped(buffer.convertor_or(bytes)?),
            None => buffer.access()?,
        };
        Ok(Cursor { access, position: 0 })
    }

    /// The bytes behind each piece, which hold the digest so far.
    pub fn trailer_size(&self) -> usize {
        if self.checked_bytes.is_some() { size_of::<u32>() } else { 0 }
    }
}

impl Cursor {
    /// The bytes that have passed.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn is_gapped(&self) -> bool {
        matches!(self.access, Access::Gapped(_))
    }

    /// The next `len` bytes, if they need no convertor. It does not pass them.
    pub fn next_span(&self, len: usize) -> Option<Span<'static>> {
        match &self.access {
            Access::Contiguous(span) => Some(span.slice(self.position..self.position + len)),
            Access::Gapped(_) => None,
        }
    }

    pub fn skip(&mut self, len: usize) {
        self.position += len;
    }

    /// Fills `packed` with the next bytes.
    pub fn read(&mut self, packed: &mut [u8]) {
        let bytes = self.position..self.position + packed.len();
        self.position = bytes.end;
        match &self.access {
            Access::Contiguous(span) => packed.copy_from_slice(span.slice(bytes).as_slice()),
            Access::Gapped(convertor) => _ = convertor.pack(packed),
        }
    }

    /// Takes the next bytes, which must fit.
    pub fn write(&mut self, packed: &[u8]) {
        let bytes = self.position..self.position + packed.len();
        self.position = bytes.end;
        match &self.access {
            Access::Contiguous(span) => span.slice(bytes).write(packed),
            Access::Gapped(convertor) => _ = convertor.unpack(packed),
        }
    }

    /// The digest of the bytes that have passed, or 0 if the datatype component computes none.
    pub fn digest(&self) -> u32 {
        match &self.access {
            Access::Contiguous(_) => 0,
            Access::Gapped(convertor) => convertor.digest().unwrap_or(0),
        }
    }
}
