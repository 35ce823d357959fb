//! The transport from a process to itself: a short queue of frames in private memory.

mod neighbour;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use tessera_sdk::btl::{
    Arrival, Btl, BtlHandle, Endpoint, EndpointHandle, Frame, Header, Merit, NeighbourHandle,
    Reach, Sizes,
};
use tessera_sdk::metric::Tally;
use tessera_sdk::{HostHandle, ProcessId, Result, Span, SpanMut};

tessera_sdk::export_component! {
    /// Messages from a process to itself.
    framework: btl, name: "self", priority: 50, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

tessera_sdk::parameter! {
    /// The largest message that a process buffers for itself before the receive is posted.
    static EAGER_LIMIT: Size = 128 << 10, level 4, range 0..=8 << 20;
}

tessera_sdk::metric! {
    /// Frames that this process has sent to itself.
    static MESSAGES_SENT: Counter;
    /// Bytes of payload that this process has sent to itself.
    static BYTES_SENT: Counter;
}

/// With [`MAX_FRAMES`], this keeps a large message's pieces in the second-level cache.
const MAX_PAYLOAD: usize = 16 << 10;
const MAX_FRAMES: usize = 16;

fn open(host: &'static HostHandle) -> Result<BtlHandle> {
    Ok(BtlHandle::new(Loop {
        process: host.process(),
        slots: Default::default(),
        first: Cell::new(0),
        queued: Cell::new(0),
        sent: Tally::new(&MESSAGES_SENT, &BYTES_SENT),
    }))
}

/// It has cache lines of its own, since its neighbour in memory may be another worker's.
#[repr(align(64))]
struct Loop {
    process: ProcessId,
    /// A ring, which starts again at its first slot whenever it is empty.
    slots: [Slot; MAX_FRAMES],
    first: Cell<usize>,
    queued: Cell<usize>,
    sent: Tally,
}

#[derive(Default)]
struct Slot {
    header: Cell<Header>,
    len: Cell<usize>,
    bytes: OnceCell<Box<[Cell<u8>]>>,
}

impl Btl for Loop {
    fn name(&self) -> &str {
        "self"
    }

    fn merit(&self) -> Merit {
        Merit {
            reach: Reach::PROCESS,
            exclusivity: 65536,
            latency: 0,
            bandwidth: 20_000,
            ..Default::default()
        }
    }

    fn connect(self: &Rc<Self>, process: ProcessId) -> Result<Option<EndpointHandle>> {
        Ok((process == self.process).then(|| EndpointHandle::from_rc(self.clone())))
    }

    fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        if self.queued.get() == 0 {
            return false;
        }
        arrival.sender = self.process;
        Endpoint::receive(self, &mut arrival.frame)
    }
}

impl Endpoint for Loop {
    fn sizes(&self) -> Sizes {
        Sizes {
            eager_limit: EAGER_LIMIT.get(),
            min_piece: MAX_PAYLOAD,
            max_payload: MAX_PAYLOAD,
            ..Default::default()
        }
    }

    fn send(&self, header: Header, payload: Span<'_>) -> bool {
        let Some(room) = self.reserve(payload.len()) else { return false };
        room.copy_short_from(payload);
        self.commit(header, payload.len());
        true
    }

    #[inline(always)]
    fn reserve(&self, len: usize) -> Option<SpanMut<'_>> {
        (self.queued.get() < MAX_FRAMES).then(|| self.vacant_slot().payload(len))
    }

    #[inline(always)]
    fn commit(&self, header: Header, len: usize) {
        let slot = self.vacant_slot();
        slot.header.set(header);
        slot.len.set(len);
        self.queued.update(|queued| queued + 1);
        self.sent.count(len);
    }

    #[inline(never)]
    fn receive<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        let Some(left) = self.queued.get().checked_sub(1) else { return false };
        let first = self.first.get() % MAX_FRAMES;
        self.queued.set(left);
        self.first.set(if left == 0 { 0 } else { first + 1 });
        let slot = &self.slots[first];
        let payload = slot.payload(slot.len.get()).read_only();
        *frame = Frame { header: slot.header.get(), payload };
        true
    }

    fn neighbour(self: &Rc<Self>) -> Option<NeighbourHandle> {
        Some(NeighbourHandle::new(neighbour::Itself::new()))
    }
}

impl Loop {
    #[inline(always)]
    fn vacant_slot(&self) -> &Slot {
        &self.slots[(self.first.get() + self.queued.get()) % MAX_FRAMES]
    }
}

impl Slot {
    #[inline(always)]
    #[allow(unsafe_code)]
    fn payload(&self, len: usize) -> SpanMut<'_> {
        let bytes = &self.bytes.get_or_init(|| vec![Cell::new(0); MAX_PAYLOAD].into())[..len];
        // SAFETY: they are cells, which the result borrows.
        unsafe { Span::new(bytes.as_ptr().cast_mut().cast(), len) }
    }
}
