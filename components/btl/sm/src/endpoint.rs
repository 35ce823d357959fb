//! The sending side: this process's berth in another's inbox.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{Ordering, compiler_fence};

use tessera_sdk::btl::{Endpoint, Frame, Header, Sizes};
use tessera_sdk::{Doorbell, ErrorClass, HostHandle, ProcessId, Result, Span, fail};

use crate::SharedMemory;
use crate::inbox::{Berth, Inbox};
use crate::inlets::Inlet;
use crate::ring::{self, Producer};

tessera_sdk::parameter! {
    /// The largest message that is sent before its receive is known to be posted.
    static EAGER_LIMIT: Size = 128 << 10, level 4, range 0..=8 << 20;
    /// The smallest piece into which a message is cut, so that both processes copy at once.
    static MIN_PIECE: Size = 2 << 10, level 5, range Sizes::LEAST_PAYLOAD..=1 << 20;
    /// The largest such piece. A quarter of the ring is the most that is used.
    static MAX_PIECE: Size = 16 << 10, level 5, range Sizes::LEAST_PAYLOAD..=16 << 20;
}

tessera_sdk::metric! {
    /// Frames sent to other processes of this host.
    static MESSAGES_SENT: Counter;
    /// The bytes of payload in them.
    static BYTES_SENT: Counter;
}

pub struct Link {
    /// `None` if the process had exited by the time that it was first needed.
    outlet: Option<Outlet>,
    inlet: OnceCell<Rc<Inlet>>,
    /// Where frames for such a process are written.
    bin: RefCell<Vec<u8>>,
    process: ProcessId,
    transport: Rc<SharedMemory>,
}

struct Outlet {
    producer: Producer,
    berth: Berth,
    doorbell: Doorbell,
}

impl Link {
    pub fn open(transport: Rc<SharedMemory>, process: ProcessId, inbox: &str) -> Result<Self> {
        let (outlet, bin) = match Outlet::open(transport.host, process, inbox) {
            Ok(outlet) => (Some(outlet), Vec::new()),
            Err(error) if error.class() == ErrorClass::PROC_ABORTED => {
                (None, vec![0; ring::MIN_BULK])
            }
            Err(error) => return Err(error),
        };
        Ok(Self { outlet, inlet: OnceCell::new(), bin: bin.into(), process, transport })
    }

    #[inline(never)]
    fn send_slowly(&self, header: Header, payload: Span<'_>) -> bool {
        let Some(room) = self.reserve(payload.len()) else { return false };
        room.copy_from(payload);
        self.commit(header, payload.len());
        true
    }

    #[cold]
    #[inline(never)]
    fn receive_first(&self) -> Option<Frame<'_>> {
        let inlet = self.transport.inlets.from(self.process)?;
        self.inlet.get_or_init(|| inlet).receive()
    }

    #[cold]
    #[allow(unsafe_code)]
    fn bin(&self, len: usize) -> Span<'_> {
        // SAFETY: the bin is never resized, and lives as long as the link.
        unsafe { Span::new(self.bin.borrow_mut()[..len].as_mut_ptr(), len) }
    }
}

impl Endpoint for Link {
    fn sizes(&self) -> Sizes {
        let room = self.outlet.as_ref().map(|outlet| outlet.berth.memory().max_payload());
        let max_payload = MAX_PIECE.get().min(room.unwrap_or(ring::MIN_BULK));
        let min_piece = MIN_PIECE.get().min(max_payload);
        Sizes { eager_limit: EAGER_LIMIT.get(), min_piece, max_payload }
    }

    #[inline(always)]
    fn send(&self, header: Header, payload: Span<'_>) -> bool {
        if payload.len() <= ring::INLINE
            && let Some(outlet) = &self.outlet
            && let Some(room) = outlet.producer.reserve_inline()
        {
            room.copy_short_from(payload);
            return outlet.commit(header, payload.len());
        }
        self.send_slowly(header, payload)
    }

    #[inline(always)]
    fn reserve(&self, len: usize) -> Option<Span<'_>> {
        match &self.outlet {
            Some(outlet) => outlet.producer.reserve(len),
            None => Some(self.bin(len)),
        }
    }

    #[inline(always)]
    fn commit(&self, header: Header, len: usize) {
        if let Some(outlet) = &self.outlet {
            outlet.commit(header, len);
        }
    }

    #[inline(always)]
    fn receive(&self) -> Option<Frame<'_>> {
        match self.inlet.get() {
            Some(inlet) => inlet.receive(),
            None => self.receive_first(),
        }
    }
}

impl Outlet {
    fn open(host: &HostHandle, process: ProcessId, inbox: &str) -> Result<Self> {
        let (inbox, doorbell) = (Inbox::open(host, inbox)?, host.doorbell(process)?);
        let Some(berth) = inbox.claim(host.process()) else {
            fail!(
                OTHER,
                "too many processes of other jobs are connected to it: raise btl_sm_guests"
            );
        };
        Ok(Self { producer: Producer::new(berth.memory()), berth, doorbell })
    }

    /// Returns true, so that a send can end with it.
    #[inline(always)]
    fn commit(&self, header: Header, len: usize) -> bool {
        self.producer.commit(header, len);
        MESSAGES_SENT.increment();
        BYTES_SENT.add(len as u64);
        compiler_fence(Ordering::SeqCst);
        if !self.berth.is_polled() {
            return self.knock();
        }
        self.doorbell.ring();
        true
    }

    #[cold]
    #[inline(never)]
    fn knock(&self) -> bool {
        self.berth.knock();
        self.doorbell.ring();
        true
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.berth.leave();
    }
}
