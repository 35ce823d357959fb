//! The transport from a process to itself: a short queue of frames in private memory.

mod neighbour;

use std::cell::RefCell;
use std::collections::VecDeque;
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
        frames: RefCell::default(),
        sent: Tally::new(&MESSAGES_SENT, &BYTES_SENT),
    }))
}

/// It has cache lines of its own, since its neighbour in memory may be another worker's.
#[repr(align(64))]
struct Loop {
    process: ProcessId,
    frames: RefCell<Frames>,
    sent: Tally,
}

/// Each buffer is in one of these places, and none is ever freed, so a span of one stays valid.
#[derive(Default)]
struct Frames {
    queued: VecDeque<(Header, usize, Vec<u8>)>,
    reserved: Option<Vec<u8>>,
    being_read: Option<Vec<u8>>,
    spare: Vec<Vec<u8>>,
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
        if self.frames.borrow().queued.is_empty() {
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
        room.copy_from(payload);
        self.commit(header, payload.len());
        true
    }

    fn reserve(&self, len: usize) -> Option<SpanMut<'_>> {
        let Frames { queued, reserved, spare, .. } = &mut *self.frames.borrow_mut();
        if queued.len() == MAX_FRAMES {
            return None;
        }
        let buffer = reserved.insert(spare.pop().unwrap_or_else(|| vec![0; MAX_PAYLOAD]));
        Some(self.lend(&mut buffer[..len]))
    }

    fn commit(&self, header: Header, len: usize) {
        let frames = &mut *self.frames.borrow_mut();
        let buffer = frames.reserved.take().expect("a commit follows a reservation");
        frames.queued.push_back((header, len, buffer));
        self.sent.count(len);
    }

    #[inline(never)]
    fn receive<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        let frames = &mut *self.frames.borrow_mut();
        let Some((header, len, buffer)) = frames.queued.pop_front() else { return false };
        frames.spare.extend(frames.being_read.take());
        *frame = Frame {
            header,
            payload: self.lend(&mut frames.being_read.insert(buffer)[..len]).read_only(),
        };
        true
    }

    fn neighbour(self: &Rc<Self>) -> Option<NeighbourHandle> {
        Some(NeighbourHandle::new(neighbour::Itself::new()))
    }
}

impl Loop {
    #[allow(unsafe_code)]
    fn lend(&self, bytes: &mut [u8]) -> SpanMut<'_> {
        // SAFETY: a buffer is neither freed nor resized while the transport lives.
        unsafe { Span::new(bytes.as_mut_ptr(), bytes.len()) }
    }
}
