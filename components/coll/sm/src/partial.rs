//! The reductions of which each rank gets another part. Costs are for `p` ranks and `n` bytes.

use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::{Result, Span};

use crate::board::Board;
use crate::packed::{Packed, even_piece, pieces};
use crate::pipe;
use crate::plan::{Operand, Plan};
use crate::reducer::Reducer;
use crate::reduction::{Slices, bytes, slicing_pays};
use crate::round::{Place, Round};
use crate::signature::Signature;

/// Each rank writes the others' blocks, and reads their parts of its own.
pub async fn reduce_scatter(board: &Board, call: &Call<'_>) -> Result<()> {
    let (rank, ranks, element) = (board.rank(), board.size(), call.send.whole().element_size());
    if !(1..=board.cell_capacity()).contains(&element) {
        return call.phase(*call).await;
    }
    let longest = (0..ranks).map(|owner| call.send.block(owner).count()).max().unwrap_or(0);
    let each = even_piece(longest, board.cell_capacity() / element);
    let (signature, room) = (Signature::of(call, longest * element), each * element);
    let (own, reducer) = (call.send.block(rank), Reducer::new(call, each)?);
    for piece in pieces(longest, each) {
        let within = |count: usize| piece.start.min(count)..piece.end.min(count);
        let round = board.begin(room * ranks).await;
        // In place, a piece of the result overwrites only elements of this piece or of earlier ones.
        for peer in board.peers().chain(call.is_in_place.then_some(rank)) {
            let (block, cell) = (call.send.block(peer), round.cell(rank, peer, room));
            Packed::new(block)?.put(bytes(&within(block.count()), element), cell, &board.courier);
        }
        round.exchange(signature, |peer| round.cell(peer, rank, room)).await?;
        let part = within(own.count());
        let operand = |from| match from == rank && !call.is_in_place {
            true => own.elements(part.clone()),
            false => reducer.view(round.cell(from, rank, room), part.len()).read_only(),
        };
        reducer.fold(ranks, operand, call.receive.whole().elements(part.clone()))?;
    }
    Ok(())
}

pub fn plan_reduce_scatter<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let (rank, ranks, own) = (board.rank(), board.size(), call.send.block(board.rank()));
    let room = (0..ranks).map(|owner| call.send.block(owner).size()).max()?;
    (!call.is_in_place && (1..=board.cell_capacity()).contains(&room)).then_some(())?;
    let mut plan = Plan::new(board, call, room, room * ranks);
    for peer in board.peers() {
        plan.write(call.send.block(peer), |round| round.cell(rank, peer, room))?;
        plan.wait_for(peer, |round| round.cell(peer, rank, room));
    }
    let operand = |from| match from == rank {
        true => Operand::Own(own),
        false => Operand::Shared(Place::of(board, |round| round.cell(from, rank, room))),
    };
    let result = call.receive.whole().elements(0..own.count());
    plan.fold(Reducer::new(call, own.count()).ok()?, (0..ranks).map(operand).collect(), result);
    Some(plan)
}

/// Each rank writes `n` bytes, and rank `r` reads `r n`, in one round. That suits only short data.
pub async fn scan(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, rank, size) = (call.send.whole(), board.rank(), call.send.whole().size());
    let signature = Signature::of(call, size);
    if pipe::pays(board, call) {
        return Box::pin(pipe::reduce(board, call, 1)).await;
    }
    if is_too_long_to_scan(board, size) {
        if board.size() > 2 && 2 * send.element_size() <= board.cell_capacity() {
            return Box::pin(scan_in_slices(board, call)).await;
        }
        board.begin(0).await.exchange(signature, |_| Span::EMPTY).await?;
        return call.phase(*call).await;
    }
    let (source, reducer) = (Packed::new(send)?, Reducer::new(call, send.count())?);
    let round = board.begin(size).await;
    if rank + 1 < board.size() {
        source.put(0..size, round.region(rank, size), &board.courier);
    }
    let needed = |peer| if peer < rank { round.region(peer, size) } else { Span::EMPTY };
    round.exchange(signature, needed).await?;
    let operand = |from| match from == rank {
        true => send,
        false => reducer.view(round.region(from, size), send.count()).read_only(),
    };
    match rank + usize::from(call.kind == Kind::SCAN) {
        0 => Ok(()),
        1 if rank == 0 && call.is_in_place => Ok(()),
        1 => call.receive.whole().copy_from(&operand(0)),
        operands => reducer.fold(operands, operand, call.receive.whole()),
    }
}

