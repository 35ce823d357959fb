//! Reduce and allreduce. All algorithms group the operands alike, so an element's result depends
//! on neither the count nor the root. Costs are for `p` ranks and `n` bytes.

use std::ops::Range;

use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::{OperationKind, Primitive, Result, Span};

use crate::board::{Board, Round};
use crate::packed::{Packed, pieces};
use crate::reducer::Reducer;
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

#[inline(always)]
pub async fn reduce(board: &Board, call: &Call<'_>) -> Result<()> {
    let (size, element) = (call.send.whole().size(), call.send.whole().element_size());
    if board.size() == 2 && size <= size_of::<u64>() && call.kind == Kind::ALLREDUCE {
        by_swap(board, call).await
    } else if (slicing_pays(board, size) || is_long_for_users_function(call, size))
        && element <= board.cell_capacity()
    {
        Box::pin(in_slices(board, call)).await
    } else if element <= board.region_capacity() {
        whole(board, call).await
    } else {
        call.phase(*call).await
    }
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
    let (send, mut word) = (call.send.whole(), 0);
    let packed = Span::of_mut(bytemuck::bytes_of_mut(&mut word));
    Packed::new(send)?.put(0..send.size(), packed, &board.courier);
    let answer = board.swap(word, Signature::of(call, send.size()));

    let reducer = Reducer::new(call, send.count())?;
    let packed = Span::of_mut(bytemuck::bytes_of_mut(&mut word));
    let theirs = reducer.view(packed, send.count()).read_only();
    let operands = if board.rank() == 0 { [send, theirs] } else { [theirs, send] };
    packed.copy_short_from(Span::of(&answer.await?.to_ne_bytes()));
    reducer.fold(2, |from| operands[from], call.receive.whole())
}

/// Each rank writes `n` bytes, and each that wants the result reads `(p - 1) n`, in one round.
#[inline(always)]
async fn whole(board: &Board, call: &Call<'_>) -> Result<()> {
    let (send, rank, ranks) = (call.send.whole(), board.rank(), board.size());
    let padded = Reducer::with_padding(call);
    let element = padded.as_ref().map_or(send.element_size(), |(reducer, _)| reducer.stride());
    let fits = send.count() * element <= board.region_capacity();
    let each = if fits { send.count() } else { board.region_capacity() / element };
    let (reducer, operands) = match padded {
        Some(padded) => padded,
        None => (Reducer::new(call, each)?, send),
    };
    let (source, end) = (Packed::new(operands)?, operands.size());
    let (signature, room) = (Signature::of(call, send.size()), each * element);
    let (is_for_all, is_root) = (call.kind == Kind::ALLREDUCE, call.root.rank() == rank);
    // In place, the result would overwrite this rank's operand before its turn has come.
    let reads_own_region = call.is_in_place && rank + 2 < ranks;

    for piece in pieces(send.count(), each) {
        let round = board.begin(room).await;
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
    let (count, element) = (send.count(), send.element_size());
    let pieces = count.div_ceil(ranks * (board.cell_capacity() / element));
    let each = count.div_ceil(ranks * pieces);
    let slice = |piece: usize, owner: usize| {
        let start = (piece * ranks + owner) * each;
        start.min(count)..(start + each).min(count)
    };
    let (source, signature, room) =
        (Packed::new(send)?, Signature::of(call, send.size()), each * element);
    let wants_result = call.kind == Kind::ALLREDUCE || call.root.rank() == rank;
    let target = wants_result.then(|| Packed::new(call.receive.whole())).transpose()?;
    let reducer = Reducer::new(call, each)?;

    let mut previous: Option<Round<'_>> = None;
    for piece in 0..=pieces {
        let round = board.begin(room * ranks).await;
        let collect = |owner| {
            if let (Some(target), Some(_)) = (&target, previous) {
                target.get(
                    bytes(&slice(piece - 1, owner), element),
                    round.cell(owner, owner, room),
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
            reducer.fold(ranks, operand, reducer.view(round.cell(rank, rank, room), own.len()))?;
        }
        collect(rank);
        for peer in board.peers() {
            source.put(
                bytes(&slice(piece, peer), element),
                round.cell(rank, peer, room),
                &board.courier,
            );
        }
        round.exchange(signature, |_| Span::EMPTY).await?;
        board.peers().for_each(collect);
        previous = Some(round);
    }
    Ok(())
}

#[inline(always)]
pub fn bytes(elements: &Range<usize>, element_size: usize) -> Range<usize> {
    elements.start * element_size..elements.end * element_size
}
