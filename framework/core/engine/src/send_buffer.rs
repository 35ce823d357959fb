//! The space that a user attaches for buffered sends.
//!
//! The attached size is a budget. The copies live in the library's memory, so the space never
//! fragments. Each is sent by a task of its communicator's worker.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use tessera_arguments::Address;
use tessera_sdk::pml::{Completion, SendMode};
use tessera_sdk::{Buffer, Result, Scratch, fail};

use crate::mutex::CommonMutex;
use crate::{Communicator, Worker};

/// Where a process, a session or a communicator has its buffer attached.
#[derive(Clone, Default)]
pub struct SendBuffer(Arc<CommonMutex<State>>);

#[derive(Default)]
struct State {
    attached: Option<(Address, usize)>,
    used: usize,
    copies_made: u64,
    /// The numbers of the copies that have not left.
    unsent: BTreeSet<u64>,
}

impl State {
    fn has_room(&self, size: usize) -> bool {
        self.attached
            .is_some_and(|(address, room)| address.is_automatic() || self.used + size <= room)
    }
}

impl SendBuffer {
    /// The buffer of `MPI_Buffer_attach`.
    pub fn of_process() -> &'static Self {
        static BUFFER: LazyLock<SendBuffer> = LazyLock::new(SendBuffer::default);
        &BUFFER
    }

    pub fn is_attached(&self) -> bool {
        self.0.lock().attached.is_some()
    }

    pub fn attach(&self, address: Address, size: usize) -> Result<()> {
        let attached = &mut self.0.lock().attached;
        if attached.is_some() {
            fail!(BUFFER, "a buffer is attached already");
        }
        *attached = Some((address, size));
        Ok(())
    }

    /// Waits until every message has left, and gives back what was attached.
    pub fn detach(&self, worker: &Worker) -> Option<(Address, usize)> {
        worker.wait_across_workers(|| {
            let mut state = self.0.lock();
            state.unsent.is_empty().then(|| state.attached.take())
        })
    }

    /// A test of whether the messages that are buffered now have left.
    pub fn have_left(&self) -> impl Fn() -> bool + use<> {
        let (buffer, later) = (self.clone(), self.0.lock().copies_made);
        move || buffer.0.lock().unsent.first().is_none_or(|&oldest| oldest >= later)
    }

    /// Starts to send a message, from a copy unless it can leave at once.
    pub fn send(
        &self,
        comm: &Rc<Communicator>,
        message: &Buffer<'_>,
        destination: usize,
        tag: i32,
    ) -> Result<()> {
        let (worker, size) = (comm.worker(), message.size());
        if self.0.lock().has_room(size)
            && comm.channel_for(message).try_send(message, destination, tag)
        {
            return Ok(());
        }
        let bytes = Scratch::bytes(size)?;
        bytes.buffer().copy_from(message)?;
        let (number, buffer, sender) = (self.take_room(worker, size)?, self.clone(), comm.clone());
        comm.requests().send_unowned(async move {
            let completion = Completion::new();
            // SAFETY: a worker never drops a task before its end, and this one outlasts the send.
            unsafe {
                let (copy, mode) = (bytes.buffer(), SendMode::BUFFERED);
                sender.channel().send(&copy, destination, tag, mode, completion.begin());
            }
            completion.finished(|| worker.waker()).await;
            let mut state = buffer.0.lock();
            state.used -= size;
            state.unsent.remove(&number);
            completion.take_result().map_err(|error| error.context("a buffered send failed"))
        });
        Ok(())
    }

    /// Returns the number of the new copy.
    fn take_room(&self, worker: &Worker, size: usize) -> Result<u64> {
        let mut may_have_moved = true;
        loop {
            let mut state = self.0.lock();
            let Some((_, capacity)) = state.attached else {
                fail!(BUFFER, "no buffer is attached for a buffered send of {size} bytes");
            };
            if state.has_room(size) {
                let number = state.copies_made;
                (state.used, state.copies_made) = (state.used + size, number + 1);
                state.unsent.insert(number);
                return Ok(number);
            }
            if !may_have_moved {
                let free = capacity - state.used;
                fail!(
                    BUFFER,
                    "the message has {size} bytes, but only {free} of the {capacity} attached are free"
                );
            }
            drop(state);
            may_have_moved = worker.for_all(Worker::thorough_round);
        }
    }
}
