//! One endpoint among the processes of a job, for a pml or a btl.

mod frames;
mod job_trial;
mod peer;
mod requests;
mod shutdown;
mod watch;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tessera_sdk::btl::Reach;
use tessera_sdk::tracing::info;
use tessera_sdk::{Error, HostHandle, ProcessId, Result};

pub use frames::Frame;
pub use peer::{Peer, Stamp};
pub use requests::Request;

use crate::raw::random;
use crate::{Alarm, Block, Endpoint, Failure, Finished, Provider, Queue, Work};
use frames::Kind;

/// Each of the component's operations carries a `T`. A failure that is not an operation's ends the
/// job.
pub struct Network<T> {
    host: &'static HostHandle,
    /// Its name in messages, and the key of its address.
    component: &'static str,
    process: ProcessId,
    provider: Provider,
    queue: Queue<Purpose<T>>,
    secret: u64,
    peers: FxHashMap<ProcessId, Rc<Peer>>,
    /// The work that the provider had no room for, by the index of its peer.
    backlogs: BTreeMap<usize, Backlog<T>>,
    /// What the requests that have had no reply are for, by the same index, oldest first.
    requests: FxHashMap<usize, VecDeque<T>>,
    /// The operations for peers that the provider holds.
    transmissions: usize,
    /// The receives for frames that it holds.
    receives: usize,
    sizes: Sizes,
    spare_blocks: Vec<Block>,
    events: VecDeque<Event<T>>,
    alarm: Alarm,
    /// The peers that may have something unfinished.
    watched: Vec<Rc<Peer>>,
    lingers_since: Option<Instant>,
    /// After how long a silent peer is reported, unless one has been.
    patience: Option<Duration>,
    /// Whether doorbells can stand in for a descriptor.
    is_on_one_host: bool,
}

/// What a component would like. The provider's limits may lower it.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The bytes of a block, and so of the longest frame. It must be the same in all processes.
    pub block: usize,
    /// How many receives for frames are kept posted.
    pub receives: usize,
}

/// What a component learns by polling.
pub enum Event<T> {
    Frame(Rc<Peer>, Frame),
    Request(Request),
    Finished(Finished<T>),
}

enum Purpose<T> {
    /// A receive for a frame.
    Arrival,
    Frame(Rc<Peer>, Kind),
    /// The component's operation on a peer.
    Transmission(Rc<Peer>, T),
    /// The component's receive.
    Receive(T),
}

type Operation<T> = (Work, Purpose<T>);

struct Backlog<T> {
    peer: Rc<Peer>,
    operations: VecDeque<Operation<T>>,
}

impl<T> Network<T> {
    /// Publishes the endpoint's address. It fails if the buffers that it always needs cannot be
    /// registered.
    pub fn new(
        host: &'static HostHandle,
        component: &'static str,
        (provider, endpoint): (Provider, Endpoint),
        sizes: Sizes,
    ) -> Result<Self> {
        info!("uses libfabric's provider {provider}");
        let mut network = Self {
            host,
            component,
            process: host.process(),
            sizes: Sizes {
                block: sizes.block.min(provider.max_size()),
                receives: sizes.receives.min(provider.receive_depth() / 2).max(1),
            },
            provider,
            alarm: Alarm::new(&endpoint)?,
            queue: Queue::new(endpoint),
            secret: random()?,
            peers: FxHashMap::default(),
            backlogs: BTreeMap::new(),
            requests: FxHashMap::default(),
            transmissions: 0,
            receives: 0,
            spare_blocks: Vec::new(),
            events: VecDeque::new(),
            watched: Vec::new(),
            lingers_since: None,
            patience: None,
            is_on_one_host: host.unreached() != Some(Reach::NETWORK),
        };
        let Sizes { block, receives } = network.sizes;
        network.queue.keep_stand_ins(block)?;
        for _ in 0..receives {
            network.spare_blocks.push(network.queue.endpoint().registered_block(block)?);
        }
        network.post_receives();
        host.publish(component, &network.card()?)?;
        Ok(network)
    }

