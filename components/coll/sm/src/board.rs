//! A communicator's shared memory: the line of a pair, the notices, and two areas for [rounds](Round).
#![allow(unsafe_code)]

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use tessera_first_look::FirstLook;
use tessera_sdk::{
    CommunicatorHandle, Courier, Doorbell, Fetcher, HostHandle, Result, SegmentHandle, Span,
    SpanMut,
};

use crate::lanes::Layouts;
use crate::mapping::Permit;
use crate::pair::{Pair, PairLine};
use crate::protocol::{NOTICE_DEPTH, NOTICE_ROOM, Notice, Protocol};
use crate::round::{Round, Usage};
use crate::signature::{KINDS, Signature};
use crate::tree::Tree;

/// The longest that the architecture's processors have, A64FX aside.
pub const CACHE_LINE: usize = if cfg!(target_arch = "x86_64") { 64 } else { 128 };

/// Two areas are enough for a writer to work while its readers do, and more only fill the cache.
pub const AREAS: u64 = 2;

/// After longer data, claiming the next notice holds up a copy's stores by more than it saves.
const LONGEST_CLAIMING: usize = 1 << 10;

pub struct Board {
    pub protocol: Protocol<'static>,
    /// Used only if there are two ranks.
    pub pair: Pair<'static>,
    pub areas: SpanMut<'static>,
    pub courier: Courier,
    pub fetcher: Fetcher,
    pub tree: Option<Tree>,
    pub layouts: Layouts,
    /// For each area and [`Usage`], a bit that says whether partners have swapped places.
    pub swaps: Cell<u8>,
    /// The rounds that the last collective with blocks of any size needed.
    pub last_rounds: Cell<usize>,
    /// Whether any collective has failed, which a plan would not notice again.
    pub has_failed: Cell<bool>,
    /// Each kind of collective has its own pace.
    first_looks: [FirstLook; KINDS],
    last_posted: Cell<Signature>,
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
            layouts: Layouts::default(),
            swaps: Cell::new(0),
            last_rounds: Cell::new(0),
            has_failed: Cell::new(false),
            first_looks: Default::default(),
            last_posted: Cell::new(Signature(0)),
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
        let round = self.advance(bytes);
        poll_fn(move |_| if self.has_room(bytes) { Poll::Ready(round) } else { Poll::Pending })
    }

    /// The first half of [`begin`](Self::begin).
    #[inline(always)]
    pub fn advance(&self, bytes: usize) -> Round<'_> {
        if bytes > NOTICE_ROOM {
            self.host.note_progress();
        }
        self.protocol.advance();
        Round::current(self, Usage::of(bytes))
    }

    #[inline(always)]
    pub fn has_room(&self, bytes: usize) -> bool {
        self.protocol.has_room(if bytes <= NOTICE_ROOM { NOTICE_DEPTH } else { AREAS })
    }

    /// Posts this rank's notice, and wakes nobody.
    #[inline(always)]
    pub fn post(&self, signature: Signature) {
        self.protocol.post(signature.0);
        self.last_posted.set(signature);
        if signature.size() <= LONGEST_CLAIMING && !self.is_crowded() {
            self.protocol.claim_next();
            self.first_look().start();
        }
    }

    /// That of this round.
    #[inline(always)]
    pub fn first_look(&self) -> &FirstLook {
        &self.first_looks[self.last_posted.get().kind()]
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
            Poll::Pending => self.poll_hope(communicator),
            outcome => outcome.map(|outcome| outcome.inspect_err(|_| self.has_failed.set(true))),
        })
    }

    /// What a poll gives that has not got to the end.
    #[inline(always)]
    pub fn poll_hope(&self, communicator: &CommunicatorHandle) -> Poll<Result<()>> {
        if communicator.is_impaired() { self.check_latecomers(communicator) } else { Poll::Pending }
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
    pub fn ring_all(&self) {
        self.doorbells.iter().for_each(Doorbell::ring);
    }

    pub fn ring(&self, peer: usize) {
        self.doorbells[peer - usize::from(peer > self.rank())].ring();
    }
}
