//! The protocols, and the headers of their frames.
//!
//! ```text
//! eager, one frame    Whole ->
//! eager               Start, More, More ... ->
//! synchronous         Synchronous ->   <- Taken
//! the same, in pieces Start, More ... Last ->   <- Taken
//! rendezvous          Offer ->   <- Accept   Data, Data ... ->
//! striped             Offer ->   <- Accept   Placed, Placed ... ->
//! fetched             Offer ->   (the receiver's get)   <- Taken
//! direct              Offer ->   <- Share   Piece, Piece ... ->   (or either side's copies)
//! advertised          Offer with a ticket, Piece, Piece ... ->   (or the same)
//! cancelled           Offer or Synchronous, Cancel ->   <- Cancelled
//! interrupted         Offer or Synchronous, Abandon ->   <- Cancelled
//! ```
//!
//! Frames that carry a key leave in the order of their sends, and none comes between the pieces of
//! an eager message. Other frames may come anywhere.

use smallvec::SmallVec;
use tessera_matching::Key;
use tessera_sdk::btl::{self, Header};

/// The largest size that a [`Packet::Start`] can state.
pub const MAX_EAGER_SIZE: usize = (1 << 24) - 1;
/// The largest id that a [`Packet::Synchronous`] can state.
pub const MAX_SYNCHRONOUS_ID: usize = MAX_EAGER_SIZE;

/// Names one use of an entry in the ledger of direct transfers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub entry: u8,
    pub generation: u32,
}

/// A context and a source, as the first word of a header has them.
#[derive(Clone, Copy)]
pub struct Address(u64);

impl Address {
    pub fn new(context: u32, source: i32) -> Self {
        Self(u64::from(context) | u64::from(source as u32) << 32)
    }

    /// The header of a [`Packet::Whole`].
    #[inline(always)]
    pub fn whole(self, tag: i32) -> Header {
        Header(self.0, u64::from(kind::WHOLE) | u64::from(tag as u32) << 32)
    }

    /// Whether `header` is that one.
    #[inline(always)]
    pub fn is_whole(self, header: Header, tag: i32) -> bool {
        (header.0 ^ self.0) | (header.1 ^ self.whole(tag).1) == 0
    }

    #[inline(always)]
    pub fn with_tag(self, tag: i32) -> Key {
        Key { context: self.0 as u32, source: (self.0 >> 32) as i32, tag }
    }
}

/// What a frame means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    /// A whole message.
    Whole { key: Key },
    /// The first piece of a message of `size` bytes.
    Start { key: Key, size: usize },
    /// Its next piece. A digest covers every byte up to the end of the piece.
    More { digest: Option<u32> },
    /// Its last piece, if its sender waits to hear that it has matched.
    Last { send: u32 },
    /// A whole message whose sender waits to hear that it has matched.
    Synchronous { key: Key, send: u32 },
    /// The envelope of a message that waits for its receive. The payload is an [`Offer`].
    Offer { key: Key },
    /// Withdraws a send, unless it has matched. The payload is the send's id.
    Cancel { key: Key },
    /// The same, but the message keeps its place in the order of matching.
    Abandon { key: Key },
    /// An offer has matched a receive that has room for `size` of its bytes. If that has a
    /// landing, under the same id, it takes [`Packet::Placed`] too.
    Accept { send: u32, receive: u32, size: usize, has_landing: bool },
    /// A send has matched, and nothing more is wanted of it.
    Taken { send: u32 },
    /// The next piece for a receive.
    Data { receive: u32, digest: Option<u32> },
    /// Any piece for a receive.
    Placed { receive: u32, offset: usize },
    /// An offer has matched, and its receiver has opened an entry of its ledger for it.
    Share { send: u32, ticket: Ticket },
    /// Any piece for the receive that has this entry.
    Piece { entry: u8, offset: usize },
    /// A send was withdrawn.
    Cancelled { send: u32 },
    /// More bytes may be sent eagerly.
    Credit { bytes: usize },
    /// Asks for credit back.
    Recall { bytes: usize },
    /// Gives up credit that was recalled.
    Surrender { bytes: usize },
}

/// The low byte of a header's second word.
mod kind {
    pub const WHOLE: u8 = 0;
    pub const START: u8 = 1;
    pub const MORE: u8 = 2;
    pub const OFFER: u8 = 3;
    pub const CANCEL: u8 = 4;
    pub const ACCEPT: u8 = 5;
    pub const DATA: u8 = 6;
    pub const CANCELLED: u8 = 7;
    pub const CREDIT: u8 = 8;
    pub const SYNCHRONOUS: u8 = 9;
    pub const ACCEPT_AT_LANDING: u8 = 10;
    pub const TAKEN: u8 = 11;
    pub const PLACED: u8 = 12;
    pub const SHARE: u8 = 13;
    pub const PIECE: u8 = 14;
    pub const RECALL: u8 = 15;
    pub const SURRENDER: u8 = 16;
    pub const ABANDON: u8 = 17;
    pub const LAST: u8 = 18;
}

