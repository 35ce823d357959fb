//! Agreeing on a flag, and on a communicator of the survivors. Each takes one agreement.

use std::rc::Rc;

use tessera_sdk::{Result, error, until};

use super::ballot::{Ballot, Details};
use super::council::Council;
use super::health::Fate;
use super::{Monitor, departures};
use crate::communicator::create::Role;
use crate::communicator::{Context, Members};
use crate::{Communicator, Group};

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
        let mut ballot = Ballot::new(comm.is_revoked(), oldest_open);
        for process in comm.acknowledged_failures() {
            ballot.details_mut().acknowledged.extend(council.member(process));
        }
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
        decision
            .details()
            .gone
            .iter()
            .for_each(|&member| departures::learn(self.council.process(member)));
        monitor.catch_up();
        if decision.is_revoked {
            self.comm.hear_of(Fate::Revoked);
        }
        decision
    }

    fn survivors(&self, decision: &Details, side: usize, of: &Group, which: usize) -> Members {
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
        let Details { gone, acknowledged, .. } = decision.details();
        let unacknowledged = gone.iter().find(|member| !acknowledged.contains(member));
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
    let details = sitting.ballot.details_mut();
    details.usual_contexts[sitting.side] = Some(usual);
    details.other_contexts.extend((own != usual).then_some((sitting.council.own(), own)));
    Ok(async move {
        let (decision, Sitting { comm, side, .. }) = (sitting.decide().await, &sitting);
        let members = sitting.survivors(decision.details(), *side, &comm.group, 0);
        let local = Communicator::intra(worker, within, members, comm.errhandler.get())?;
        if !comm.is_inter() {
            return Ok(Some(local));
        }
        let remote = sitting.survivors(decision.details(), side ^ 1, comm.peer_group(), 1);
        (remote.group.size() > 0).then(|| Communicator::inter(across, local, remote)).transpose()
    })
}