    pub fn provider(&self) -> &Provider {
        &self.provider
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.queue.endpoint()
    }

    /// Whether the provider may take more work for `peer` now.
    pub fn has_room(&mut self, peer: &Rc<Peer>) -> bool {
        let has_room = peer.waiting.get() == 0 && !self.is_full();
        if !has_room {
            peer.was_refused.set(true);
            self.watch(peer);
        }
        has_room
    }

    /// Starts work on a peer as soon as it can, after all earlier work on it.
    pub fn transmit(&mut self, peer: &Rc<Peer>, work: Work, purpose: T) {
        self.transmit_for(peer, work, Purpose::Transmission(peer.clone(), purpose));
    }

    /// Starts work on a peer now, or drops it and returns false.
    pub fn try_transmit(&mut self, peer: &Rc<Peer>, work: Work, purpose: T) -> bool {
        let refused =
            self.try_transmit_for(peer, work, Purpose::Transmission(peer.clone(), purpose));
        refused.map(|(work, _)| self.recycle(work.into_block())).is_none()
    }

    /// Starts a receive, or gives it back if the provider has no room.
    pub fn receive(&mut self, work: Work, purpose: T) -> Option<(Block, T)> {
        let (work, purpose) = self.start(work, Purpose::Receive(purpose))?;
        Some((work.into_block(), purpose.into_own()?))
    }

    /// Asks for a receive back. It still finishes, in one way or the other.
    pub fn cancel(&mut self, mut is_it: impl FnMut(&T) -> bool) {
        self.queue.cancel(|purpose| matches!(purpose, Purpose::Receive(it) if is_it(it)));
    }

    /// What the component's unfinished operations are for.
    pub fn purposes(&self) -> impl Iterator<Item = &T> {
        let waiting = self.backlogs.values().flat_map(|backlog| &backlog.operations);
        let all = self.queue.purposes().chain(waiting.map(|(_, purpose)| purpose));
        all.filter_map(|purpose| match purpose {
            Purpose::Transmission(_, own) | Purpose::Receive(own) => Some(own),
            Purpose::Arrival | Purpose::Frame(..) => None,
        })
    }

    /// The next event that an earlier poll has found.
    pub fn take(&mut self) -> Option<Event<T>> {
        self.events.pop_front()
    }

    /// Lets the provider work, and collects events. Says whether anything happened.
    pub fn poll(&mut self) -> bool {
        self.queue.poll().unwrap_or_else(|error| self.abort(error));
        let mut has_moved = false;
        while let Some(finished) = self.queue.take() {
            has_moved |= finished.result != Err(Failure::NO_MESSAGE);
            self.on_finished(finished);
        }
        self.post_receives();
        if !self.backlogs.is_empty() {
            has_moved |= self.flush();
        }
        self.look_after_peers();
        if has_moved {
            self.alarm.note_event();
        }
        has_moved
    }

    fn on_finished(&mut self, Finished { purpose, block, result }: Finished<Purpose<T>>) {
        if let Purpose::Frame(peer, _) | Purpose::Transmission(peer, _) = &purpose {
            self.transmissions -= 1;
            peer.unfinished.update(|count| count - 1);
            peer.stalled_since.set(None);
        }
        if let Purpose::Frame(peer, kind) = &purpose {
            peer.shutdown.note_departure(*kind, result.is_err());
            peer.frames_finished.update(|count| count.wrapping_add(1));
        }
        match (purpose, result) {
            (Purpose::Arrival, _) => {
                self.receives -= 1;
                // One that has failed held part of a frame whose sender has died.
                if result.is_ok() { self.on_arrival(block) } else { self.recycle(block) }
            }
            (Purpose::Frame(peer, Kind::Data), Err(failure)) if !peer.shutdown.is_resting() => {
                self.abort(self.explain(&peer, failure));
            }
            (Purpose::Frame(peer, Kind::Request), Err(failure)) => {
                self.fail_requests(&peer, failure)
            }
            (Purpose::Frame(peer, Kind::Trial), Err(failure)) => {
                peer.trial.borrow_mut().failure.get_or_insert(failure);
            }
            (Purpose::Frame(..), _) => self.recycle(block),
            (Purpose::Transmission(_, purpose) | Purpose::Receive(purpose), _) => {
                self.events.push_back(Event::Finished(Finished { purpose, block, result }));
            }
        }
    }

