//! The protocols, and the headers of their frames.
//!
//! ```text
//! eager, one frame    Whole ->
//! eager               Start, More, More ... ->
//! rendezvous          Offer ->   <- Accept   Data, Data ... ->
//! cancelled           Offer, Cancel ->   <- Cancelled
//! ```
//!
//! Frames that carry a key leave in the order of their sends, and none comes between the pieces of
//! an eager message. Other frames may come anywhere.

use tessera_matching::Key;
use tessera_sdk::btl::{Frame, Header};

/// The largest size that a [`Packet::Start`] can state.
pub const MAX_EAGER_SIZE: usize = (1 << 24) - 1;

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
    /// The envelope of a message that waits for its receive. The payload is an [`Offer`].
    Offer { key: Key },
    /// Withdraws an offer, unless it has matched. The payload is the [`Offer`] again.
    Cancel { key: Key },
    /// An offer has matched a receive that has room for `size` of its bytes.
    Accept { send: u32, receive: u32, size: usize },
    /// The next piece for a receive.
    Data { receive: u32, digest: Option<u32> },
    /// An offer was withdrawn.
    Cancelled { send: u32 },
    /// More bytes may be sent eagerly.
    Credit { bytes: usize },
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
            Self::Offer { key } => keyed(kind::OFFER, key, 0),
            Self::Cancel { key } => keyed(kind::CANCEL, key, 0),
            Self::Accept { send, receive, size } => plain(kind::ACCEPT, send, receive, size as u64),
            Self::Data { receive, digest } => piece(kind::DATA, receive, digest),
            Self::Cancelled { send } => plain(kind::CANCELLED, send, 0, 0),
            Self::Credit { bytes } => plain(kind::CREDIT, 0, 0, bytes as u64),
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
            kind::OFFER => Self::Offer { key },
            kind::CANCEL => Self::Cancel { key },
            kind::ACCEPT => Self::Accept { send: low, receive: high, size: rest as usize },
            kind::DATA => Self::Data { receive: low, digest },
            kind::CANCELLED => Self::Cancelled { send: low },
            kind::CREDIT => Self::Credit { bytes: rest as usize },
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
}

impl Offer {
    pub fn to_bytes(self) -> [u8; 16] {
        let packed =
            self.size as u128 | u128::from(self.send) << 64 | u128::from(self.lacked_credit) << 96;
        packed.to_le_bytes()
    }

    pub fn parse(frame: &Frame<'_>) -> Option<Self> {
        let packed = u128::from_le_bytes(frame.payload.as_slice().try_into().ok()?);
        let (size, send) = (packed as u64 as usize, (packed >> 64) as u32);
        Some(Self { size, send, lacked_credit: packed >> 96 != 0 })
    }
}

#[cfg(test)]
mod tests {
    use tessera_sdk::Span;

    use super::*;

    #[test]
    fn extreme_values_survive_the_wire() {
        let key = Key { context: u32::MAX, source: i32::MAX, tag: i32::MIN + 1 };
        for packet in [
            Packet::Whole { key },
            Packet::Start { key, size: MAX_EAGER_SIZE },
            Packet::More { digest: None },
            Packet::More { digest: Some(0) },
            Packet::Offer { key },
            Packet::Cancel { key },
            Packet::Accept { send: u32::MAX, receive: 1, size: 5 << 40 },
            Packet::Data { receive: u32::MAX, digest: Some(u32::MAX - 1) },
            Packet::Cancelled { send: u32::MAX },
            Packet::Credit { bytes: 1 << 40 },
        ] {
            assert_eq!(Packet::parse(packet.header()), Some(packet));
        }
        let whole = Address::new(key.context, key.source).whole(key.tag);
        assert_eq!(whole, Packet::Whole { key }.header());
        let offer = Offer { size: 5 << 40, send: u32::MAX, lacked_credit: true };
        let bytes = offer.to_bytes();
        let frame = Frame { header: Header::default(), payload: Span::of(&bytes) };
        assert_eq!(Offer::parse(&frame), Some(offer));
    }

    #[test]
    fn nonsense_does_not_parse() {
        assert_eq!(Packet::parse(Header(0, 99)), None);
        assert_eq!(Offer::parse(&Frame { header: Header::default(), payload: Span::EMPTY }), None);
    }
}
