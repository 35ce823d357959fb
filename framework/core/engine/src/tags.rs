//! The library's own tags: negative, so that no user's receive matches them.

/// The bits of a user's tag, and of the number within a lane.
const BITS: u32 = 28;

/// The value of `MPI_TAG_UB`, unless the pml has a lower limit.
pub const MAX_TAG: i32 = (1 << BITS) - 1;

/// A kind of internal traffic. Lanes never match each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Collective operations, numbered in order.
    Collective,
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
}

impl Lane {
    const ALL: [Self; 6] = [
        Self::Collective,
        Self::Creation,
        Self::GroupCreation,
        Self::Leaders,
        Self::PartitionSetup,
        Self::Partition,
    ];

    /// The tag for `number`, which wraps round.
    #[inline]
    pub const fn tag(self, number: u32) -> i32 {
        i32::MIN | (self as i32) << BITS | number as i32 & MAX_TAG
    }

    /// The lane and number of one of the library's tags.
    pub fn of(tag: i32) -> Option<(Self, u32)> {
        let number = (tag & MAX_TAG) as u32;
        Self::ALL.into_iter().find(|lane| lane.tag(number) == tag).map(|lane| (lane, number))
    }
}
