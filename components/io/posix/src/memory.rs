//! A user's buffer, as packed bytes.
#![allow(unsafe_code)]

use std::ops::Range;

use tessera_sdk::io::Transfer;
use tessera_sdk::{Access, AccessMut, Buffer, Result, error};

use crate::staging::Staging;

/// A contiguous buffer is used where it lies. A gapped one goes through a staging area.
pub struct Memory<'a> {
    /// Only the one for the transfer's direction has any bytes.
    source: Access<'a>,
    room: AccessMut<'a>,
    staging: Staging,
}

impl<'a> Memory<'a> {
    /// No later range may be longer than `longest`, unless the buffer is contiguous.
    pub fn new(transfer: &Transfer<'a>, longest: usize) -> Result<Self> {
        let (source, room) = match transfer.room() {
            Some(room) => (*Buffer::EMPTY, room),
            None => (transfer.buffer(), Buffer::EMPTY),
        };
        let (buffer, mut staging) = (transfer.buffer(), Staging::default());
        if buffer.contiguous().is_none() {
            staging.grow(longest.min(buffer.size()))?;
        }
        Ok(Self { source: source.access()?, room: room.access()?, staging })
    }

    /// Some bytes of a buffer that is being written to the file.
    pub fn load(&mut self, range: Range<usize>) -> &[u8] {
        match &self.source {
            // SAFETY: nobody writes to a buffer while it is written to a file.
            Access::Contiguous(span) => unsafe { span.slice(range).as_slice() },
            Access::Gapped(convertor) => {
                convertor.seek(range.start);
                convertor.pack(self.staging.first(range.len()));
                self.staging.first(range.len())
            }
        }
    }

    /// Room for some bytes of a buffer that is being read into. [`store`](Self::store) must follow.
    pub fn room(&mut self, range: Range<usize>) -> &mut [u8] {
        match &self.room {
            // SAFETY: MPI leaves the buffer to the read, and `self` stays borrowed.
            Access::Contiguous(span) => unsafe { span.slice(range).as_mut_slice() },
            Access::Gapped(_) => self.staging.first(range.len()),
        }
    }

    /// Delivers the part of the last room that has been filled.
    pub fn store(&mut self, range: Range<usize>) {
        if let Access::Gapped(convertor) = &self.room {
            convertor.seek(range.start);
            convertor.unpack(self.staging.first(range.len()));
        }
    }
}

/// Makes `vector` at least `len` long.
pub fn grow<T: Clone + Default>(vector: &mut Vec<T>, len: usize) -> Result<()> {
    let more = len.saturating_sub(vector.len());
    vector.try_reserve_exact(more).map_err(|_| {
        error!(NO_MEM, "no memory for a file buffer of {} bytes", len * size_of::<T>())
    })?;
    vector.resize(vector.len() + more, T::default());
    Ok(())
}
