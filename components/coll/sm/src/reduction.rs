//! Reduce and allreduce. All algorithms group the operands alike, so an element's result depends
//! on neither the count nor the root. Costs are for `p` ranks and `n` bytes.

use std::ops::Range;

use tessera_coll_algorithms::{Reduction, Team, allreduce, reduce};
use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::{Buffer, BufferMut, OperationKind, Primitive, ReadOnly, Result, Span, Task};

use crate::board::Board;
use crate::packed::{Packed, even_piece, pieces};
use crate::pipe;
use crate::plan::{Operand, Plan, swapping};
use crate::protocol::NOTICE_ROOM;
use crate::reducer::Reducer;
use crate::round::{Place, Round, Usage};
use crate::signature::Signature;

tessera_sdk::parameter! {
    /// The ranks of a reduction take a slice each, at the price of one more round, if that saves
    /// a rank from reading more than this.
    static SLICING_THRESHOLD: Size = 8 << 10, level 5;
    /// A longer reduction by a user's function is always cut into slices.
    // Two ranks gain a seventh at 256 KiB.
    static USERS_SLICING_THRESHOLD: Size = 32 << 10, level 5;
    /// The slicing threshold when ranks outnumber cores, which makes a round cost more.
    // On 8 ranks slices win above 16 KiB, where they save this much reading.
    static CROWDED_SLICING_THRESHOLD: Size = 96 << 10, level 5;
}

/// Whether another way of grouping the operands could give other bits.
pub fn depends_on_grouping(call: &Call<'_>) -> bool {
    let (Some(operation), Some(datatype)) = (call.operation, call.send.whole().datatype()) else {
        return false;
    };
    let rounds =
        (Primitive::F16..=Primitive::COMPLEX_LONG_DOUBLE).contains(&datatype.layout.primitive);
    call.communicator.size() > 2
        && match operation.kind() {
            OperationKind::SUM | OperationKind::PROD => rounds,
            kind => kind == OperationKind::USER,
        }
}

/// Whether [`by_messages`] is about as quick as the modules below, which may group otherwise.
pub fn suits_messages(call: &Call<'_>) -> bool {
    const MOST_RANKS: usize = 16;
    const MOST_BYTES: usize = 1 << 10;
    matches!(call.kind, Kind::REDUCE | Kind::ALLREDUCE)
        && call.communicator.size() <= MOST_RANKS
        && call.send.whole().size() <= MOST_BYTES
        && depends_on_grouping(call)
}

/// Gives the same bits as [`reduce()`], with no board.
pub async fn by_messages(call: &Call<'_>) -> Result<()> {
    let (team, reduction) = (Team::new(call), Reduction::of(call));
    team.outcome(match call.kind {
        Kind::ALLREDUCE => allreduce::linear(&team, reduction).await,
        _ => reduce::in_order_linear(&team, reduction, call.root.rank()).await,
    })
}

#[inline(always)]
pub async fn reduce(board: &Board, call: &Call<'_>) -> Result<()> {
    let (size, element) = (call.send.whole().size(), call.send.whole().element_size());
    if is_swapped(board, call, size) {
        by_swap(board, call).await
    } else if is_sliced(board, call, size, element) {
        Box::pin(in_slices(board, call)).await
    } else if let Some(bytes) = call.send.whole().contiguous().filter(|_| size <= NOTICE_ROOM) {
        in_notices(board, call, bytes).await
    } else if is_piped(board, call) {
        Box::pin(pipe::reduce(board, call, call.root.rank())).await
    } else if element <= board.region_capacity() {
        whole(board, call).await
    } else {
        call.phase(*call).await
    }
}

pub fn plan<'a>(board: &'a Board, call: &Call<'a>) -> Option<Task<'a>> {
    let (send, result, rank) = (call.send.whole(), call.receive.whole(), board.rank());
    if is_swapped(board, call, send.size()) {
        let (source, reducer) = (Packed::new(send).ok()?, Reducer::new(call, send.count()).ok()?);
        let offer = move || pack_word(board, &source, send.size());
        return Some(swapping(board, call, offer, move |word| {
            fold_word(rank, &reducer, send, word, result)
        }));
    }
    let (reducer, operands) = match Reducer::with_padding(call) {
        Some(padded) => padded,
        None => (Reducer::new(call, send.count()).ok()?, send),
    };
    let room = send.count() * reducer.stride();
    if room.max(send.element_size()) > board.region_capacity()
        || is_sliced(board, call, send.size(), send.element_size())
        || is_piped(board, call)
    {
        return None;
    }
    let (mut plan, is_root) = (Plan::new(board, call, send.size(), room), call.root.rank() == rank);
    if !is_root || reads_own_region(board, call) {
        plan.write(operands, |round| round.region(rank, room))?;
    }
    if is_root || call.kind == Kind::ALLREDUCE {
        board.peers().for_each(|peer| plan.wait_for(peer, |round| round.region(peer, room)));
        let operand = |from| match from == rank && !reads_own_region(board, call) {
            true => Operand::Own(send),
            false => Operand::Shared(Place::of(board, |round| round.region(from, room))),
        };
        plan.fold(reducer, (0..board.size()).map(operand).collect(), result);
    }
    Some(plan.into_task())
}

