//! Tells those who look on when waits and polls get nowhere.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::Worker;

static POLL_OBSERVER: OnceLock<fn(&Worker) -> u32> = OnceLock::new();
static LULL_OBSERVER: OnceLock<fn(&Worker) -> bool> = OnceLock::new();
static IDLE_OBSERVER: OnceLock<fn(&Worker, Duration)> = OnceLock::new();

/// The most idle polls between two lulls.
const MOST_UNSEEN: u32 = 1023;

/// How many more polls may move nothing before their observer hears of one.
pub(super) struct UnseenPolls(Cell<u32>);

impl UnseenPolls {
    pub const fn new() -> Self {
        Self(Cell::new(0))
    }
}

/// `observer` hears of a poll that has moved nothing, and says how many such to pass over next.
pub(crate) fn observe_idle_polls(observer: fn(&Worker) -> u32) {
    POLL_OBSERVER.get_or_init(|| observer);
}

/// `observer` runs before each sleep and after some idle polls, and says whether it has done anything.
pub(crate) fn observe_lulls(observer: fn(&Worker) -> bool) {
    LULL_OBSERVER.get_or_init(|| observer);
}

/// `observer` hears how long a wait has been idle, when that ends.
pub(crate) fn observe_idle_waits(observer: fn(&Worker, Duration)) {
    IDLE_OBSERVER.get_or_init(|| observer);
}

impl Worker {
    #[inline(always)]
    pub(super) fn note_idle_poll(&self) {
        #[cold]
        #[inline(never)]
        fn observe(worker: &Worker) -> u32 {
            worker.note_lull();
            POLL_OBSERVER.get().map_or(0, |observer| observer(worker)).min(MOST_UNSEEN)
        }
        let left = self.unseen_polls.0.get().checked_sub(1);
        self.unseen_polls.0.set(left.unwrap_or_else(|| observe(self)));
    }

    pub(super) fn note_lull(&self) -> bool {
        LULL_OBSERVER.get().is_some_and(|observer| observer(self))
    }

    #[inline]
    pub(super) fn note_idle_wait(&self, start: Instant, end: impl FnOnce() -> Instant) {
        if let Some(observer) = IDLE_OBSERVER.get() {
            observer(self, end() - start);
        }
    }
}
