//! The collectives whose blocks differ in size, which no rank need know for all the others.
//!
//! Each block has a [lane](Lane), which takes its size and one piece of it in each round. A rank's
//! first signature says how many rounds its blocks need. If more than one would not pay, all ranks
//! leave the call to the modules below.

use std::ops::Range;

use tessera_sdk::coll::{Call, Form};
use tessera_sdk::{Buffer, BufferMut, Result, Span, SpanMut, fail};

use crate::board::{Board, CACHE_LINE};
use crate::lanes::{Lane, Layout, sent};
use crate::packed::{Packed, even_piece};
use crate::plan::Plan;
use crate::round::{Round, Usage};
use crate::signature::Signature;

const SIZE_ROOM: usize = size_of::<usize>();
/// A longer block starts on a cache line of its own.
const SHORT_BLOCK: usize = 1 << 10;
/// With smaller places, as many ranks have, a few long blocks would take many rounds of all. A rank
/// then asks for more rounds only if it fills one in [`LEAST_FILLING`] of its places.
const LEAST_ROOM_FOR_PIECES: usize = 8 << 10;
const LEAST_FILLING: usize = 4;
const TOO_MANY_ROUNDS: usize = u32::MAX as usize;

/// Each rank writes the blocks that it sends, and reads those that it receives.
pub async fn exchange(board: &Board, call: &Call<'_>) -> Result<()> {
    if board.last_rounds.get() == TOO_MANY_ROUNDS && call.communicator.is_private() {
        return call.phase(*call).await;
    }
    let layout = Layout::of(board, call);
    let (mut rounds, mut step, mut outcome) = (0, 0, Ok(()));
    while step == 0 || step < rounds {
        let round = board.begin(layout.room).await;
        if step == 0 {
            rounds = own_rounds(board, call, layout, round);
        }
        for lane in layout.outgoing.iter().filter(|_| rounds < TOO_MANY_ROUNDS) {
            outcome =
                outcome.and(put(board, sent(call, lane.block), lane.place().during(round), step));
        }
        let expected =
            |peer: usize| layout.incoming[peer].iter().map(move |lane| expected(call, lane, round));
        let all_posted = round.exchange_sizes(Signature::of(call, rounds), expected);
        if step == 0 && rounds < TOO_MANY_ROUNDS && !call.is_in_place {
            for &(from, to) in &layout.own {
                outcome = outcome.and(call.receive.block(to).copy_from(&sent(call, from)));
            }
        }
        rounds = all_posted.await?;
        board.last_rounds.set(rounds);
        if rounds == TOO_MANY_ROUNDS {
            return call.phase(*call).await;
        }
        for peer in board.peers() {
            for lane in &layout.incoming[peer] {
                let (block, place) = (call.receive.block(lane.block), lane.place().during(round));
                outcome = outcome.and(get(board, block, place, step, peer));
            }
        }
        step += 1;
    }
    outcome
}

/// The same, if its last start took one round and filled every block.
pub fn plan<'a>(board: &'a Board, call: &Call<'a>) -> Option<Plan<'a>> {
    let layout = Layout::of(board, call);
    let last = Round::current(board, Usage::of(layout.room)).before_swap();
    let mut plan =
        (board.last_rounds.get() == 1).then(|| Plan::new(board, call, 1, layout.room))?;
    let data = |lane: &'a Lane, size| {
        move |round| lane.place().during(round).slice(offset(size)..offset(size) + size)
    };
    for lane in &layout.outgoing {
        let block = sent(call, lane.block);
        plan.write_word(block.size(), |round| lane.place().during(round));
        plan.write(block, data(lane, block.size()))?;
    }
    for &(from, to) in &layout.own {
        plan.copy_own(sent(call, from), call.receive.block(to));
    }
    for peer in board.peers() {
        plan.wait_for(peer, |_| Span::EMPTY);
        for lane in &layout.incoming[peer] {
            let block = call.receive.block(lane.block);
            let place = Some(lane.place().during(last)).filter(|place| !place.is_empty())?;
            (size_in(place) == block.size()).then_some(())?;
            plan.read(peer, block, data(lane, block.size()))?;
        }
    }
    Some(plan)
}

