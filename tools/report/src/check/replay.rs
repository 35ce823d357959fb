//! Goes through the records of all ranks in the order of their times, as far as their waits allow.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use tessera_hook_parts::Reader;
use tessera_hook_records::check::{
    Check, Collective, Completion, Message, Mode, OperationId, Outcome, Record, SiteId,
};

use super::accesses::{Accesses, Settled};
use super::collectives::{Collectives, Instance};
use super::findings::Findings;
use super::job::{Call, Job};
use super::messages::{End, Messages, compare_types};
use super::order::{Certainty, Order};
use super::races::Races;

pub struct Replay<'a, 'b> {
    pub job: &'a Job,
    pub findings: &'b mut Findings<'a>,
    /// In the second replay, what need not wait for the other ranks after all.
    pub strict: Option<Exemptions>,
    pub players: Vec<Player>,
    /// The ranks that can go on, by their times.
    ready: BinaryHeap<Reverse<(u64, u32)>>,
    order: Order,
    pub messages: Messages,
    collectives: Collectives,
    races: Races,
    accesses: Accesses,
}

/// What has been reported already, and would be again.
#[derive(Default)]
pub struct Exemptions {
    unreceived: FxHashSet<(u32, OperationId)>,
    broken_scopes: FxHashSet<usize>,
    pub calls: FxHashSet<Call>,
}

/// Where one rank is.
#[derive(Default)]
pub struct Player {
    /// There are none after the last.
    records: Option<Reader<Check>>,
    pub time: u64,
    next_operation: OperationId,
    pub pending: FxHashMap<OperationId, Operation>,
    pub wait: Option<Wait>,
    is_queued: bool,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub operation: OperationId,
    pub site: SiteId,
    pub completion: Completion,
    /// It is to end whatever the others have done.
    pub is_waived: bool,
}

pub enum Operation {
    Message(Rc<End>),
    Collective { instance: Rc<RefCell<Instance>>, site: SiteId, synchronises: bool },
    Fetch { window: usize, settled: Settled },
}

impl<'a, 'b> Replay<'a, 'b> {
    pub fn new(
        job: &'a Job,
        findings: &'b mut Findings<'a>,
        mut strict: Option<Exemptions>,
    ) -> Result<Self> {
        let player = |rank: &super::job::Rank| {
            let records = rank.part.as_ref().map(|part| part.records()).transpose()?;
            let time = rank
                .part
                .as_ref()
                .filter(|_| job.has_one_clock)
                .map_or(0, |part| part.header.start);
            Ok(Player { records, time, ..Player::default() })
        };
        let (players, order) = (
            job.ranks.iter().map(player).collect::<Result<_>>()?,
            Order::new(job, job.needs_order && strict.is_none()),
        );
        let (ready, messages, mut collectives, races, accesses): (_, _, Collectives, _, _) =
            Default::default();
        collectives.broken =
            strict.as_mut().map(|it| std::mem::take(&mut it.broken_scopes)).unwrap_or_default();
        Ok(Self {
            job,
            findings,
            strict,
            players,
            ready,
            order,
            messages,
            collectives,
            races,
            accesses,
        })
    }

    /// Gives what a second replay needs, unless the records are too doubtful for one.
    pub fn run(mut self) -> Result<Option<Exemptions>> {
        (0..self.players.len() as u32).for_each(|rank| self.queue(rank));
        let mut is_whole = self.order.certainty > Certainty::None;
        loop {
            while let Some(Reverse((_, rank))) = self.ready.pop() {
                self.players[rank as usize].is_queued = false;
                self.play(rank)?;
            }
            let Some(rank) = self.choose_wait_to_waive() else { break };
            // In the first replay, that means that records are missing or ranks out of step.
            self.order.doubt(Certainty::None);
            is_whole &= !self.players[rank as usize].waits_for_message();
            self.players[rank as usize].wait.iter_mut().for_each(|wait| wait.is_waived = true);
            self.queue(rank);
        }
        if self.strict.is_some() {
            return Ok(None);
        }
        self.messages.report_unreceived(self.job, self.findings);
        self.collectives.report_unfinished(self.job, self.findings);
        let unreceived =
            self.messages.unmatched_sends().map(|send| (send.rank(), send.operation)).collect();
        Ok(is_whole.then(|| Exemptions {
            unreceived,
            broken_scopes: self.collectives.broken,
            calls: FxHashSet::default(),
        }))
    }

    fn queue(&mut self, rank: u32) {
        let player = &mut self.players[rank as usize];
        if player.records.is_some() && !std::mem::replace(&mut player.is_queued, true) {
            self.ready.push(Reverse((player.time, rank)));
        }
    }

    fn wake(&mut self, rank: u32) {
        if self.players[rank as usize].wait.is_some() {
            self.queue(rank);
        }
    }

