//! What crosses the wire.
//!
//! A frame is a series of [`Request`]s, each followed by its data. A reply is the data that they
//! fetched, in order, and then a [`Failure`] if there was one.

use serde::{Deserialize, Serialize};
use tessera_sdk::{Error, ErrorClass, Result, error};

/// A frame, from an origin.
pub const FRAME: i32 = 0;
/// The data of a [`Request::PutBulk`].
pub const BULK: i32 = 1;
/// From a target: the data of each [`Request::GetBulk`] in a frame, and then its reply.
pub const REPLY: i32 = 2;

/// A bound on the size of any frame, and of the data in any reply.
pub const LARGEST_FRAME: usize = 4 << 20;
/// A bound on the encoded size of a request, without its data.
pub const LARGEST_REQUEST: usize = 80;
/// A bound on the size of a failure in a reply.
pub const LARGEST_FAILURE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Part of the description of the datatype that later [`Place::Typed`] have.
    Describe {
        len: usize,
        is_last: bool,
    },
    Put(Place),
    Get(Place),
    PutBulk(Place),
    GetBulk(Place),
    Accumulate {
        place: Place,
        operation: i32,
        primitive: i32,
        has_operands: bool,
        fetches: bool,
    },
    /// Its data is the expected value and the new one.
    CompareAndSwap(Place),
    Lock {
        is_exclusive: bool,
    },
    Unlock,
}

/// Bytes in the target's part.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Place {
    Bytes {
        offset: usize,
        len: usize,
    },
    /// From `position` in the packed form of `count` elements.
    Typed {
        offset: usize,
        count: usize,
        position: usize,
        len: usize,
    },
}

impl Request {
    /// The bytes that follow it in the frame.
    pub fn data_len(&self) -> usize {
        match self {
            Self::Describe { len, .. } => *len,
            Self::Put(place) | Self::Accumulate { place, has_operands: true, .. } => place.len(),
            Self::CompareAndSwap(place) => place.len().saturating_mul(2),
            _ => 0,
        }
    }

    /// The bytes that it adds to the reply.
    pub fn reply_len(&self) -> usize {
        match self {
            Self::Get(place)
            | Self::CompareAndSwap(place)
            | Self::Accumulate { place, fetches: true, .. } => place.len(),
            _ => 0,
        }
    }

    pub fn append_to(&self, frame: &mut Vec<u8>) {
        let mut room = [0; LARGEST_REQUEST];
        let encoded = postcard::to_slice(self, &mut room).expect("a request fits its bound");
        frame.extend_from_slice(encoded);
    }

    /// Takes a request and its data off the front of `frame`.
    pub fn take_from<'a>(frame: &mut &'a [u8]) -> Result<(Self, &'a [u8])> {
        let damaged = || error!(INTERN, "a frame of one-sided operations is damaged");
        let (request, rest) = postcard::take_from_bytes::<Self>(frame).map_err(|_| damaged())?;
        let (data, rest) = rest.split_at_checked(request.data_len()).ok_or_else(damaged)?;
        *frame = rest;
        Ok((request, data))
    }
}

impl Place {
    pub fn len(&self) -> usize {
        let (Self::Bytes { len, .. } | Self::Typed { len, .. }) = self;
        *len
    }

    /// `len` of its bytes, from `skip`.
    pub fn piece(self, skip: usize, len: usize) -> Self {
        match self {
            Self::Bytes { offset, .. } => Self::Bytes { offset: offset.wrapping_add(skip), len },
            Self::Typed { offset, count, position, .. } => {
                Self::Typed { offset, count, position: position + skip, len }
            }
        }
    }
}

/// The first error of a frame: two bytes of class, and as much of the cause as fits.
pub struct Failure;

impl Failure {
    pub fn append_to(reply: &mut Vec<u8>, error: &Error) {
        reply.extend((error.class().0 as u16).to_le_bytes());
        reply.extend(error.cause().bytes().take(LARGEST_FAILURE - 2));
    }

    pub fn read(bytes: &[u8]) -> Result<()> {
        let Some((&class, cause)) = bytes.split_first_chunk() else { return Ok(()) };
        Err(Error::new(
            ErrorClass(u16::from_le_bytes(class).into()),
            String::from_utf8_lossy(cause),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_request_comes_back_unchanged() -> Result<()> {
        let most = usize::MAX;
        let request = Request::Accumulate {
            place: Place::Typed { offset: most, count: most, position: most, len: most },
            operation: i32::MIN,
            primitive: i32::MIN,
            has_operands: false,
            fetches: true,
        };
        let mut frame = Vec::new();
        request.append_to(&mut frame);
        assert_eq!(Request::take_from(&mut &frame[..])?, (request, &[][..]));
        Ok(())
    }

    #[test]
    fn a_frame_that_is_cut_short_is_refused() {
        let mut frame = Vec::new();
        Request::Put(Place::Bytes { offset: 300, len: 4 }).append_to(&mut frame);
        frame.extend([1, 2, 3, 4]);
        assert!(Request::take_from(&mut &frame[..]).is_ok_and(|(_, data)| data == [1, 2, 3, 4]));
        assert!((0..frame.len()).all(|len| Request::take_from(&mut &frame[..len]).is_err()));
    }
}
