//! When to look for the answer to a frame that went in the reply slot.
//!
//! A look that comes too early takes the line away from the process that is about to write in it,
//! and costs two more trips. The right pause depends on the processor, on where the cores are and
//! on the program, so it is learnt: it grows after a look that fails and shrinks after one that
//! does not. If answers keep coming after the longest pause, there is none for a while.

use std::cell::Cell;

tessera_sdk::parameter! {
    /// The most polls by which a process puts off its first look for an answer.
    // A short ping-pong between dies gains a quarter, and no more from a longer pause.
    static MAX_PATIENCE: Size = 256, level 7, range 0..=10_000;
    /// The polls that are added to that pause when a first look finds no answer.
    static PATIENCE_STEP: Size = 8, level 7, range 0..=10_000;
}

/// So many failures in a row, each after the longest pause, begin a rest.
const MISSES_BEFORE_REST: u32 = 4;
/// The looks of a rest. The pauses between two rests then cost a few polls for each frame.
const REST: u32 = 256;

#[derive(Default)]
pub struct FirstPollDelay {
    pause: Cell<u32>,
    /// One more than the polls still to skip, or zero after the first look.
    countdown: Cell<u32>,
    misses: Cell<u32>,
    rest: Cell<u32>,
}

impl FirstPollDelay {
    #[inline(always)]
    pub fn start(&self) {
        self.countdown.set(self.pause.get() + 1);
    }

    #[inline(always)]
    pub fn stop(&self) {
        self.countdown.set(0);
    }

    #[inline(always)]
    pub fn is_running(&self) -> bool {
        self.countdown.get() != 0
    }

    /// Counts a poll, and says whether to skip it.
    #[inline(always)]
    pub fn skips(&self) -> bool {
        self.countdown.update(|polls| polls - 1);
        self.is_running()
    }

    #[inline(always)]
    pub fn learn(&self, found_answer: bool) {
        self.stop();
        if found_answer {
            self.pause.update(|pause| pause.saturating_sub(1));
            self.misses.set(0);
        } else {
            self.note_miss();
        }
    }

    fn note_miss(&self) {
        let longest = MAX_PATIENCE.get() as u32;
        if self.rest.get() > 0 {
            self.rest.update(|looks| looks - 1);
        } else if self.pause.get() < longest {
            self.pause.update(|pause| (pause + PATIENCE_STEP.get() as u32).min(longest));
        } else if self.misses.replace(self.misses.get() + 1) + 1 == MISSES_BEFORE_REST {
            self.pause.set(0);
            self.misses.set(0);
            self.rest.set(REST);
        }
    }
}
