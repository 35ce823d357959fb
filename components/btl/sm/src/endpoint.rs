//! The sending side: this process's fastbox in another's inbox.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use tessera_sdk::btl::{Endpoint, EndpointHandle, Frame, Header, NeighbourHandle, Sizes};
use tessera_sdk::metric::Tally;
use tessera_sdk::{Courier, Doorbell, ErrorClass, ProcessId, Result, Span, SpanMut};

use crate::SharedMemory;
use crate::inbox::{Fastbox, Inbox};
use crate::inlets::Inlet;
use crate::neighbour::Attachment;
use crate::ring::{self, Producer};

tessera_sdk::parameter! {
    /// The largest message that is sent before its receive is known to be posted.
    // From this size on, asking the receiver first costs nothing that can be measured.
    static EAGER_LIMIT: Size = 128 << 10, level 4, range 0..=8 << 20;
    /// The smallest piece into which a message is cut, so that both processes copy at once.
    // 16 KiB go a tenth faster in one piece than in two, and an exchange of 32 KiB a quarter in two than in four.
    static MIN_PIECE: Size = 16 << 10, level 5, range Sizes::LEAST_PAYLOAD..=1 << 20;
    /// The largest piece into which a message is cut. A quarter of the ring is the most that is
    /// used.
    // Between dies a long exchange loses an eighth with 16 KiB, and gains nothing from 64 KiB.
    static MAX_PIECE: Size = 32 << 10, level 5, range Sizes::LEAST_PAYLOAD..=16 << 20;
    /// How many blocks of 32 KiB a process starts with for each peer. Their receiver keeps them for
    /// its own messages, since they are then in its cache. They take at most twice the room of the ring.
    // They halve a ping-pong of 8 to 128 KiB between cores that share a cache.
    static SHUTTLES: Size = 16, level 6, range 0..=ring::MAX_BLOCKS;
}

pub fn open(
    transport: Rc<SharedMemory>,
    process: ProcessId,
    inbox: &[u8],
) -> Result<EndpointHandle> {
    let (host, sent) = (transport.host, transport.sent);
    let open = || -> Result<_> {
        Ok((host.doorbell(process)?, Inbox::open(host, inbox)?.claim(host.process())?))
    };
    let source = Source { inlet: OnceCell::new(), process, transport };
    let (doorbell, fastbox) = match open() {
        Ok(opened) => opened,
        Err(error) if error.class() == ErrorClass::PROC_ABORTED => {
            return Ok(EndpointHandle::new(Departed { source }));
        }
        Err(error) => return Err(error),
    };
    if process.job != host.process().job {
        // The owner can take back only a fastbox that it has heard of, and this may never write.
        fastbox.notify();
    }
    Ok(EndpointHandle::new(Link {
        producer: Producer::new(fastbox.memory()),
        fastbox,
        doorbell,
        source,
        sent,
        courier: Courier::default(),
        warm_courier: Courier::default(),
        is_staging: Cell::new(false),
    }))
}

pub struct Link {
    producer: Producer,
    pub fastbox: Fastbox,
    doorbell: Doorbell,
    source: Source,
    sent: Tally,
    courier: Courier,
    /// For lines that this process has just read, where other stores may win.
    warm_courier: Courier,
    /// The payload that was last reserved is in the transport's stage, and not in the ring.
    is_staging: Cell<bool>,
}

/// The way to a process that had exited by the time that it was first needed.
struct Departed {
    source: Source,
}

/// The ring that comes back from the other process, once it has written to it.
struct Source {
    inlet: OnceCell<Rc<Inlet>>,
    process: ProcessId,
    transport: Rc<SharedMemory>,
}

/// Private memory for one payload, between its reservation and its commit.
#[derive(Default)]
pub struct Stage(RefCell<Vec<u8>>);

impl Endpoint for Link {
    fn sizes(&self) -> Sizes {
        sizes(self.fastbox.memory().max_payload())
    }

    #[inline(always)]
    fn send(&self, header: Header, payload: Span<'_>) -> bool {
        if payload.len() > ring::INLINE {
            return self.send_slowly(header, payload);
        }
        if let Some(inlet) = self.source.inlet.get() {
            inlet.first_look.start();
            if inlet.consumer.reply_slot.is_held() {
                return self.pass_reply_slot(header, payload, inlet);
            }
        }
        if !self.producer.send_inline(header, payload) {
            return self.send_slowly(header, payload);
        }
        self.announce(payload.len())
    }

    #[inline(always)]
    fn reserve(&self, len: usize) -> Option<SpanMut<'_>> {
        let (room, courier) = self.room(len)?;
        self.is_staging.set(courier.wants_copy_of(len));
        Some(if self.is_staging.get() { self.source.transport.stage.room(len) } else { room })
    }

    #[inline(always)]
    fn commit(&self, header: Header, len: usize) {
        if self.is_staging.get() {
            self.send_slowly(header, self.source.transport.stage.room(len).read_only());
        } else {
            self.publish(header, len, true);
        }
    }

    #[inline(always)]
    fn receive<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        let Some(inlet) = self.source.inlet.get() else { return self.receive_first(frame) };
        if inlet.first_look.is_running() {
            return self.receive_answer(frame, inlet);
        }
        inlet.receive_or(frame, || self.while_idle(inlet))
    }

    fn neighbour(self: &Rc<Self>) -> Option<NeighbourHandle> {
        // Only within a job do both fastboxes last as long as the processes.
        (self.source.process.job == self.transport().host.process().job)
            .then(|| NeighbourHandle::new(Attachment::new(self.clone())))
    }
}

