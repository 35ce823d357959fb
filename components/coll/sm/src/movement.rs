//! The collectives that only move data. Costs are for `p` ranks and blocks of `n` bytes.

use std::ops::Range;

use tessera_sdk::coll::Call;
use tessera_sdk::{Result, Span};

use crate::board::Board;
use crate::packed::{Packed, even_piece, pieces};
use crate::plan::Plan;
use crate::signature::Signature;

tessera_sdk::parameter! {
    /// A broadcast of more than this goes in two pieces at least, so that its two copies overlap. So does
    /// a reduce or a scan of two ranks. All ranks need the same value.
    // 16 KiB go a quarter faster in two pieces than in one or four.
    static BCAST_SPLIT_SIZE: Size = 4 << 10, level 6;
    /// The longest piece of a broadcast, unless ranks outnumber cores. All ranks need the same value.
    // Readers wait for the first piece. 256 KiB go a seventh faster than with 128 KiB.
    static BCAST_PIECE_SIZE: Size = 32 << 10, level 6, range 1 << 10..=64 << 20;
    /// A longer broadcast between two ranks goes as a message, which may be copied only once. All ranks
    /// need the same value.
    // 1 MiB gains a quarter between cores that share a cache, and loses a tenth between dies.
    static PAIR_BCAST_LIMIT: Size = 128 << 10, level 6;
}

tessera_sdk::metric! {
    /// Other ranks' flags that this process has watched in barriers of more than two ranks.
    static BARRIER_FLAGS: Counter;
}

/// Each rank writes one line and reads `p - 1`, or in a tree writes two and reads 23 at most.
#[inline(always)]
pub async fn barrier(board: &Board, call: &Call<'_>) -> Result<()> {
    let signature = Signature::of(call, 0);
    let round = board.begin(0).await;
    if let Some(tree) = &board.tree {
        BARRIER_FLAGS.add((tree.children.len() + 2 * usize::from(tree.parent.is_some())) as u64);
        return Box::pin(round.pass_through(tree, signature)).await;
    }
    if board.size() > 2 {
        BARRIER_FLAGS.add(board.size() as u64 - 1);
    }
    round.exchange(signature, |_| Span::EMPTY).await
}

pub fn plan_barrier<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let mut plan = (board.size() == 2).then(|| Plan::new(board, call, 0, 0))?;
    board.peers().for_each(|peer| plan.wait_for(peer, |_| Span::EMPTY));
    Some(plan)
}

/// The root writes `n` bytes, and each other rank reads them one piece behind it.
#[inline(always)]
pub async fn bcast(board: &Board, call: &Call<'_>) -> Result<()> {
    let (buffer, root) = (call.receive.whole(), call.root.rank());
    let (data, size) = (Packed::new(buffer)?, buffer.size());
    let signature = Signature::of(call, size);
    if board.rank() == root {
        if goes_as_message(board, size) {
            board.begin(0).await.post(signature);
            return call.phase(*call).await;
        }
        let each = bcast_piece(board, size);
        for piece in pieces(size, each) {
            let round = board.begin(each).await;
            data.put(piece, round.only_region(root, each), &board.courier);
            round.post(signature);
        }
        return Ok(());
    }
    // The root's size rules, so that a rank that expects another size still keeps in step.
    let mut start = 0;
    loop {
        let round = board.begin(0).await;
        round.post(signature);
        let sent = round.wait_for(root, round.only_region(root, bcast_piece(board, size))).await;
        if !sent.has_kind_and_root_of(signature) {
            return Err(signature.mismatch(sent, root));
        }
        if goes_as_message(board, sent.size()) {
            return call.phase(*call).await;
        }
        let each = bcast_piece(board, sent.size());
        let end = sent.size().min(start + each);
        data.get(start.min(size)..end.min(size), round.only_region(root, each), &board.fetcher);
        if board.size() == 2 && each > BCAST_SPLIT_SIZE.get() && data.is_put_sooner_if_soiled(each)
        {
            round.only_region(root, each).soil();
        }
        if end == sent.size() {
            return if sent == signature { Ok(()) } else { Err(signature.mismatch(sent, root)) };
        }
        start = end;
        board.note_progress();
    }
}

