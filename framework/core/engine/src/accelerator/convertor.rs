//! The convertor of a buffer on a device: a pipeline of two pieces.
//!
//! While the caller takes its bytes from one piece, the device fills the next. The other way round,
//! the device empties one piece while the caller fills the next.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tessera_sdk::accelerator::Direction;
use tessera_sdk::datatype::{Convertor, ConvertorHandle};
use tessera_sdk::{Error, Result, Span};

use super::copies::Copies;
use super::pieces::{Piece, piece_size};
use crate::library;

/// The pieces that one convertor holds at most.
const DEPTH: usize = 2;

/// The first error of the convertors of one operation.
pub(super) type Failure = Arc<Mutex<Option<Error>>>;

pub(super) struct DeviceConvertor {
    pipeline: RefCell<Pipeline>,
    /// Takes an error that nobody has asked for.
    failure: Option<Failure>,
}

/// Where a buffer's data lies.
pub(super) enum Runs {
    One(*mut u8),
    /// The convertor of the buffer's own datatype, which is only asked for its spans.
    Listed(ConvertorHandle),
}

struct Pipeline {
    runs: Runs,
    size: usize,
    position: usize,
    /// The bytes that have been read in a row. It reads as far ahead, so one look costs no more.
    streak: usize,
    /// Consecutive bytes from the device, in order.
    reads: VecDeque<Transit>,
    filling: Option<Transit>,
    writing: Option<Transit>,
    /// After an error it leaves the device alone, and reads zeros.
    has_failed: bool,
    error: Option<Error>,
}

/// Some packed bytes, at the start of a piece.
struct Transit {
    // Fields drop in this order: the copies end before their piece is given back.
    copies: Copies,
    piece: Piece,
    bytes: Range<usize>,
}

impl DeviceConvertor {
    /// # Safety
    /// The `size` bytes of those runs are as `Committed::convertor` demands.
    pub unsafe fn new(runs: Runs, size: usize, failure: Option<Failure>) -> Self {
        let (position, streak, reads, filling, writing, has_failed, error) = Default::default();
        let pipeline =
            Pipeline { runs, size, position, streak, reads, filling, writing, has_failed, error };
        Self { pipeline: pipeline.into(), failure }
    }
}

// SAFETY: only `unpack` copies to the buffer, and no span is listed.
unsafe impl Convertor for DeviceConvertor {
    fn seek(&self, position: usize) {
        let pipeline = &mut *self.pipeline.borrow_mut();
        if position != pipeline.position {
            pipeline.attempt(Pipeline::finish_writes);
            (pipeline.position, pipeline.streak) = (position.min(pipeline.size), 0);
        }
    }

    fn pack(&self, packed: &mut [u8]) -> usize {
        let pipeline = &mut *self.pipeline.borrow_mut();
        let (start, len) = (pipeline.position, packed.len().min(pipeline.size - pipeline.position));
        if !pipeline.attempt(|pipeline| pipeline.read(&mut packed[..len])) {
            packed[..len].fill(0);
        }
        pipeline.position = start + len;
        len
    }

    fn unpack(&self, packed: &[u8]) -> usize {
        let pipeline = &mut *self.pipeline.borrow_mut();
        let (start, len) = (pipeline.position, packed.len().min(pipeline.size - pipeline.position));
        pipeline.attempt(|pipeline| pipeline.write(&packed[..len]));
        pipeline.position = start + len;
        len
    }

    fn spans(&self, _spans: &mut [Span<'static>], _limit: usize) -> usize {
        0
    }

    fn finish(&self) -> Result<()> {
        let pipeline = &mut *self.pipeline.borrow_mut();
        pipeline.attempt(Pipeline::finish_writes);
        pipeline.error.take().map_or(Ok(()), Err)
    }
}

impl Drop for DeviceConvertor {
    fn drop(&mut self) {
        let Err(error) = self.finish() else { return };
        match &self.failure {
            Some(failure) => _ = failure.lock().get_or_insert(error),
            None => library::abort(error.class().0, &error.to_string()),
        }
    }
}

impl Pipeline {
    /// Runs `step` unless an earlier one has failed, and says whether all have gone well.
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> bool {
        if !self.has_failed
            && let Err(error) = step(self)
        {
            (self.reads, self.filling, self.writing) = Default::default();
            (self.has_failed, self.error) = (true, Some(error));
        }
        !self.has_failed
    }

