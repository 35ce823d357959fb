//! Hands each rank's card to the others, at a fence or on request.
//!
//! A rank that starts with `MPI_Init` fences. One that starts with a session only publishes, and so
//! counts as having reached the fence. A script may run one MPI program after another: the n-th of
//! each rank belong together, and form a round.

use std::collections::{BTreeMap, BTreeSet};

use tessera_runtime::protocol::{Reply, encode};

use super::Head;
use super::job::{Job, Rank, Stage};
use crate::messages::{Audience, CardId, Failure, Order, ProcessId};

/// Up to this many bytes of cards go to every rank with a fence. Past it a rank gets those of its
/// own host and of rank 0, and asks for the others that it needs.
const CARDS_IN_BULK: usize = 256 << 10;

#[derive(Default)]
pub struct Round {
    /// By rank. They are dropped once every rank has gone on to the next round.
    cards: BTreeMap<u32, Vec<u8>>,
    /// By rank and number.
    supplements: BTreeMap<(u32, u32), Vec<u8>>,
    in_fence: Vec<ProcessId>,
    /// How many ranks the fence need not wait for.
    excused: usize,
    has_fenced: bool,
    /// How many ranks have entered the fence, and have not parted since.
    members: usize,
    parting: Vec<ProcessId>,
}

impl Job {
    /// That of the program that `rank` runs now.
    fn round_of(&mut self, rank: u32) -> Option<&mut Round> {
        self.rounds.get_mut(self.ranks[rank as usize].rounds.checked_sub(1)?)
    }

    /// How many ranks have exited that the fence of a round would still wait for.
    fn gone_before_fence(&self, index: usize) -> usize {
        let is_awaited = |rank: &&Rank| {
            rank.rounds <= index
                || rank.rounds == index + 1 && !rank.is_in_fence && !rank.is_excused
        };
        self.exited.iter().map(|&rank| &self.ranks[rank as usize]).filter(is_awaited).count()
    }
}

impl Head {
    pub(super) fn publish(&mut self, from: ProcessId, card: Vec<u8>, will_fence: bool) {
        let Some(Job { ranks, rounds, .. }) = self.jobs.get_mut(&from.job) else { return };
        let rank = &mut ranks[from.rank as usize];
        let index = rank.rounds;
        (rank.rounds, rank.is_excused) = (index + 1, !will_fence);
        rounds.resize_with(rounds.len().max(index + 1), Round::default);
        rounds[index].cards.insert(from.rank, card);
        rounds[index].excused += usize::from(!will_fence);
        if index > 0 && rounds[index].cards.len() == ranks.len() {
            rounds[index - 1].cards.clear();
            rounds[index - 1].supplements.clear();
        }
        self.answer_those_who_want(from);
        self.check_fence(from.job, index);
    }

    pub(super) fn supplement(&mut self, from: ProcessId, number: u32, bytes: Vec<u8>) {
        if let Some(round) = self.jobs.get_mut(&from.job).and_then(|job| job.round_of(from.rank)) {
            round.supplements.insert((from.rank, number), bytes);
        }
        self.answer_those_who_want(from);
    }

    /// Only a request that no agent on its way could answer comes here.
    pub(super) fn serve_card(&mut self, from: ProcessId, rank: u32, supplement: u32) {
        let Some(round) = self.rank(from).map(|asker| asker.rounds) else { return };
        self.answer(from.rank, CardId { job: from.job, round, rank, supplement });
    }

    fn answer(&mut self, asker: u32, id: CardId) {
        let Some(job) = self.jobs.get_mut(&id.job) else { return };
        let round = id.round.checked_sub(1).and_then(|index| job.rounds.get(index));
        let card = round.and_then(|round| match id.supplement {
            0 => round.cards.get(&id.rank).cloned(),
            number => round.supplements.get(&(id.rank, number)).cloned(),
        });
        match job.ranks.get_mut(id.rank as usize) {
            Some(it) if card.is_none() && it.stage != Stage::Exited => {
                it.wanted_by.push((asker, id))
            }
            _ => self.orders.give([job.host_of(asker)], Order::Card { id, card }),
        }
    }

    /// Fails the requests, or the job, that wait for a rank that has exited.
    pub(super) fn stop_waiting_for(&mut self, process: ProcessId) {
        let Some(job) = self.jobs.get_mut(&process.job) else { return };
        let missed = (job.ranks[process.rank as usize].rounds, process.rank);
        job.first_missed = Some(job.first_missed.map_or(missed, |other| other.min(missed)));
        (missed.0.saturating_sub(1)..job.rounds.len())
            .for_each(|index| self.check_fence(process.job, index));
        self.check_barrier(process.job);
        self.answer_those_who_want(process);
    }

    fn answer_those_who_want(&mut self, owner: ProcessId) {
        let askers = self.rank(owner).map(|rank| std::mem::take(&mut rank.wanted_by));
        askers.into_iter().flatten().for_each(|(asker, id)| self.answer(asker, id));
    }

