//! One round on a board.
//!
//! Rounds use the two areas in turn. An area is cut up anew in each round: into a region for each rank, or
//! a cell for each pair. After each exchange, partners swap places in that area. A rank then writes to the
//! lines that it last read, which are still in its cache; writing to the lines that its partner last read
//! would first have to fetch each one back. Each [`Usage`] swaps by itself, so that a short collective between
//! two long ones does not put those out of step.
#![allow(unsafe_code)]

use std::future::poll_fn;
use std::iter::once;
use std::task::Poll;

use tessera_first_look::Limits;
use tessera_sdk::{Result, Span, SpanMut, until};

use crate::board::{AREAS, Board, CACHE_LINE};
use crate::protocol::{NOTICE_DEPTH, NOTICE_ROOM};
use crate::signature::Signature;
use crate::tree::Tree;

/// The most that a rank writes in a round of [`Usage::Short`].
const SHORT_DATA: usize = 4 << 10;

tessera_sdk::parameter! {
    /// Data of up to this size is fetched while its notice is awaited, which saves a trip between
    /// cores.
    // An allreduce of 256 bytes gains 15%.
    static PREFETCH_LIMIT: Size = 1 << 10, level 6;
    /// The longest data whose lines are all asked for as soon as its notice has come.
    // An allreduce of 8 KiB gains an eighth; a higher limit gains nothing more.
    static READ_AHEAD_LIMIT: Size = 12 << 10, level 6;
    /// The most polls by which a rank puts off its first look at another's notice. A look that comes
    /// just too early delays the notice.
    // Between dies a short broadcast gains a quarter.
    static MAX_PATIENCE: Size = 128, level 7, range 0..=10_000;
}

/// One round. Its memory may be written until this rank posts, and read until it posts in the next.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    board: &'a Board,
    number: u64,
    /// Its bit in the board's swaps.
    swap: u8,
    is_swapped: bool,
}

/// Which lines of an area a round uses, roughly. All ranks of a sound collective give the same.
#[derive(Clone, Copy)]
pub enum Usage {
    None,
    Short,
    Long,
    /// Each rank's own cell.
    Diagonal,
}

impl Usage {
    #[inline(always)]
    pub fn of(bytes: usize) -> Self {
        match bytes {
            ..=NOTICE_ROOM => Self::None,
            _ if bytes <= SHORT_DATA => Self::Short,
            _ => Self::Long,
        }
    }
}