    /// The error for an operation on `peer` that has failed.
    pub fn explain(&self, peer: &Peer, failure: Failure) -> Error {
        self.host.yield_to_first_cause();
        let (provider, peer) = (&self.provider, self.describe(peer.process));
        tessera_sdk::error!(OTHER, "libfabric's provider {provider} has lost {peer}: {failure}")
    }

    fn transmit_for(&mut self, peer: &Rc<Peer>, work: Work, purpose: Purpose<T>) {
        let Some(operation) = self.try_transmit_for(peer, work, purpose) else { return };
        peer.unfinished.update(|count| count + 1);
        peer.waiting.update(|count| count + 1);
        let new = || Backlog { peer: peer.clone(), operations: VecDeque::new() };
        self.backlogs.entry(peer.index).or_insert_with(new).operations.push_back(operation);
    }

    fn try_transmit_for(
        &mut self,
        peer: &Rc<Peer>,
        work: Work,
        purpose: Purpose<T>,
    ) -> Option<Operation<T>> {
        let is_signal = matches!(purpose, Purpose::Frame(_, kind) if kind.is_signal());
        if matches!(work, Work::Send { .. }) && !is_signal {
            peer.shutdown.note_sent();
        }
        if !self.has_room(peer) {
            return Some((work, purpose));
        }
        self.watch(peer);
        let refused = self.offer(peer, (work, purpose));
        peer.unfinished.update(|count| count + usize::from(refused.is_none()));
        refused
    }

    /// Offers the backlogs to the provider again, and says whether it took anything.
    fn flush(&mut self) -> bool {
        let (mut backlogs, before) = (std::mem::take(&mut self.backlogs), self.transmissions);
        backlogs.retain(|_, Backlog { peer, operations }| {
            while !self.is_full()
                && let Some(operation) = operations.pop_front()
            {
                if let Some(refused) = self.offer(peer, operation) {
                    operations.push_front(refused);
                    break;
                }
            }
            peer.waiting.set(operations.len());
            !operations.is_empty()
        });
        self.backlogs = backlogs;
        self.transmissions != before
    }

    fn offer(&mut self, peer: &Peer, (work, purpose): Operation<T>) -> Option<Operation<T>> {
        let refused = if peer.shutdown.has_gone() {
            self.queue.fail(work, purpose, Failure::NOT_CONNECTED);
            None
        } else {
            self.start(work, purpose)
        };
        peer.wake();
        peer.was_refused.set(refused.is_some());
        self.transmissions += usize::from(refused.is_none());
        refused
    }

    /// Some providers would take any amount, and keep it all in memory.
    fn is_full(&self) -> bool {
        self.transmissions >= self.provider.transmit_depth()
    }

    fn start(&mut self, work: Work, purpose: Purpose<T>) -> Option<Operation<T>> {
        self.queue.start(work, purpose).unwrap_or_else(|error| self.abort(error))
    }

    /// Ends the job.
    pub fn abort(&self, error: Error) -> ! {
        self.host.yield_to_first_cause();
        self.host.abort(error.context(self.component))
    }
}

impl<T> Purpose<T> {
    fn into_own(self) -> Option<T> {
        match self {
            Self::Transmission(_, own) | Self::Receive(own) => Some(own),
            Self::Arrival | Self::Frame(..) => None,
        }
    }
}
