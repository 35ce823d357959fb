//! Gathers and scatters of short blocks, in one round. Only the side that reads waits.

use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::{Result, SpanMut};

use crate::board::Board;
use crate::packed::Packed;
use crate::plan::Plan;
use crate::round::Round;
use crate::signature::Signature;

/// Longer blocks go as messages, which a tree combines or one copy moves. The smallest board has a
/// cell of this size for each rank.
const LONGEST_BLOCK: usize = 1 << 10;

/// Whether the blocks of a gather or a scatter are short enough.
#[inline(always)]
pub fn takes(call: &Call<'_>) -> bool {
    let block = match call.kind {
        Kind::GATHER => call.send.whole().size(),
        _ if call.communicator.rank() == call.root.rank() => call.send.block(0).size(),
        _ => call.receive.whole().size(),
    };
    block <= LONGEST_BLOCK
}

/// Each rank but the root writes `n` bytes, and the root reads them all.
pub async fn gather(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, rank) = (call.send.whole(), board.rank());
    let (size, signature) = (send.size(), Signature::of(call, send.size()));
    let round = board.begin(size).await;
    if rank != call.root.rank() {
        let packed =
            Packed::new(send).map(|it| it.put(0..size, round.region(rank, size), &board.courier));
        round.post(signature);
        return packed;
    }
    round.post(signature);
    let own = if call.is_in_place { Ok(()) } else { call.receive.block(rank).copy_from(&send) };
    round.wait_for_all(signature, |peer| round.region(peer, size)).await?;
    let (target, spacing) = (Packed::new(call.receive.whole())?, call.receive.block(0).size());
    for peer in board.peers() {
        target.get(
            peer * spacing..peer * spacing + size.min(spacing),
            round.region(peer, size),
            &board.fetcher,
        );
    }
    own
}

pub fn plan_gather<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let (send, rank, size) = (call.send.whole(), board.rank(), call.send.whole().size());
    let mut plan = Plan::new(board, call, size, size);
    if rank != call.root.rank() {
        return plan.write(send, |round| round.region(rank, size)).map(|()| plan);
    }
    plan.copy_own(send, call.receive.block(rank));
    for peer in board.peers() {
        plan.read(peer, call.receive.block(peer), |round| round.region(peer, size))?;
    }
    Some(plan)
}

/// The root writes `(p - 1) n` bytes, and each other rank reads `n`.
pub async fn scatter(board: &Board, call: &Call<'_>) -> Result<()> {
    let (receive, rank, root) = (call.receive.whole(), board.rank(), call.root.rank());
    if rank == root {
        let (all, own) = (call.send.whole(), call.send.block(rank));
        let (before, after) = (0..root * own.size(), (root + 1) * own.size()..all.size());
        let len = before.len() + after.len();
        let round = board.begin(len).await;
        let place = round.only_region(root, len);
        let packed = Packed::new(all).map(|all| {
            all.put(after, place.slice(before.end..len), &board.courier);
            all.put(before, place, &board.courier);
        });
        round.post(Signature::of(call, own.size()));
        return packed.and(if call.is_in_place { Ok(()) } else { receive.copy_from(&own) });
    }
    let (size, signature) = (receive.size(), Signature::of(call, receive.size()));
    let round = board.begin(0).await;
    round.post(signature);
    let block = scattered_block(board, round, root, rank, size);
    match round.wait_for(root, block).await {
        sent if sent == signature => {
            Packed::new(receive).map(|it| it.get(0..size, block, &board.fetcher))
        }
        sent => Err(signature.mismatch(sent, root)),
    }
}

pub fn plan_scatter<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let (receive, rank, root) = (call.receive.whole(), board.rank(), call.root.rank());
    if rank == root {
        let size = call.send.block(rank).size();
        let mut plan = Plan::new(board, call, size, size * (board.size() - 1));
        plan.copy_own(call.send.block(rank), receive);
        for peer in board.peers() {
            plan.write(call.send.block(peer), |round| {
                scattered_block(board, round, root, peer, size)
            })?;
        }
        return Some(plan);
    }
    let (size, mut plan) = (receive.size(), Plan::new(board, call, receive.size(), 0));
    plan.read(root, receive, |round| scattered_block(board, round, root, rank, size))?;
    Some(plan)
}

/// Where a root writes the block of another `rank`.
#[inline(always)]
fn scattered_block<'a>(
    board: &Board,
    round: Round<'a>,
    root: usize,
    rank: usize,
    size: usize,
) -> SpanMut<'a> {
    let start = (rank - usize::from(rank > root)) * size;
    round.only_region(root, size * (board.size() - 1)).slice(start..start + size)
}
