//! The two queues of matching, for all communicators together. So a communicator costs nothing
//! here, and a message can arrive before its own.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use smallvec::SmallVec;
use tessera_matching::{Key, Posted, Unexpected};
use tessera_sdk::pml::{Completer, Completion, Envelope};
use tessera_sdk::{Buffer, btl};

use crate::peer::Peer;
use crate::wire::Offer;

tessera_sdk::metric! {
    /// Receives that wait for their messages.
    static POSTED_RECEIVES: Level;
    /// Messages that wait for their receives.
    static UNEXPECTED_MESSAGES: Level;
    /// A message has arrived before its receive.
    static MESSAGE_UNEXPECTED: Event<3> = ["source", "tag", "size"];
}

#[derive(Default)]
pub struct Queues {
    /// The entries in both, so that one load shows that there is nothing to match.
    len: Cell<usize>,
    pub posted: RefCell<Posted<Wanted>>,
    pub unexpected: RefCell<Unexpected<Message>>,
}

/// A receive that has not matched.
pub struct Wanted {
    pub buffer: Buffer<'static>,
    pub completer: Completer,
}

/// A message that has not been received.
pub struct Message {
    pub sender: Rc<Peer>,
    pub body: Body,
}

pub enum Body {
    Eager {
        bytes: Bytes,
        digest: Option<u32>,
    },
    Synchronous {
        bytes: Bytes,
        send: u32,
    },
    /// With the key of the sender's buffer, if that may be read.
    Offered(Offer, Option<Box<btl::Key>>),
}

/// The longest message that is held with no allocation.
pub const SHORT_MESSAGE: usize = 32;

pub type Bytes = SmallVec<[u8; SHORT_MESSAGE]>;

impl Message {
    pub fn envelope(&self, key: Key) -> Envelope {
        let size = match &self.body {
            Body::Eager { bytes, .. } | Body::Synchronous { bytes, .. } => bytes.len(),
            Body::Offered(offer, _) => offer.size,
        };
        Envelope { source: key.source, tag: key.tag, size }
    }
}

impl Queues {
    #[inline(always)]
    pub fn are_empty(&self) -> bool {
        self.len.get() == 0
    }

    #[inline(always)]
    pub fn post(&self, pattern: Key, receive: Wanted) {
        let token = u64::from(pattern.source as u32) | u64::from(pattern.tag as u32) << 32;
        receive.completer.set_token(token);
        self.posted.borrow_mut().push(pattern, receive);
        self.len.update(|len| len + 1);
        POSTED_RECEIVES.raise(1);
    }

    #[inline(always)]
    pub fn take_receive(&self, message: Key) -> Option<Wanted> {
        let receive = self.posted.borrow_mut().take(message)?;
        self.note_receive_gone();
        Some(receive)
    }

    pub fn withdraw_receive(&self, context: u32, completion: &Completion) -> Option<Wanted> {
        let token = completion.token();
        let pattern = Key { context, source: token as i32, tag: (token >> 32) as i32 };
        let is_it = |receive: &Wanted| receive.completer.belongs_to(completion);
        let receive = self.posted.borrow_mut().withdraw(pattern, is_it)?;
        self.note_receive_gone();
        Some(receive)
    }

    #[inline]
    pub fn hold(&self, key: Key, message: Message) {
        let size = message.envelope(key).size;
        self.unexpected.borrow_mut().push(key, message);
        self.len.update(|len| len + 1);
        UNEXPECTED_MESSAGES.raise(1);
        MESSAGE_UNEXPECTED.emit(|| [key.source.into(), key.tag.into(), size as i64]);
    }

    #[inline(always)]
    pub fn has_messages(&self) -> bool {
        !self.unexpected.borrow().is_empty()
    }

    #[inline]
    pub fn take_message(&self, pattern: Key) -> Option<(Key, Message)> {
        let found = self.unexpected.borrow_mut().take(pattern)?;
        self.note_message_gone();
        Some(found)
    }

    /// Removes the message of a send that waits for an answer, if it is still here.
    pub fn withdraw_message(&self, key: Key, sender: &Rc<Peer>, id: u32) -> Option<Message> {
        let withdrawn = self.unexpected.borrow_mut().withdraw(key, |message| {
            Rc::ptr_eq(&message.sender, sender)
                && matches!(message.body,
                    Body::Offered(Offer { send, .. }, _) | Body::Synchronous { send, .. } if send == id)
        });
        withdrawn.inspect(|_| self.note_message_gone())
    }

    #[inline(always)]
    fn note_receive_gone(&self) {
        self.len.update(|len| len - 1);
        POSTED_RECEIVES.lower(1);
    }

    #[inline(always)]
    fn note_message_gone(&self) {
        self.len.update(|len| len - 1);
        UNEXPECTED_MESSAGES.lower(1);
    }
}
