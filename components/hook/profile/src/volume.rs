//! How much data one rank moves, and to whom.

use rustc_hash::FxHashMap;
use tessera_hook_calls::{Role, Timing, grown_to};
use tessera_hook_records::profile::{Flow, Label, Sheet, Sizes, Slot};
use tessera_sdk::ProcessId;
use tessera_sdk::hook::ArgumentsHandle;

use crate::gauge::{Gauge, Movement};

pub struct Volume {
    process: ProcessId,
    /// What flows to each rank of the job, and what is fetched from it.
    flows: Vec<Option<Slot<[Flow; 2]>>>,
    sizes: Slot<Sizes>,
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
    pub fn new(process: ProcessId, sheet: &mut Sheet) -> Self {
        let (flows, plans) = Default::default();
        Self { process, flows, sizes: sheet.add(&Label::Sizes), plans }
    }

    #[inline(always)]
    pub fn enter(&mut self, effect: &Effect, arguments: &ArgumentsHandle) {
        if let &Effect::Other(OtherEffect::Frees { request }) = effect {
            arguments.integer(request, 0).map(|request| self.plans.remove(&request));
        }
    }

    /// Notes a call that has succeeded, and gives its bytes.
    #[inline(always)]
    pub fn exit(
        &mut self,
        effect: &Effect,
        arguments: &ArgumentsHandle,
        is_counted: bool,
        sheet: &mut Sheet,
    ) -> u64 {
        match effect {
            Effect::Moves(gauge) if is_counted => self.measure(gauge, arguments, sheet),
            Effect::Other(effect) => self.apply(effect, arguments, is_counted, sheet),
            _ => 0,
        }
    }

    #[inline(never)]
    fn apply(
        &mut self,
        effect: &OtherEffect,
        arguments: &ArgumentsHandle,
        is_counted: bool,
        sheet: &mut Sheet,
    ) -> u64 {
        match effect {
            OtherEffect::Exchanges([send, receive]) if is_counted => self
                .measure(send, arguments, sheet)
                .saturating_add(self.measure(receive, arguments, sheet)),
            OtherEffect::Plans { gauge, request } => {
                self.plans.extend(arguments.integer(*request, 0).zip(gauge.read(arguments)));
                0
            }
            OtherEffect::Starts { requests } if is_counted => {
                self.start(*requests, arguments, sheet)
            }
            _ => 0,
        }
    }

    #[inline(always)]
    fn measure(&mut self, gauge: &Gauge, arguments: &ArgumentsHandle, sheet: &mut Sheet) -> u64 {
        gauge.read(arguments).map_or(0, |movement| self.count(movement, sheet))
    }

    fn start(&mut self, requests: usize, arguments: &ArgumentsHandle, sheet: &mut Sheet) -> u64 {
        let started = (0..arguments.length(requests).unwrap_or(0)).filter_map(|element| {
            let movement = *self.plans.get(&arguments.integer(requests, element)?)?;
            Some(self.count(movement, sheet))
        });
        started.fold(0, u64::saturating_add)
    }

    #[inline(always)]
    fn count(&mut self, movement: Movement, sheet: &mut Sheet) -> u64 {
        let (peer, direction, bytes) = match movement {
            Movement::Sent(peer, bytes) => (peer.process, 0, bytes),
            Movement::Fetched(peer, bytes) => (peer.process, 1, bytes),
            Movement::Collective(bytes) => {
                sheet.at(self.sizes)[bits(bytes)][1] += 1;
                return bytes;
            }
            Movement::Unlisted(bytes) => return bytes,
        };
        sheet.at(self.sizes)[bits(bytes)][0] += 1;
        if peer.job == self.process.job {
            let flows = grown_to(&mut self.flows, peer.rank as usize);
            let flows = *flows.get_or_insert_with(|| sheet.add(&Label::Peer(peer.rank)));
            sheet.at(flows)[direction].add(Flow { messages: 1, bytes });
        }
        bytes
    }
}

#[inline(always)]
fn bits(bytes: u64) -> usize {
    (u64::BITS - bytes.leading_zeros()).min(u64::BITS - 1) as usize
}