/// Where some bytes lie in any round.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// In the first round in each area, both ways round.
    first: [[SpanMut<'a>; AREAS as usize]; 2],
    /// How far it moves until the area's next round, as a notice does.
    drift: usize,
}

impl<'a> Place<'a> {
    /// `find` must use one of the ways in which a round gives out memory.
    pub fn of(board: &'a Board, find: impl Fn(Round<'a>) -> SpanMut<'a>) -> Self {
        let in_round = |number, is_swapped| find(Round { board, number, swap: 0, is_swapped });
        let drift = in_round(AREAS, false).address().addr() - in_round(0, false).address().addr();
        let in_areas = |is_swapped| std::array::from_fn(|area| in_round(area as u64, is_swapped));
        Self { first: [false, true].map(in_areas), drift }
    }

    #[inline(always)]
    pub fn during(&self, round: Round<'_>) -> SpanMut<'a> {
        let first = self.first[usize::from(round.is_swapped)][(round.number % AREAS) as usize];
        let cycles = (round.number % NOTICE_DEPTH / AREAS) as usize;
        // SAFETY: those are the same bytes of the same rank's notice, or of the same area.
        unsafe { Span::new(first.address().wrapping_add(cycles * self.drift), first.len()) }
    }
}

impl<'a> Round<'a> {
    /// The round that the board is in.
    #[inline(always)]
    pub fn current(board: &'a Board, usage: Usage) -> Self {
        let number = board.protocol.round();
        let swap = 1 << (usage as u64 * AREAS + number % AREAS);
        Self { board, number, swap, is_swapped: board.swaps.get() & swap != 0 }
    }

    /// This round as it was before [`swap_places`](Self::swap_places).
    pub fn before_swap(self) -> Self {
        Self { is_swapped: !self.is_swapped, ..self }
    }

    /// For a round that is no exchange, and so cannot swap. Its places go by its number, so that a rank
    /// which has been the root writes to the lines that it has read.
    #[inline(always)]
    pub fn swapped_in_turn(self) -> Self {
        Self { is_swapped: self.number / AREAS % 2 == 1, ..self }
    }

    /// For later rounds. Either all ranks call it or none, as when all have seen the same signatures.
    #[inline(always)]
    pub fn swap_places(self) {
        self.board.swaps.update(|swaps| swaps ^ self.swap);
    }

    /// The room for data in the notice of `rank`.
    #[inline(always)]
    pub fn notice(self, rank: usize) -> SpanMut<'a> {
        let data = self.board.protocol.notice(rank, self.number).data.get();
        // SAFETY: those are the notice's bytes, which live as long as the board.
        unsafe { Span::new(data.cast(), NOTICE_ROOM) }
    }

    /// Where `rank` writes for all to read, when each has `len` bytes.
    #[inline(always)]
    pub fn region(self, rank: usize, len: usize) -> SpanMut<'a> {
        if len <= NOTICE_ROOM {
            self.notice(rank).slice(0..len)
        } else {
            self.in_area(self.place(rank), len)
        }
    }

    /// Where a `root` writes for all to read, when no other rank writes.
    #[inline(always)]
    pub fn only_region(self, root: usize, len: usize) -> SpanMut<'a> {
        if len <= NOTICE_ROOM { self.notice(root).slice(0..len) } else { self.in_area(0, len) }
    }

    /// Where one rank writes for another, when each pair has `len` bytes.
    #[inline(always)]
    pub fn cell(self, from: usize, to: usize, len: usize) -> SpanMut<'a> {
        let size = self.board.size();
        // A rank's own cell comes last, so that the others may fit where it does not.
        let (index, cells) =
            if from == to { (size - 1, size) } else { (to - usize::from(to > from), size - 1) };
        if len * cells <= NOTICE_ROOM {
            return self.notice(from).slice(index * len..(index + 1) * len);
        }
        let (row, column) = match () {
            _ if from == to => (self.place(from), self.place(from)),
            _ if self.is_swapped => (to, from),
            _ => (from, to),
        };
        self.in_area(row * size + column, len)
    }

    /// Posts this rank's notice in a round in which some ranks do not wait for all.
    #[inline(always)]
    pub fn post(self, signature: Signature) {
        self.board.post(signature);
        self.board.ring_all();
    }

    /// Waits for one rank's notice, and gives its signature. `data` is what will be read then.
    #[inline(always)]
    pub fn wait_for(self, peer: usize, data: SpanMut<'a>) -> impl Future<Output = Signature> {
        poll_fn(move |_| self.look_at(peer, || once(data)).map_or(Poll::Pending, Poll::Ready))
    }

    /// Posts this rank's notice in a round in which every rank waits for all, and gives that wait.
    /// Sleepers are woken only when the round is complete, and not by each rank that arrives.
    #[inline(always)]
    pub fn exchange(
        self,
        signature: Signature,
        data_of: impl Fn(usize) -> SpanMut<'a>,
    ) -> impl Future<Output = Result<()>> {
        self.board.post(signature);
        let (agrees, data_of) =
            (move |theirs| theirs == signature, move |peer| once(data_of(peer)));
        self.wait_for_notices(signature, agrees, data_of, move |_| self.swap_places())
    }

    /// Waits for every notice, and checks that each has this signature.
    #[inline(always)]
    pub fn wait_for_all(
        self,
        signature: Signature,
        data_of: impl Fn(usize) -> SpanMut<'a>,
    ) -> impl Future<Output = Result<()>> {
        let data_of = move |peer| once(data_of(peer));
        self.wait_for_notices(signature, move |theirs| theirs == signature, data_of, drop)
    }

    /// As [`exchange`](Self::exchange), for ranks whose signatures differ in their sizes. It gives the
    /// largest.
    #[inline(always)]
    pub fn exchange_sizes<D: Iterator<Item = SpanMut<'a>>>(
        self,
        signature: Signature,
        data_of: impl Fn(usize) -> D,
    ) -> impl Future<Output = Result<usize>> {
        self.board.post(signature);
        let agrees = move |theirs: Signature| theirs.has_kind_and_root_of(signature);
        let finish = move |largest| (self.swap_places(), largest).1;
        self.wait_for_notices(signature, agrees, data_of, finish)
    }

    /// If all agree, `finish` is given the largest size of all signatures.
    #[inline(always)]
    fn wait_for_notices<D: Iterator<Item = SpanMut<'a>>, T>(
        self,
        signature: Signature,
        agrees: impl Fn(Signature) -> bool,
        data_of: impl Fn(usize) -> D,
        finish: impl Fn(usize) -> T,
    ) -> impl Future<Output = Result<T>> {
        let (protocol, mut next, mut mismatch) = (&self.board.protocol, 0, None);
        let mut largest = signature.size();
        poll_fn(move |_| {
            while next < protocol.size {
                if next != protocol.rank {
                    match self.look_at(next, || data_of(next)) {
                        None => return Poll::Pending,
                        Some(theirs) if agrees(theirs) => largest = largest.max(theirs.size()),
                        Some(theirs) => mismatch = Some((theirs, next)),
                    }
                }
                next += 1;
            }
            protocol.note_complete();
            self.board.ring_all();
            Poll::Ready(match mismatch {
                None => Ok(finish(largest)),
                Some((theirs, peer)) => Err(signature.mismatch(theirs, peer)),
            })
        })
    }

    /// A round with no data, in which a rank posts only once its children have, and then waits until
    /// its parent releases it.
    pub async fn pass_through(self, tree: &Tree, signature: Signature) -> Result<()> {
        let (board, protocol, mut outcome) = (self.board, &self.board.protocol, Ok(()));
        let mut check = |peer, theirs| {
            if theirs != signature {
                outcome = Err(signature.mismatch(theirs, peer));
            }
        };
        for &child in &tree.children {
            check(child, self.wait_for(child, Span::EMPTY).await);
        }
        protocol.post(signature.0);
        if let Some(parent) = tree.parent {
            board.ring(parent);
            // A parent that is in another collective releases nobody.
            let other = || protocol.posted(parent).filter(|&theirs| theirs != signature.0);
            until(|| protocol.has_released(parent) || other().is_some()).await;
            check(parent, other().map_or(signature, Signature));
        }
        protocol.release();
        tree.children.iter().rev().for_each(|&child| board.ring(child));
        outcome.inspect(|()| protocol.note_complete())
    }

    /// The signature of `peer`, if it has posted. `data` is what will be read then.
    #[inline(always)]
    pub fn look_at<D: Iterator<Item = SpanMut<'a>>>(
        self,
        peer: usize,
        data: impl Fn() -> D,
    ) -> Option<Signature> {
        let (first_look, mut signature) = (self.board.first_look(), None);
        if !first_look.is_running() {
            return self.look_now(peer, data);
        }
        let limits = || Limits::of_exchange(MAX_PATIENCE.get() as u32);
        first_look.look(limits, || {
            signature = self.look_now(peer, data);
            signature.is_some()
        });
        signature
    }

    #[inline(always)]
    fn look_now<D: Iterator<Item = SpanMut<'a>>>(
        self,
        peer: usize,
        data: impl Fn() -> D,
    ) -> Option<Signature> {
        let mut has_long_data = false;
        for data in data().filter(|data| data.len() > NOTICE_ROOM) {
            if data.len() <= PREFETCH_LIMIT.get() { data.prefetch() } else { has_long_data = true }
        }
        let signature = self.board.protocol.posted(peer)?;
        if has_long_data {
            let lengths = PREFETCH_LIMIT.get() + 1..=READ_AHEAD_LIMIT.get();
            data().filter(|data| lengths.contains(&data.len())).for_each(|data| data.prefetch());
        }
        Some(Signature(signature))
    }

    #[inline(always)]
    fn place(self, rank: usize) -> usize {
        (rank ^ usize::from(self.is_swapped)).min(self.board.size() - 1)
    }

    #[inline(always)]
    fn in_area(self, index: usize, len: usize) -> SpanMut<'a> {
        let area =
            (self.number % AREAS) as usize * self.board.size() * self.board.region_capacity();
        let start = area + index * len.next_multiple_of(CACHE_LINE);
        self.board.areas.slice(start..start + len)
    }
}
