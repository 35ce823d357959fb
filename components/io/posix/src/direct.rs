//! A transfer that one rank makes alone.

use std::ops::Range;

use tessera_sdk::Result;
use tessera_sdk::io::{Direction, Stripe, Transfer};

use crate::cursor::Cursor;
use crate::file::PosixFile;
use crate::memory::Memory;
use crate::sieve;

tessera_sdk::parameter! {
    /// How much of a buffer with gaps is packed for one read or write.
    static STAGING_SIZE: Size = 4 << 20, level 5, range 1..=1 << 30;
}

pub async fn transfer(file: &PosixFile, transfer: Transfer<'_>) -> Result<usize> {
    let stripes = transfer.stripes();
    if stripes.is_empty() {
        return Ok(0);
    }
    let work = || {
        file.reconcile()?;
        let moved = move_pieces(file, transfer)?;
        if transfer.direction() == Direction::WRITE {
            file.reconcile()?;
        }
        Ok(moved)
    };
    if !file.is_atomic.get() {
        return work();
    }
    let _turn = file.atomic_transfers.turn(file.host).await;
    if let Some(turns) = &file.turns {
        return turns.take(work).await;
    }
    let start = stripes.iter().map(|stripe| stripe.offset).fold(u64::MAX, u64::min);
    let end = stripes.iter().map(Stripe::end).fold(0, u64::max);
    let (descriptor, direction) = (&*file.descriptor()?, transfer.direction());
    let lock = file.host.unlocked(|| descriptor.lock(start..end, direction))?;
    let moved = work();
    file.host.unlocked(|| drop(lock));
    moved
}

fn move_pieces(file: &PosixFile, transfer: Transfer<'_>) -> Result<usize> {
    let (stripes, size) = (transfer.stripes(), transfer.buffer().size());
    let step = if transfer.buffer().contiguous().is_some() { size } else { STAGING_SIZE.get() };
    let mut memory = Memory::new(&transfer, step)?;
    let mut move_range =
        |range, stripes: &_| move_range(file, transfer.direction(), &mut memory, range, stripes);
    if size <= step {
        return move_range(0..size, stripes);
    }
    let mut cursor = Cursor::new(stripes);
    for position in (0..size).step_by(step) {
        let range = position..size.min(position + step);
        let end = move_range(range.clone(), &cursor.take(range.len() as u64))?;
        if end < range.end {
            return Ok(end);
        }
    }
    Ok(size)
}

/// Moves some of the buffer's bytes, which fill `stripes`. Gives the end of those that were moved.
fn move_range(
    file: &PosixFile,
    direction: Direction,
    memory: &mut Memory<'_>,
    range: Range<usize>,
    stripes: &[Stripe],
) -> Result<usize> {
    if direction == Direction::WRITE {
        let bytes = memory.load(range.clone());
        return file
            .call(|descriptor| sieve::write(descriptor, stripes, bytes))
            .map(|()| range.end);
    }
    let room = memory.room(range.clone());
    let end = range.start + file.call(|descriptor| sieve::read(descriptor, stripes, room))?;
    memory.store(range.start..end);
    Ok(end)
}