/// Each rank writes and reads `2 n`, in the rounds of a reduction in slices. A cell holds a slice of
/// one rank's operand, and after it a slice of the other's result for the piece before.
async fn scan_in_slices(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, rank, ranks) = (call.send.whole(), board.rank(), board.size());
    let (slices, element) =
        (Slices::new(board, send, board.cell_capacity() / 2), send.element_size());
    let (room, shift) = (slices.each * element, usize::from(call.kind == Kind::EXSCAN));
    let (source, signature) = (Packed::new(send)?, Signature::of(call, send.size()));
    let target = (rank > 0).then(|| Packed::new(call.receive.whole())).transpose()?;
    let reducer = Reducer::new(call, slices.each)?;

    let mut previous: Option<Round<'_>> = None;
    for piece in 0..=slices.pieces {
        let round = board.begin(2 * room * ranks).await;
        let result = |from, to| round.cell(from, to, 2 * room).slice(room..2 * room);
        if let Some(previous) = previous {
            let own = slices.get(piece - 1, rank);
            let operand = |from| match from == rank {
                true => send.elements(own.clone()),
                false => reducer.view(previous.cell(from, rank, 2 * room), own.len()).read_only(),
            };
            let prefix_for = |to| reducer.view(result(rank, to), own.len());
            let mut prefix = operand(0);
            if shift == 1 {
                prefix_for(1).copy_from(&prefix)?;
            }
            for from in 1..ranks - shift {
                let (operands, next) = ([prefix, operand(from)], prefix_for(from + shift));
                reducer.fold(2, |index| operands[index], next)?;
                prefix = next.read_only();
            }
        }
        for peer in board.peers().filter(|_| rank + shift < ranks) {
            let cell = round.cell(rank, peer, 2 * room);
            source.put(bytes(&slices.get(piece, peer), element), cell, &board.courier);
        }
        round.exchange(signature, |_| Span::EMPTY).await?;
        if let (Some(target), Some(_)) = (&target, previous) {
            for owner in 0..ranks {
                let slice = bytes(&slices.get(piece - 1, owner), element);
                target.get(slice, result(owner, rank), &board.fetcher);
            }
        }
        previous = Some(round);
    }
    let keeps_own = rank == 0 && shift == 0 && !call.is_in_place;
    if keeps_own { call.receive.whole().copy_from(&send) } else { Ok(()) }
}

pub fn plan_scan<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let (send, rank, size) = (call.send.whole(), board.rank(), call.send.whole().size());
    let is_one_round = !is_too_long_to_scan(board, size) && !pipe::pays(board, call);
    let mut plan = is_one_round.then(|| Plan::new(board, call, size, size))?;
    if rank + 1 < board.size() {
        plan.write(send, |round| round.region(rank, size))?;
    }
    for peer in board.peers() {
        plan.wait_for(
            peer,
            |round| if peer < rank { round.region(peer, size) } else { Span::EMPTY },
        );
    }
    let earlier =
        (0..rank).map(|from| Operand::Shared(Place::of(board, |round| round.region(from, size))));
    let is_included = call.kind == Kind::SCAN && !(rank == 0 && call.is_in_place);
    let operands = Vec::from_iter(earlier.chain(is_included.then_some(Operand::Own(send))));
    if !operands.is_empty() {
        plan.fold(Reducer::new(call, send.count()).ok()?, operands, call.receive.whole());
    }
    Some(plan)
}

#[inline(always)]
fn is_too_long_to_scan(board: &Board, size: usize) -> bool {
    size > board.region_capacity() || slicing_pays(board, size)
}
