//! What crosses the network.
//!
//! Every message that libfabric matches fits one block, and starts with a [`Head`].
//!
//! - An **eager** message has its data behind that. It costs credit, which an [`Order`] returns.
//! - An **offer** has none. Its receiver posts a receive for the first piece under a tag of its
//!   own, asks for that piece, and so on. Long messages thus go from buffer to buffer, and no
//!   provider ever sees a truncation. A sender whose buffer cannot be registered answers with a
//!   copy, which may be shorter than was asked for.
//! - A short **synchronous** message is both: it has its data, and is asked for none.
//! - A **withdrawal** follows its offer the same way, so that it cannot come first.

use bytemuck::{Pod, Zeroable};
use tessera_fabric::Stamp;
use tessera_matching::Key;
use tessera_sdk::pml::{ANY_SOURCE, ANY_TAG};
use tessera_sdk::{Result, fail};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Head {
    pub stamp: Stamp,
    pub size: u64,
    pub context: u32,
    pub source: i32,
    pub tag: i32,
    pub kind: u32,
    /// The credit that the sender may spend.
    pub window: u64,
    /// The sender's id for it, if that waits for an order.
    pub number: u32,
    /// That of an eager message, if all are checked.
    pub digest: u32,
}

impl Head {
    pub const SIZE: usize = size_of::<Self>();

    pub const EAGER: u32 = 0;
    pub const SYNCHRONOUS: u32 = 1;
    pub const OFFER: u32 = 2;
    /// An offer whose sender has to pack its pieces.
    pub const GAPPED_OFFER: u32 = 3;
    pub const WITHDRAWAL: u32 = 4;

    pub fn has_data(&self) -> bool {
        matches!(self.kind, Self::EAGER | Self::SYNCHRONOUS)
    }

    pub fn key(&self) -> Key {
        Key { context: self.context, source: self.source, tag: self.tag }
    }
}

/// What a receiver tells a sender, in the header of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Send the next `len` bytes of an offer under the tag of `landing`.
    Ask { send: u32, landing: u32, len: u32, is_last: bool },
    /// The offer is withdrawn.
    Withdrawn { send: u32 },
    /// So many bytes of eager messages are no longer held.
    Credit { bytes: u64 },
}

impl Order {
    pub fn header(self) -> [u64; 2] {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        match self {
            Self::Ask { send, landing, len, is_last } => {
                [pair(send, is_last.into()), pair(landing, len)]
            }
            Self::Withdrawn { send } => [pair(send, 2), 0],
            Self::Credit { bytes } => [3, bytes],
        }
    }

    pub fn parse([first, second]: [u64; 2]) -> Option<Self> {
        let (send, landing, len) = ((first >> 32) as u32, (second >> 32) as u32, second as u32);
        Some(match first as u32 {
            kind @ (0 | 1) => Self::Ask { send, landing, len, is_last: kind == 1 },
            2 => Self::Withdrawn { send },
            3 => Self::Credit { bytes: second },
            _ => return None,
        })
    }
}

/// The layout of libfabric's tag. From the lowest bit: MPI's tag, whether it is a piece, the
/// source, and the context.
#[derive(Clone, Copy)]
pub struct Tags {
    rank_bits: u32,
    context_bits: u32,
}

/// A tag to match, and the bits of it to ignore.
pub type Pattern = (u64, u64);

const PIECE: u64 = 1 << 32;
const RANK_SHIFT: u32 = 33;
/// With fewer, ordinary programs would run out of communicators.
const LEAST_CONTEXT_BITS: u32 = 7;
const USUAL_RANK_BITS: u32 = 17;

impl Tags {
    pub fn new(bits: u32, rank_bits: u32) -> Result<Self> {
        let needed = RANK_SHIFT + rank_bits + LEAST_CONTEXT_BITS;
        if bits < needed {
            fail!(
                OTHER,
                "libfabric's provider has tags of {bits} bits, but {needed} are needed: lower \
                 pml_cm_rank_bits"
            );
        }
        Ok(Self { rank_bits, context_bits: bits - RANK_SHIFT - rank_bits })
    }