impl Packet {
    /// The first word holds two 32-bit fields, and the second the kind and 56 bits more.
    #[inline(always)]
    pub fn header(self) -> Header {
        let plain = |kind: u8, low: u32, high: u32, rest: u64| {
            Header(u64::from(low) | u64::from(high) << 32, u64::from(kind) | rest << 8)
        };
        let keyed = |kind, key: Key, size: usize| {
            plain(
                kind,
                key.context,
                key.source as u32,
                size as u64 | u64::from(key.tag as u32) << 24,
            )
        };
        let piece = |kind, id, digest: Option<u32>| {
            plain(kind, id, digest.unwrap_or(0), digest.is_some().into())
        };
        match self {
            Self::Whole { key } => keyed(kind::WHOLE, key, 0),
            Self::Start { key, size } => keyed(kind::START, key, size),
            Self::More { digest } => piece(kind::MORE, 0, digest),
            Self::Last { send } => plain(kind::LAST, send, 0, 0),
            Self::Offer { key } => keyed(kind::OFFER, key, 0),
            Self::Cancel { key } => keyed(kind::CANCEL, key, 0),
            Self::Abandon { key } => keyed(kind::ABANDON, key, 0),
            Self::Synchronous { key, send } => keyed(kind::SYNCHRONOUS, key, send as usize),
            Self::Accept { send, receive, size, has_landing } => {
                let kind = if has_landing { kind::ACCEPT_AT_LANDING } else { kind::ACCEPT };
                plain(kind, send, receive, size as u64)
            }
            Self::Taken { send } => plain(kind::TAKEN, send, 0, 0),
            Self::Placed { receive, offset } => plain(kind::PLACED, receive, 0, offset as u64),
            Self::Data { receive, digest } => piece(kind::DATA, receive, digest),
            Self::Cancelled { send } => plain(kind::CANCELLED, send, 0, 0),
            Self::Credit { bytes } => plain(kind::CREDIT, 0, 0, bytes as u64),
            Self::Recall { bytes } => plain(kind::RECALL, 0, 0, bytes as u64),
            Self::Surrender { bytes } => plain(kind::SURRENDER, 0, 0, bytes as u64),
            Self::Share { send, ticket } => {
                plain(kind::SHARE, send, ticket.generation, ticket.entry.into())
            }
            Self::Piece { entry, offset } => plain(kind::PIECE, entry.into(), 0, offset as u64),
        }
    }

    /// The key of a [`Packet::Whole`], which most frames are.
    #[inline(always)]
    pub fn whole(header: Header) -> Option<Key> {
        (header.1 as u8 == kind::WHOLE).then(|| key_in(header))
    }

    #[inline(always)]
    pub fn parse(header: Header) -> Option<Self> {
        let (low, high, rest) = (header.0 as u32, (header.0 >> 32) as u32, header.1 >> 8);
        let (key, digest) = (key_in(header), (rest != 0).then_some(high));
        Some(match header.1 as u8 {
            kind::WHOLE => Self::Whole { key },
            kind::START => Self::Start { key, size: rest as usize & MAX_EAGER_SIZE },
            kind::MORE => Self::More { digest },
            kind::LAST => Self::Last { send: low },
            kind::OFFER => Self::Offer { key },
            kind::CANCEL => Self::Cancel { key },
            kind::ABANDON => Self::Abandon { key },
            kind::SYNCHRONOUS => {
                Self::Synchronous { key, send: rest as u32 & MAX_SYNCHRONOUS_ID as u32 }
            }
            kind @ (kind::ACCEPT | kind::ACCEPT_AT_LANDING) => {
                let has_landing = kind == kind::ACCEPT_AT_LANDING;
                Self::Accept { send: low, receive: high, size: rest as usize, has_landing }
            }
            kind::TAKEN => Self::Taken { send: low },
            kind::PLACED => Self::Placed { receive: low, offset: rest as usize },
            kind::DATA => Self::Data { receive: low, digest },
            kind::CANCELLED => Self::Cancelled { send: low },
            kind::CREDIT => Self::Credit { bytes: rest as usize },
            kind::RECALL => Self::Recall { bytes: rest as usize },
            kind::SURRENDER => Self::Surrender { bytes: rest as usize },
            kind::SHARE => {
                Self::Share { send: low, ticket: Ticket { entry: rest as u8, generation: high } }
            }
            kind::PIECE => Self::Piece { entry: low as u8, offset: rest as usize },
            _ => return None,
        })
    }
}