#[inline(always)]
fn is_swapped(board: &Board, call: &Call<'_>, size: usize) -> bool {
    board.size() == 2 && size <= size_of::<u64>() && call.kind == Kind::ALLREDUCE
}

#[inline(always)]
fn is_piped(board: &Board, call: &Call<'_>) -> bool {
    call.kind == Kind::REDUCE && pipe::pays(board, call)
}

#[inline(always)]
fn is_sliced(board: &Board, call: &Call<'_>, size: usize, element: usize) -> bool {
    (slicing_pays(board, size) || is_long_for_users_function(call, size))
        && element <= board.cell_capacity()
}

#[inline(always)]
pub fn slicing_pays(board: &Board, size: usize) -> bool {
    let threshold =
        if board.is_crowded() { &CROWDED_SLICING_THRESHOLD } else { &SLICING_THRESHOLD };
    size * (board.size() - 2) > threshold.get()
}

/// A user's function is slower than a copy, so even two ranks gain by sharing it out.
#[inline(always)]
fn is_long_for_users_function(call: &Call<'_>, size: usize) -> bool {
    size > USERS_SLICING_THRESHOLD.get() && call.operation().kind() == OperationKind::USER
}

/// Two ranks swap a word each. Whatever can be is done while the answer is on its way.
#[inline(always)]
async fn by_swap(board: &Board, call: &Call<'_>) -> Result<()> {
    let send = call.send.whole();
    let word = pack_word(board, &Packed::new(send)?, send.size());
    let answer = board.swap(word, Signature::of(call, send.size()));
    let reducer = Reducer::new(call, send.count())?;
    fold_word(board.rank(), &reducer, send, answer.await?, call.receive.whole())
}

#[inline(always)]
fn pack_word(board: &Board, source: &Packed<'_, ReadOnly>, size: usize) -> u64 {
    let mut word = [0; size_of::<u64>()];
    source.put(0..size, Span::of_mut(&mut word), &board.courier);
    u64::from_ne_bytes(word)
}

#[inline(always)]
fn fold_word(
    rank: usize,
    reducer: &Reducer<'_>,
    own: Buffer<'_>,
    mut word: u64,
    result: BufferMut<'_>,
) -> Result<()> {
    let packed = Span::of_mut(bytemuck::bytes_of_mut(&mut word));
    let theirs = reducer.view(packed, own.count()).read_only();
    let operands = if rank == 0 { [own, theirs] } else { [theirs, own] };
    reducer.fold(2, |from| operands[from], result)
}

/// As [`whole`], for a few numbers with no gaps, which most reductions have.
#[inline(always)]
async fn in_notices(board: &Board, call: &Call<'_>, own: Span<'_>) -> Result<()> {
    let (signature, rank) = (Signature::of(call, own.len()), board.rank());
    let round = board.begin(0).await;
    round.notice(rank).copy_short_from(own);
    if call.kind == Kind::ALLREDUCE {
        round.exchange(signature, |_| Span::EMPTY).await?;
    } else {
        round.post(signature);
        if call.root.rank() != rank {
            return Ok(());
        }
        round.wait_for_all(signature, |_| Span::EMPTY).await?;
    }
    let send = call.send.whole();
    let reducer = Reducer::new(call, send.count())?;
    let operand = |from| match from == rank && !reads_own_region(board, call) {
        true => send,
        false => reducer.view(round.notice(from), send.count()).read_only(),
    };
    reducer.fold(board.size(), operand, call.receive.whole())
}

/// In place, the result would overwrite this rank's operand before its turn has come.
#[inline(always)]
fn reads_own_region(board: &Board, call: &Call<'_>) -> bool {
    call.is_in_place && board.rank() + 2 < board.size()
}

