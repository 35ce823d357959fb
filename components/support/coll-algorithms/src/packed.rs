//! Data as plain bytes, which ranks can cut at the same places whatever their datatypes.

use tessera_sdk::{Buffer, BufferMut, Permission, Result, Scratch};

use crate::Team;

/// A buffer's bytes: its own memory if that is contiguous or bytes on a device, or else a copy.
pub struct Packed<'a> {
    buffer: BufferMut<'a>,
    copy: Option<Scratch<'a>>,
}

impl<'a> Packed<'a> {
    /// Packs the buffer if it `has_data` yet.
    pub fn new(buffer: BufferMut<'a>, has_data: bool) -> Result<Self> {
        if let Some(bytes) = buffer.contiguous() {
            return Ok(Self { buffer: bytes.into(), copy: None });
        }
        if buffer.is_on_device() && buffer.element_size() == 1 {
            return Ok(Self { buffer, copy: None });
        }
        let copy = Scratch::bytes(buffer.size())?;
        if has_data {
            copy.buffer().copy_from(&buffer)?;
        }
        Ok(Self { buffer, copy: Some(copy) })
    }

    pub fn bytes(&self) -> BufferMut<'_> {
        self.copy.as_ref().map_or(self.buffer, Scratch::buffer)
    }

    pub fn unpack(&self) -> Result<()> {
        self.copy.as_ref().map_or(Ok(()), |copy| self.buffer.copy_from(&copy.buffer()))
    }
}

/// Packs `blocks` one after another at the start of `bytes`, and returns the part that they fill.
pub fn pack<'a, 'b>(
    team: &Team<'_>,
    blocks: impl Iterator<Item = Buffer<'b, impl Permission>>,
    bytes: BufferMut<'a>,
) -> BufferMut<'a> {
    let end = blocks.fold(0, |start, block| {
        team.copy(block, bytes.elements(start..start + block.size()));
        start + block.size()
    });
    bytes.elements(0..end)
}

/// Fills `blocks` one after another from `bytes`.
pub fn unpack<'b>(
    team: &Team<'_>,
    bytes: BufferMut<'_>,
    blocks: impl Iterator<Item = BufferMut<'b>>,
) {
    let mut start = 0;
    for block in blocks {
        team.copy(bytes.elements(start..start + block.size()), block);
        start += block.size();
    }
}
