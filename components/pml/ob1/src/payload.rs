//! The copy between a user's buffer and frames, a piece at a time.

use tessera_sdk::btl::{EndpointHandle, Header};
use tessera_sdk::{Access, Buffer, Permission, ReadOnly, Result, Span, Writable};

use crate::Ob1;
use crate::peer::Peer;

/// A position in a buffer.
pub struct Cursor<P: Permission = ReadOnly> {
    access: Access<'static, P>,
    position: usize,
}

impl Ob1 {
    #[inline]
    pub fn cursor<P: Permission>(&self, buffer: &Buffer<'static, P>) -> Result<Cursor<P>> {
        let access = match self.checks_bytes {
            true => Access::Gapped(buffer.conversion(self.host)?),
            false => buffer.access()?,
        };
        Ok(Cursor { access, position: 0 })
    }
}

impl<P: Permission> Cursor<P> {
    /// The bytes that have passed.
    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    /// The whole buffer, if its bytes may be moved with no convertor.
    #[inline]
    pub fn plain_bytes(&self) -> Option<Span<'static, P>> {
        match self.access {
            Access::Contiguous(span) => Some(span),
            Access::Gapped(_) => None,
        }
    }

    /// Sends the next `len` bytes as one frame, if there is room. `header` is given their digest.
    #[inline]
    pub fn send(
        &mut self,
        endpoint: &EndpointHandle,
        len: usize,
        header: impl FnOnce(Option<u32>) -> Header,
    ) -> bool {
        match &self.access {
            Access::Contiguous(span) => {
                let piece = span.slice(self.position..self.position + len);
                if !endpoint.send_soon(header(None), piece.read_only()) {
                    return false;
                }
            }
            Access::Gapped(convertor) => {
                // SAFETY: the room is the btl's, and is filled and committed with no other call to that.
                #[allow(unsafe_code)]
                unsafe {
                    let Some(room) = endpoint.reserve(len) else { return false };
                    convertor.pack(room.as_mut_slice());
                    endpoint.commit(header(convertor.digest()), len);
                }
            }
        }
        self.position += len;
        true
    }

    /// The digest of the bytes that have passed, if the datatype component computes one.
    pub fn digest(&self) -> Option<u32> {
        match &self.access {
            Access::Contiguous(_) => None,
            Access::Gapped(convertor) => convertor.digest(),
        }
    }
}

impl Cursor<Writable> {
    /// Takes the next bytes, and drops those that go past the end of the buffer.
    #[inline]
    pub fn write(&mut self, bytes: Span<'_>, sender: &Peer) {
        match &self.access {
            Access::Contiguous(span) => {
                let rest = span.slice(self.position.min(span.len())..span.len());
                sender.fetch(rest, bytes.slice(0..bytes.len().min(rest.len())));
            }
            // SAFETY: the bytes are a frame's or the pml's own, and so no part of the buffer.
            #[allow(unsafe_code)]
            Access::Gapped(convertor) => _ = convertor.unpack(unsafe { bytes.as_slice() }),
        }
        self.position += bytes.len();
    }

    /// Takes bytes that belong at `offset`, and may be there already. `None` if they do not fit.
    pub fn place(&mut self, offset: usize, bytes: Span<'_>) -> Option<()> {
        let (buffer, end) = (self.plain_bytes()?, offset.checked_add(bytes.len())?);
        let room = (end <= buffer.len()).then(|| buffer.slice(offset..end))?;
        if room.address() != bytes.address() {
            room.copy_from(bytes);
        }
        self.position += bytes.len();
        Some(())
    }
}
