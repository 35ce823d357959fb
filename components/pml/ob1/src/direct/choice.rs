//! The quicker way to move a message while both processes are there.
//!
//! That depends on the processor, on where the cores are, on the pages behind the buffers and on what
//! the program does with them. So a receiver keeps timing both ways, for each peer and range of sizes.
//!
//! Where messages go both ways, frames in one direction gain nothing while the other keeps both
//! processes in the kernel. So one of the two then follows the other's choice.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use tessera_sdk::ProcessId;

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
const SAMPLES: usize = 6;
/// The first messages after a change of way find their bytes in the wrong cache.
const WARM_UP: usize = 3;
const TURN: usize = WARM_UP + SAMPLES;
/// The other way gets no more samples if its first two each cost over this percentage of the best way's.
const CLEAR_LOSS: usize = 140;
/// The messages between two trials. They double for as long as the verdict stays, and are enough to
/// make what a trial wastes a hundredth of the time.
const SHORTEST_REST: usize = 16;
const LONGEST_REST: usize = 2048;
/// A rest passes this many times faster while its messages cost [`DRIFT`] percent more or less than its
/// first ones did, since the program or the cores have then changed.
const HASTE: usize = 32;
const DRIFT: usize = 25;
/// For how many messages a process goes the way that the other has chosen for one.
const FOLLOWED: u8 = 4;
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
    is_follower: bool,
    ranges: RefCell<[Choice; RANGES]>,
    last_end: Cell<Option<Instant>>,
}

#[derive(Default)]
struct Choice {
    best: Way,
    rest: usize,
    rest_left: usize,
    /// The picoseconds for each byte. In a trial they are first of the best way so far, and then of the
    /// other. They are whole numbers, since a program may trap floating-point exceptions.
    costs: Vec<usize>,
    /// What the first messages of this rest cost.
    usual_cost: Option<usize>,
    /// The other process's way, and for how many more messages it holds.
    lead: (Way, u8),
}

impl Choices {
    pub fn new(own: ProcessId, other: ProcessId) -> Self {
        let fixed = match LONG_COPY.get() {
            Policy::Measured => (own == other).then_some(Way::Direct),
            Policy::Frames => Some(Way::Frames),
            Policy::Direct => Some(Way::Direct),
        };
        let is_follower = own.rank > other.rank;
        Self { fixed, is_follower, ranges: RefCell::default(), last_end: Cell::new(None) }
    }

    pub fn way(&self, size: usize) -> Way {
        self.fixed.unwrap_or_else(|| self.ranges.borrow()[range(size)].way())
    }

    /// Notes the way that the other process has chosen for a message of this one's.
    pub fn note_theirs(&self, way: Way, size: usize) {
        if self.is_follower {
            self.ranges.borrow_mut()[range(size)].lead = (way, FOLLOWED);
        }
    }

    /// Notes that a message which matched at `start` has now come.
    pub fn record(&self, way: Way, size: usize, start: Instant) {
        let end = Instant::now();
        let last_end = self.last_end.replace(Some(end)).unwrap_or(start);
        let transfer = end - start.max(last_end);
        let cost = (end - last_end).min(transfer * (1 + LONGEST_GAP));
        self.ranges.borrow_mut()[range(size)]
            .record(way, 1 + cost.as_nanos() as usize * 1000 / size.max(1));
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
        match (self.best, self.rest_left > 0 || self.costs.len() < TURN) {
            _ if self.lead.1 > 0 => self.lead.0,
            (Way::Frames, true) | (Way::Direct, false) => Way::Frames,
            _ => Way::Direct,
        }
    }

    fn record(&mut self, way: Way, cost: usize) {
        if self.lead.1 > 0 {
            return self.lead.1 -= 1;
        }
        if way == self.way() {
            self.costs.push(cost);
        }
        match (self.rest_left, self.costs.len()) {
            (1.., SHORTEST_REST) => self.go_on_resting(),
            (0, samples) if samples == 2 * TURN || self.is_clear() => self.end_trial(),
            _ => {}
        }
    }

    fn go_on_resting(&mut self) {
        let cost = typical(&self.costs);
        let drift = (100 * cost / *self.usual_cost.get_or_insert(cost)).abs_diff(100);
        let pace = if drift < DRIFT { 1 } else { HASTE };
        self.rest_left = self.rest_left.saturating_sub(pace * SHORTEST_REST);
        self.costs.clear();
    }

    fn is_clear(&self) -> bool {
        self.costs.len() == TURN + WARM_UP + 2 && self.percentage() > CLEAR_LOSS
    }

    /// The cost of the other way, against that of the best so far.
    fn percentage(&self) -> usize {
        100 * typical(&self.costs[TURN + WARM_UP..]) / typical(&self.costs[WARM_UP..TURN])
    }

    fn end_trial(&mut self) {
        (self.best, self.rest) = match self.percentage().checked_sub(100) {
            None => (self.way(), SHORTEST_REST),
            Some(loss) => {
                let rest = (2 * self.rest).max(loss * (self.costs.len() - TURN));
                (self.best, rest.clamp(SHORTEST_REST, LONGEST_REST))
            }
        };
        (self.rest_left, self.usual_cost) = (self.rest, None);
        self.costs.clear();
    }
}

/// The mean of all but the highest, which may have been interrupted. A median would not do, since the
/// first of several messages that come together bears the gap before them all.
fn typical(costs: &[usize]) -> usize {
    let highest = costs.iter().copied().fold(0, usize::max);
    (costs.iter().sum::<usize>() - highest) / (costs.len() - 1)
}

fn range(size: usize) -> usize {
    (0..RANGES - 1).take_while(|range| size > FIRST_RANGE << (2 * range)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends messages whose costs are those of frames and of direct copies, and counts those that went
    /// the slower way.
    fn slow_messages(choice: &mut Choice, costs: [usize; 2], messages: usize) -> usize {
        let is_slow = |_: &usize| {
            let way = choice.way();
            choice.record(way, costs[way as usize]);
            costs[way as usize] > costs[1 - way as usize]
        };
        (0..messages).filter(is_slow).count()
    }

    #[test]
    fn trials_find_the_quicker_way_and_grow_rare() {
        let choice = &mut Choice::default();
        for (costs, quicker) in [([20, 10], Way::Direct), ([5, 10], Way::Frames)] {
            slow_messages(choice, costs, 2 * LONGEST_REST);
            assert_eq!(choice.best, quicker);
            assert!(slow_messages(choice, costs, 10_000) < 100);
        }
    }

    #[test]
    fn a_change_in_the_cost_cuts_a_rest_short() {
        let choice = &mut Choice::default();
        slow_messages(choice, [20, 10], 10_000);
        assert!(choice.rest_left > LONGEST_REST / 4);
        assert!(slow_messages(choice, [20, 40], 200) < 120);
        assert_eq!(choice.best, Way::Frames);
    }

    #[test]
    fn the_higher_rank_follows_the_lower_while_it_sends_to_it() {
        let [low, high] = [0, 1].map(|rank| ProcessId { job: 1, rank });
        let (leader, follower, size) = (Choices::new(low, high), Choices::new(high, low), 1 << 20);
        [&leader, &follower].iter().for_each(|it| it.note_theirs(Way::Direct, size));
        assert_eq!([leader.way(size), follower.way(size)], [Way::Frames, Way::Direct]);
        (0..FOLLOWED).for_each(|_| follower.record(Way::Direct, size, Instant::now()));
        assert_eq!(follower.way(size), Way::Frames);
    }
}
