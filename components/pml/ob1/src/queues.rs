//! The two queues of matching, which each communicator has its own of.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_matching::{Key, Posted, Unexpected};
use tessera_sdk::metric::Part;
use tessera_sdk::pml::{Completer, Completion, Envelope};
use tessera_sdk::{BufferMut, ProcessId, Span, btl};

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

/// The queues of all contexts. A message may arrive before its communicator, and so make them.
pub struct Contexts {
    all: RefCell<FxHashMap<u32, Rc<Queues>>>,
    /// Those of the last message, which the next is likely to share.
    recent: RefCell<Rc<Queues>>,
    lengths: Lengths,
}

/// The entries in the queues of all contexts.
#[derive(Clone, Copy)]
struct Lengths {
    posted: Part,
    unexpected: Part,
}

pub struct Queues {
    context: u32,
    lengths: Lengths,
    receives: Cell<usize>,
    /// The unexpected messages and the failed ranks. With none, a new receive is simply posted.
    things_to_look_at: Cell<usize>,
    failed_ranks: RefCell<BTreeMap<i32, ProcessId>>,
    pub posted: RefCell<Posted<PostedReceive>>,
    pub unexpected: RefCell<Unexpected<Message>>,
}

/// A receive that has not matched.
pub struct PostedReceive {
    pub buffer: BufferMut<'static>,
    pub completer: Completer,
}

/// A message that has not been received.
pub struct Message {
    pub sender: Rc<Peer>,
    pub body: Body,
}

pub enum Body {
    /// An eager message that needs no allocation.
    Short {
        bytes: [u8; SHORT_MESSAGE],
        len: usize,
    },
    Eager {
        bytes: Vec<u8>,
        digest: Option<u32>,
    },
    Synchronous {
        bytes: Vec<u8>,
        send: u32,
    },
    /// With the key of the sender's buffer, if that may be read.
    Offered(Box<(Offer, Option<btl::Key>)>),
    /// Its send has been interrupted.
    Abandoned {
        size: usize,
    },
}

pub const SHORT_MESSAGE: usize = 40;

impl Message {
    /// Those of an eager message whose send has finished, unless they have a digest.
    #[inline(always)]
    pub fn plain_bytes(&self) -> Option<&[u8]> {
        match &self.body {
            Body::Short { bytes, len } => Some(&bytes[..*len]),
            Body::Eager { bytes, digest: None } => Some(bytes),
            _ => None,
        }
    }

    /// The id of its send, if that waits for an answer.
    pub fn waiting_send(&self) -> Option<u32> {
        match &self.body {
            Body::Short { .. } | Body::Eager { .. } | Body::Abandoned { .. } => None,
            Body::Synchronous { send, .. } => Some(*send),
            Body::Offered(offered) => Some(offered.0.send),
        }
    }

    pub fn is_send_of(&self, sender: &Rc<Peer>, id: u32) -> bool {
        Rc::ptr_eq(&self.sender, sender) && self.waiting_send() == Some(id)
    }

    pub fn envelope(&self, key: Key) -> Envelope {
        let size = match &self.body {
            Body::Short { len, .. } => *len,
            Body::Eager { bytes, .. } | Body::Synchronous { bytes, .. } => bytes.len(),
            Body::Offered(offered) => offered.0.size,
            Body::Abandoned { size } => *size,
        };
        Envelope { source: key.source, tag: key.tag, size }
    }
}

impl Contexts {
    pub fn new() -> Self {
        let lengths =
            Lengths { posted: POSTED_RECEIVES.part(), unexpected: UNEXPECTED_MESSAGES.part() };
        let first = Queues::new(0, lengths);
        let all = FxHashMap::from_iter([(first.context, first.clone())]);
        Self { all: all.into(), recent: first.into(), lengths }
    }

    #[inline(always)]
    pub fn of(&self, context: u32) -> Rc<Queues> {
        if self.recent.borrow().context != context {
            self.make_recent(context);
        }
        self.recent.borrow().clone()
    }

    #[inline(never)]
    fn make_recent(&self, context: u32) {
        let mut all = self.all.borrow_mut();
        let queues = all.entry(context).or_insert_with(|| Queues::new(context, self.lengths));
        self.recent.replace(queues.clone());
    }

    /// Forgets the queues of a communicator that has gone.
    pub fn remove(&self, context: u32) {
        if context != 0 {
            self.make_recent(0);
            self.all.borrow_mut().remove(&context);
        }
    }

    pub fn all(&self) -> Vec<Rc<Queues>> {
        self.all.borrow().values().cloned().collect()
    }

    #[inline]
    pub fn have_receives(&self) -> bool {
        self.lengths.posted.get() > 0
    }
}

impl Queues {
    fn new(context: u32, lengths: Lengths) -> Rc<Self> {
        Rc::new(Self {
            context,
            lengths,
            receives: Cell::new(0),
            things_to_look_at: Cell::new(0),
            failed_ranks: RefCell::default(),
            posted: RefCell::default(),
            unexpected: RefCell::default(),
        })
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.receives.get() | self.things_to_look_at.get() == 0
    }

    /// Whether a receive that is posted would match such a message.
    #[inline(always)]
    pub fn expects(&self, message: Key) -> bool {
        self.posted.borrow_mut().accepts(message)
    }

