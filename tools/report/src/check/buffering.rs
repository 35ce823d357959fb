//! What to conclude when every rank of a replay waits, though the real run went on.
//!
//! Some wait there has ended early. That is a mistake only if the ranks had no other way on: a wildcard, a
//! test or another thread might have taken one.

use rustc_hash::FxHashMap;
use tessera_hook_records::check::Kind;

use super::messages::End;
use super::replay::{Operation, Replay};

/// The most ranks of a cycle that a finding shows.
const SHOWN: usize = 4;

impl Replay<'_, '_> {
    /// The rank whose wait is to end so that the replay can go on, unless none waits.
    pub fn choose_wait_to_waive(&mut self) -> Option<u32> {
        let waiting = (0..self.players.len() as u32)
            .filter(|&rank| self.players[rank as usize].wait.is_some());
        let first = self.likeliest_to_have_ended(waiting)?;
        let Some(cycle) = self.strict.as_ref().and_then(|_| self.cycle_from(first)) else {
            return Some(first);
        };
        let culprit = self.likeliest_to_have_ended(cycle.iter().copied())?;
        let Some((_, relied_on)) =
            self.players[culprit as usize].awaited().filter(|(_, it)| it.may_end_early())
        else {
            return Some(culprit);
        };
        let mut calls = Vec::new();
        for &rank in
            cycle.iter().cycle().skip_while(|&&rank| rank != culprit).take(cycle.len().min(SHOWN))
        {
            let (wait, operation) = self.players[rank as usize].awaited()?;
            calls.extend([(rank, operation.site()), (rank, wait.site)]);
        }
        calls.dedup();
        let who = if cycle.len() == 1 {
            "A rank waits for itself".into()
        } else {
            format!("{} ranks wait for each other", cycle.len())
        };
        let luck = match relied_on {
            Operation::Message(_) => {
                "a send is buffered, which a longer message or another library need not be"
            }
            _ => "a collective ends before all have called it, which it need not",
        };
        self.findings.add(Kind::Buffering, &calls, format!("{who} for ever unless {luck}."));
        let site = relied_on.site();
        self.strict.as_mut()?.calls.insert((culprit, site));
        Some(culprit)
    }

    /// Of the waits that can end early, the one that really ended first.
    fn likeliest_to_have_ended(&self, ranks: impl Iterator<Item = u32>) -> Option<u32> {
        ranks.min_by_key(|&rank| {
            let player = &self.players[rank as usize];
            (!player.awaited().is_some_and(|(_, operation)| operation.may_end_early()), player.time)
        })
    }

    /// Follows each rank to one that it must wait for, until that leads in a circle.
    fn cycle_from(&self, start: u32) -> Option<Vec<u32>> {
        let (mut path, mut places, mut rank) = (Vec::new(), FxHashMap::default(), start);
        while !places.contains_key(&rank) {
            places.insert(rank, path.len());
            path.push(rank);
            rank = self.holder_of(rank)?;
        }
        let is_stuck = |rank: &u32| {
            places.contains_key(rank)
                || self.players[*rank as usize].has_ended() && self.job.rank(*rank).has_ended
        };
        let has_no_other_sender = |&rank: &u32| match self.players[rank as usize].awaited() {
            Some((_, Operation::Message(end))) if end.message.peer.is_none() => self.job.scopes
                [self.job.scope_of(rank, end.message.scope)]
            .sides_of(rank)
            .1
            .ranks
            .iter()
            .all(is_stuck),
            _ => true,
        };
        path.iter().all(has_no_other_sender).then(|| path[places[&rank]..].into())
    }

    /// A rank that has to act before this one can go on, if that is certain.
    fn holder_of(&self, rank: u32) -> Option<u32> {
        let (_, operation) = self.players[rank as usize]
            .awaited()
            .filter(|&(wait, _)| self.is_bound_to(rank, wait))?;
        let could_match = |send: &End, receive: &End| {
            receive.message.peer.is_none()
                && receive.partner.get().is_none()
                && receive.inbox() == send.inbox()
                && receive.takes_tag(send.tag)
        };
        match operation {
            Operation::Message(send) if send.is_send => {
                let mut posted = self.players[send.peer as usize].pending.values();
                (!posted.any(
                    |it| matches!(it, Operation::Message(receive) if could_match(send, receive)),
                ))
                .then_some(send.peer)
            }
            Operation::Message(receive) => {
                let has_choice = receive.message.peer.is_none()
                    && self.messages.unmatched_sends().any(|send| could_match(send, receive));
                (!has_choice).then_some(receive.peer)
            }
            Operation::Collective { instance, .. } => {
                let instance = instance.borrow();
                self.job.scopes[instance.scope]
                    .members()
                    .find(|member| !instance.calls.contains_key(member))
            }
            Operation::Fetch { .. } => None,
        }
    }
}
