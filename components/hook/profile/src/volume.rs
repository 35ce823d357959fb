//! How much data one rank moves, and to whom.

use std::mem;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tessera_hook_calls::{Role, Timing, grown_to};
use tessera_sdk::ProcessId;
use tessera_sdk::hook::ArgumentsHandle;

use crate::gauge::{Gauge, Movement};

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
    /// What flows to each rank of the job, and what is fetched from it.
    flows: Vec<[Flow; 2]>,
    sizes: Sizes,
    /// What each persistent request does when it is started.
    plans: FxHashMap<i64, Movement>,
}

/// What a procedure does to the volume. Each `usize` is the position of a parameter.
pub enum Effect {
    None,
    Moves(Gauge),
    Other(OtherEffect),
}

pub enum OtherEffect {
    Exchanges([Gauge; 2]),
    Plans { gauge: Gauge, request: usize },
    Starts { requests: usize },
    Frees { request: usize },
}

impl Effect {
    pub fn of(role: Role) -> Self {
        let mut gauges = Gauge::all_of(role).into_iter();
        Self::Other(match (role, gauges.next(), gauges.next()) {
            (Role::Start { requests }, ..) => OtherEffect::Starts { requests },
            (Role::Free { request }, ..) => OtherEffect::Frees { request },
            (
                Role::Message { timing: Timing::Persistent { request }, .. }
                | Role::Collective(_, Timing::Persistent { request }),
                Some(gauge),
                _,
            ) => OtherEffect::Plans { gauge, request },
            (_, Some(send), Some(receive)) => OtherEffect::Exchanges([send, receive]),
            (_, Some(gauge), None) => return Self::Moves(gauge),
            (_, None, _) => return Self::None,
        })
    }
}

impl Volume {
    pub fn new(process: ProcessId) -> Self {
        let (flows, sizes, plans) = Default::default();
        Self { process, flows, sizes, plans }
    }

    pub fn take_traffic(&mut self) -> Traffic {
        let own = self.process.rank;
        let flows = (0..)
            .zip(self.flows.drain(..))
            .flat_map(|(peer, [sent, fetched])| [((own, peer), sent), ((peer, own), fetched)]);
        let flows = flows.filter(|(_, flow)| flow.messages > 0).collect();
        Traffic { flows, sizes: mem::take(&mut self.sizes) }
    }

    #[inline]
    pub fn has_plans(&self) -> bool {
        !self.plans.is_empty()
    }

    pub fn enter(&mut self, effect: &Effect, arguments: &ArgumentsHandle) {
        if let &Effect::Other(OtherEffect::Frees { request }) = effect {
            arguments.integer(request, 0).map(|request| self.plans.remove(&request));
        }
    }

    /// Notes a call that has succeeded, and gives its bytes.
    #[inline(always)]
    pub fn exit(&mut self, effect: &Effect, arguments: &ArgumentsHandle, is_counted: bool) -> u64 {
        match effect {
            Effect::Moves(gauge) if is_counted => self.measure(gauge, arguments),
            Effect::Other(effect) => self.apply(effect, arguments, is_counted),
            _ => 0,
        }
    }

    #[inline(never)]
    fn apply(
        &mut self,
        effect: &OtherEffect,
        arguments: &ArgumentsHandle,
        is_counted: bool,
    ) -> u64 {
        match effect {
            OtherEffect::Exchanges([send, receive]) if is_counted => {
                self.measure(send, arguments).saturating_add(self.measure(receive, arguments))
            }
            OtherEffect::Plans { gauge, request } => {
                self.plans.extend(arguments.integer(*request, 0).zip(gauge.read(arguments)));
                0
            }
            OtherEffect::Starts { requests } if is_counted => self.start(*requests, arguments),
            _ => 0,
        }
    }

    #[inline(always)]
    fn measure(&mut self, gauge: &Gauge, arguments: &ArgumentsHandle) -> u64 {
        gauge.read(arguments).map_or(0, |movement| self.count(movement))
    }

    fn start(&mut self, requests: usize, arguments: &ArgumentsHandle) -> u64 {
        let started = (0..arguments.length(requests).unwrap_or(0)).filter_map(|element| {
            let movement = *self.plans.get(&arguments.integer(requests, element)?)?;
            Some(self.count(movement))
        });
        started.fold(0, u64::saturating_add)
    }

    #[inline(always)]
    fn count(&mut self, movement: Movement) -> u64 {
        let (peer, direction, bytes) = match movement {
            Movement::Sent(peer, bytes) => (peer.process, 0, bytes),
            Movement::Fetched(peer, bytes) => (peer.process, 1, bytes),
            Movement::Collective(bytes) => {
                self.sizes.of(bytes)[1] += 1;
                return bytes;
            }
            Movement::Unlisted(bytes) => return bytes,
        };
        self.sizes.of(bytes)[0] += 1;
        if peer.job == self.process.job {
            grown_to(&mut self.flows, peer.rank as usize)[direction]
                .add(Flow { messages: 1, bytes });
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
            let counts = grown_to(&mut self.0, bits);
            *counts = [counts[0] + messages, counts[1] + collectives];
        }
    }

    #[inline(always)]
    fn of(&mut self, bytes: u64) -> &mut [u64; 2] {
        grown_to(&mut self.0, (u64::BITS - bytes.leading_zeros()) as usize)
    }
}