impl Link {
    pub fn transport(&self) -> &SharedMemory {
        &self.source.transport
    }

    /// The ring that comes back, if there is one by now.
    #[inline(always)]
    pub fn inlet(&self) -> Option<&Rc<Inlet>> {
        self.source.inlet.get().or_else(|| self.meet())
    }

    #[inline(never)]
    fn pass_reply_slot(&self, header: Header, payload: Span<'_>, inlet: &Inlet) -> bool {
        inlet.consumer.pass_reply_slot(&self.producer, header, payload);
        self.announce(payload.len())
    }

    #[cold]
    #[inline(never)]
    fn send_slowly(&self, header: Header, payload: Span<'_>) -> bool {
        let Some((room, courier)) = self.room(payload.len()) else { return false };
        courier.copy(room, payload);
        self.publish(header, payload.len(), !Courier::replaces_lines(payload.len()))
    }

    /// Where the next payload goes, and who takes it there.
    #[inline(always)]
    fn room(&self, len: usize) -> Option<(SpanMut<'_>, &Courier)> {
        // Short frames come here once in each lap, which pairs the rings of a process that never polls one peer.
        if let Some(inlet) = self.inlet()
            && len > ring::INLINE
            && let Some(block) = inlet.consumer.blocks.next(len)
        {
            let courier = if block.is_warm { &self.warm_courier } else { &self.courier };
            return self.producer.has_free_slot().then_some((block.room, courier));
        }
        Some((self.producer.reserve(len)?, &self.courier))
    }

    /// Sends what has been written to the [room](Self::room).
    #[inline(always)]
    fn publish(&self, header: Header, len: usize, wants_soiling: bool) -> bool {
        let inlet = self.source.inlet.get();
        let is_answered_soon =
            |it: &&Rc<Inlet>| len <= ring::MAX_ANTICIPATED || it.consumer.reply_slot.is_held();
        inlet.filter(is_answered_soon).inspect(|inlet| inlet.first_look.start());
        match inlet.map(|inlet| &inlet.consumer) {
            Some(consumer) if len > ring::INLINE && consumer.blocks.next(len).is_some() => {
                consumer.pass_block(&self.producer, header, len);
            }
            _ => self.producer.commit(header, len, wants_soiling),
        }
        self.announce(len)
    }

    /// Makes sure that a new frame is seen. It returns true, so that a send can end with it. The
    /// doorbell is read first, for its compiler fence.
    #[inline(always)]
    fn announce(&self, len: usize) -> bool {
        self.sent.count(len);
        if self.doorbell.is_needed() | !self.fastbox.is_polled() { self.rouse() } else { true }
    }

    #[cold]
    #[inline(never)]
    fn rouse(&self) -> bool {
        if !self.fastbox.is_polled() {
            self.fastbox.notify();
        }
        self.doorbell.ring();
        // A caller that knew the result would need a frame of its own.
        std::hint::black_box(true)
    }

    #[cold]
    #[inline(never)]
    fn receive_first<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        self.meet().is_some_and(|inlet| inlet.receive(frame))
    }

    /// Pairs this ring with the one that comes back, if there is one by now. It succeeds only once.
    #[cold]
    #[inline(never)]
    fn meet(&self) -> Option<&Rc<Inlet>> {
        let inlet = self.source.find()?;
        let (this, other) = (self.source.transport.host.process(), self.source.process);
        // Only within a job do both rings last as long as the processes.
        if this.job == other.job {
            inlet.consumer.blocks.adopt(&self.producer, SHUTTLES.get());
            if this.rank < other.rank {
                inlet.consumer.reply_slot.adopt(&self.producer);
            }
        }
        Some(inlet)
    }

    #[cold]
    #[inline(never)]
    fn receive_answer<'a>(&self, frame: &mut Frame<'a>, inlet: &'a Inlet) -> bool {
        if self.transport().inlets.is_crowded {
            inlet.first_look.stop();
            return inlet.receive(frame);
        }
        inlet.receive_answer(frame)
    }

    #[inline(never)]
    fn while_idle(&self, inlet: &Inlet) -> bool {
        inlet.consumer.anticipate();
        self.source.transport.inlets.answer_notices();
        false
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.fastbox.leave();
    }
}

impl Endpoint for Departed {
    fn sizes(&self) -> Sizes {
        sizes(usize::MAX)
    }

    fn send(&self, _: Header, _: Span<'_>) -> bool {
        true
    }

    fn reserve(&self, len: usize) -> Option<SpanMut<'_>> {
        Some(self.source.transport.stage.room(len))
    }

    fn commit(&self, _: Header, _: usize) {}

    fn receive<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        self.source.find().is_some_and(|inlet| inlet.receive(frame))
    }
}

impl Source {
    fn find(&self) -> Option<&Rc<Inlet>> {
        let inlet = self.transport.inlets.from(self.process)?;
        Some(self.inlet.get_or_init(|| inlet))
    }
}

impl Stage {
    #[allow(unsafe_code)]
    fn room(&self, len: usize) -> SpanMut<'_> {
        let mut bytes = self.0.borrow_mut();
        bytes.resize(MAX_PIECE.get(), 0);
        // SAFETY: its size never changes again, so it stays in place.
        unsafe { Span::new(bytes[..len].as_mut_ptr(), len) }
    }
}

fn sizes(room: usize) -> Sizes {
    let max_payload = MAX_PIECE.get().min(room);
    Sizes {
        eager_limit: EAGER_LIMIT.get(),
        min_piece: MIN_PIECE.get().min(max_payload),
        max_payload,
        ..Default::default()
    }
}
