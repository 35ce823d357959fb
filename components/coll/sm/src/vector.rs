//! The collectives whose blocks differ in size, which no rank need know for all the others.
//!
//! They take one round, in which each block goes behind its size. If any block is too long for
//! that, its sender tells everybody, and all leave the call to the modules below.

use tessera_sdk::coll::Call;
use tessera_sdk::{Buffer, Result, SpanMut, error};

use crate::board::Board;
use crate::packed::Packed;
use crate::signature::Signature;

const SIZE_ROOM: usize = size_of::<usize>();
const TOO_LONG: usize = usize::MAX;

/// Each rank writes its block, and reads all others.
pub async fn allgatherv(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, room) = (call.send.whole(), board.region_capacity());
    let round = board.begin(room).await;
    let fits = send.size() <= room - SIZE_ROOM;
    put(board, fits.then_some(send), round.region(board.rank(), room))?;
    let from = |peer| round.region(peer, room);
    let all_posted =
        round.exchange(Signature::of(call, 0), |peer| expected(call, peer, from(peer)));
    collect(board, call, fits.then_some(send), all_posted, from).await
}

/// Each rank writes a block for each other, and reads as many.
pub async fn alltoallv(board: &Board, call: &Call<'_>) -> Result<()> {
    let (rank, room) = (board.rank(), board.cell_capacity());
    let round = board.begin(room).await;
    let fits = board.peers().all(|peer| call.send.block(peer).size() <= room - SIZE_ROOM);
    for peer in board.peers() {
        put(board, fits.then(|| call.send.block(peer)), round.cell(rank, peer, room))?;
    }
    let from = |peer| round.cell(peer, rank, room);
    let all_posted =
        round.exchange(Signature::of(call, 0), |peer| expected(call, peer, from(peer)));
    collect(board, call, fits.then(|| call.send.block(rank)), all_posted, from).await
}

#[inline(always)]
fn put(board: &Board, block: Option<Buffer<'_>>, place: SpanMut<'_>) -> Result<()> {
    place.write(&block.map_or(TOO_LONG, |block| block.size()).to_ne_bytes());
    if let Some(block) = block {
        Packed::new(block)?.put(0..block.size(), data(place), &board.courier);
    }
    Ok(())
}

/// Takes every rank's block. This rank's `own` is missing if it has said that some are too long.
#[inline(always)]
async fn collect<'a>(
    board: &Board,
    call: &Call<'_>,
    own: Option<Buffer<'_>>,
    all_posted: impl Future<Output = Result<()>>,
    from: impl Fn(usize) -> SpanMut<'a>,
) -> Result<()> {
    let mut outcome = match own {
        Some(own) if !call.is_in_place => call.receive.block(board.rank()).copy_from(&own),
        _ => Ok(()),
    };
    all_posted.await?;
    if own.is_none() || board.peers().any(|peer| size(from(peer)) == TOO_LONG) {
        return call.phase(*call).await;
    }
    for peer in board.peers() {
        let (block, sent) = (call.receive.block(peer), size(from(peer)));
        let room = block.size();
        Packed::new(block)?.get(0..sent.min(room), data(from(peer)), &board.fetcher);
        if sent > room {
            outcome = Err(error!(TRUNCATE, "rank {peer} sent {sent} bytes, but only {room} fit"));
        }
    }
    outcome
}

/// The part of its place that a rank's block should fill.
#[inline(always)]
fn expected<'a>(call: &Call<'_>, peer: usize, place: SpanMut<'a>) -> SpanMut<'a> {
    place.slice(0..place.len().min(SIZE_ROOM + call.receive.block(peer).size()))
}

#[inline(always)]
fn size(place: SpanMut<'_>) -> usize {
    let mut bytes = [0; SIZE_ROOM];
    place.read(&mut bytes);
    usize::from_ne_bytes(bytes)
}

#[inline(always)]
fn data(place: SpanMut<'_>) -> SpanMut<'_> {
    place.slice(SIZE_ROOM..place.len())
}
