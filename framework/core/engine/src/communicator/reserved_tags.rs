//! Tags that a persistent request keeps for its whole life, however many others come and go.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use tessera_sdk::{Result, error, fail};

use super::{Communicator, exchange};
use crate::runs::Runs;
use crate::tags::TagSpace;

tessera_sdk::parameter! {
    /// How many persistent collectives, and how many partitions of sends, one communicator can have
    /// at a time. All ranks need the same value.
    static MPI_RESERVED_TAGS: Integer = 1 << 27, level 9, range 1..=1 << 27;
}

#[derive(Default)]
pub(super) struct ReservedTags {
    partitions: Numbers,
    collectives: Numbers,
    /// The numbers of collectives from the next up to this one are free on every rank. It is unset
    /// until they have gone round.
    agreed_end: Cell<Option<u32>>,
}

/// The numbers of one tag space.
#[derive(Default)]
struct Numbers {
    /// The start and the end of each range that is held.
    held: RefCell<BTreeMap<u32, u32>>,
    /// They go round before one is used again, since a message may outlast its sender's request.
    next: Cell<u32>,
}

/// Consecutive numbers in a tag space of a communicator. Dropping it frees them.
pub struct Reservation {
    comm: Rc<Communicator>,
    space: TagSpace,
    numbers: Range<u32>,
}

impl Communicator {
    /// A tag for each partition of a send.
    pub fn reserve_partition_tags(self: &Rc<Self>, count: u32) -> Result<Reservation> {
        let (numbers, limit) = (&self.reserved_tags.partitions, limit());
        let first = numbers.find(numbers.next.get(), count, limit);
        let first = first.or_else(|| numbers.find(0, count, limit)).ok_or_else(|| {
            error!(NO_MEM, "no room for {count} more partitions; a communicator can have {limit}")
        })?;
        Ok(Reservation::new(self, TagSpace::Partition, first..first + count))
    }

    /// A tag for a persistent collective. All ranks ask in the same order.
    pub fn reserve_collective_tag(self: &Rc<Self>) -> Result<Reservation> {
        let ReservedTags { collectives, agreed_end, .. } = &self.reserved_tags;
        let mut first = collectives.next.get();
        if first == agreed_end.get().unwrap_or_else(limit) {
            let free = self.worker.block_on(self.agree_on_free_numbers(first))?;
            agreed_end.set(Some(free.end));
            first = free.start;
        }
        Ok(Reservation::new(self, TagSpace::PersistentCollective, first..first + 1))
    }

    /// Ranks free their requests at different times, so each knows only what it holds itself.
    async fn agree_on_free_numbers(self: &Rc<Self>, mut from: u32) -> Result<Range<u32>> {
        let (limit, mut passed) = (limit(), 0);
        while passed < limit {
            from %= limit;
            let own = self.reserved_tags.collectives.first_gap(from, limit);
            let (own, tag) = ([own.start, own.end], self.next_creation_tag());
            let (ours, theirs) = match self.local() {
                Some(local) => exchange::allgather_both(self, local, tag, own).await?,
                None => (exchange::allgather(self, tag, own).await?, Runs::from_iter([])),
            };
            let common = (ours.without_repeats().chain(theirs.without_repeats()))
                .fold(from..limit, |all, [start, end]| all.start.max(start)..all.end.min(end));
            if !common.is_empty() {
                return Ok(common);
            }
            passed += common.start - from;
            from = common.start;
        }
        fail!(NO_MEM, "a communicator can have {limit} persistent collectives at a time")
    }
}

fn limit() -> u32 {
    MPI_RESERVED_TAGS.get() as u32
}

impl Numbers {
    /// The first run of free numbers from `start` on. It is empty if there is none.
    fn first_gap(&self, mut start: u32, limit: u32) -> Range<u32> {
        let held = self.held.borrow();
        start = held.range(..start).next_back().map_or(start, |(_, &end)| end.max(start));
        for (&held_start, &held_end) in held.range(start..) {
            if held_start > start {
                return start..held_start;
            }
            start = held_end;
        }
        start..limit
    }

    /// The first of `count` free numbers in a row.
    fn find(&self, mut start: u32, count: u32, limit: u32) -> Option<u32> {
        loop {
            match self.first_gap(start, limit) {
                gap if gap.len() >= count as usize => return Some(gap.start),
                gap if gap.end == limit => return None,
                gap => start = gap.end,
            }
        }
    }
}

impl Reservation {
    fn new(comm: &Rc<Communicator>, space: TagSpace, numbers: Range<u32>) -> Self {
        let reservation = Self { comm: comm.clone(), space, numbers };
        let (all, Range { start, end }) =
            (reservation.space_numbers(), reservation.numbers.clone());
        if start < end {
            all.held.borrow_mut().insert(start, end);
            all.next.set(end);
        }
        reservation
    }

    pub fn first_number(&self) -> u32 {
        self.numbers.start
    }

    #[inline]
    pub fn tag(&self, index: usize) -> i32 {
        self.space.tag(self.numbers.start + index as u32)
    }

    fn space_numbers(&self) -> &Numbers {
        let tags = &self.comm.reserved_tags;
        if self.space == TagSpace::Partition { &tags.partitions } else { &tags.collectives }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if !self.numbers.is_empty() {
            self.space_numbers().held.borrow_mut().remove(&self.numbers.start);
        }
    }
}
