//! How much data one rank moves, and to whom.

use std::mem;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tessera_hook_calls::{Pattern, Role, Timing};
use tessera_sdk::ProcessId;
use tessera_sdk::hook::{ArgumentsHandle, Peer};
use tessera_sdk::pml::ANY_SOURCE;

#[derive(Default, Serialize, Deserialize)]
pub struct Traffic {
    /// By the ranks that data flows from and to.
    pub flows: Vec<((u32, u32), Flow)>,
    pub sizes: Sizes,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Flow {
    pub messages: u64,
    pub bytes: u64,
}

/// For each number of bits in a size, how many messages and how many collective calls had it.
#[derive(Default, Serialize, Deserialize)]
pub struct Sizes(pub Vec<[u64; 2]>);

pub struct Volume {
    process: ProcessId,
    flows: FxHashMap<(u32, u32), Flow>,
    sizes: Sizes,
    /// What each persistent request does when it is started.
    plans: FxHashMap<i64, Movement>,
}

#[derive(Clone, Copy)]
enum Movement {
    Sent(Peer, u64),
    Fetched(Peer, u64),
    Collective(u64),
    /// What the matrix and the sizes leave out, or count at the other end.
    Unlisted(u64),
}

impl Volume {
    pub fn new(process: ProcessId) -> Self {
        let (flows, sizes, plans) = Default::default();
        Self { process, flows, sizes, plans }
    }

    pub fn take_traffic(&mut self) -> Traffic {
        Traffic { flows: self.flows.drain().collect(), sizes: mem::take(&mut self.sizes) }
    }

    #[inline]
    pub fn has_plans(&self) -> bool {
        !self.plans.is_empty()
    }

    pub fn enter(&mut self, role: &Role, arguments: &ArgumentsHandle) {
        if let &Role::Free { request } = role {
            arguments.integer(request, 0).map(|request| self.plans.remove(&request));
        }
    }

    /// Notes a call that has succeeded, and gives its bytes.
    #[inline]
    pub fn exit(&mut self, role: &Role, arguments: &ArgumentsHandle, is_counted: bool) -> u64 {
        let mut note = |movement, timing| match timing {
            Some(Timing::Persistent { request }) => {
                self.plans.extend(arguments.integer(request, 0).map(|it| (it, movement)));
                0
            }
            _ if is_counted => self.count(movement),
            _ => 0,
        };
        let received = |timing| match timing {
            Timing::Blocking { status: Some(status) } => {
                Some(arguments.status(status, 0).map_or(0, |status| status.envelope.size as u64))
            }
            _ => None,
        };
        match *role {
            Role::Message { ref send, ref receive, timing } => {
                let sent = send.as_ref().and_then(|send| {
                    let movement =
                        Movement::Sent(send.peer(arguments)?, send.data.bytes(arguments));
                    Some(note(movement, Some(timing)))
                });
                let received = receive.as_ref().and_then(|receive| {
                    let bytes = received(timing).or_else(|| {
                        let is_real = arguments.integer(receive.rank, 0)? >= ANY_SOURCE.into();
                        is_real.then(|| receive.data.bytes(arguments))
                    })?;
                    Some(note(Movement::Unlisted(bytes), Some(timing)))
                });
                sent.unwrap_or(0).saturating_add(received.unwrap_or(0))
            }
            Role::ReceiveClaimed { data, timing, .. } => {
                received(timing).unwrap_or_else(|| data.bytes(arguments))
            }
            Role::Collective(ref collective, timing) if collective.pattern != Pattern::Barrier => {
                note(Movement::Collective(collective.bytes(arguments)), Some(timing))
            }
            Role::Access { data, target, window, only_gets } => {
                let peer = arguments.integer(target, 0).and_then(|it| arguments.peer(window, it));
                let movement = if only_gets { Movement::Fetched } else { Movement::Sent };
                peer.map_or(0, |peer| note(movement(peer, data.bytes(arguments)), None))
            }
            Role::File(data) => data.bytes(arguments),
            Role::Start { requests } if is_counted => self.start(requests, arguments),
            _ => 0,
        }
    }

    fn start(&mut self, requests: usize, arguments: &ArgumentsHandle) -> u64 {
        let started = (0..arguments.length(requests).unwrap_or(0)).filter_map(|element| {
            let movement = *self.plans.get(&arguments.integer(requests, element)?)?;
            Some(self.count(movement))
        });
        started.fold(0, u64::saturating_add)
    }

    #[inline]
    fn count(&mut self, movement: Movement) -> u64 {
        let (from, to, bytes) = match movement {
            Movement::Sent(peer, bytes) => (self.process, peer.process, bytes),
            Movement::Fetched(peer, bytes) => (peer.process, self.process, bytes),
            Movement::Collective(bytes) => {
                self.sizes.of(bytes)[1] += 1;
                return bytes;
            }
            Movement::Unlisted(bytes) => return bytes,
        };
        self.sizes.of(bytes)[0] += 1;
        if from.job == to.job {
            self.flows.entry((from.rank, to.rank)).or_default().add(Flow { messages: 1, bytes });
        }
        bytes
    }
}

impl Flow {
    #[inline]
    pub fn add(&mut self, other: Self) {
        self.messages += other.messages;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Sizes {
    pub fn add(&mut self, other: &Self) {
        for (bits, [messages, collectives]) in other.0.iter().enumerate() {
            let counts = self.with_bits(bits);
            *counts = [counts[0] + messages, counts[1] + collectives];
        }
    }

    #[inline]
    fn of(&mut self, bytes: u64) -> &mut [u64; 2] {
        self.with_bits((u64::BITS - bytes.leading_zeros()) as usize)
    }

    #[inline]
    fn with_bits(&mut self, bits: usize) -> &mut [u64; 2] {
        if self.0.len() <= bits {
            self.0.resize(bits + 1, [0; 2]);
        }
        &mut self.0[bits]
    }
}
