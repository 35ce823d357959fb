//! Agreeing on a flag, and on a communicator of the survivors. Each takes one agreement.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tessera_sdk::{Result, error, until};

use super::council::Council;
use super::health::Fate;
use super::{Monitor, departures};
use crate::communicator::create::Role;
use crate::communicator::{Context, Members};
use crate::{Communicator, Group};

/// The sets are of a council's members, and the pairs have a value for each of its sides.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ballot {
    flags: [i32; 2],
    gone: BTreeSet<u32>,
    /// The deaths that every voter has acknowledged.
    acknowledged: BTreeSet<u32>,
    is_revoked: bool,
    /// Every voter has finished the agreements before this one.
    pub oldest_open: u64,
    /// For a shrink: the contexts within and across that a side prefers, and those of the members that
    /// could not have them.
    usual_contexts: [Option<[u32; 2]>; 2],
    other_contexts: BTreeMap<u32, [u32; 2]>,
}

impl tessera_agreement::Ballot for Ballot {
    fn merge(&mut self, other: Self) {
        self.flags = [0, 1].map(|side| self.flags[side] & other.flags[side]);
        self.gone.extend(other.gone);
        self.acknowledged.retain(|member| other.acknowledged.contains(member));
        self.is_revoked |= other.is_revoked;
        self.oldest_open = self.oldest_open.min(other.oldest_open);
        self.usual_contexts = [0, 1].map(|it| self.usual_contexts[it].or(other.usual_contexts[it]));
        self.other_contexts.extend(other.other_contexts);
    }

    fn note_dead(&mut self, dead: &BTreeSet<u32>) {
        self.gone.extend(dead);
    }
}

/// This member's part in one agreement.
struct Sitting {
    comm: Rc<Communicator>,
    council: Rc<Council>,
    side: usize,
    number: u64,
    ballot: Ballot,
}

impl Sitting {
    fn begin(comm: &Rc<Communicator>) -> Result<Self> {
        let unfinished = || error!(COMM, "the request of its MPI_Comm_idup has not completed");
        let council = comm.council().ok_or_else(unfinished)?.clone();
        let (number, oldest_open) = council.begin_agreement();
        let acknowledged = comm.acknowledged_failures().into_iter();
        let ballot = Ballot {
            flags: [!0; 2],
            gone: BTreeSet::new(),
            acknowledged: acknowledged.filter_map(|process| council.member(process)).collect(),
            is_revoked: comm.is_revoked(),
            oldest_open,
            usual_contexts: [None; 2],
            other_contexts: BTreeMap::new(),
        };
        let side = council.place_of(council.own()).0;
        Ok(Self { comm: comm.clone(), council, side, number, ballot })
    }

    /// Afterwards this process knows of all that the decision tells of.
    async fn decide(&self) -> Ballot {
        let monitor = Monitor::of(self.comm.worker);
        let _listening = monitor.listen();
        self.council.vote(self.number, self.ballot.clone());
        let decision = loop {
            let steps = self.council.steps();
            match self.council.take_decision(self.number) {
                Some(decision) => break decision,
                None => until(|| self.council.steps() != steps).await,
            }
        };
        decision.gone.iter().for_each(|&member| departures::learn(self.council.process(member)));
        monitor.catch_up();
        if decision.is_revoked {
            self.comm.hear_of(Fate::Revoked);
        }
        decision
    }

    fn survivors(&self, decision: &Ballot, side: usize, of: &Group, which: usize) -> Members {
        let is_on_side = |member: &u32| self.council.place_of(*member).0 == side;
        let members = (0..self.council.size()).filter(is_on_side);
        let members = members.filter(|member| !decision.gone.contains(member));
        let contexts = |member| {
            decision.other_contexts.get(&member).copied().or(decision.usual_contexts[side])
        };
        Members {
            group: of.select(members.clone().map(|member| self.council.place_of(member).1)),
            contexts: members.filter_map(contexts).map(|pair| pair[which]).collect(),
        }
    }
}

/// Gives the bitwise AND of the flags of the survivors, or of the remote ones, and whether all
/// had acknowledged every death. Both are the same on all of them.
pub fn agree(
    comm: &Rc<Communicator>,
    flag: i32,
) -> Result<impl Future<Output = (i32, Result<()>)> + use<>> {
    let mut sitting = Sitting::begin(comm)?;
    sitting.ballot.flags[sitting.side] = flag;
    Ok(async move {
        let (decision, Sitting { comm, council, side, .. }) = (sitting.decide().await, &sitting);
        let unacknowledged = decision.gone.difference(&decision.acknowledged).next();
        let outcome = unacknowledged.map(|&member| comm.death_of(council.process(member)));
        (decision.flags[side ^ usize::from(comm.is_inter())], outcome.map_or(Ok(()), Err))
    })
}

/// Makes a communicator of the members that no survivor knows to be dead. There is none if a whole
/// remote group is.
pub fn shrink(
    comm: &Rc<Communicator>,
) -> Result<impl Future<Output = Result<Option<Rc<Communicator>>>> + use<>> {
    let mut sitting = Sitting::begin(comm)?;
    let (worker, number) = (comm.worker, sitting.number as i32);
    let preferences =
        [Role::Within, Role::Across].map(|it| comm.preference(number, ("shrunk", it)));
    let within = Context::allocate(worker, Some(preferences[0]))?;
    let across = Context::allocate(worker, Some(preferences[1]))?;
    let (own, usual) =
        ([within.id(), across.id()], [preferences[0].id(worker)?, preferences[1].id(worker)?]);
    sitting.ballot.usual_contexts[sitting.side] = Some(usual);
    sitting.ballot.other_contexts.extend((own != usual).then_some((sitting.council.own(), own)));
    Ok(async move {
        let (decision, Sitting { comm, side, .. }) = (sitting.decide().await, &sitting);
        let members = sitting.survivors(&decision, *side, &comm.group, 0);
        let local = Communicator::intra(worker, within, members, comm.errhandler.get())?;
        if !comm.is_inter() {
            return Ok(Some(local));
        }
        let remote = sitting.survivors(&decision, side ^ 1, comm.peer_group(), 1);
        (remote.group.size() > 0).then(|| Communicator::inter(across, local, remote)).transpose()
    })
}
