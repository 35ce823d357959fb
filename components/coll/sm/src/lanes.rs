//! Where the blocks of a vector or neighbourhood collective cross the board.
//!
//! That does not depend on their sizes, so a board works it out once for each kind.

use std::cell::OnceCell;

use tessera_sdk::coll::{Call, Kind, Neighbour, Neighbours};
use tessera_sdk::{Buffer, SpanMut};

use crate::board::{Board, CACHE_LINE};
use crate::round::{Place, Round};

/// The way of one block.
pub struct Lane {
    /// Its number on this rank's side of the call.
    pub block: usize,
    place: Place<'static>,
}

pub struct Layout {
    /// No place is longer.
    pub room: usize,
    pub outgoing: Vec<Lane>,
    /// By the rank that they come from.
    pub incoming: Vec<Vec<Lane>>,
    /// The blocks that this rank sends to itself, and those that they become.
    pub own: Vec<(usize, usize)>,
}

#[derive(Default)]
pub struct Layouts {
    allgatherv: OnceCell<Layout>,
    alltoallv: OnceCell<Layout>,
    /// A communicator has one topology.
    neighbourhood: OnceCell<Layout>,
}

impl Lane {
    #[allow(unsafe_code)]
    fn new<'a>(board: &'a Board, block: usize, find: impl Fn(Round<'a>) -> SpanMut<'a>) -> Self {
        // SAFETY: the board keeps the lane, and its memory for as long.
        let place =
            unsafe { std::mem::transmute::<Place<'_>, Place<'static>>(Place::of(board, find)) };
        Self { block, place }
    }

    #[inline(always)]
    pub fn place(&self) -> &Place<'_> {
        &self.place
    }
}

impl Layout {
    #[inline(always)]
    pub fn of<'a>(board: &'a Board, call: &Call<'_>) -> &'a Self {
        let Layouts { allgatherv, alltoallv, neighbourhood } = &board.layouts;
        match call.neighbours {
            Some(edges) => neighbourhood.get_or_init(|| Self::along(board, edges)),
            None if call.kind == Kind::ALLGATHERV => {
                allgatherv.get_or_init(|| Self::of_regions(board))
            }
            None => alltoallv.get_or_init(|| {
                let all =
                    Vec::from_iter((0..board.size()).map(|rank| Neighbour { rank, block: rank }));
                Self::along(board, &Neighbours::new(&all, &all))
            }),
        }
    }

    /// Each rank writes one block for all to read.
    fn of_regions(board: &Board) -> Self {
        let (rank, room) = (board.rank(), board.region_capacity());
        let lane = |owner| Lane::new(board, owner, |round| round.region(owner, room));
        let from = |peer| Vec::from_iter((peer != rank).then(|| lane(peer)));
        let incoming = (0..board.size()).map(from).collect();
        Self { room, outgoing: vec![lane(rank)], incoming, own: vec![(rank, rank)] }
    }

    /// The edges between two ranks share their cell.
    fn along(board: &Board, edges: &Neighbours<'_>) -> Self {
        let (rank, room) = (board.rank(), board.cell_capacity());
        let [mut sent, mut received] = [edges.destinations(), edges.sources()].map(|edges| {
            let mut blocks = vec![Vec::new(); board.size()];
            edges.iter().for_each(|edge| blocks[edge.rank].push(edge.block));
            blocks
        });
        let own = sent[rank].drain(..).zip(received[rank].drain(..)).collect();
        let lanes = |from, to, blocks: &[usize]| {
            let share = room / CACHE_LINE / blocks.len().max(1) * CACHE_LINE;
            let lane = |(index, &block): (usize, &usize)| {
                let part = index * share..(index + 1) * share;
                Lane::new(board, block, |round| round.cell(from, to, room).slice(part.clone()))
            };
            Vec::from_iter(blocks.iter().enumerate().map(lane))
        };
        let outgoing = board.peers().flat_map(|peer| lanes(rank, peer, &sent[peer])).collect();
        let incoming = (0..board.size()).map(|peer| lanes(peer, rank, &received[peer])).collect();
        Self { room, outgoing, incoming, own }
    }
}

/// A block of the send side, which has only one in an allgather.
#[inline(always)]
pub fn sent<'a>(call: &Call<'a>, block: usize) -> Buffer<'a> {
    match call.kind {
        Kind::ALLGATHERV | Kind::NEIGHBOR_ALLGATHER => call.send.whole(),
        _ => call.send.block(block),
    }
}
