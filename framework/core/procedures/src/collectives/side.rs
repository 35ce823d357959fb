//! The send or receive side of a collective: as the user gave it, and once it is checked.
#![allow(unsafe_code)]

use std::ops::Range;
use std::rc::Rc;

use tessera_arguments::{Address, Array, DatatypeId, Id};
use tessera_engine::{Datatype, Object, Shared};
use tessera_sdk::coll::{Blocks, BlocksMut};
use tessera_sdk::{Buffer, BufferMut, Error, Result, Scratch, fail};

use crate::collectives::collective::refuse_alias;

/// One side's arguments. None is looked at until the procedure knows that it is significant.
#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    /// A count and a datatype, for one block or for each.
    Equal(Address, i64, DatatypeId),
    /// Counts, and displacements in elements.
    Varied(Address, Array<'a, i64>, Array<'a, i64>, DatatypeId),
    /// Counts, displacements in bytes, and datatypes.
    Mixed(Address, Array<'a, i64>, Array<'a, i64>, Array<'a, DatatypeId>),
}

impl Given<'_> {
    #[inline(always)]
    pub fn is_in_place(&self) -> bool {
        let (Self::Equal(address, ..) | Self::Varied(address, ..) | Self::Mixed(address, ..)) =
            self;
        address.is_in_place()
    }

    #[inline(always)]
    pub fn is_equal(&self) -> bool {
        matches!(self, Self::Equal(..))
    }

    #[inline(always)]
    pub fn one(self) -> Result<Side> {
        self.blocks(1)
    }

    #[inline(always)]
    pub fn blocks(self, len: usize) -> Result<Side> {
        match self {
            Self::Equal(_, 0, datatype) if datatype.is_null() => Ok(Side::NONE),
            Self::Equal(address, count, datatype) => {
                Side::equal(address, count, &Datatype::lookup(datatype)?, len)
            }
            Self::Varied(address, counts, displacements, datatype) => {
                Side::varied(address, counts, displacements, datatype, len)
            }
            Self::Mixed(address, counts, displacements, datatypes) => {
                Side::mixed(address, counts, displacements, datatypes, len)
            }
        }
    }
}

/// Checked buffers, with the datatypes that they refer to.
pub(crate) struct Side {
    whole: BufferMut<'static>,
    each: usize,
    list: Option<Rc<Vec<BufferMut<'static>>>>,
    datatypes: Held,
}

enum Held {
    Nothing,
    One(Shared<Datatype>),
    Many(Rc<[Shared<Datatype>]>),
    Memory(Rc<Scratch<'static>>),
}

impl Clone for Side {
    #[inline(always)]
    fn clone(&self) -> Self {
        let datatypes = match &self.datatypes {
            Held::Nothing => Held::Nothing,
            Held::One(datatype) => Held::One(datatype.clone()),
            Held::Many(datatypes) => Held::Many(datatypes.clone()),
            Held::Memory(memory) => Held::Memory(memory.clone()),
        };
        Self { list: self.list.clone(), datatypes, ..*self }
    }
}

impl Side {
    /// A side that has no data, or no meaning on this rank.
    pub const NONE: Self =
        Self { whole: Buffer::EMPTY, each: 0, list: None, datatypes: Held::Nothing };

    #[inline(always)]
    pub fn one(address: Address, count: i64, datatype: &Shared<Datatype>) -> Result<Self> {
        Ok(Self::holding(held_buffer(datatype, address, count)?, datatype))
    }

    /// Two of that shape, which are the same if `send` is `MPI_IN_PLACE`. Nothing is held until both have
    /// been checked.
    #[inline(always)]
    pub fn pair(
        send: Address,
        receive: Address,
        count: i64,
        datatype: &Shared<Datatype>,
    ) -> Result<(Self, Self)> {
        let received = held_buffer(datatype, receive, count)?;
        let mut sent = received;
        if !send.is_in_place() {
            sent = held_buffer(datatype, send, count)?;
            refuse_alias(sent, received)?;
        }
        Ok((Self::holding(sent, datatype), Self::holding(received, datatype)))
    }

    #[inline(always)]
    fn holding(whole: BufferMut<'static>, datatype: &Shared<Datatype>) -> Self {
        Self { whole, each: whole.count(), list: None, datatypes: Held::One(datatype.clone()) }
    }

    /// `len` consecutive blocks of `count` elements.
    #[inline(always)]
    pub fn equal(
        address: Address,
        count: i64,
        datatype: &Shared<Datatype>,
        len: usize,
    ) -> Result<Self> {
        let each = datatype.checked_count(count)?;
        Ok(Self { each, ..Self::one(address, count.saturating_mul(len as i64), datatype)? })
    }

    /// One block of bytes that belong to nobody else.
    pub fn spare(len: usize) -> Result<Self> {
        let memory = Rc::new(Scratch::bytes(len)?);
        let bytes = memory.buffer();
        // SAFETY: the side holds the memory, and lends its buffers for no longer than it lives.
        let whole = *unsafe { bytes.detach() };
        Ok(Self { whole, each: len, list: None, datatypes: Held::Memory(memory) })
    }