pub fn plan_bcast<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let (buffer, root) = (call.receive.whole(), call.root.rank());
    let (size, is_root) = (buffer.size(), board.rank() == root);
    (size == bcast_piece(board, size) && !goes_as_message(board, size)).then_some(())?;
    let mut plan = Plan::new(board, call, size, if is_root { size } else { 0 });
    match is_root {
        true => plan.write(*buffer, |round| round.only_region(root, size))?,
        false => plan.read(root, buffer, |round| round.only_region(root, size))?,
    }
    Some(plan)
}

#[inline(always)]
fn goes_as_message(board: &Board, size: usize) -> bool {
    size > PAIR_BCAST_LIMIT.get() && board.size() == 2
}

#[inline(always)]
pub fn is_bcast_split(board: &Board, size: usize) -> bool {
    size > BCAST_SPLIT_SIZE.get() && !board.is_crowded()
}

#[inline(always)]
pub fn bcast_piece(board: &Board, size: usize) -> usize {
    board.region_capacity().min(if is_bcast_split(board, size) {
        size.div_ceil(2).min(BCAST_PIECE_SIZE.get())
    } else {
        size
    })
}

/// Each rank writes `n` bytes, and reads `(p - 1) n`.
#[inline(always)]
pub async fn allgather(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, own) = (call.send.whole(), call.receive.block(board.rank()));
    let (size, spacing) = (send.size(), own.size());
    let (source, target) = (Packed::new(send)?, Packed::new(call.receive.whole())?);
    let (signature, each) = (Signature::of(call, size), even_piece(size, board.region_capacity()));
    let mut copied = Ok(());
    for piece in pieces(size, each) {
        let round = board.begin(each).await;
        source.put(piece.clone(), round.region(board.rank(), each), &board.courier);
        let all_posted = round.exchange(signature, |peer| round.region(peer, each));
        if piece.start == 0 && !call.is_in_place {
            copied = own.copy_from(&send);
        }
        all_posted.await?;
        for peer in board.peers() {
            target.get(within(&piece, peer, spacing), round.region(peer, each), &board.fetcher);
        }
    }
    copied
}

pub fn plan_allgather<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let (send, rank, size) = (call.send.whole(), board.rank(), call.send.whole().size());
    let mut plan = (size <= board.region_capacity()).then(|| Plan::new(board, call, size, size))?;
    plan.write(send, |round| round.region(rank, size))?;
    plan.copy_own(send, call.receive.block(rank));
    for peer in board.peers() {
        plan.read(peer, call.receive.block(peer), |round| round.region(peer, size))?;
    }
    Some(plan)
}

/// Each rank writes `(p - 1) n` bytes, and reads as many.
#[inline(always)]
pub async fn alltoall(board: &Board, call: &Call<'_>) -> Result<()> {
    let rank = board.rank();
    let (own_send, own_receive) = (call.send.block(rank), call.receive.block(rank));
    let (size, spacing) = (own_send.size(), own_receive.size());
    let (source, target) = (Packed::new(call.send.whole())?, Packed::new(call.receive.whole())?);
    let (signature, each) = (Signature::of(call, size), even_piece(size, board.cell_capacity()));
    let mut copied = Ok(());
    for piece in pieces(size, each) {
        let round = board.begin(each * board.size()).await;
        for peer in board.peers() {
            source.put(within(&piece, peer, size), round.cell(rank, peer, each), &board.courier);
        }
        let all_posted = round.exchange(signature, |peer| round.cell(peer, rank, each));
        if piece.start == 0 && !call.is_in_place {
            copied = own_receive.copy_from(&own_send);
        }
        all_posted.await?;
        for peer in board.peers() {
            target.get(within(&piece, peer, spacing), round.cell(peer, rank, each), &board.fetcher);
        }
    }
    copied
}

pub fn plan_alltoall<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let (rank, size) = (board.rank(), call.send.block(board.rank()).size());
    let mut plan = (size <= board.cell_capacity())
        .then(|| Plan::new(board, call, size, size * board.size()))?;
    plan.copy_own(call.send.block(rank), call.receive.block(rank));
    for peer in board.peers() {
        plan.write(call.send.block(peer), |round| round.cell(rank, peer, size))?;
        plan.read(peer, call.receive.block(peer), |round| round.cell(peer, rank, size))?;
    }
    Some(plan)
}

/// A piece of one of the blocks of `size` bytes, as far as it fits.
#[inline(always)]
fn within(piece: &Range<usize>, block: usize, size: usize) -> Range<usize> {
    block * size + piece.start.min(size)..block * size + piece.end.min(size)
}
