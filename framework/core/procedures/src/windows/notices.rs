//! The signals of post/start/complete/wait, which one call starts and a later one waits for.
//!
//! They go as empty messages, unless the component carries them.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};

use tessera_sdk::osc::{FIRST_HOST_TAG, Signal};
use tessera_sdk::pml::{Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, Error, Result};

use crate::windows::Window;

/// It keeps its memory from one epoch to the next.
#[derive(Default)]
pub(crate) struct Notices {
    /// What the component is still to bring, and from whom.
    expected: RefCell<Vec<(usize, Signal)>>,
    #[expect(clippy::vec_box, reason = "a pending completion must not move")]
    completions: RefCell<Vec<Box<Completion>>>,
    /// So many of those have begun, and their outcome has not been taken.
    begun: Cell<usize>,
    /// So many of those are known to be done.
    done: Cell<usize>,
}

/// The signal that a message with `tag` is, if it is one.
pub(super) fn signal_of(tag: i32) -> Option<Signal> {
    Signal::ALL.iter().copied().find(|&signal| tag_of(signal) == tag)
}

fn tag_of(signal: Signal) -> i32 {
    FIRST_HOST_TAG + signal.0
}

impl Notices {
    #[inline]
    pub fn send(&self, win: &Window, rank: usize, signal: Signal) {
        if win.module.carries_signals() {
            win.module.signal(rank, signal);
            return win.communicator.check_source(rank as i32).unwrap_or_else(|it| self.fail(it));
        }
        let (channel, tag) = (win.communicator.guarded_channel(), tag_of(signal));
        // SAFETY: an empty buffer lends nothing.
        unsafe { channel.send(&Buffer::EMPTY, rank, tag, SendMode::STANDARD, self.begin()) };
        if !self.completions.borrow()[self.begun.get() - 1].is_done() {
            win.worker().attend();
        }
    }

    #[inline]
    pub fn receive(&self, win: &Window, rank: usize, signal: Signal) {
        if win.module.carries_signals() {
            return self.expected.borrow_mut().push((rank, signal));
        }
        let channel = win.communicator.guarded_channel();
        // SAFETY: as above.
        unsafe { channel.receive(&Buffer::EMPTY, rank as i32, tag_of(signal), self.begin()) };
    }

    /// The outcome, once all have finished.
    #[inline]
    pub fn poll(&self, win: &Window) -> Option<Result<()>> {
        let expected = &mut *self.expected.borrow_mut();
        while let Some(&(rank, signal)) = expected.last() {
            if !win.module.take_signal(rank, signal) {
                self.fail(win.communicator.check_source(rank as i32).err()?);
            }
            expected.pop();
        }
        if self.begun.get() == 0 { Some(Ok(())) } else { self.poll_completions() }
    }

    #[inline]
    pub fn wait(&self, win: &Window) -> Result<()> {
        win.worker().wait_for(|| self.poll(win))
    }

    /// The signals that the component has not brought yet.
    pub fn missing(&self, win: &Window) -> Vec<(usize, Signal)> {
        let mut expected = self.expected.borrow_mut();
        expected.retain(|&(rank, signal)| !win.module.take_signal(rank, signal));
        expected.clone()
    }

    fn poll_completions(&self) -> Option<Result<()>> {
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

    /// Keeps the error that a message would have ended with.
    #[cold]
    fn fail(&self, error: Error) {
        self.begin().failed(Envelope::EMPTY, error);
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
