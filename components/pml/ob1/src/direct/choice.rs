//! The quicker way to move a message while both processes are there.
//!
//! That depends on the processor, on where the cores are, on the pages behind the buffers and on what
//! the program does with them. So a receiver keeps timing both ways, for each peer and range of sizes.

use std::cell::{Cell, RefCell};
use std::time::Instant;

tessera_sdk::choices! {
    /// How a long message moves between two processes that are both inside MPI.
    enum Policy {
        Measured = 0 => "measured",
        Frames = 1 => "frames",
        Direct = 2 => "direct",
    }
}

tessera_sdk::parameter! {
    /// How a long message moves within a host while both ranks are inside MPI: as `frames` through a
    /// ring, by `direct` copies of half each, or by the way that is `measured` to be quicker.
    static LONG_COPY: Choice<Policy> = Policy::Measured, level 6;
}

/// A trial times this many messages each way.
const SAMPLES: usize = 5;
/// The first messages after a change of way find their bytes in the wrong cache.
const WARM_UP: usize = 2;
/// The messages between two trials. They double for as long as the verdict stays.
const SHORTEST_REST: usize = 16;
const LONGEST_REST: usize = 2048;
/// Each range of sizes ends at four times the one before, and the first here.
const FIRST_RANGE: usize = 128 << 10;
const RANGES: usize = 5;
/// What the program does between two messages counts too, since a way may leave it more to fetch, but
/// only up to this many times the transfer itself.
const LONGEST_GAP: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Way {
    /// Two copies, which overlap.
    #[default]
    Frames,
    /// One copy, half by each process.
    Direct,
}

pub struct Choices {
    fixed: Option<Way>,
    ranges: RefCell<[Choice; RANGES]>,
    last_end: Cell<Option<Instant>>,
}

#[derive(Default)]
struct Choice {
    best: Way,
    rest: usize,
    rest_left: usize,
    /// The trial's times for each byte: first of the best way so far, and then of the other.
    costs: Vec<f32>,
}

impl Choices {
    pub fn new(is_within_one_process: bool) -> Self {
        let fixed = match LONG_COPY.get() {
            Policy::Measured => is_within_one_process.then_some(Way::Direct),
            Policy::Frames => Some(Way::Frames),
            Policy::Direct => Some(Way::Direct),
        };
        Self { fixed, ranges: RefCell::default(), last_end: Cell::new(None) }
    }

    pub fn way(&self, size: usize) -> Way {
        self.fixed.unwrap_or_else(|| self.ranges.borrow()[range(size)].way())
    }

    /// Notes that a message which matched at `start` has now come.
    pub fn record(&self, way: Way, size: usize, start: Instant) {
        let end = Instant::now();
        let last_end = self.last_end.replace(Some(end)).unwrap_or(start);
        let transfer = end - start.max(last_end);
        let cost = (end - last_end).min(transfer * (1 + LONGEST_GAP));
        self.ranges.borrow_mut()[range(size)].record(way, cost.as_secs_f32() / size as f32);
    }

    /// Has the next messages time both ways again.
    pub fn reconsider(&self) {
        for choice in self.ranges.borrow_mut().iter_mut().filter(|it| it.best == Way::Frames) {
            *choice = Choice::default();
        }
    }
}

impl Choice {
    fn way(&self) -> Way {
        match (self.best, self.costs.len() < WARM_UP + SAMPLES) {
            (Way::Frames, true) | (Way::Direct, false) => Way::Frames,
            _ => Way::Direct,
        }
    }

    fn record(&mut self, way: Way, cost: f32) {
        if self.rest_left > 0 {
            return self.rest_left -= 1;
        }
        if way == self.way() {
            self.costs.push(cost);
        }
        if self.costs.len() == 2 * (WARM_UP + SAMPLES) {
            let (best, other) = self.costs.split_at_mut(WARM_UP + SAMPLES);
            let is_overturned = median(&mut other[WARM_UP..]) < median(&mut best[WARM_UP..]);
            (self.best, self.rest) = match is_overturned {
                true => (self.way(), SHORTEST_REST),
                false => (self.best, (2 * self.rest).clamp(SHORTEST_REST, LONGEST_REST)),
            };
            self.rest_left = self.rest;
            self.costs.clear();
        }
    }
}

fn median(costs: &mut [f32]) -> f32 {
    *costs.select_nth_unstable_by(costs.len() / 2, f32::total_cmp).1
}

fn range(size: usize) -> usize {
    (0..RANGES - 1).take_while(|range| size > FIRST_RANGE << (2 * range)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends messages while `quicker` takes half as long, and counts those that went the other way.
    fn slow_messages(choice: &mut Choice, quicker: Way, messages: usize) -> usize {
        let is_slow = |_: &usize| {
            let way = choice.way();
            choice.record(way, if way == quicker { 1.0 } else { 2.0 });
            way != quicker
        };
        (0..messages).filter(is_slow).count()
    }

    #[test]
    fn trials_find_the_quicker_way_and_grow_rare() {
        let choice = &mut Choice::default();
        for quicker in [Way::Direct, Way::Frames, Way::Direct] {
            slow_messages(choice, quicker, 2 * LONGEST_REST);
            assert_eq!(choice.best, quicker);
            assert!(slow_messages(choice, quicker, 10_000) < 100);
        }
    }
}
