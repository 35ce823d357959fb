//! Which operations of an impaired communicator fail, and with what error.

use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Instant;

use tessera_sdk::pml::ANY_SOURCE;
use tessera_sdk::{Error, ProcessId, Result, error};

use super::departures::{self, Departure};
use super::health::{Fate, Health, is_before};
use super::{grace, is_tolerant};
use crate::{Communicator, Reporter, tags};

impl Communicator {
    #[inline(always)]
    pub fn check_not_revoked(&self) -> Result<()> {
        if self.is_revoked() { Err(self.revocation()) } else { Ok(()) }
    }

    /// Fails if a wait for `source` may be for ever. `MPI_ANY_SOURCE` stands for a rank whose death has
    /// not been acknowledged.
    #[inline]
    pub fn check_source(&self, source: i32) -> Result<()> {
        if self.is_impaired() { self.check_impaired_source(source) } else { Ok(()) }
    }

    #[cold]
    fn check_impaired_source(&self, source: i32) -> Result<()> {
        self.check_not_revoked()?;
        let Health { dead, acknowledged, .. } = &self.health;
        let (dead, peers) = (dead.borrow(), self.peer_group());
        let found = match source {
            ANY_SOURCE => dead[acknowledged.get()..].iter().find(|&&it| peers.contains(it)),
            _ => dead.iter().find(|&&it| it == peers.process(source as usize)),
        };
        found.map_or(Ok(()), |&process| Err(self.death_of(process)))
    }

    /// For a joint operation that has taken its tag.
    #[inline(always)]
    pub(crate) fn check_joint(self: &Rc<Self>) -> Result<()> {
        if self.is_impaired() { self.check_impaired_joint() } else { Ok(()) }
    }

    #[cold]
    pub(super) fn check_impaired_joint(self: &Rc<Self>) -> Result<()> {
        if let Some(Fate::Doomed { turn, dead: (job, rank) }) = self.health.fate.get()
            && !is_before(self.turn(), turn)
        {
            self.give_up(&self.death_of(ProcessId { job, rank }));
        }
        self.health.failure.borrow().clone().map_or(Ok(()), Err)
    }

    /// For a joint operation that waits for `rank` other than by a message.
    pub(in crate::communicator) fn check_partner(self: &Rc<Self>, rank: usize) -> Result<()> {
        self.check_joint()?;
        let process = self.peer_group().process(rank);
        match self.health.dead.borrow().contains(&process) {
            true => Err(self.note_failure(tags::TagSpace::Collective.tag(0), process)),
            false => Ok(()),
        }
    }

    /// For a wait of `seconds` so far that any of `ranks` may be holding up.
    pub(in crate::communicator) fn check_patience(
        &self,
        seconds: f64,
        is_awaited: impl Fn(usize) -> bool,
    ) -> Result<()> {
        self.check_not_revoked()?;
        if !departures::has_any_died() || seconds < grace().as_secs_f64() {
            return Ok(());
        }
        let is_culprit = |it: &Departure| {
            it.has_died && self.peer_group().rank_of(it.process).is_some_and(&is_awaited)
        };
        departures::since(0)
            .into_iter()
            .find(is_culprit)
            .map_or(Ok(()), |it| Err(self.death_of(it.process)))
    }

    /// Runs an exchange among some ranks, which have nothing in common to give up.
    pub(in crate::communicator) async fn unless_hopeless<T>(
        &self,
        is_awaited: impl Fn(usize) -> bool,
        exchange: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (mut exchange, start) = (pin!(exchange), is_tolerant().then(Instant::now));
        let check =
            |start: Instant| self.check_patience(start.elapsed().as_secs_f64(), &is_awaited);
        poll_fn(|context| match exchange.as_mut().poll(context) {
            Poll::Pending if let Some(Err(error)) = start.map(check) => Poll::Ready(Err(error)),
            outcome => outcome,
        })
        .await
    }

    /// The error for an operation with `tag`, if there can be none any more.
    pub(super) fn refusal(&self, tag: i32) -> Option<Error> {
        let is_refused = match self.is_revoked() {
            true => tags::REVOCABLE.iter().any(|tags| tags.contains(&tag)),
            false => self.health.joint.get().includes(tag),
        };
        self.health.failure.borrow().clone().filter(|_| is_refused)
    }

    pub(super) fn death_of(&self, process: ProcessId) -> Error {
        let (rank, name) = (self.peer_group().rank_of(process), self.describe());
        match (rank, self.group.rank_of(process)) {
            (Some(rank), _) if self.is_inter() => {
                error!(PROC_FAILED, "remote rank {rank} of {name} has died")
            }
            (_, Some(rank)) => error!(PROC_FAILED, "rank {rank} of {name} has died"),
            _ => error!(PROC_FAILED, "world rank {} has died", process.rank),
        }
    }

    #[cold]
    pub fn revocation(&self) -> Error {
        let failure = self.health.failure.borrow().clone();
        failure.unwrap_or_else(|| error!(REVOKED, "{} has been revoked", self.describe()))
    }
}