    /// Consecutive blocks of `counts` elements.
    pub fn partition(
        address: Address,
        counts: &[i64],
        datatype: &Shared<Datatype>,
    ) -> Result<Self> {
        let mut total = 0_i64;
        for (index, &count) in counts.iter().enumerate() {
            datatype
                .checked_count(count)
                .map_err(|error| error.context(format_args!("block {index}")))?;
            total = total.saturating_add(count);
        }
        let (side, mut end) = (Self::one(address, total, datatype)?, 0);
        let list = counts.iter().map(|&count| {
            let start = end;
            end += count as usize;
            side.whole.elements(start..end)
        });
        Ok(Self { list: Some(Rc::new(list.collect())), ..side })
    }

    fn varied(
        address: Address,
        counts: Array<i64>,
        displacements: Array<i64>,
        datatype: DatatypeId,
        len: usize,
    ) -> Result<Self> {
        let blocks = counts.iter(len)?.zip(displacements.iter(len)?);
        let datatype = Datatype::lookup(datatype)?;
        let list = listed(blocks, |(count, displacement)| {
            let Some(bytes) = displacement.checked_mul(datatype.extent()) else {
                fail!(ARG, "the displacement {displacement} is more than 2^63 bytes");
            };
            held_buffer(&datatype, displaced(address, bytes), count)
        })?;
        Ok(Self { whole: Buffer::EMPTY, each: 0, list, datatypes: Held::One(datatype) })
    }

    fn mixed(
        address: Address,
        counts: Array<i64>,
        displacements: Array<i64>,
        ids: Array<DatatypeId>,
        len: usize,
    ) -> Result<Self> {
        let blocks = counts.iter(len)?.zip(displacements.iter(len)?).zip(ids.iter(len)?);
        let (mut latest, mut earlier) = (None::<Shared<Datatype>>, Vec::new());
        let list = listed(blocks, |((count, displacement), id)| {
            // Programs leave the datatype of an empty block unset.
            if count == 0 {
                return Ok(Buffer::EMPTY);
            }
            earlier.extend(latest.take_if(|latest| latest.id() != id));
            let datatype = match &mut latest {
                Some(datatype) => datatype,
                none => none.insert(Datatype::lookup(id)?),
            };
            held_buffer(datatype, displaced(address, displacement), count)
        })?;
        let datatypes = match earlier.is_empty() {
            true => latest.map_or(Held::Nothing, Held::One),
            false => Held::Many(earlier.into_iter().chain(latest).collect()),
        };
        Ok(Self { whole: Buffer::EMPTY, each: 0, list, datatypes })
    }

    #[inline(always)]
    pub fn blocks(&self) -> BlocksMut<'_> {
        match &self.list {
            None => Blocks::equal(self.whole, self.each),
            Some(list) => Blocks::partition(self.whole, list),
        }
    }

    /// One of the blocks, as a side of its own.
    pub fn block(&self, index: usize) -> Self {
        let equal = || Blocks::equal(self.whole, self.each).block(index);
        let whole = self.list.as_ref().map_or_else(equal, |list| list[index]);
        Self { whole, each: whole.count(), list: None, ..self.clone() }
    }

    /// Some elements of blocks that make up a whole, as a side of their own.
    pub fn part(&self, elements: Range<usize>) -> Self {
        let whole = self.whole.elements(elements);
        Self { whole, each: whole.count(), list: None, ..self.clone() }
    }

    /// The bytes of data in all its blocks.
    pub fn size(&self) -> usize {
        self.list.as_ref().map_or(self.whole.size(), |list| list.iter().map(Buffer::size).sum())
    }

    /// The same blocks in other memory, where `replace` may describe them as bytes.
    pub fn map(
        &self,
        mut replace: impl FnMut(BufferMut<'static>) -> Result<BufferMut<'static>>,
    ) -> Result<Self> {
        let (whole, mut end) = (replace(self.whole)?, 0);
        let scale = whole.count().checked_div(self.whole.count()).unwrap_or(1);
        let block = |&block: &BufferMut<'static>| match self.whole.count() {
            0 => replace(block),
            _ => {
                let start = end;
                end += block.count() * scale;
                Ok(whole.elements(start..end))
            }
        };
        let list = self.list.as_ref().map(|list| list.iter().map(block).collect());
        let list = list.transpose()?.map(Rc::new);
        Ok(Self { whole, each: self.each * scale, list, ..self.clone() })
    }
}

#[inline(always)]
fn listed<G>(
    given: impl ExactSizeIterator<Item = G>,
    mut block: impl FnMut(G) -> Result<BufferMut<'static>>,
) -> Result<Option<Rc<Vec<BufferMut<'static>>>>> {
    let mut blocks = Vec::with_capacity(given.len());
    for given in given {
        let in_block = |error: Error| error.context(format_args!("block {}", blocks.len()));
        blocks.push(block(given).map_err(in_block)?);
    }
    Ok(Some(Rc::new(blocks)))
}

/// `MPI_IN_PLACE` stays as it is, so that it is refused.
fn displaced(address: Address, bytes: i64) -> Address {
    if address.is_in_place() { address } else { address.offset(bytes) }
}

/// A buffer for a [`Side`], which must hold `datatype`. It is located each time the collective runs.
#[inline(always)]
fn held_buffer(
    datatype: &Shared<Datatype>,
    address: Address,
    count: i64,
) -> Result<BufferMut<'static>> {
    let buffer = datatype.unlocated_buffer(address, count)?;
    // SAFETY: the side holds the datatype and lends its buffers for no longer than it lives, and
    // MPI makes the user keep the memory while the operation runs.
    Ok(*unsafe { buffer.detach() })
}
