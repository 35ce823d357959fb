//! An origin's state for one target. Nothing here waits.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::pin::Pin;

use tessera_sdk::{CommunicatorHandle, Datatype, Error, Result, poll_once};

use crate::frame::Frame;
use crate::protocol::{LARGEST_REQUEST, Request};

tessera_sdk::parameter! {
    /// The most data that one frame of operations, or its reply, carries.
    pub static FRAME_SIZE: Size = 32 << 10, level 5, range 256..=1 << 20;
    /// How many frames may wait for one target. With the frame size, it bounds the memory on both
    /// sides.
    static FRAMES_IN_FLIGHT: Integer = 8, level 5, range 1..=1024;
}

type Exchange = Pin<Box<dyn Future<Output = Result<()>>>>;

/// Frames are numbered from 1. They are answered in order, so a count says which are complete.
pub struct Link {
    communicator: CommunicatorHandle,
    target: usize,
    open: RefCell<Frame>,
    in_flight: RefCell<VecDeque<Exchange>>,
    sent: Cell<u64>,
    answered: Cell<u64>,
    /// The last frame sent that uses a buffer of the user's.
    last_borrower: Cell<u64>,
    /// The first failure that nobody has been told of.
    failure: Cell<Option<Error>>,
    /// The last datatype that the target was told of.
    described: RefCell<Option<Datatype>>,
    /// The target has been asked for its lock, and not yet to release it.
    pub is_locked: Cell<bool>,
    /// Progress is looking after it.
    pub is_listed: Cell<bool>,
}

impl Link {
    pub fn new(communicator: CommunicatorHandle, target: usize) -> Self {
        Self {
            communicator,
            target,
            open: RefCell::default(),
            in_flight: RefCell::default(),
            sent: Cell::new(0),
            answered: Cell::new(0),
            last_borrower: Cell::new(0),
            failure: Cell::new(None),
            described: RefCell::new(None),
            is_locked: Cell::new(false),
            is_listed: Cell::new(false),
        }
    }

    /// Whether a request with `len` bytes of data stays within the bounds.
    pub fn has_room(&self, len: usize) -> bool {
        self.fits_open_frame(len) || self.has_credit()
    }

    /// Adds `request` to a frame that also has room for its data, and returns that frame.
    pub fn add(&self, request: Request) -> RefMut<'_, Frame> {
        if !self.fits_open_frame(request.data_len().max(request.reply_len())) {
            self.send();
        }
        let mut frame = self.open.borrow_mut();
        frame.add(request);
        frame
    }

    /// Makes `datatype` that of the typed places that follow.
    pub fn describe(&self, datatype: &Datatype) {
        let is_known = |known: &Datatype| known.committed.is_same_object(&datatype.committed);
        if self.described.borrow().as_ref().is_some_and(is_known) {
            return;
        }
        let description = datatype.describe();
        let mut pieces = description.chunks(FRAME_SIZE.get()).peekable();
        while let Some(piece) = pieces.next() {
            let is_last = pieces.peek().is_none();
            self.add(Request::Describe { len: piece.len(), is_last }).add_bytes(piece);
        }
        self.described.replace(Some(datatype.clone()));
    }

    /// Sends the open frame, and returns the number of the last frame.
    pub fn send(&self) -> u64 {
        let frame = self.open.take();
        if !frame.is_empty() {
            self.sent.set(self.sent.get() + 1);
            if frame.borrows() {
                self.last_borrower.set(self.sent.get());
            }
            let mut exchange: Exchange =
                Box::pin(frame.exchange(self.communicator.clone(), self.target));
            if let Some(result) = poll_once(exchange.as_mut()) {
                exchange = Box::pin(std::future::ready(result));
            }
            self.in_flight.borrow_mut().push_back(exchange);
        }
        self.sent.get()
    }

    /// Starts the open frame now, unless the target is busy enough for more to gather in it.
    pub fn send_if_idle(&self) {
        if self.answered.get() == self.sent.get() {
            self.send();
        }
    }

    /// The number of the frame whose reply frees all the user's buffers. It may still be open.
    pub fn last_borrower(&self) -> u64 {
        if self.open.borrow().borrows() { self.sent.get() + 1 } else { self.last_borrower.get() }
    }

    pub fn is_answered(&self, frame: u64) -> bool {
        self.answered.get() >= frame
    }

    pub fn take_failure(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn is_idle(&self) -> bool {
        self.is_answered(self.sent.get()) && self.open.borrow().is_empty()
    }

    /// Takes in replies and sends the open frame. Says whether it did either.
    pub fn poll(&self) -> bool {
        let before = (self.sent.get(), self.answered.get());
        while let Some(mut oldest) = self.oldest() {
            let Some(result) = poll_once(oldest.as_mut()) else {
                self.in_flight.borrow_mut().push_front(oldest);
                break;
            };
            self.answered.set(self.answered.get() + 1);
            self.failure.set(self.failure.take().or(result.err()));
        }
        if self.has_credit() {
            self.send();
        }
        before != (self.sent.get(), self.answered.get())
    }

    fn oldest(&self) -> Option<Exchange> {
        self.in_flight.borrow_mut().pop_front()
    }

    fn has_credit(&self) -> bool {
        self.sent.get() - self.answered.get() < FRAMES_IN_FLIGHT.get() as u64
    }

    fn fits_open_frame(&self, len: usize) -> bool {
        let open = self.open.borrow();
        open.is_empty() || open.size() + len <= FRAME_SIZE.get() + LARGEST_REQUEST
    }
}
