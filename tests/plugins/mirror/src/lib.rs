//! A transport that plays all other ranks of a job, as if each did what this one does.
//!
//! What is sent to the rank at some distance comes back from the rank at the opposite distance. The
//! only change to a frame is that any 32-bit word of its header which holds this rank then holds
//! that one, so this rank should be a number that nothing else is likely to be.

mod collectives;
mod remote;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use tessera_sdk::btl::{
    Arrival, Btl, BtlHandle, Endpoint, EndpointHandle, Frame, Header, Merit, Reach, RemoteHandle,
    Sizes,
};
use tessera_sdk::{HostHandle, ProcessId, Result, Span, SpanMut};

tessera_sdk::export_component! {
    /// Plays all other ranks.
    framework: btl, name: "mirror", priority: 10, open: open,
}

tessera_sdk::metric! {
    /// The frames that this process has sent.
    static FRAMES: Counter;
    /// Their bytes of payload.
    static BYTES: Counter;
}

const MAX_PAYLOAD: usize = 4096;

fn open(host: &'static HostHandle) -> Result<BtlHandle> {
    Ok(BtlHandle::new(Mirror { host, queued: RefCell::default(), being_read: Cell::default() }))
}

struct Mirror {
    host: &'static HostHandle,
    queued: RefCell<VecDeque<(ProcessId, Header, Vec<u8>)>>,
    being_read: Cell<Vec<u8>>,
}

struct Line {
    mirror: Rc<Mirror>,
    opposite: ProcessId,
    reserved: Cell<Vec<u8>>,
}

impl Btl for Mirror {
    fn name(&self) -> &str {
        "mirror"
    }

    fn merit(&self) -> Merit {
        Merit { reach: Reach::NETWORK, exclusivity: 1, ..Default::default() }
    }

    fn connect(self: &Rc<Self>, process: ProcessId) -> Result<Option<EndpointHandle>> {
        let (own, size) = (self.host.process().rank, self.host.job_size() as u32);
        let opposite = ProcessId { rank: (2 * own + size - process.rank) % size, ..process };
        let line = Line { mirror: self.clone(), opposite, reserved: Cell::default() };
        Ok(Some(EndpointHandle::new(line)))
    }

    fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        let Some((sender, header, bytes)) = self.queued.borrow_mut().pop_front() else {
            return false;
        };
        arrival.sender = sender;
        arrival.frame = Frame { header, payload: lend(&self.being_read, bytes).read_only() };
        true
    }

    fn remote(self: &Rc<Self>) -> Option<RemoteHandle> {
        Some(RemoteHandle::new(remote::OwnMemory))
    }
}

impl Endpoint for Line {
    fn sizes(&self) -> Sizes {
        let (eager_limit, min_piece, max_payload) = (MAX_PAYLOAD, MAX_PAYLOAD, MAX_PAYLOAD);
        Sizes { eager_limit, min_piece, max_payload, ..Default::default() }
    }

    fn send(&self, header: Header, payload: Span<'_>) -> bool {
        self.reserved.set(payload.to_vec());
        self.commit(header, payload.len());
        true
    }

    fn reserve(&self, len: usize) -> Option<SpanMut<'_>> {
        Some(lend(&self.reserved, vec![0; len]))
    }

    fn commit(&self, Header(first, second): Header, len: usize) {
        let own = self.mirror.host.process().rank;
        let swap = |half: u32| u64::from(if half == own { self.opposite.rank } else { half });
        let reflect = |word: u64| swap((word >> 32) as u32) << 32 | swap(word as u32);
        let (header, mut bytes) = (Header(reflect(first), reflect(second)), self.reserved.take());
        bytes.truncate(len);
        self.mirror.queued.borrow_mut().push_back((self.opposite, header, bytes));
        FRAMES.increment();
        BYTES.add(len as u64);
    }

    /// Frames come only through the btl.
    fn receive<'a>(&'a self, _frame: &mut Frame<'a>) -> bool {
        false
    }
}

#[allow(unsafe_code)]
fn lend(place: &Cell<Vec<u8>>, mut bytes: Vec<u8>) -> SpanMut<'_> {
    // SAFETY: the bytes stay in their place until the next frame takes it.
    let span = unsafe { Span::new(bytes.as_mut_ptr(), bytes.len()) };
    place.set(bytes);
    span
}
