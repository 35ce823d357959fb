//! The library's own tags: negative, so that no user's receive matches them.

use std::cell::Cell;
use std::ops::RangeInclusive;

use tessera_sdk::coll::Kind;
use tessera_sdk::pml::ANY_TAG;

/// The bits of a user's tag, and of the number within a tag space.
const BITS: u32 = 28;

/// The value of `MPI_TAG_UB`, unless the pml has a lower limit.
pub const MAX_TAG: i32 = (1 << BITS) - 1;

/// The low bits of a collective's number, which hold its kind.
const KIND_BITS: u32 = 5;
/// The kind of the collectives that the user has not called.
pub(crate) const INTERNAL_KIND: Kind = Kind((1 << KIND_BITS) - 1);

/// Persistent collectives use the lower half of their space. No revocation touches the upper half.
const FIRST_SPARED: i32 = TagSpace::PersistentCollective.tag(1 << (BITS - 1));
/// What members tell each other about a communicator.
pub(crate) const NOTICE: i32 = FIRST_SPARED;
/// The barrier that ends the world model.
pub(crate) const FAREWELL: i32 = FIRST_SPARED + 1;

pub(crate) const REVOCABLE: [RangeInclusive<i32>; 2] =
    [i32::MIN..=FIRST_SPARED - 1, ANY_TAG..=i32::MAX];
/// Those of the operations that all members take part in.
pub(crate) const OF_COLLECTIVES: [RangeInclusive<i32>; 2] = [
    TagSpace::Collective.tag(0)..=TagSpace::Creation.tag(u32::MAX),
    TagSpace::PersistentCollective.tag(0)..=FIRST_SPARED - 1,
];

/// A kind of internal traffic. Spaces never match each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagSpace {
    /// Nonblocking and internal collective operations, by number and kind.
    Collective,
    /// The user's blocking collectives, by number and kind, so that different calls never match.
    BlockingCollective,
    /// The making of communicators, numbered in order.
    Creation,
    /// The making of a communicator by a part of another, under the user's tag.
    GroupCreation,
    /// The leaders of two groups that make an intercommunicator, under the user's tag.
    Leaders,
    /// The introduction of a partitioned send, under the user's tag.
    PartitionSetup,
    /// One partition of a send.
    Partition,
    /// A persistent collective. The end of this tag space would be the wildcard, and is never used.
    PersistentCollective,
}

impl TagSpace {
    /// The tag for `number`, which wraps round.
    #[inline]
    pub const fn tag(self, number: u32) -> i32 {
        i32::MIN | (self as i32) << BITS | number as i32 & MAX_TAG
    }

    /// The tag for a collective. Ranks that call different ones wait, and a report on the hang names
    /// both, where they would otherwise take each other's messages.
    #[inline(always)]
    pub(crate) const fn tag_of_kind(self, number: u32, kind: Kind) -> i32 {
        self.tag(number << KIND_BITS | kind.0 as u32)
    }

    /// The number in a tag of this space.
    pub(crate) fn number_in(self, tag: i32) -> Option<u32> {
        (tag & !MAX_TAG == self.tag(0)).then_some((tag & MAX_TAG) as u32)
    }
}

/// For a collective's tag: what it shares with those that should match it, and its kind.
pub(crate) fn turn_and_kind(tag: i32) -> Option<(u32, Kind)> {
    TagSpace::Collective.number_in(tag).or(TagSpace::BlockingCollective.number_in(tag))?;
    Some((tag as u32 >> KIND_BITS, Kind(tag & INTERNAL_KIND.0)))
}

/// Numbers operations that all ranks begin in one order, and that do not last.
pub(crate) struct Counter(Cell<u32>);

impl Default for Counter {
    /// It starts just short of wrapping round, so that every test gets there.
    fn default() -> Self {
        Self(Cell::new(u32::MAX - 2))
    }
}

impl Counter {
    pub fn get(&self) -> u32 {
        self.0.get()
    }

    #[inline(always)]
    pub fn advance(&self) -> u32 {
        self.0.replace(self.0.get().wrapping_add(1))
    }
}
