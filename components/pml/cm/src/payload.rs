//! The copy between a user's buffer and packed bytes.

use tessera_sdk::{Access, Buffer, Permission, ReadOnly, Result, Span, Writable};

use crate::engine::Engine;

/// The size of a piece that either side must copy.
pub const COPIED_PIECE: usize = 512 << 10;

/// A position in a buffer.
pub struct Cursor<P: Permission = ReadOnly> {
    access: Access<'static, P>,
    position: usize,
}

impl Engine {
    pub fn cursor<P: Permission>(&self, buffer: &Buffer<'static, P>) -> Result<Cursor<P>> {
        let access = match self.checks_bytes {
            true => Access::Gapped(buffer.conversion(self.host)?),
            false => buffer.access()?,
        };
        Ok(Cursor { access, position: 0 })
    }

    /// The bytes behind each piece, which hold the digest so far.
    pub fn trailer_size(&self) -> usize {
        if self.checks_bytes { size_of::<u32>() } else { 0 }
    }
}

impl<P: Permission> Cursor<P> {
    /// The bytes that have passed.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn is_gapped(&self) -> bool {
        matches!(self.access, Access::Gapped(_))
    }

    /// The next `len` bytes, if they need no convertor. It does not pass them.
    pub fn next_span(&self, len: usize) -> Option<Span<'static, P>> {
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
            Access::Contiguous(span) => span.slice(bytes).read(packed),
            Access::Gapped(convertor) => _ = convertor.pack(packed),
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

impl Cursor<Writable> {
    /// Takes the next bytes, which must fit.
    pub fn write(&mut self, packed: &[u8]) {
        let bytes = self.position..self.position + packed.len();
        self.position = bytes.end;
        match &self.access {
            Access::Contiguous(span) => span.slice(bytes).write(packed),
            Access::Gapped(convertor) => _ = convertor.unpack(packed),
        }
    }
}
