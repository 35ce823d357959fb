//! Both queues against the naive list that the standard describes.

use fastrand::Rng;
use tessera_sdk::pml::{ANY_SOURCE, ANY_TAG};

use crate::queue::Queue;
use crate::{Key, Posted, Unexpected};

const SEEDS: u64 = 150;
const STEPS: usize = 1500;

#[test]
fn receives_match_as_in_a_list() {
    for seed in 0..SEEDS {
        let (mut program, mut list) = (Program::new(seed), List::default());
        let mut posted = Posted::default();
        for step in 0..STEPS {
            if program.adds(step) {
                let pattern = program.pattern();
                posted.push(pattern, step);
                list.0.push((pattern, step));
            } else if let Some((pattern, id)) = program.cancels(&list) {
                assert_eq!(posted.withdraw(pattern, |&other| other == id), Some(id), "seed {seed}");
                assert_eq!(posted.withdraw(pattern, |&other| other == id), None, "seed {seed}");
                list.0.retain(|entry| entry.1 != id);
            } else {
                let message = program.message();
                let oldest = list.take(|pattern| standard_match(pattern, message));
                assert_eq!(posted.take(message), oldest.map(|entry| entry.1), "seed {seed}");
            }
            assert_eq!(posted.len(), list.0.len(), "seed {seed}");
        }
        assert_eq!(listed(posted.iter()), list.0, "seed {seed}");
    }
}

#[test]
fn messages_match_as_in_a_list() {
    for seed in 0..SEEDS {
        let (mut program, mut list) = (Program::new(seed), List::default());
        let mut unexpected = Unexpected::default();
        for step in 0..STEPS {
            if program.adds(step) {
                let message = program.message();
                unexpected.push(message, step);
                list.0.push((message, step));
            } else if let Some((key, id)) = program.cancels(&list) {
                assert_eq!(unexpected.withdraw(key, |&other| other == id), Some(id), "seed {seed}");
                assert_eq!(unexpected.withdraw(key, |&other| other == id), None, "seed {seed}");
                list.0.retain(|entry| entry.1 != id);
            } else {
                let pattern = program.pattern();
                let oldest = list.take(|message| standard_match(pattern, message));
                if program.random.bool() {
                    let peeked = unexpected.peek(pattern).map(|(key, id)| (key, *id));
                    assert_eq!(peeked, oldest, "seed {seed}");
                }
                let is_consumed = program.random.bool();
                let consumed =
                    unexpected.consume(pattern, |key, id| is_consumed.then_some((key, *id)));
                let taken = consumed.and_then(|it| it.or_else(|| unexpected.take(pattern)));
                assert_eq!(taken, oldest, "seed {seed}");
            }
            assert_eq!(unexpected.len(), list.0.len(), "seed {seed}");
        }
        assert_eq!(listed(unexpected.iter()), list.0, "seed {seed}");
    }
}

#[test]
fn a_message_that_is_never_received_keeps_no_room_for_those_after_it() {
    let (mut queue, key) = (Queue::default(), Key { context: 0, source: 0, tag: 0 });
    queue.push(key, || 0);
    for message in 1..10_000 {
        queue.push(key, || message);
        assert_eq!(queue.take(queue.places().end - 1), Some((key, message)));
    }
    assert!(queue.places().len() <= 8 && queue.oldest() == Some(&(key, 0)));
}

fn standard_match(pattern: Key, message: Key) -> bool {
    let tag_fits =
        if pattern.tag == ANY_TAG { message.tag >= 0 } else { pattern.tag == message.tag };
    tag_fits
        && pattern.context == message.context
        && [ANY_SOURCE, message.source].contains(&pattern.source)
}

fn listed<'a>(entries: impl Iterator<Item = (Key, &'a usize)>) -> Vec<(Key, usize)> {
    entries.map(|(key, id)| (key, *id)).collect()
}

#[derive(Default)]
struct List(Vec<(Key, usize)>);

impl List {
    fn take(&mut self, fits: impl Fn(Key) -> bool) -> Option<(Key, usize)> {
        let index = self.0.iter().position(|entry| fits(entry.0))?;
        Some(self.0.remove(index))
    }
}

/// Random calls. Each seed has its own mix, and its queue grows and drains by turns.
struct Program {
    random: Rng,
    tags: i32,
    wildcard_percent: u8,
    cancel_percent: u8,
}

impl Program {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (tags, wildcard_percent) = (random.i32(1..12), [0, 5, 50][random.usize(..3)]);
        Self { tags, wildcard_percent, cancel_percent: [0, 10][random.usize(..2)], random }
    }

    fn adds(&mut self, step: usize) -> bool {
        self.chance(if step % 500 < 80 { 80 } else { 5 })
    }

    fn cancels(&mut self, list: &List) -> Option<(Key, usize)> {
        if self.chance(self.cancel_percent) { self.random.choice(&list.0).copied() } else { None }
    }

    fn message(&mut self) -> Key {
        let tag = if self.chance(10) { -7 } else { self.random.i32(0..self.tags) };
        Key { context: self.random.u32(..2), source: self.random.i32(0..3), tag }
    }

    fn pattern(&mut self) -> Key {
        let mut pattern = self.message();
        if self.chance(self.wildcard_percent) {
            pattern.source = ANY_SOURCE;
        }
        if self.chance(self.wildcard_percent) {
            pattern.tag = ANY_TAG;
        }
        pattern
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }
}