    /// With the usual bits for a rank, or fewer if the tags are short, but enough for `ranks`.
    pub fn fitting(bits: u32, ranks: usize) -> Result<Self> {
        let room = bits.saturating_sub(RANK_SHIFT + LEAST_CONTEXT_BITS);
        let needed = ranks.next_power_of_two().ilog2().max(1);
        if room < needed {
            fail!(OTHER, "libfabric's provider has tags of {bits} bits, too few for {ranks} ranks");
        }
        Self::new(bits, USUAL_RANK_BITS.clamp(needed, room))
    }

    pub fn max_ranks(self) -> usize {
        1 << self.rank_bits
    }

    /// The next one is that of withdrawals.
    pub fn max_context(self) -> u32 {
        (1 << self.context_bits) - 2
    }

    pub fn of(self, Key { context, source, tag }: Key) -> u64 {
        let address = u64::from(context) << self.rank_bits | source as u64;
        address << RANK_SHIFT | u64::from(tag as u32)
    }

    /// No receive matches it.
    pub fn of_withdrawal(self) -> u64 {
        self.of(Key { context: self.max_context() + 1, source: 0, tag: 0 })
    }

    pub fn of_piece(landing: u32) -> u64 {
        PIECE | u64::from(landing)
    }

    pub fn pattern(self, mut key: Key) -> Pattern {
        let mut ignore = 0;
        if key.source == ANY_SOURCE {
            (key.source, ignore) = (0, (self.max_ranks() as u64 - 1) << RANK_SHIFT);
        }
        if key.tag == ANY_TAG {
            (key.tag, ignore) = (0, ignore | i32::MAX as u64);
        }
        (self.of(key), ignore)
    }

    /// Everything but pieces.
    pub fn any_message(self) -> Pattern {
        (0, u64::MAX >> (64 - RANK_SHIFT - self.rank_bits - self.context_bits) & !PIECE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches((tag, ignore): Pattern, sent: u64) -> bool {
        sent & !ignore == tag & !ignore
    }

    #[test]
    fn tags_match_as_mpi_does() {
        for bits in [57, 63, 64] {
            let tags = Tags::new(bits, 17).unwrap();
            let keys = |sources: Vec<i32>, numbers: Vec<i32>| {
                let mut keys = Vec::new();
                for context in [0, 1, tags.max_context()] {
                    for &source in &sources {
                        keys.extend(numbers.iter().map(|&tag| Key { context, source, tag }));
                    }
                }
                keys
            };
            let (sources, numbers) =
                (vec![0, 1, (1 << 17) - 1], vec![0, 1, i32::MAX, i32::MIN, -7]);
            let messages = keys(sources.clone(), numbers.clone());
            for wanted in
                keys([sources, vec![ANY_SOURCE]].concat(), [numbers, vec![ANY_TAG]].concat())
            {
                let pattern = tags.pattern(wanted);
                for &message in &messages {
                    assert_eq!(matches(pattern, tags.of(message)), wanted.accepts(message));
                    assert!(matches(tags.any_message(), tags.of(message)));
                    assert!(tags.of(message).leading_zeros() >= 64 - bits);
                }
                assert!(!matches(pattern, tags.of_withdrawal()));
                assert!(!matches(pattern, Tags::of_piece(wanted.tag as u32)));
            }
            assert!(matches(tags.any_message(), tags.of_withdrawal()));
            assert!(!matches(tags.any_message(), Tags::of_piece(5)));
        }
    }

    #[test]
    fn short_tags_are_refused() {
        assert!(Tags::new(48, 17).err().unwrap().cause().contains("48 bits, but 57"));
        assert_eq!(Tags::new(48, 8).unwrap().max_context(), 126);
    }

    #[test]
    fn ranks_get_the_bits_that_they_need_and_that_there_are() {
        let most = |bits, ranks| Tags::fitting(bits, ranks).ok().map(Tags::max_ranks);
        assert_eq!((most(64, 2), most(64, 200_000)), (Some(1 << 17), Some(1 << 18)));
        assert_eq!((most(48, 2), most(48, 257)), (Some(256), None));
    }

    #[test]
    fn orders_survive_their_header() {
        let ask = |is_last| Order::Ask { send: u32::MAX, landing: 7, len: 1 << 30, is_last };
        for order in
            [ask(false), ask(true), Order::Withdrawn { send: 9 }, Order::Credit { bytes: 1 << 40 }]
        {
            assert_eq!(Order::parse(order.header()), Some(order));
        }
        assert_eq!(Order::parse([4, 0]), None);
    }
}
