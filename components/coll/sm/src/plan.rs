//! A persistent collective of one round, as a list of copies that each start only has to make.
//!
//! Each collective's `plan` stands beside its algorithm. It must use the board in the same way, since
//! another rank may have no plan.

use std::future::poll_fn;
use std::task::Poll;

use tessera_sdk::coll::{Call, Root};
use tessera_sdk::{
    Buffer, BufferMut, CommunicatorHandle, ReadOnly, Result, SpanMut, Task, Writable,
};

use crate::board::Board;
use crate::packed::Packed;
use crate::reducer::Reducer;
use crate::round::{Place, Round};
use crate::signature::Signature;

pub struct Plan<'a> {
    board: &'a Board,
    communicator: &'a CommunicatorHandle,
    signature: Signature,
    /// What the round [begins](Board::begin) with.
    room: usize,
    has_root: bool,
    is_in_place: bool,
    words: Vec<(usize, Place<'a>)>,
    writes: Vec<(Packed<'a, ReadOnly>, Place<'a>)>,
    own: Vec<(Buffer<'a>, BufferMut<'a>)>,
    /// Those from one rank are next to each other.
    reads: Vec<Read<'a>>,
    awaited_ranks: usize,
    fold: Option<Fold<'a>>,
    stage: Stage<'a>,
}

struct Read<'a> {
    peer: usize,
    place: Place<'a>,
    /// There is none if the data stays for a fold.
    target: Option<Packed<'a, Writable>>,
}

struct Fold<'a> {
    reducer: Reducer<'a>,
    operands: Vec<Operand<'a>>,
    result: BufferMut<'a>,
}