#[inline(always)]
fn own_rounds(board: &Board, call: &Call<'_>, layout: &Layout, round: Round<'_>) -> usize {
    let needs = |lane: &Lane| rounds_for(sent(call, lane.block).size(), lane.place().during(round));
    let rounds = layout.outgoing.iter().map(needs).fold(1, usize::max);
    let is_dense = || {
        let pieces: usize = layout.outgoing.iter().map(needs).sum();
        pieces * LEAST_FILLING >= rounds * layout.outgoing.len()
    };
    // A message can be read while its sender computes, if the reader has a core.
    let may_go_on = || {
        (call.form == Form::BLOCKING || board.is_crowded())
            && (layout.room >= LEAST_ROOM_FOR_PIECES || is_dense())
    };
    if rounds == 1 || may_go_on() { rounds } else { TOO_MANY_ROUNDS }
}

/// The part of its place that a block should fill.
#[inline(always)]
fn expected<'a>(call: &Call<'_>, lane: &'a Lane, round: Round<'_>) -> SpanMut<'a> {
    let (place, size) = (lane.place().during(round), call.receive.block(lane.block).size());
    // Even a short one does not come with the notice.
    place.slice(0..place.len().min(CACHE_LINE.max(offset(size) + size)))
}

#[inline(always)]
fn size_in(place: SpanMut<'_>) -> usize {
    let mut header = [0; SIZE_ROOM];
    // There is no place only if two ranks disagree about their edges.
    if !place.is_empty() {
        place.read(&mut header);
    }
    usize::from_ne_bytes(header)
}

/// Where in its place a block of `size` bytes starts.
#[inline(always)]
fn offset(size: usize) -> usize {
    if size <= SHORT_BLOCK { SIZE_ROOM } else { CACHE_LINE }
}

#[inline(always)]
fn rounds_for(size: usize, place: SpanMut<'_>) -> usize {
    match place.len().checked_sub(offset(size)) {
        Some(room) if size <= room => 1,
        Some(room @ 1..) => size.div_ceil(room).min(TOO_MANY_ROUNDS),
        _ => TOO_MANY_ROUNDS,
    }
}

/// The bytes of a block of `size` that go in one `step`, and their part of its place.
#[inline(always)]
fn piece(size: usize, place: SpanMut<'_>, step: usize) -> (Range<usize>, SpanMut<'_>) {
    let room = place.slice(offset(size).min(place.len())..place.len());
    let each = if room.is_empty() { 0 } else { even_piece(size, room.len()) };
    (size.min(step * each)..size.min((step + 1) * each), room)
}

#[inline(always)]
fn put(board: &Board, block: Buffer<'_>, place: SpanMut<'_>, step: usize) -> Result<()> {
    place.write(&block.size().to_ne_bytes());
    let (bytes, room) = piece(block.size(), place, step);
    if !bytes.is_empty() {
        Packed::new(block)?.put(bytes, room, &board.courier);
    }
    Ok(())
}

#[inline(always)]
fn get(
    board: &Board,
    block: BufferMut<'_>,
    place: SpanMut<'_>,
    step: usize,
    peer: usize,
) -> Result<()> {
    let (sent, fitting) = (size_in(place), block.size());
    let (bytes, room) = piece(sent, place, step);
    if bytes.start < bytes.end.min(fitting) {
        Packed::new(block)?.get(bytes.start..bytes.end.min(fitting), room, &board.fetcher);
    }
    if sent > fitting {
        fail!(TRUNCATE, "rank {peer} sent {sent} bytes, but only {fitting} fit");
    }
    Ok(())
}
