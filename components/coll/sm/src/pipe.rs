//! A reduce or a scan of two ranks. One operand goes in pieces, as a broadcast does, so that its writer and its
//! reader work at once.

use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::{Result, Span};

use crate::board::{AREAS, Board};
use crate::movement::{bcast_piece, is_bcast_split};
use crate::packed::{Packed, even_piece, pieces};
use crate::reducer::Reducer;
use crate::signature::Signature;

/// Long data gains nothing, since it has left the reader's cache before its place is written again.
#[inline(always)]
pub fn pays(board: &Board, call: &Call<'_>) -> bool {
    let send = call.send.whole();
    board.size() == 2
        && is_bcast_split(board, send.size())
        && send.size() <= AREAS as usize * board.region_capacity()
        && send.element_size() <= board.region_capacity()
}

pub async fn reduce(board: &Board, call: &Call<'_>, reader: usize) -> Result<()> {
    let (send, result, writer) = (call.send.whole(), call.receive.whole(), 1 - reader);
    let padded = Reducer::with_padding(call).filter(|_| call.kind != Kind::EXSCAN);
    let element = padded.as_ref().map_or(send.element_size(), |(reducer, _)| reducer.stride());
    let each = even_piece(send.count(), (bcast_piece(board, send.size()) / element).max(1));
    let (reducer, operands) = match padded {
        Some(padded) => padded,
        None => (Reducer::new(call, each)?, send),
    };
    let (source, signature) = (Packed::new(operands)?, Signature::of(call, send.size()));
    let room = each * element;

    for piece in pieces(send.count(), each) {
        if board.rank() == writer {
            let round = board.begin(room).await;
            if piece.start == 0 {
                round.notice(reader).prefetch();
            }
            let bytes = piece.start * element..operands.size().min(piece.end * element);
            source.put(bytes, round.only_region(writer, room), &board.courier);
            round.post(signature);
            // With a size of its own, it would wait for a reader that has left.
            if piece.start == 0 {
                round.wait_for_all(signature, |_| Span::EMPTY).await?;
            }
            continue;
        }
        let round = board.begin(0).await;
        let place = round.only_region(writer, room);
        round.post(signature);
        round.wait_for_all(signature, |_| place).await?;
        let theirs = reducer.view(place, piece.len()).read_only();
        let operand = |from| if from == writer { theirs } else { send.elements(piece.clone()) };
        match call.kind {
            Kind::EXSCAN => result.elements(piece.clone()).copy_from(&theirs)?,
            _ => reducer.fold(2, operand, result.elements(piece.clone()))?,
        }
        if source.is_put_sooner_if_soiled(room) {
            place.soil();
        }
        board.note_progress();
    }
    let keeps_own = call.kind == Kind::SCAN && board.rank() == writer && !call.is_in_place;
    if keeps_own { result.copy_from(&send) } else { Ok(()) }
}
