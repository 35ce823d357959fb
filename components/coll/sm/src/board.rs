//! A communicator's shared memory, and one round on it.
//!
//! After the notices come two areas, which rounds use in turn. An area is cut up anew in each
//! round: into a region for each rank, or a cell for each pair. On every second use, partners swap
//! places. A rank then writes to the lines that it last read, which are still in its cache; writing
//! to the lines that its partner last read would first have to fetch each one back.
#![allow(unsafe_code)]

use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;
use std::task::Poll;

use tessera_sdk::{
    CommunicatorHandle, Courier, Doorbell, Fetcher, HostHandle, Result, SegmentHandle, Span,
    SpanMut, until,
};

use crate::mapping::Permit;
use crate::pair::{Pair, PairLine};
use crate::protocol::{NOTICE_DEPTH, NOTICE_ROOM, Notice, Protocol};
use crate::signature::Signature;
use crate::tree::Tree;

/// The longest that the architecture's processors have, A64FX aside.
pub const CACHE_LINE: usize = if cfg!(target_arch = "x86_64") { 64 } else { 128 };

/// Two areas are enough for a writer to work while its readers do, and more only fill the cache.
const AREAS: u64 = 2;

tessera_sdk::parameter! {
    /// Data of up to this size is fetched while its notice is awaited, which saves a trip between
    /// cores.
    // An allreduce of 256 bytes gains 15%.
    static PREFETCH_LIMIT: Size = 1 << 10, level 6;
    /// The longest data whose lines are all asked for as soon as its notice has come.
    // An allreduce of 8 KiB gains an eighth; a higher limit gains nothing more.
    static READ_AHEAD_LIMIT: Size = 12 << 10, level 6;
}

pub struct Board {
    protocol: Protocol<'static>,
    /// Used only if there are two ranks.
    pair: Pair<'static>,
    areas: SpanMut<'static>,
    pub courier: Courier,
    pub fetcher: Fetcher,
    pub tree: Option<Tree>,
    geometry: Geometry,
    cell_capacity: usize,
    doorbells: Vec<Doorbell>,
    host: &'static HostHandle,
    _segment: SegmentHandle,
    _permit: Permit,
}

/// What all ranks take from rank 0.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// The most that a rank writes in one round, in whole pages.
    pub region: usize,
    pub is_crowded: bool,
}

impl Geometry {
    pub fn segment_size(self, ranks: usize) -> usize {
        notices_size(ranks) + AREAS as usize * ranks * self.region
    }
}

fn notices_size(ranks: usize) -> usize {
    (size_of::<PairLine>() + NOTICE_DEPTH as usize * ranks * size_of::<Notice>())
        .next_multiple_of(rustix::param::page_size())
}

impl Board {
    /// `doorbells` are those of the other ranks.
    pub fn new(
        host: &'static HostHandle,
        segment: SegmentHandle,
        permit: Permit,
        geometry: Geometry,
        rank: usize,
        doorbells: Vec<Doorbell>,
        tree: Option<Tree>,
    ) -> Self {
        let size = doorbells.len() + 1;
        assert!(segment.size() >= geometry.segment_size(size), "a board larger than its segment");
        // SAFETY: the board keeps the segment, and lends these out only while it is borrowed.
        // The segment is aligned and starts as zeros, and notices change only through their cells.
        let (whole, line, notices) = unsafe {
            let line = segment.address().cast::<PairLine>();
            let notices =
                std::slice::from_raw_parts(line.add(1).cast(), NOTICE_DEPTH as usize * size);
            (Span::new(segment.address(), segment.size()), &*line, notices)
        };
        let pair = Pair::new(line, rank % 2);
        let (protocol, areas) =
            (Protocol::new(notices, rank), whole.slice(notices_size(size)..whole.len()));
        Self {
            protocol,
            pair,
            areas,
            courier: Courier::default(),
            fetcher: Fetcher::default(),
            tree,
            geometry,
            cell_capacity: geometry.region / size / CACHE_LINE * CACHE_LINE,
            doorbells,
            host,
            _segment: segment,
            _permit: permit,
        }
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.protocol.rank
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.protocol.size
    }

