//! The receiver's side of the protocols, once a message has matched.

use std::rc::Rc;

use tessera_fabric::{Block, Failure, Memory, Peer, Work};
use tessera_matching::{Key, check_whole_values};
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{BufferMut, Result, Writable, error};

use crate::engine::{Engine, Purpose};
use crate::payload::{COPIED_PIECE, Cursor};
use crate::wire::{Head, Order, Tags};

/// Where a message goes, and who waits for it.
pub struct PostedReceive {
    pub buffer: BufferMut<'static>,
    pub completer: Completer,
}

/// A receive that has its message's head, and takes the data.
pub struct Landing {
    sender: Rc<Peer>,
    head: Head,
    /// The bytes of the message that fit the buffer.
    size: usize,
    cursor: Cursor<Writable>,
    /// Whether the data comes through blocks: the buffer has gaps, or cannot be registered.
    is_copied: bool,
    completer: Completer,
}

impl Landing {
    pub fn summary(&self) -> (Key, usize) {
        (self.head.key(), self.size)
    }
}

impl Engine {
    /// Starts a receive of a message. An eager one comes with its `data`.
    pub fn deliver(&mut self, sender: &Rc<Peer>, head: &Head, data: &[u8], posted: PostedReceive) {
        let PostedReceive { buffer, completer } = posted;
        let size = buffer.size().min(head.size as usize);
        let cursor = match check_whole_values(&buffer, head.source, head.size as usize)
            .and_then(|()| self.cursor(&buffer))
        {
            Ok(cursor) => cursor,
            Err(error) => {
                self.discard(sender, head);
                return completer.failed(envelope(head, size), error);
            }
        };
        let mut landing = Landing {
            sender: sender.clone(),
            head: *head,
            size,
            cursor,
            is_copied: false,
            completer,
        };
        if head.has_data() {
            landing.cursor.write(&data[..size]);
        } else if size != 0 {
            let room = landing.cursor.next_span(size);
            landing.is_copied =
                !room.is_some_and(|it| self.network.endpoint().can_receive_into(it));
            self.stalled.push_back(landing);
            return self.resume_landings();
        }
        self.discard(sender, head);
        self.finish(landing);
    }

    /// Tells the sender that nothing more of a message is needed.
    pub fn discard(&mut self, sender: &Peer, head: &Head) {
        if head.kind != Head::EAGER {
            let nothing = Order::Ask { send: head.number, landing: 0, len: 0, is_last: true };
            self.order(sender, nothing);
        }
        self.release(sender, head);
    }

    /// Notes that a message is no longer held, and returns credit when half of it is owed.
    pub fn release(&mut self, sender: &Peer, head: &Head) {
        if !head.has_data() {
            return;
        }
        let account = self.account(sender);
        account.owed += head.size;
        if account.owed > head.window / 2 {
            let bytes = std::mem::take(&mut account.owed);
            self.order(sender, Order::Credit { bytes });
        }
    }

    /// Asks for the next piece of each accepted offer that the provider has room for.
    pub fn resume_landings(&mut self) {
        while let Some(&number) = self.free_landings.last()
            && let Some(landing) = self.stalled.pop_front()
        {
            let len = self.next_piece(&landing);
            let room = match landing.cursor.next_span(len).filter(|_| !landing.is_copied) {
                Some(span) => Memory::Lent(span),
                None => Memory::Owned(Block::new(len + self.trailer_size())),
            };
            let sender = landing.sender.clone();
            let is_last = landing.cursor.position() + len == landing.size;
            let ask =
                Order::Ask { send: landing.head.number, landing: number, len: len as u32, is_last };
            let work = Work::Match { tag: Tags::of_piece(number), ignore: 0, room };
            if let Some((_, Purpose::Piece(refused, _))) =
                self.network.receive(work, Purpose::Piece(landing, number))
            {
                return self.stalled.push_front(refused);
            }
            self.free_landings.pop();
            self.order(&sender, ask);
        }
    }

    fn next_piece(&self, landing: &Landing) -> usize {
        let mut most = self.network.provider().max_size() - self.trailer_size();
        if landing.is_copied || landing.head.kind == Head::GAPPED_OFFER {
            most = most.min(COPIED_PIECE);
        }
        most.min(landing.size - landing.cursor.position())
    }

    pub fn on_piece(&mut self, mut landing: Landing, block: Block, result: Result<usize, Failure>) {
        let received = result.unwrap_or_else(|failure| {
            self.network.abort(self.network.explain(&landing.sender, failure))
        });
        let len = received.saturating_sub(self.trailer_size());
        if !(1..=self.next_piece(&landing)).contains(&len) {
            self.reject(&landing.sender);
        }
        if landing.is_copied {
            let (data, trailer) = block.split_at(len);
            landing.cursor.write(data);
            landing.head.digest = trailer.try_into().map_or(0, u32::from_ne_bytes);
        } else {
            landing.cursor.skip(len);
        }
        self.count_received(&landing.sender, len);
        if landing.cursor.position() == landing.size {
            return self.finish(landing);
        }
        self.stalled.push_back(landing);
    }

    fn finish(&self, Landing { sender, head, size, cursor, completer, .. }: Landing) {
        let (Head { source, tag, size: sent_size, digest: sent, .. }, found) =
            (head, cursor.digest());
        let error = if sent_size > size as u64 {
            error!(
                TRUNCATE,
                "the message from rank {source} with tag {tag} has {sent_size} bytes, but the \
                 buffer has room for {size}"
            )
        } else if self.checks_bytes && size != 0 && sent != found {
            error!(
                OTHER,
                "the message from {} to {} with tag {tag} was damaged on its way: its checksum was \
                 {sent:08x}, and is now {found:08x}",
                self.network.describe(sender.process),
                self.network.describe(self.host.process())
            )
        } else {
            return completer.received(envelope(&head, size));
        };
        completer.failed(envelope(&head, size), error);
    }
}

fn envelope(head: &Head, size: usize) -> Envelope {
    Envelope { source: head.source, tag: head.tag, size }
}