    #[inline(always)]
    pub fn post(&self, pattern: Key, receive: PostedReceive) {
        let token = u64::from(pattern.source as u32) | u64::from(pattern.tag as u32) << 32;
        receive.completer.set_token(token);
        self.posted.borrow_mut().push(pattern, receive);
        self.receives.update(|count| count + 1);
        self.lengths.posted.add(1);
    }

    #[inline(always)]
    pub fn take_receive(&self, message: Key) -> Option<PostedReceive> {
        let receive = self.posted.borrow_mut().take(message)?;
        self.note_receive_gone();
        Some(receive)
    }

    /// The source and the tag with which a receive was posted.
    pub fn pattern_of(&self, receive: &Completion) -> Key {
        let (source, tag) = (receive.token() as i32, (receive.token() >> 32) as i32);
        Key { context: self.context, source, tag }
    }

    pub fn is_posted(&self, completion: &Completion) -> bool {
        let is_it = |receive: &PostedReceive| receive.completer.belongs_to(completion);
        self.posted.borrow_mut().contains(self.pattern_of(completion), is_it)
    }

    pub fn withdraw_receive(&self, completion: &Completion) -> Option<PostedReceive> {
        let is_it = |receive: &PostedReceive| receive.completer.belongs_to(completion);
        let receive = self.posted.borrow_mut().withdraw(self.pattern_of(completion), is_it)?;
        self.note_receive_gone();
        Some(receive)
    }

    #[inline(always)]
    pub fn hold(&self, key: Key, message: Message) {
        let size = message.envelope(key).size;
        self.unexpected.borrow_mut().push(key, message);
        self.note_message_held(key, size);
    }

    /// The same for an eager message of up to [`SHORT_MESSAGE`] bytes.
    #[inline(always)]
    pub fn hold_short(&self, key: Key, sender: &Rc<Peer>, payload: Span<'_>) {
        let (sender, mut unexpected) = (sender.clone(), self.unexpected.borrow_mut());
        let blank = || Body::Short { bytes: [0; SHORT_MESSAGE], len: payload.len() };
        let message = unexpected.push_with(key, || Message { sender, body: blank() });
        if let Body::Short { bytes, .. } = &mut message.body {
            Span::of_mut(bytes).copy_short_from(payload);
        }
        drop(unexpected);
        self.note_message_held(key, payload.len());
    }

    /// Finds the message for `pattern`, and removes it if `consume` gives something for it.
    #[inline(always)]
    pub fn consume_message<R>(
        &self,
        pattern: Key,
        consume: impl FnOnce(Key, &Message) -> Option<R>,
    ) -> Option<Option<R>> {
        let outcome = self.unexpected.borrow_mut().consume(pattern, consume)?;
        Some(outcome.inspect(|_| self.note_message_gone()))
    }

    #[inline(always)]
    fn note_message_held(&self, key: Key, size: usize) {
        self.things_to_look_at.update(|count| count + 1);
        self.lengths.unexpected.add(1);
        MESSAGE_UNEXPECTED.emit(|| [key.source.into(), key.tag.into(), size as i64]);
    }

    #[inline(always)]
    pub fn needs_a_look(&self) -> bool {
        self.things_to_look_at.get() > 0
    }

    #[inline(never)]
    pub fn peek_message(&self, pattern: Key) -> Option<Envelope> {
        self.unexpected.borrow_mut().peek(pattern).map(|(key, message)| message.envelope(key))
    }

    #[inline(always)]
    pub fn take_message(&self, pattern: Key) -> Option<(Key, Message)> {
        let found = self.unexpected.borrow_mut().take(pattern)?;
        self.note_message_gone();
        Some(found)
    }

    /// Removes the message of a send that waits for an answer, if it is still here.
    pub fn withdraw_message(&self, key: Key, sender: &Rc<Peer>, id: u32) -> Option<Message> {
        let withdrawn = self.unexpected.borrow_mut().withdraw(key, |it| it.is_send_of(sender, id));
        withdrawn.inspect(|_| self.note_message_gone())
    }

    pub fn take_all_messages(&self) -> Vec<Message> {
        let keys: Vec<_> = self.unexpected.borrow().iter().map(|(key, _)| key).collect();
        keys.into_iter().filter_map(|key| Some(self.take_message(key)?.1)).collect()
    }

    pub fn take_receives(
        &self,
        is_wanted: impl FnMut(Key, &PostedReceive) -> bool,
    ) -> Vec<(Key, PostedReceive)> {
        let taken = self.posted.borrow_mut().extract(is_wanted);
        taken.iter().for_each(|_| self.note_receive_gone());
        taken
    }

    pub fn fail_rank(&self, rank: i32, process: ProcessId) {
        if self.failed_ranks.borrow_mut().insert(rank, process).is_none() {
            self.things_to_look_at.update(|count| count + 1);
        }
    }

    #[inline]
    pub fn failed_process(&self, rank: i32) -> Option<ProcessId> {
        self.failed_ranks.borrow().get(&rank).copied()
    }

    #[inline(always)]
    fn note_receive_gone(&self) {
        self.receives.update(|count| count - 1);
        self.lengths.posted.subtract(1);
    }

    #[inline(always)]
    fn note_message_gone(&self) {
        self.things_to_look_at.update(|count| count - 1);
        self.lengths.unexpected.subtract(1);
    }
}