    #[inline(always)]
    pub fn peers(&self) -> impl Iterator<Item = usize> + use<> {
        self.protocol.peers()
    }

    pub fn is_crowded(&self) -> bool {
        self.geometry.is_crowded
    }

    /// The most bytes in a [region](Round::region).
    #[inline(always)]
    pub fn region_capacity(&self) -> usize {
        self.geometry.region
    }

    /// The most bytes in a [cell](Round::cell).
    #[inline(always)]
    pub fn cell_capacity(&self) -> usize {
        self.cell_capacity
    }

    /// Begins the next round, once there is room for this rank to write `bytes` in it.
    /// Only large data takes several rounds, each of which keeps the wait from sleeping.
    #[inline(always)]
    pub fn begin(&self, bytes: usize) -> impl Future<Output = Round<'_>> {
        let round = Round { board: self, number: self.protocol.advance() };
        let depth = if bytes <= NOTICE_ROOM { NOTICE_DEPTH } else { AREAS };
        if bytes > NOTICE_ROOM {
            self.host.note_progress();
        }
        poll_fn(move |_| match self.protocol.has_room(depth) {
            true => Poll::Ready(round),
            false => Poll::Pending,
        })
    }

    /// For two ranks: offers a word to the other, and gives the wait for its word.
    /// That is no round. The signature's size is a word at most.
    #[inline(always)]
    pub fn swap(&self, word: u64, signature: Signature) -> impl Future<Output = Result<u64>> {
        self.pair.offer(word, signature.0 as u32);
        self.ring_all();
        poll_fn(move |_| {
            match self.pair.answer().map(|(word, theirs)| (word, Signature(theirs.into()))) {
                None => Poll::Pending,
                Some((word, theirs)) if theirs == signature => Poll::Ready(Ok(word)),
                Some((_, theirs)) => Poll::Ready(Err(signature.mismatch(theirs, 1 - self.rank()))),
            }
        })
    }

    /// Runs a collective until it ends, or a death or a revocation shows that it never will. The board
    /// is then out of step, but so is the communicator, which lets no other collective begin.
    #[inline(always)]
    pub fn unless_hopeless(
        &self,
        communicator: &CommunicatorHandle,
        mut collective: Pin<&mut impl Future<Output = Result<()>>>,
    ) -> impl Future<Output = Result<()>> {
        poll_fn(move |context| match collective.as_mut().poll(context) {
            Poll::Pending if communicator.is_impaired() => self.check_latecomers(communicator),
            outcome => outcome,
        })
    }

    /// One that has died after it has posted holds nobody up in this round.
    #[cold]
    fn check_latecomers(&self, communicator: &CommunicatorHandle) -> Poll<Result<()>> {
        let is_late =
            |&peer: &usize| self.protocol.posted(peer).is_none() || self.pair.answer().is_none();
        let mut ranks = self.peers().filter(is_late).chain([self.rank()]);
        ranks.try_for_each(|rank| communicator.check_rank(rank))?;
        Poll::Pending
    }

    #[inline(always)]
    pub fn note_progress(&self) {
        self.host.note_progress();
    }

    #[inline(always)]
    fn ring_all(&self) {
        self.doorbells.iter().for_each(Doorbell::ring);
    }

    fn ring(&self, peer: usize) {
        self.doorbells[peer - usize::from(peer > self.rank())].ring();
    }
}

/// One round. Its memory may be written until this rank posts, and read until it posts in the next.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    board: &'a Board,
    number: u64,
}