    fn read(&mut self, mut packed: &mut [u8]) -> Result<()> {
        self.finish_writes()?;
        let ahead = self.streak.min(DEPTH * piece_size());
        let horizon = self.size.min(self.position + packed.len() + ahead);
        self.streak += packed.len();
        while !packed.is_empty() {
            let position = self.position;
            while self.reads.pop_front_if(|read| !read.bytes.contains(&position)).is_some() {}
            while let start = self.reads.back().map_or(position, |last| last.bytes.end)
                && start < horizon
                && self.reads.len() < DEPTH
            {
                let mut read = Transit::at(start)?;
                read.bytes.end = horizon.min(start + read.piece.bytes().len());
                self.start(Direction::TO_HOST, &mut read)?;
                self.reads.push_back(read);
            }
            let Transit { copies, piece, bytes } = &mut self.reads[0];
            copies.wait()?;
            let (now, later) = packed.split_at_mut(packed.len().min(bytes.end - position));
            piece.bytes().slice(position - bytes.start..bytes.len()).read(now);
            (self.position, packed) = (position + now.len(), later);
        }
        if self.position == self.size {
            self.reads.clear();
        }
        Ok(())
    }

    fn write(&mut self, mut packed: &[u8]) -> Result<()> {
        self.reads.clear();
        self.streak = 0;
        while !packed.is_empty() {
            let mut filling = self.filling.take().map_or_else(|| Transit::at(self.position), Ok)?;
            let whole = filling.piece.bytes();
            let room = whole.slice(filling.bytes.len()..whole.len());
            let (now, later) = packed.split_at(packed.len().min(room.len()));
            room.write(now);
            let is_full = now.len() == room.len();
            (self.position, packed) = (self.position + now.len(), later);
            filling.bytes.end = self.position;
            self.filling = Some(filling);
            if is_full {
                self.submit()?;
            }
        }
        Ok(())
    }

    /// Starts to write the piece that is being filled, and waits for the one before.
    fn submit(&mut self) -> Result<()> {
        let mut next = self.filling.take();
        next.iter_mut().try_for_each(|next| self.start(Direction::TO_DEVICE, next))?;
        std::mem::replace(&mut self.writing, next).map_or(Ok(()), |mut last| last.copies.wait())
    }

    fn finish_writes(&mut self) -> Result<()> {
        while self.filling.is_some() || self.writing.is_some() {
            self.submit()?;
        }
        Ok(())
    }

    fn start(&self, direction: Direction, transit: &mut Transit) -> Result<()> {
        let Transit { copies, piece, bytes } = transit;
        let runs = self.runs.of(bytes.clone());
        // SAFETY: the transit waits for its copies before its piece goes, and the convertor drops its
        // transits before its buffer may go.
        let started = unsafe {
            let packed = piece.bytes().slice(0..bytes.len()).detach();
            copies.start(direction, runs, packed, |place| piece.pin(place))
        };
        started.map_err(|error| error.context("cannot copy a buffer on a device"))
    }
}

impl Transit {
    fn at(start: usize) -> Result<Self> {
        Ok(Self { copies: Copies::default(), piece: Piece::take()?, bytes: start..start })
    }
}

impl Runs {
    /// The runs that hold some of the packed bytes.
    fn of(&self, bytes: Range<usize>) -> impl Iterator<Item = Span<'static>> {
        let (mut batch, mut unread, mut left) = ([Span::EMPTY; 64], 0..0, bytes.len());
        match self {
            Self::One(start) => {
                // SAFETY: they are the buffer's own, and only the copies touch them.
                batch[0] = unsafe { Span::new(start.wrapping_add(bytes.start), left) };
                unread = 0..1;
            }
            Self::Listed(convertor) => convertor.seek(bytes.start),
        }
        std::iter::from_fn(move || {
            if let (Self::Listed(convertor), true) = (self, unread.is_empty() && left > 0) {
                unread = 0..convertor.spans(&mut batch, left);
            }
            let run = batch[unread.next()?];
            left -= run.len();
            Some(run)
        })
    }
}