    pub(super) fn enter_fence(&mut self, from: ProcessId) {
        let Some(Job { ranks, rounds, .. }) = self.jobs.get_mut(&from.job) else { return };
        let rank = &mut ranks[from.rank as usize];
        let Some(index) = rank.rounds.checked_sub(1) else {
            return self.blame(from, 1, "sent a fence before its card");
        };
        let round = &mut rounds[index];
        round.members += 1;
        rank.is_member = true;
        if round.has_fenced {
            let reply = Reply::Fenced { cards: Vec::new(), has_every_rank: false };
            return self.tell(from, encode(&reply));
        }
        round.excused -= usize::from(std::mem::take(&mut rank.is_excused));
        if !std::mem::replace(&mut rank.is_in_fence, true) {
            round.in_fence.push(from);
        }
        self.check_fence(from.job, index);
        self.check_barrier(from.job);
    }

    /// Ends a fence that is complete, and fails a job whose ranks wait for one that can never come.
    fn check_fence(&mut self, number: u32, index: usize) {
        let Some(job) = self.jobs.get_mut(&number) else { return };
        let is_tolerant = self.options.is_tolerant();
        let absent = if is_tolerant { job.gone_before_fence(index) } else { 0 };
        let round = &mut job.rounds[index];
        if round.in_fence.is_empty() {
            return;
        }
        if round.in_fence.len() + round.excused + absent < job.ranks.len() {
            if let Some((_, rank)) =
                job.first_missed.filter(|&(missed, _)| missed <= index && !is_tolerant)
            {
                self.blame_for_absence(ProcessId { job: number, rank });
            }
            return;
        }
        round.has_fenced = true;
        let waiting = std::mem::take(&mut round.in_fence);
        let in_bulk = round.cards.values().map(Vec::len).sum::<usize>() <= CARDS_IN_BULK;
        let cards = round.cards.iter().take(if in_bulk { usize::MAX } else { 1 });
        let cards = cards.map(|(&rank, card)| (rank, card.clone())).collect();
        let (has_every_rank, round) = (round.excused == 0, index + 1);
        self.release(number, waiting, |to| Order::EndFence { to, round, cards, has_every_rank });
    }

    /// The fence of other MPI libraries.
    pub(super) fn enter_barrier(&mut self, from: ProcessId) {
        let Some(job) = self.jobs.get_mut(&from.job) else { return };
        if !std::mem::replace(&mut job.ranks[from.rank as usize].is_in_fence, true) {
            job.in_barrier.push(from);
        }
        self.check_barrier(from.job);
    }

    fn check_barrier(&mut self, number: u32) {
        let job = self.jobs.get_mut(&number).filter(|job| !job.in_barrier.is_empty());
        let Some(job) = job else { return };
        let in_fence = job.rounds.last().map_or(0, |round| round.in_fence.len());
        if job.in_barrier.len() == job.ranks.len() {
            let waiting = std::mem::take(&mut job.in_barrier);
            self.release(number, waiting, |to| Order::Tell {
                to,
                bytes: b"cmd=barrier_out rc=0\n".into(),
            });
        } else if let Some(&rank) = job.exited.first() {
            self.blame_for_absence(ProcessId { job: number, rank });
        } else if job.in_barrier.len() + in_fence == job.ranks.len() {
            let other = job.in_barrier[0];
            let message = format!("{} runs another MPI library than some", self.describe(other));
            self.fail(Failure::new(1, message));
        }
    }

    fn blame_for_absence(&mut self, process: ProcessId) {
        self.blame(process, 1, "exited without initialising MPI, while other ranks wait for it");
    }

    /// Gives the ranks that wait one order between them.
    fn release(
        &mut self,
        number: u32,
        waiting: Vec<ProcessId>,
        order: impl FnOnce(Audience) -> Order,
    ) {
        let Some(job) = self.jobs.get_mut(&number) else { return };
        let ranks = waiting.iter().map(|process| process.rank);
        ranks.clone().for_each(|rank| job.ranks[rank as usize].is_in_fence = false);
        let hosts: BTreeSet<_> = ranks.clone().map(|rank| job.host_of(rank)).collect();
        self.orders.give(hosts, order(Audience::new(number, ranks)));
    }

    pub(super) fn part(&mut self, from: ProcessId) {
        let round = self.jobs.get_mut(&from.job).and_then(|job| job.round_of(from.rank));
        let Some(round) = round else { return };
        round.parting.push(from);
        self.check_parting(from);
    }

    /// Lets the others part without a rank that has exited.
    pub(super) fn leave_round(&mut self, process: ProcessId) {
        let was_member = self.rank(process).is_some_and(|it| std::mem::take(&mut it.is_member));
        let round = self.jobs.get_mut(&process.job).and_then(|job| job.round_of(process.rank));
        if let Some(round) = round.filter(|round| was_member && round.members > 0) {
            round.members -= 1;
            round.parting.retain(|&other| other != process);
            self.check_parting(process);
        }
    }

    fn check_parting(&mut self, from: ProcessId) {
        let round = self.jobs.get_mut(&from.job).and_then(|job| job.round_of(from.rank));
        if let Some(round) =
            round.filter(|it| !it.parting.is_empty() && it.parting.len() >= it.members)
        {
            round.members = 0;
            let parting = std::mem::take(&mut round.parting);
            self.release(from.job, parting, |to| Order::Tell { to, bytes: encode(&Reply::Parted) });
        }
    }
}