#[inline(always)]
fn key_in(header: Header) -> Key {
    Address(header.0).with_tag((header.1 >> 32) as i32)
}

/// A message that is still with its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub size: usize,
    /// How the sender finds it again.
    pub send: u32,
    /// It would have been sent eagerly, had there been credit.
    pub lacked_credit: bool,
    /// Where it lies, if the receiver is a neighbour that may read it.
    pub address: Option<usize>,
    /// The entry of the advertised receive that it answers.
    pub ticket: Option<Ticket>,
}

impl Offer {
    /// With the key of the message's `memory`, if the receiver may read that.
    pub fn to_bytes(self, memory: Option<btl::Key>) -> SmallVec<[u8; 64]> {
        let packed =
            self.size as u128 | u128::from(self.send) << 64 | u128::from(self.lacked_credit) << 96;
        let mut bytes = SmallVec::from_slice(&packed.to_le_bytes());
        if let Some(address) = self.address {
            let ticket = self
                .ticket
                .map_or(0, |it| 1 << 40 | u64::from(it.entry) << 32 | u64::from(it.generation));
            bytes.extend_from_slice([address as u64, ticket].map(u64::to_le_bytes).as_flattened());
        } else if let Some(btl::Key(words)) = memory {
            bytes.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
        }
        bytes
    }

    pub fn parse(bytes: &[u8]) -> Option<(Self, Option<btl::Key>)> {
        let (&packed, rest) = bytes.split_first_chunk()?;
        let (address, ticket, memory) = match rest.as_chunks() {
            ([], []) => (None, 0, None),
            (&[address, ticket], []) => {
                (Some(u64::from_le_bytes(address) as usize), u64::from_le_bytes(ticket), None)
            }
            (&[a, b, c, d], []) => (None, 0, Some(btl::Key([a, b, c, d].map(u64::from_le_bytes)))),
            _ => return None,
        };
        let packed = u128::from_le_bytes(packed);
        let (size, send) = (packed as u64 as usize, (packed >> 64) as u32);
        let ticket = (ticket != 0)
            .then_some(Ticket { entry: (ticket >> 32) as u8, generation: ticket as u32 });
        Some((Self { size, send, lacked_credit: packed >> 96 != 0, address, ticket }, memory))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_values_survive_the_wire() {
        let key = Key { context: u32::MAX, source: i32::MAX, tag: i32::MIN + 1 };
        let ticket = Ticket { entry: u8::MAX, generation: u32::MAX - 1 };
        for packet in [
            Packet::Whole { key },
            Packet::Start { key, size: MAX_EAGER_SIZE },
            Packet::More { digest: None },
            Packet::More { digest: Some(0) },
            Packet::Offer { key },
            Packet::Cancel { key },
            Packet::Abandon { key },
            Packet::Synchronous { key, send: MAX_SYNCHRONOUS_ID as u32 },
            Packet::Accept { send: u32::MAX, receive: 1, size: 5 << 40, has_landing: false },
            Packet::Accept { send: 1, receive: u32::MAX, size: 1, has_landing: true },
            Packet::Taken { send: u32::MAX },
            Packet::Last { send: u32::MAX },
            Packet::Placed { receive: u32::MAX, offset: 5 << 40 },
            Packet::Data { receive: u32::MAX, digest: Some(u32::MAX - 1) },
            Packet::Cancelled { send: u32::MAX },
            Packet::Credit { bytes: 1 << 40 },
            Packet::Recall { bytes: 1 << 40 },
            Packet::Surrender { bytes: 1 << 40 },
            Packet::Share { send: u32::MAX, ticket },
            Packet::Piece { entry: u8::MAX, offset: 5 << 40 },
        ] {
            assert_eq!(Packet::parse(packet.header()), Some(packet));
        }
        let whole = Address::new(key.context, key.source).whole(key.tag);
        assert_eq!(whole, Packet::Whole { key }.header());
        let offer = Offer {
            size: 5 << 40,
            send: u32::MAX,
            lacked_credit: true,
            address: None,
            ticket: None,
        };
        for ticket in [None, Some(ticket)] {
            let direct = Offer { address: Some(usize::MAX), ticket, ..offer };
            assert_eq!(Offer::parse(&direct.to_bytes(None)), Some((direct, None)));
        }
        for memory in [None, Some(btl::Key([1, u64::MAX, 0, 4]))] {
            assert_eq!(Offer::parse(&offer.to_bytes(memory)), Some((offer, memory)));
        }
    }

    #[test]
    fn nonsense_does_not_parse() {
        assert_eq!(Packet::parse(Header(0, 99)), None);
        for len in [0, 15, 17, 47, 49] {
            assert_eq!(Offer::parse(&vec![0; len]), None);
        }
    }
}
