//! The transport over libfabric: frames as messages, and [`remote`] memory by RMA and atomics.
#![cfg(feature = "libfabric")]

mod atomics;
mod line;
mod remote;
mod transfer;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tessera_fabric::{Capabilities, Choice, Event, Frame, Network, Peer, Sizes};
use tessera_sdk::btl::{
    self, Arrival, Btl, BtlHandle, EndpointHandle, Header, Merit, Reach, RemoteHandle,
};
use tessera_sdk::{HostHandle, ProcessId, Progress, ProgressHandle, Result, Span};

use atomics::Targets;
use line::Line;
use remote::Offers;
use transfer::Piece;

tessera_sdk::export_component! {
    /// Messages and remote memory over libfabric.
    framework: btl, name: "ofi", priority: 20, open: open,
}
tessera_sdk::needed_for!(Network);

tessera_fabric::parameters!();
tessera_sdk::parameter! {
    /// The seconds after which a peer that does not answer is reported; 0 is never.
    static WARNING_SECONDS: Integer = 30, level 3, range 0..=1_000_000_000;
    /// The seconds in which ranks must answer each other as a job starts, or it uses TCP. With 0, or if
    /// this component is named, that is not tried.
    static TRIAL_SECONDS: Integer = 10, level 3, range 0..=1_000_000;
    /// The size of a frame, which must be the same in all processes.
    static FRAME_SIZE: Size = 16 << 10, level 5, range 256..=1 << 20;
}

tessera_sdk::metric! {
    /// Frames that this process has sent over libfabric.
    static MESSAGES_SENT: Counter;
    /// Bytes of payload that it has sent in them.
    static BYTES_SENT: Counter;
    /// Frames that this process has received over libfabric.
    static MESSAGES_RECEIVED: Counter;
    /// Bytes of payload that it has received in them.
    static BYTES_RECEIVED: Counter;
}

/// More than ofi_rxm takes from the network in one poll. It would keep the rest without limit.
const RECEIVES: usize = 128;

const FRAMES: Capabilities = Capabilities::MESSAGES;
const WITH_RMA: Capabilities = FRAMES.and(Capabilities::RMA);

fn open(host: &'static HostHandle) -> Result<BtlHandle> {
    let choice = Choice {
        settings: settings(),
        starts_unasked: true,
        capabilities: const { &[WITH_RMA.and(Capabilities::ATOMICS), WITH_RMA, FRAMES] },
    };
    let sizes = Sizes { block: FRAME_SIZE.get(), receives: RECEIVES };
    let network = choice.open(host, |provider, endpoint| {
        Network::new(host, "btl ofi", (provider, endpoint), sizes)
    });
    let mut network = match network {
        // Declining would hide the cause behind the lack of a transport.
        Err(error) if host.was_named() => host.abort(error.context("btl ofi")),
        network => network?,
    };
    network.warn_after(WARNING_SECONDS.get() as u64);
    let ofi = Rc::new(Ofi {
        host,
        needs_trial: !host.was_named() && host.local_size() < host.job_size(),
        has_failed_trial: Cell::new(false),
        targets: Targets::default(),
        network: RefCell::new(network),
        arrived: RefCell::default(),
        lent: Cell::new(None),
        offers: Offers::default(),
        is_armed: Cell::new(false),
        has_moved: Cell::new(false),
    });
    host.add_progress(ProgressHandle::from_rc(ofi.clone()));
    Ok(BtlHandle::from_rc(ofi))
}

struct Ofi {
    host: &'static HostHandle,
    needs_trial: bool,
    /// If so, it leaves every peer to other transports.
    has_failed_trial: Cell<bool>,
    network: RefCell<Network<Piece>>,
    arrived: RefCell<VecDeque<(Rc<Peer>, Frame)>>,
    /// The frame that the pml was last given.
    lent: Cell<Option<Frame>>,
    offers: Offers,
    targets: Targets,
    is_armed: Cell<bool>,
    /// Whether anything has happened that the host has not been told of.
    has_moved: Cell<bool>,
}