impl<'a> Round<'a> {
    /// Where `rank` writes for all to read, when each has `len` bytes.
    #[inline(always)]
    pub fn region(self, rank: usize, len: usize) -> SpanMut<'a> {
        if len <= NOTICE_ROOM {
            self.in_notice(rank, 0..len)
        } else {
            self.in_area(self.place(rank), len)
        }
    }

    /// Where a `root` writes for all to read, when no other rank writes.
    #[inline(always)]
    pub fn only_region(self, root: usize, len: usize) -> SpanMut<'a> {
        if len <= NOTICE_ROOM { self.in_notice(root, 0..len) } else { self.in_area(0, len) }
    }

    /// Where one rank writes for another, when each pair has `len` bytes.
    #[inline(always)]
    pub fn cell(self, from: usize, to: usize, len: usize) -> SpanMut<'a> {
        let size = self.board.size();
        // A rank's own cell comes last, so that the others may fit where it does not.
        let (index, cells) =
            if from == to { (size - 1, size) } else { (to - usize::from(to > from), size - 1) };
        if len * cells <= NOTICE_ROOM {
            return self.in_notice(from, index * len..(index + 1) * len);
        }
        let (row, column) = match () {
            _ if from == to => (self.place(from), self.place(from)),
            _ if self.is_swapped() => (to, from),
            _ => (from, to),
        };
        self.in_area(row * size + column, len)
    }

    /// Posts this rank's notice in a round in which some ranks do not wait for all.
    #[inline(always)]
    pub fn post(self, signature: Signature) {
        self.board.protocol.post(signature.0);
        self.board.ring_all();
    }

    /// Waits for one rank's notice, and gives its signature. `data` is what will be read then.
    #[inline(always)]
    pub fn wait_for(self, peer: usize, data: SpanMut<'a>) -> impl Future<Output = Signature> {
        poll_fn(move |_| self.look_at(peer, data).map_or(Poll::Pending, Poll::Ready))
    }

    /// Posts this rank's notice in a round in which every rank waits for all, and gives that wait.
    /// Sleepers are woken only when the round is complete, and not by each rank that arrives.
    #[inline(always)]
    pub fn exchange(
        self,
        signature: Signature,
        data_of: impl Fn(usize) -> SpanMut<'a>,
    ) -> impl Future<Output = Result<()>> {
        self.board.protocol.post(signature.0);
        self.wait_for_all(signature, data_of)
    }

    /// Waits for every notice, and checks that each has this signature.
    #[inline(always)]
    pub fn wait_for_all(
        self,
        signature: Signature,
        data_of: impl Fn(usize) -> SpanMut<'a>,
    ) -> impl Future<Output = Result<()>> {
        let (protocol, mut next, mut mismatch) = (&self.board.protocol, 0, None);
        poll_fn(move |_| {
            while next < protocol.size {
                if next != protocol.rank {
                    match self.look_at(next, data_of(next)) {
                        None => return Poll::Pending,
                        Some(theirs) if theirs != signature => mismatch = Some((theirs, next)),
                        Some(_) => {}
                    }
                }
                next += 1;
            }
            protocol.note_complete();
            self.board.ring_all();
            Poll::Ready(
                mismatch.map_or(Ok(()), |(theirs, peer)| Err(signature.mismatch(theirs, peer))),
            )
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

    #[inline(always)]
    fn look_at(self, peer: usize, data: SpanMut<'_>) -> Option<Signature> {
        if (NOTICE_ROOM + 1..=PREFETCH_LIMIT.get()).contains(&data.len()) {
            data.prefetch();
        }
        let signature = self.board.protocol.posted(peer)?;
        if (PREFETCH_LIMIT.get() + 1..=READ_AHEAD_LIMIT.get()).contains(&data.len()) {
            data.prefetch();
        }
        Some(Signature(signature))
    }

    #[inline(always)]
    fn is_swapped(self) -> bool {
        self.number / AREAS % 2 == 1
    }

    #[inline(always)]
    fn place(self, rank: usize) -> usize {
        (rank ^ usize::from(self.is_swapped())).min(self.board.size() - 1)
    }

    #[inline(always)]
    fn in_notice(self, rank: usize, bytes: Range<usize>) -> SpanMut<'a> {
        let data = self.board.protocol.notice(rank, self.number).data.get();
        // SAFETY: those are the notice's bytes, which live as long as the board.
        unsafe { Span::new(data.cast(), NOTICE_ROOM) }.slice(bytes)
    }

    #[inline(always)]
    fn in_area(self, index: usize, len: usize) -> SpanMut<'a> {
        let area = (self.number % AREAS) as usize * self.board.size() * self.board.geometry.region;
        let start = area + index * len.next_multiple_of(CACHE_LINE);
        self.board.areas.slice(start..start + len)
    }
}
