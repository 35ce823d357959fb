//! Empty messages that one call starts and a later one waits for.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};

use tessera_engine::{Communicator, Worker};
use tessera_sdk::pml::{Completer, Completion, SendMode};
use tessera_sdk::{Buffer, Result};

/// It keeps its memory from one epoch to the next.
#[derive(Default)]
pub(crate) struct Notices {
    #[expect(clippy::vec_box, reason = "a pending completion must not move")]
    completions: RefCell<Vec<Box<Completion>>>,
    /// So many of those have begun, and their outcome has not been taken.
    begun: Cell<usize>,
    /// So many of those are known to be done.
    done: Cell<usize>,
}

impl Notices {
    pub fn send(&self, comm: &Communicator, rank: usize, tag: i32) {
        // SAFETY: an empty buffer lends nothing.
        unsafe {
            comm.guarded_channel().send(&Buffer::EMPTY, rank, tag, SendMode::STANDARD, self.begin())
        };
        if !self.completions.borrow()[self.begun.get() - 1].is_done() {
            comm.worker().attend();
        }
    }

    pub fn receive(&self, comm: &Communicator, rank: usize, tag: i32) {
        // SAFETY: as above.
        unsafe { comm.guarded_channel().receive(&Buffer::EMPTY, rank as i32, tag, self.begin()) };
    }

    /// The outcome, once all have finished.
    pub fn poll(&self) -> Option<Result<()>> {
        let completions = &self.completions.borrow()[..self.begun.get()];
        while let Some(next) = completions.get(self.done.get()) {
            next.is_done().then(|| self.done.update(|done| done + 1))?;
        }
        self.begun.set(0);
        self.done.set(0);
        // Every error is taken, so that none is left for the next epoch.
        let outcomes = completions.iter().map(|completion| completion.take_result());
        Some(outcomes.reduce(Result::and).unwrap_or(Ok(())))
    }

    pub fn wait(&self, worker: &Worker) -> Result<()> {
        worker.wait_for(|| self.poll())
    }

    #[inline]
    fn begin(&self) -> Completer {
        let (mut completions, index) = (self.completions.borrow_mut(), self.begun.get());
        if index == completions.len() {
            completions.push(Box::default());
        }
        self.begun.set(index + 1);
        // SAFETY: it is done, and is neither used again nor freed until it is done once more.
        unsafe { completions[index].begin() }
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        // The pml may still write to those of an epoch that was never ended.
        self.completions.take().into_iter().filter(|it| !it.is_done()).for_each(std::mem::forget);
    }
}
