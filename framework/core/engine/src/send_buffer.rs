//! The space that a user attaches for buffered sends.
//!
//! The attached size is a budget. The copies live in the library's memory, so the space never
//! fragments.
#![allow(unsafe_code)]

use std::cell::{Cell, LazyCell, RefCell};
use std::collections::VecDeque;

use tessera_arguments::Address;
use tessera_sdk::pml::{ChannelHandle, Completion, SendMode};
use tessera_sdk::{Buffer, Result, Scratch, fail, until};

use crate::{Communicator, Global, instance, progress};

/// Where a process, a session or a communicator has its buffer attached.
#[derive(Default)]
pub struct SendBuffer {
    attached: Cell<Option<(Address, usize)>>,
    used: Cell<usize>,
    copies: RefCell<VecDeque<Box<Outgoing>>>,
    copies_made: Cell<u64>,
}

/// A message on its way out. It is kept until its send is done.
struct Outgoing {
    number: u64,
    bytes: Scratch<'static>,
    completion: Completion,
    /// The channel must outlast the send.
    _channel: ChannelHandle,
}

impl SendBuffer {
    /// The buffer of `MPI_Buffer_attach`.
    pub fn of_process() -> &'static Self {
        static BUFFER: Global<LazyCell<SendBuffer>> =
            Global::new(LazyCell::new(SendBuffer::default));
        &BUFFER
    }

    pub fn is_attached(&self) -> bool {
        self.attached.get().is_some()
    }

    pub fn attach(&self, address: Address, size: usize) -> Result<()> {
        if self.is_attached() {
            fail!(BUFFER, "a buffer is attached already");
        }
        self.attached.set(Some((address, size)));
        Ok(())
    }

    /// Waits until every message has left, and gives back what was attached.
    pub fn detach(&self) -> Option<(Address, usize)> {
        progress::wait_until(|| self.have_left_before(u64::MAX));
        self.attached.take()
    }

    /// Finishes when the messages that were buffered before its first poll have left.
    pub async fn flush(&self) -> Result<()> {
        let later = self.copies_made.get();
        until(|| self.have_left_before(later)).await;
        Ok(())
    }

    fn have_left_before(&self, number: u64) -> bool {
        self.drop_oldest_sent();
        self.copies.borrow().front().is_none_or(|oldest| oldest.number >= number)
    }

    /// Copies a message and starts to send it.
    pub fn send(
        &self,
        comm: &Communicator,
        message: &Buffer<'_>,
        destination: usize,
        tag: i32,
    ) -> Result<()> {
        self.make_room(message.size())?;
        let bytes = Scratch::bytes(message.size())?;
        bytes.buffer().copy_from(message)?;
        let number = self.copies_made.replace(self.copies_made.get() + 1);
        let copy = Box::new(Outgoing {
            number,
            bytes,
            completion: Completion::new(),
            _channel: comm.channel().clone(),
        });
        // SAFETY: the box is dropped only when the send is done.
        unsafe {
            comm.channel().send(
                copy.bytes.buffer().detach(),
                destination,
                tag,
                SendMode::BUFFERED,
                copy.completion.begin(),
            );
        }
        self.used.set(self.used.get() + message.size());
        self.copies.borrow_mut().push_back(copy);
        Ok(())
    }

    fn make_room(&self, size: usize) -> Result<()> {
        let Some((address, capacity)) = self.attached.get() else {
            fail!(BUFFER, "no buffer is attached for a buffered send of {size} bytes");
        };
        let fits = || address.is_automatic() || self.used.get() + size <= capacity;
        self.drop_oldest_sent();
        while !fits() {
            let moved = progress::progress();
            self.copies.borrow_mut().retain(|copy| !self.settle(copy));
            if !moved && !fits() {
                let free = capacity - self.used.get();
                fail!(
                    BUFFER,
                    "the message has {size} bytes, but only {free} of the {capacity} attached are free"
                );
            }
        }
        Ok(())
    }

    fn drop_oldest_sent(&self) {
        while self.copies.borrow_mut().pop_front_if(|copy| self.settle(copy)).is_some() {}
    }

    /// Gives back the space of a copy that has left, and says whether it has.
    fn settle(&self, copy: &Outgoing) -> bool {
        if !copy.completion.is_done() {
            return false;
        }
        if let Err(error) = copy.completion.take_result() {
            instance::abort(error.class().0, &format!("a buffered send failed: {error}"));
        }
        self.used.set(self.used.get() - copy.bytes.buffer().size());
        true
    }
}

impl Drop for SendBuffer {
    fn drop(&mut self) {
        self.detach();
    }
}