pub enum Operand<'a> {
    Own(Buffer<'a>),
    Shared(Place<'a>),
}

#[derive(Clone, Copy)]
enum Stage<'a> {
    Idle,
    AwaitingRoom(Round<'a>),
    /// So many reads are over.
    Reading(Round<'a>, usize),
}

impl<'a> Plan<'a> {
    /// For a round with a signature of `size`, in which this rank needs `room`.
    pub fn new(board: &'a Board, call: &Call<'a>, size: usize, room: usize) -> Self {
        let (words, writes, own, reads) = Default::default();
        Self {
            board,
            communicator: call.communicator,
            signature: Signature::of(call, size),
            room,
            has_root: call.root != Root::NONE,
            is_in_place: call.is_in_place,
            words,
            writes,
            own,
            reads,
            awaited_ranks: 0,
            fold: None,
            stage: Stage::Idle,
        }
    }

    pub fn write_word(&mut self, word: usize, place: impl Fn(Round<'a>) -> SpanMut<'a>) {
        self.words.push((word, Place::of(self.board, place)));
    }

    /// Writes `data` to the start of a place.
    pub fn write(
        &mut self,
        data: Buffer<'a>,
        place: impl Fn(Round<'a>) -> SpanMut<'a>,
    ) -> Option<()> {
        let place = Place::of(self.board, |round| place(round).slice(0..data.size()));
        Packed::new(data).ok().map(|data| self.writes.push((data, place)))
    }

    /// Copies this rank's own block while the others' are on their way, unless the call is in place.
    pub fn copy_own(&mut self, from: Buffer<'a>, to: BufferMut<'a>) {
        self.own.extend((!self.is_in_place).then_some((from, to)));
    }

    /// Waits for `peer`, whose data in a place a fold will need.
    pub fn wait_for(&mut self, peer: usize, place: impl Fn(Round<'a>) -> SpanMut<'a>) {
        self.add(Read { peer, place: Place::of(self.board, place), target: None });
    }

    /// Waits for `peer`, and copies as much of a place as fits `target`.
    pub fn read(
        &mut self,
        peer: usize,
        target: BufferMut<'a>,
        place: impl Fn(Round<'a>) -> SpanMut<'a>,
    ) -> Option<()> {
        let fitting = |place: SpanMut<'a>| place.slice(0..place.len().min(target.size()));
        let place = Place::of(self.board, |round| fitting(place(round)));
        Packed::new(target).ok().map(|target| self.add(Read { peer, place, target: Some(target) }))
    }

    /// Ends with a [fold](Reducer::fold), which has one operand at least.
    pub fn fold(
        &mut self,
        reducer: Reducer<'a>,
        operands: Vec<Operand<'a>>,
        result: BufferMut<'a>,
    ) {
        self.fold = Some(Fold { reducer, operands, result });
    }

    pub fn into_task(mut self) -> Task<'a> {
        Task::new(poll_fn(move |_| match self.step() {
            Some(outcome) => Poll::Ready(outcome),
            None => self.board.poll_hope(self.communicator),
        }))
    }

    fn add(&mut self, read: Read<'a>) {
        let last = self.reads.last().filter(|last| last.peer == read.peer);
        self.awaited_ranks += usize::from(last.is_none());
        // The wait for a rank serves all that is read from it.
        self.reads.pop_if(|last| last.peer == read.peer && last.target.is_none());
        self.reads.push(read);
    }

    #[inline(always)]
    fn step(&mut self) -> Option<Result<()>> {
        let board = self.board;
        let (round, done) = match self.stage {
            Stage::Reading(round, done) => (round, done),
            Stage::AwaitingRoom(round) => (self.post(round)?, 0),
            Stage::Idle => (self.post(board.advance(self.room))?, 0),
        };
        for (index, Read { peer, place, target }) in self.reads.iter().enumerate().skip(done) {
            let alike = || self.reads[index..].iter().take_while(|read| read.peer == *peer);
            if round.look_at(*peer, || alike().map(|read| read.place.during(round))).is_none() {
                self.stage = Stage::Reading(round, index);
                return None;
            }
            let data = place.during(round);
            target.iter().for_each(|target| target.get(0..data.len(), data, &board.fetcher));
        }
        self.stage = Stage::Idle;
        if self.awaited_ranks + 1 == board.size() {
            board.protocol.note_complete();
            board.ring_all();
        }
        if !self.has_root {
            round.swap_places();
        }
        Some(self.fold.as_ref().map_or(Ok(()), |fold| fold.apply(round)))
    }

    #[inline(always)]
    fn post(&mut self, round: Round<'a>) -> Option<Round<'a>> {
        let board = self.board;
        if !board.has_room(self.room) {
            self.stage = Stage::AwaitingRoom(round);
            return None;
        }
        self.words.iter().for_each(|(word, place)| place.during(round).write(&word.to_ne_bytes()));
        for (data, place) in &self.writes {
            let place = place.during(round);
            data.put(0..place.len(), place, &board.courier);
        }
        board.post(self.signature);
        if self.has_root {
            board.ring_all();
        }
        // Each has succeeded before.
        self.own.iter().for_each(|(from, to)| _ = to.copy_from(from));
        Some(round)
    }
}

impl Fold<'_> {
    #[inline(always)]
    fn apply(&self, round: Round<'_>) -> Result<()> {
        let operand = |index: usize| match &self.operands[index] {
            Operand::Own(own) => *own,
            Operand::Shared(place) => {
                self.reducer.view(place.during(round), self.result.count()).read_only()
            }
        };
        match self.operands.len() {
            1 => self.result.copy_from(&operand(0)),
            operands => self.reducer.fold(operands, operand, self.result),
        }
    }
}

/// The plan of two ranks that [swap](Board::swap) the word from `offer`, and give the answer to `finish`.
pub fn swapping<'a>(
    board: &'a Board,
    call: &Call<'a>,
    offer: impl Fn() -> u64 + 'a,
    finish: impl Fn(u64) -> Result<()> + 'a,
) -> Task<'a> {
    let (signature, communicator) =
        (Signature::of(call, call.send.whole().size()), call.communicator);
    let mut has_offered = false;
    Task::new(poll_fn(move |_| {
        if !std::mem::replace(&mut has_offered, true) {
            board.pair.offer(offer(), signature.0 as u32);
            board.ring_all();
        }
        let Some((word, _)) = board.pair.answer() else { return board.poll_hope(communicator) };
        has_offered = false;
        Poll::Ready(finish(word))
    }))
}