    /// Plays a rank's records until it has to wait, or another rank's come first.
    fn play(&mut self, rank: u32) -> Result<()> {
        loop {
            if let Some(wait) = self.players[rank as usize].wait {
                if !wait.is_waived && !self.may_end(rank, wait) {
                    return Ok(());
                }
                self.complete(rank, wait);
            }
            let player = &mut self.players[rank as usize];
            match player.records.as_mut().map(Reader::next).transpose()?.flatten() {
                None => {
                    player.records = None;
                    return Ok(());
                }
                Some(Record::Time(passed)) => {
                    player.time = player.time.saturating_add(passed);
                    if self.ready.peek().is_some_and(|&Reverse((time, _))| time < player.time) {
                        self.queue(rank);
                        return Ok(());
                    }
                }
                Some(Record::Complete { operation, site, completion }) => {
                    player.wait = Some(Wait { operation, site, completion, is_waived: false })
                }
                Some(
                    record @ (Record::Send(_)
                    | Record::Receive(_)
                    | Record::Collective(_)
                    | Record::Access(_)),
                ) => {
                    let operation = player.next_operation;
                    player.next_operation += 1;
                    let started = self.start(rank, operation, record);
                    self.players[rank as usize].pending.extend(started.map(|it| (operation, it)));
                }
                Some(record) if self.strict.is_none() => self.note(rank, record),
                Some(_) => {}
            }
        }
    }

    fn start(&mut self, rank: u32, operation: OperationId, record: Record) -> Option<Operation> {
        let outcome = self.job.rank(rank).outcomes.get(&operation).copied();
        match record {
            _ if matches!(outcome, Some(Outcome::Withdrawn)) => None,
            Record::Send(message) => self.post(rank, operation, message, outcome, true),
            Record::Receive(message) => self.post(rank, operation, message, outcome, false),
            Record::Collective(call) => self.enter(rank, call),
            Record::Access(access) if self.strict.is_none() => {
                let settled = self.accesses.access(
                    self.job,
                    &mut self.order,
                    self.findings,
                    rank,
                    &access,
                )?;
                Some(Operation::Fetch { window: self.job.scope_of(rank, access.scope), settled })
            }
            _ => None,
        }
    }

    fn post(
        &mut self,
        rank: u32,
        operation: OperationId,
        message: Message,
        outcome: Option<Outcome>,
        is_send: bool,
    ) -> Option<Operation> {
        let known = match outcome {
            Some(Outcome::Matched { source, tag }) => Some((source, tag)),
            Some(_) => None,
            None => message.peer.zip(message.tag),
        };
        let Some((peer, tag)) = known else {
            self.messages
                .uncertain
                .insert((message.peer.filter(|_| is_send).unwrap_or(rank), message.context));
            self.order.doubt(Certainty::OfEpochs);
            return None;
        };
        let (start, partner, end) =
            (self.order.mark(rank), OnceCell::new(), Rc::new(Cell::new(u64::MAX)));
        let end = Rc::new(End { is_send, operation, message, peer, tag, start, partner, end });
        if let Some([send, receive]) = self.messages.post(&end)
            && let Some(sent) = receive.partner.get()
            && self.strict.is_none()
            && !self.messages.uncertain.contains(&end.inbox())
        {
            compare_types(self.job, self.findings, sent, receive.call(), receive.message.data);
            self.races.note_match(&self.order, self.findings, &send, &receive);
        }
        self.wake(peer);
        Some(Operation::Message(end))
    }

    fn enter(&mut self, rank: u32, call: Collective) -> Option<Operation> {
        let (site, synchronises, start) = (call.site, call.synchronises, self.order.mark(rank));
        let Some(shared) = self.collectives.enter(self.job, self.findings, &start, call) else {
            self.order.doubt(Certainty::None);
            return None;
        };
        let instance = shared.borrow();
        if instance.is_full {
            instance.calls.keys().for_each(|&member| self.wake(member));
            if self.strict.is_none() {
                instance.compare_data(self.job, self.findings);
            }
            if synchronises && instance.calls.len() == self.players.len() {
                self.accesses.forget(&instance.knowledge);
            }
        }
        drop(instance);
        Some(Operation::Collective { instance: shared, site, synchronises })
    }

    fn may_end(&self, rank: u32, wait: Wait) -> bool {
        let Some(operation) = self.players[rank as usize].pending.get(&wait.operation) else {
            return true;
        };
        let has_happened = match operation {
            Operation::Message(end) => {
                end.partner.get().is_some() || self.messages.uncertain.contains(&end.inbox())
            }
            Operation::Collective { instance, .. } => instance.borrow().is_full,
            Operation::Fetch { .. } => true,
        };
        let is_strict = self.strict.as_ref().is_some_and(|exempt| {
            self.is_bound_to(rank, wait)
                && !exempt.unreceived.contains(&(rank, wait.operation))
                && !exempt.calls.contains(&(rank, operation.site()))
        });
        has_happened || operation.never_waits() || operation.may_end_early() && !is_strict
    }

