//! A receive from its match to its end.

use tessera_matching::{Key, check_whole_values};
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{Error, Result, Span, SpanMut, Writable, error};

use crate::Ob1;
use crate::payload::Cursor;
use crate::peer::Peer;
use crate::queues::PostedReceive;

/// A receive that has matched, and takes its message in pieces.
pub struct Receive {
    pub key: Key,
    /// The size of the message.
    pub size: usize,
    /// The size of the buffer.
    pub room: usize,
    /// The bytes that the sender will send.
    pub expected: usize,
    pub has_landing: bool,
    cursor: Result<Cursor<Writable>, Discard>,
    completer: Completer,
}

/// Stands in for the cursor of a receive that has already failed.
struct Discard {
    position: usize,
    error: Error,
}

impl Ob1 {
    #[inline]
    pub fn begin(
        &self,
        key: Key,
        size: usize,
        PostedReceive { buffer, completer }: PostedReceive,
    ) -> Receive {
        let cursor =
            check_whole_values(&buffer, key.source, size).and_then(|()| self.cursor(&buffer));
        let cursor = cursor.map_err(|error| Discard { position: 0, error });
        Receive {
            key,
            size,
            room: buffer.size(),
            expected: size,
            has_landing: false,
            cursor,
            completer,
        }
    }

    #[inline]
    pub fn finish(&self, peer: &Peer, receive: Receive, sent_digest: Option<u32>) {
        let Receive { key: Key { source, tag, .. }, size, room, cursor, completer, .. } = receive;
        let envelope = Envelope { source, tag, size: size.min(room) };
        let error = match cursor {
            Err(discard) => discard.error,
            Ok(_) if size > room => error!(
                TRUNCATE,
                "the message from rank {source} with tag {tag} has {size} bytes, but the buffer has \
                 room for {room}"
            ),
            Ok(cursor) => match sent_digest.and_then(|sent| Some((sent, cursor.digest()?))) {
                Some((sent, found)) if sent != found => error!(
                    OTHER,
                    "the message from {} to {} with tag {tag} was damaged on its way: its checksum \
                     was {sent:08x}, and is now {found:08x}",
                    self.describe(peer.process),
                    self.describe(self.host.process())
                ),
                _ => return completer.received(envelope),
            },
        };
        completer.failed(envelope, error);
    }
}

impl Receive {
    /// The buffer, if its bytes may be written with no convertor.
    pub fn plain_bytes(&self) -> Option<SpanMut<'static>> {
        self.cursor.as_ref().ok()?.plain_bytes()
    }

    /// Takes a piece, and returns the bytes still to come, unless too many have.
    #[inline]
    pub fn write(&mut self, piece: Span<'_>, sender: &Peer) -> Option<usize> {
        let position = match &mut self.cursor {
            Ok(cursor) => {
                cursor.write(piece, sender);
                cursor.position()
            }
            Err(Discard { position, .. }) => {
                *position += piece.len();
                *position
            }
        };
        self.expected.checked_sub(position)
    }

    /// As [`write`](Self::write), for a piece that belongs at `offset`.
    pub fn place(&mut self, offset: usize, piece: Span<'_>) -> Option<usize> {
        let cursor = self.cursor.as_mut().ok()?;
        cursor.place(offset, piece)?;
        self.expected.checked_sub(cursor.position())
    }

    /// Ends it now with `error`.
    pub fn end(self, error: Error) {
        let Key { source, tag, .. } = self.key;
        self.completer.failed(Envelope { source, tag, size: 0 }, error);
    }

    /// Makes it end with `error`.
    pub fn fail(&mut self, error: Error) {
        self.cursor = Err(Discard { position: 0, error });
    }
}
