//! The part of a file that a rank sees. Positions in it count etypes.

use tessera_arguments::constants::BYTE;
use tessera_engine::{Datatype, Object, Shared};
use tessera_sdk::io::Stripe;
use tessera_sdk::{Result, fail};

use crate::files::pattern::stripes_of;
use crate::files::representation::Representation;
use crate::files::tiling::{Tiling, too_far};

pub struct View {
    pub displacement: i64,
    pub etype: Shared<Datatype>,
    pub filetype: Shared<Datatype>,
    pub representation: Representation,
    /// The bytes of an etype in the file.
    etype_size: u64,
    tiling: Tiling,
}

impl View {
    /// That of a file that has just been opened.
    pub fn of_bytes() -> Result<Self> {
        let byte = Datatype::lookup(BYTE)?;
        Self::new(0, &byte, &byte, Representation::Native, false)
    }

    pub fn new(
        displacement: i64,
        etype: &Shared<Datatype>,
        filetype: &Shared<Datatype>,
        representation: Representation,
        may_overlap: bool,
    ) -> Result<Self> {
        if displacement < 0 {
            fail!(ARG, "disp is {displacement}, but must not be negative");
        }
        etype.committed().map_err(|error| error.context("etype"))?;
        filetype.committed().map_err(|error| error.context("filetype"))?;
        let (unit, tile) = (representation.in_file(etype)?, representation.in_file(filetype)?);
        stripes_of(&unit, "etype", may_overlap)?;
        let stripes = stripes_of(&tile, "filetype", may_overlap)?;
        if unit.size() == 0 {
            fail!(TYPE, "the etype holds no data");
        }
        if tile.size() % unit.size() != 0 {
            fail!(
                TYPE,
                "the filetype has {} bytes, which are not whole etypes of {}",
                tile.size(),
                unit.size()
            );
        }
        Ok(Self {
            displacement,
            etype: etype.clone(),
            filetype: filetype.clone(),
            representation,
            etype_size: unit.size() as u64,
            tiling: Tiling::new(displacement as u64, stripes, tile.extent() as u64),
        })
    }

    /// How far an access to `bytes` of the file moves a file pointer.
    #[inline]
    pub fn etypes_in(&self, bytes: usize) -> Result<i64> {
        if !(bytes as u64).is_multiple_of(self.etype_size) {
            fail!(
                TYPE,
                "the data has {bytes} bytes, which are not whole etypes of {}",
                self.etype_size
            );
        }
        Ok((bytes as u64 / self.etype_size) as i64)
    }

    /// Whether the filetype holds no data.
    pub fn is_empty(&self) -> bool {
        self.tiling.is_empty()
    }

    /// Where `count` etypes from `position` on lie.
    pub fn stripes(&self, position: i64, count: i64) -> Result<Vec<Stripe>> {
        let end = position.checked_add(count).ok_or_else(too_far)?;
        self.tiling.stripes(self.bytes_before(position)?..self.bytes_before(end)?)
    }

    /// The offset and the etypes of `len` bytes from `position` on, if they go to one piece of the file as
    /// they are.
    #[inline(always)]
    pub fn piece(&self, position: i64, len: usize) -> Option<(u64, i64)> {
        let is_plain = matches!(self.representation, Representation::Native)
            && (len as u64).is_multiple_of(self.etype_size);
        let start =
            u64::try_from(position).ok().filter(|_| is_plain)?.checked_mul(self.etype_size)?;
        let piece = self.tiling.piece(start..start.checked_add(len as u64)?)?;
        Some((piece.offset, (len as u64 / self.etype_size) as i64))
    }

    pub fn byte_offset(&self, position: i64) -> Result<i64> {
        self.tiling.offset_of(self.bytes_before(position)?).map(|offset| offset as i64)
    }

    /// The position of the first etype that starts after the last byte of a file.
    pub fn end_of_file(&self, file_size: u64) -> i64 {
        let (mut low, mut high) = (0, if self.is_empty() { 0 } else { i64::MAX });
        while low < high {
            let middle = low.midpoint(high);
            if self.byte_offset(middle).is_ok_and(|offset| (offset as u64) < file_size) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    #[inline]
    fn bytes_before(&self, position: i64) -> Result<u64> {
        if position < 0 {
            fail!(ARG, "offset is {position}, but must not be negative");
        }
        (position as u64).checked_mul(self.etype_size).ok_or_else(too_far)
    }
}