    /// Whether a rank can do nothing else until its wait has ended.
    pub fn is_bound_to(&self, rank: u32, wait: Wait) -> bool {
        wait.completion.was_awaited && !self.job.rank(rank).has_threads
    }

    fn complete(&mut self, rank: u32, wait: Wait) {
        let player = &mut self.players[rank as usize];
        player.wait = None;
        match player.pending.remove(&wait.operation) {
            Some(Operation::Message(end)) => {
                let partner = end
                    .partner
                    .get()
                    .filter(|_| !end.is_send || end.message.mode == Mode::Synchronous);
                partner.into_iter().for_each(|partner| self.order.learn(rank, &partner.start));
                end.end.set(self.order.now(rank).count);
                if self.strict.is_some() || end.is_send || end.message.mode == Mode::Peek {
                    return;
                }
                if self.job.rank(rank).has_wildcards {
                    self.races.note_receive(
                        end.clone(),
                        if wait.completion.ignores_status {
                            u64::MAX
                        } else {
                            player.next_operation
                        },
                    );
                }
                if end.message.mode == Mode::Claim {
                    player.pending.insert(wait.operation, Operation::Message(end));
                }
            }
            Some(Operation::Collective { instance, .. }) => {
                let instance = instance.borrow();
                self.order.learn_all(rank, &instance.knowledge);
                if !instance.is_full && !self.job.has_one_clock {
                    self.order.doubt(Certainty::OfEpochs);
                }
            }
            Some(Operation::Fetch { window, settled }) => {
                settled.set(self.order.now(rank).count);
                self.accesses.fetched(&mut self.order, rank, window);
            }
            None => {}
        }
    }

    /// Takes a record that starts and ends no operation.
    fn note(&mut self, rank: u32, record: Record) {
        let Self { job, findings, players, order, messages, races, accesses, .. } = self;
        let mut take_message = |operation| match players[rank as usize].pending.remove(&operation) {
            Some(Operation::Message(end)) => Some(end),
            _ => None,
        };
        match record {
            Record::Freed(operation, site) => match take_message(operation) {
                Some(send) if send.is_send && send.message.mode != Mode::Buffered => {
                    races.note_freed(order, send, site)
                }
                // Its sender has no way to learn that it is complete, and is not to blame for that.
                Some(receive) => receive.end.set(0),
                None => {}
            },
            Record::Unpack { operation, site, data } => {
                let claim = take_message(operation)
                    .filter(|claim| !messages.uncertain.contains(&claim.inbox()));
                claim.and_then(|claim| {
                    compare_types(job, findings, claim.partner.get()?, (rank, site), Some(data))
                });
            }
            Record::LocalAccess { site, address, data, is_write } => {
                accesses.access_locally(job, order, findings, (rank, site), address, data, is_write)
            }
            Record::Flush { scope, target, is_local } => {
                accesses.flush(order, rank, job.scope_of(rank, scope), target, is_local)
            }
            Record::Lock { scope, is_exclusive, is_released } => {
                accesses.lock(order, rank, job.scope_of(rank, scope), is_exclusive, is_released)
            }
            Record::Fetched(scope) => accesses.fetched(order, rank, job.scope_of(rank, scope)),
            Record::End => races.note_end(order, findings, rank),
            _ => {}
        }
    }
}

impl Player {
    pub fn awaited(&self) -> Option<(Wait, &Operation)> {
        self.wait.and_then(|wait| Some((wait, self.pending.get(&wait.operation)?)))
    }

    pub fn has_ended(&self) -> bool {
        self.records.is_none()
    }

    fn waits_for_message(&self) -> bool {
        matches!(self.awaited(), Some((_, Operation::Message(_))))
    }
}

impl Operation {
    pub fn site(&self) -> SiteId {
        match self {
            Self::Message(end) => end.message.site,
            Self::Collective { site, .. } => *site,
            Self::Fetch { .. } => 0,
        }
    }

    fn never_waits(&self) -> bool {
        matches!(self, Self::Message(end) if matches!(end.message.mode, Mode::Buffered | Mode::Ready) && end.is_send)
    }

    /// Whether MPI leaves it open if it waits for the other ranks.
    pub fn may_end_early(&self) -> bool {
        match self {
            Self::Message(end) => end.is_send && end.message.mode == Mode::Standard,
            Self::Collective { synchronises, .. } => !synchronises,
            Self::Fetch { .. } => false,
        }
    }
}