/// Each rank writes `n` bytes, and each that wants the result reads `(p - 1) n`, in one round.
#[inline(always)]
async fn whole(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, rank, ranks) = (call.send.whole(), board.rank(), board.size());
    let padded = Reducer::with_padding(call);
    let element = padded.as_ref().map_or(send.element_size(), |(reducer, _)| reducer.stride());
    let fits = send.count() * element <= board.region_capacity();
    let each = if fits {
        send.count()
    } else {
        even_piece(send.count(), board.region_capacity() / element)
    };
    let (reducer, operands) = match padded {
        Some(padded) => padded,
        None => (Reducer::new(call, each)?, send),
    };
    let (source, end) = (Packed::new(operands)?, operands.size());
    let (signature, room) = (Signature::of(call, send.size()), each * element);
    let (is_for_all, is_root) = (call.kind == Kind::ALLREDUCE, call.root.rank() == rank);
    let reads_own_region = reads_own_region(board, call);

    for piece in pieces(send.count(), each) {
        let round = board.begin(room).await;
        // A single round must lie where a plan would put it.
        let round = if is_for_all || fits { round } else { round.swapped_in_turn() };
        if !is_root || reads_own_region {
            let bytes = piece.start * element..end.min(piece.end * element);
            source.put(bytes, round.region(rank, room), &board.courier);
        }
        if is_for_all {
            round.exchange(signature, |peer| round.region(peer, room)).await?;
        } else {
            round.post(signature);
            if !is_root {
                // A rank that went on with a size of its own would wait for a root that has left.
                if piece.start == 0 && piece.end < send.count() {
                    round.wait_for_all(signature, |_| Span::EMPTY).await?;
                }
                continue;
            }
            round.wait_for_all(signature, |peer| round.region(peer, room)).await?;
        }
        let operand = |from| match from == rank && !reads_own_region {
            true => send.elements(piece.clone()),
            false => reducer.view(round.region(from, room), piece.len()).read_only(),
        };
        reducer.fold(ranks, operand, call.receive.whole().elements(piece.clone()))?;
    }
    Ok(())
}

/// Each rank writes `n` bytes, and reads `2 (p - 1) n / p`. A piece has a slice for each rank. In
/// one round a rank hands out the slices of a piece, and publishes its result for the piece before.
async fn in_slices(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, rank, ranks) = (call.send.whole(), board.rank(), board.size());
    let (slices, element) = (Slices::new(board, send, board.cell_capacity()), send.element_size());
    let (each, slice) = (slices.each, |piece, owner| slices.get(piece, owner));
    let (source, signature, room) =
        (Packed::new(send)?, Signature::of(call, send.size()), each * element);
    let wants_result = call.kind == Kind::ALLREDUCE || call.root.rank() == rank;
    let target = wants_result.then(|| Packed::new(call.receive.whole())).transpose()?;
    let reducer = Reducer::new(call, each)?;

    let mut previous: Option<Round<'_>> = None;
    for piece in 0..=slices.pieces {
        let round = board.begin(room * ranks).await;
        let results = Round::current(board, Usage::Diagonal);
        let collect = |owner| {
            if let (Some(target), Some(_)) = (&target, previous) {
                target.get(
                    bytes(&slice(piece - 1, owner), element),
                    results.cell(owner, owner, room),
                    &board.fetcher,
                );
            }
        };
        if let Some(previous) = previous {
            let own = slice(piece - 1, rank);
            let operand = |from| match from == rank {
                true => send.elements(own.clone()),
                false => reducer.view(previous.cell(from, rank, room), own.len()).read_only(),
            };
            reducer.fold(
                ranks,
                operand,
                reducer.view(results.cell(rank, rank, room), own.len()),
            )?;
        }
        collect(rank);
        for peer in board.peers() {
            source.put(
                bytes(&slice(piece, peer), element),
                round.cell(rank, peer, room),
                &board.courier,
            );
        }
        let has_operands = piece < slices.pieces;
        let used = if has_operands { round } else { results };
        used.exchange(signature, |_| Span::EMPTY).await?;
        if has_operands && previous.is_some() {
            results.swap_places();
        }
        board.peers().for_each(collect);
        previous = Some(round);
    }
    Ok(())
}

/// Some elements, cut into pieces that have a slice for each rank.
pub struct Slices {
    pub pieces: usize,
    /// The elements in a whole slice.
    pub each: usize,
    ranks: usize,
    count: usize,
}

impl Slices {
    /// No slice has more than `room` bytes.
    pub fn new(board: &Board, elements: Buffer<'_>, room: usize) -> Self {
        let (ranks, count) = (board.size(), elements.count());
        let pieces = count.div_ceil(ranks * (room / elements.element_size()));
        Self { pieces, each: count.div_ceil(ranks * pieces), ranks, count }
    }

    /// It is empty past the last piece.
    pub fn get(&self, piece: usize, owner: usize) -> Range<usize> {
        let start = (piece * self.ranks + owner) * self.each;
        start.min(self.count)..(start + self.each).min(self.count)
    }
}

#[inline(always)]
pub fn bytes(elements: &Range<usize>, element_size: usize) -> Range<usize> {
    elements.start * element_size..elements.end * element_size
}