impl Btl for Ofi {
    fn name(&self) -> &str {
        "ofi"
    }

    fn merit(&self) -> Merit {
        // It is open only on a fast network, or because the user wants it.
        let (reach, exclusivity) = (Reach::NETWORK, 200);
        Merit { reach, exclusivity, latency: 2000, bandwidth: 10_000, ..Default::default() }
    }

    fn connect(self: &Rc<Self>, process: ProcessId) -> Result<Option<EndpointHandle>> {
        if process == self.host.process() || self.has_failed_trial.get() {
            return Ok(None);
        }
        let peer = self.network.borrow_mut().reach(process)?;
        Ok(peer.map(|peer| EndpointHandle::new(Line::new(self.clone(), peer))))
    }

    fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        self.take(|_| true, &mut arrival.frame).map(|sender| arrival.sender = sender).is_some()
    }

    fn is_quiet(&self) -> bool {
        self.network.borrow_mut().is_quiet()
    }

    fn remote(self: &Rc<Self>) -> Option<RemoteHandle> {
        let has_rma = self.network.borrow().provider().has(Capabilities::RMA);
        has_rma.then(|| RemoteHandle::from_rc(self.clone()))
    }

    fn meet_job(&self) {
        if let (true, seconds @ 1..) = (self.needs_trial, TRIAL_SECONDS.get()) {
            let works =
                self.network.borrow_mut().joins_the_job(Duration::from_secs(seconds as u64));
            self.has_failed_trial.set(!works);
        }
    }
}

impl Ofi {
    /// Lends the next frame to the pml if `is_wanted` takes its sender, and returns that.
    fn take<'a>(
        &'a self,
        is_wanted: impl FnOnce(&Rc<Peer>) -> bool,
        place: &mut btl::Frame<'a>,
    ) -> Option<ProcessId> {
        if self.arrived.borrow().is_empty() {
            self.collect();
        }
        let (peer, frame) = self.arrived.borrow_mut().pop_front_if(|(peer, _)| is_wanted(peer))?;
        let ([first, second], bytes) = (frame.header(), frame.payload());
        #[allow(unsafe_code)]
        // SAFETY: the bytes stay where they are until the next frame is taken.
        let payload = unsafe { Span::new(bytes.as_ptr().cast_mut(), bytes.len()) };
        *place = btl::Frame { header: Header(first, second), payload };
        MESSAGES_RECEIVED.increment();
        BYTES_RECEIVED.add(payload.len() as u64);
        if let Some(previous) = self.lent.replace(Some(frame)) {
            self.network.borrow_mut().recycle(previous.into_block());
        }
        Some(peer.process)
    }

    fn collect(&self) {
        let network = &mut *self.network.borrow_mut();
        if network.poll() {
            self.has_moved.set(true);
        }
        while let Some(event) = network.take() {
            match event {
                Event::Frame(peer, frame) => self.arrived.borrow_mut().push_back((peer, frame)),
                Event::Request(request) => self.targets.serve(self.host, network, request),
                Event::Finished(finished) => transfer::finish(network, finished),
            }
        }
    }
}

impl Progress for Ofi {
    /// The pml has just polled, as it asked for frames.
    fn poll(&self) -> bool {
        let must_stay_awake = self.is_armed.take()
            && !(self.arrived.borrow().is_empty() && self.network.borrow_mut().arm());
        self.has_moved.take() || must_stay_awake
    }

    /// One more round comes before the sleep, and libfabric must be armed after its last poll.
    fn arm(&self) -> bool {
        self.is_armed.set(true);
        true
    }

    fn descriptor(&self) -> Option<i32> {
        Some(self.network.borrow().descriptor())
    }

    fn has_work_under_way(&self) -> bool {
        self.network.borrow().has_work_under_way()
    }
}
