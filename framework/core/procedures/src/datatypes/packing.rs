//! Packing by the user. The packed form is the data alone, with no header.

use tessera_arguments::Address;
use tessera_engine::accelerator::{Form, Staged};
use tessera_engine::datatype::{bytes_at, plain_bytes_at};
use tessera_engine::{Datatype, Outline, WorkerRef};
use tessera_sdk::{Buffer, BufferMut, Error, Result, SpanMut, error, fail};

use crate::out_of_line;

#[inline(always)]
pub fn pack(
    data: Address,
    count: i64,
    datatype: &Datatype,
    packed: Address,
    packed_size: i64,
    position: &mut i64,
    comm: Outline,
) -> Result<()> {
    if let Some((data, packed)) =
        plain_sides(datatype.plain_buffer(data, count), packed, packed_size, position)
    {
        packed.copy_short_from(data);
        return Ok(());
    }
    let worker = comm.worker();
    update_out_of_line(position, move |position| {
        let data = datatype.buffer(data, count)?;
        advance(packed, packed_size, position, data.size(), |packed| {
            copy(data.read_only(), packed, worker)
        })
    })
}

#[inline(always)]
pub fn unpack(
    packed: Address,
    packed_size: i64,
    position: &mut i64,
    data: Address,
    count: i64,
    datatype: &Datatype,
    comm: Outline,
) -> Result<()> {
    if let Some((data, packed)) =
        plain_sides(datatype.plain_buffer(data, count), packed, packed_size, position)
    {
        data.copy_short_from(packed);
        return Ok(());
    }
    let worker = comm.worker();
    update_out_of_line(position, move |position| {
        let data = datatype.buffer(data, count)?;
        advance(packed, packed_size, position, data.size(), |packed| {
            copy(packed.read_only(), data, worker)
        })
    })
}

/// The bytes of `data` and their place among the packed ones, if one copy in the host's memory will
/// do. The position is then moved past them.
#[inline(always)]
fn plain_sides<'a>(
    data: Option<BufferMut<'a>>,
    packed: Address,
    size: i64,
    position: &mut i64,
) -> Option<(SpanMut<'a>, SpanMut<'a>)> {
    let data = data?.contiguous().filter(|data| fits(size, *position, data.len()))?;
    let packed = plain_bytes_at(packed, *position as usize, data.len())?;
    *position += data.len() as i64;
    Some((data, packed))
}

/// `update` gets a copy, so that other calls can keep the position in a register.
#[inline(always)]
fn update_out_of_line(
    position: &mut i64,
    update: impl FnOnce(&mut i64) -> Result<()>,
) -> Result<()> {
    let mut copy = *position;
    *position = out_of_line(move || update(&mut copy).map(|()| copy))?;
    Ok(())
}

/// Both sides have the same size.
#[inline(always)]
fn copy(from: Buffer<'_>, to: BufferMut<'_>, worker: WorkerRef) -> Result<()> {
    if let Some((from, to)) = from.contiguous().zip(to.contiguous()) {
        to.copy_short_from(from);
        return Ok(());
    }
    // Only a worker has the components that pack.
    let _entered = worker.enter();
    to.copy_from(&from)
}

#[inline(always)]
pub fn pack_size(count: i64, datatype: &Datatype, _: Outline) -> Result<i64> {
    total_size(count, datatype.size())
}

pub fn pack_external(
    representation: &str,
    data: Address,
    count: i64,
    datatype: &Datatype,
    packed: Address,
    packed_size: i64,
    position: &mut i64,
) -> Result<()> {
    let _entered = WorkerRef::FIRST.enter();
    let (len, data) =
        (pack_external_size(representation, count, datatype)?, datatype.buffer(data, count)?);
    advance(packed, packed_size, position, len as usize, |packed| {
        let (data, packed) = (Staged::new(data, Form::Typed)?, Staged::new(packed, Form::Packed)?);
        data.fill()?;
        datatype.external32_convertor(&data.buffer())?.pack_into(bytes_of(&packed));
        packed.finish(usize::MAX)
    })
}

pub fn unpack_external(
    representation: &str,
    packed: Address,
    packed_size: i64,
    position: &mut i64,
    data: Address,
    count: i64,
    datatype: &Datatype,
) -> Result<()> {
    let _entered = WorkerRef::FIRST.enter();
    let (len, data) =
        (pack_external_size(representation, count, datatype)?, datatype.buffer(data, count)?);
    advance(packed, packed_size, position, len as usize, |packed| {
        let (data, packed) = (Staged::new(data, Form::Typed)?, Staged::new(packed, Form::Packed)?);
        packed.fill()?;
        datatype.external32_convertor(&data.buffer())?.unpack_from(bytes_of(&packed));
        data.finish(usize::MAX)
    })
}

pub fn pack_external_size(representation: &str, count: i64, datatype: &Datatype) -> Result<i64> {
    if representation != "external32" {
        fail!(
            UNSUPPORTED_DATAREP,
            "the data representation is {representation:?}, but must be \"external32\""
        );
    }
    total_size(count, datatype.external32_size())
}

fn bytes_of<'a>(packed: &'a Staged<'_>) -> SpanMut<'a> {
    packed.buffer().contiguous().expect("bytes are contiguous")
}

#[inline(always)]
fn total_size(count: i64, size: i64) -> Result<i64> {
    #[cold]
    fn bad_count(count: i64, size: i64) -> Error {
        match count {
            ..0 => error!(COUNT, "count is {count}, but must not be negative"),
            _ => error!(COUNT, "{count} elements of {size} bytes take more than 2^63 bytes"),
        }
    }
    count.checked_mul(size).filter(|_| count >= 0).ok_or_else(|| bad_count(count, size))
}

/// Runs `work` on the `len` bytes at `position` in the user's packed buffer, and moves past
/// them.
#[inline(always)]
fn advance(
    packed: Address,
    size: i64,
    position: &mut i64,
    len: usize,
    work: impl FnOnce(BufferMut<'_>) -> Result<()>,
) -> Result<()> {
    let start = *position;
    if !fits(size, start, len) {
        return Err(does_not_fit(size, start, len));
    }
    if len > 0 {
        work(bytes_at(packed, start as usize, len)?)?;
    }
    *position += len as i64;
    Ok(())
}

#[inline(always)]
fn fits(size: i64, position: i64, len: usize) -> bool {
    (0..=size).contains(&position) && len <= (size - position) as usize
}

#[cold]
#[inline(never)]
fn does_not_fit(size: i64, position: i64, len: usize) -> Error {
    if size < 0 {
        return error!(ARG, "the size of the packed buffer is {size}, but must not be negative");
    }
    if !(0..=size).contains(&position) {
        return error!(ARG, "position is {position}, but the packed buffer has {size} bytes");
    }
    let left = size - position;
    error!(
        TRUNCATE,
        "the data takes {len} bytes, but the packed buffer has {left} after position {position}"
    )
}
