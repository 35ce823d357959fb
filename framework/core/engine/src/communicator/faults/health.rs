//! What has befallen a communicator.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::RangeInclusive;
use std::rc::{Rc, Weak};

use serde::{Deserialize, Serialize};
use tessera_sdk::pml::ChannelHandle;
use tessera_sdk::{Error, ErrorClass, ProcessId, Result, error};

use super::council::Council;
use super::departures::{self, Departure};
use super::{Monitor, is_tolerant};
use crate::{Communicator, Reporter, tags};

/// The hint that has a death revoke a communicator: a member's with `group`, and any with `universe`.
pub const ERROR_RANGE: &str = "mpi_error_range";

#[derive(Default)]
pub struct Health {
    /// It is there once the communicator is impaired.
    pub(super) guarded_channel: OnceCell<ChannelHandle>,
    pub(super) council: OnceCell<Rc<Council>>,
    /// The dead members, of which the user has acknowledged the first so many.
    pub(super) dead: RefCell<Vec<ProcessId>>,
    pub(super) acknowledged: Cell<usize>,
    /// What every member is to hear.
    pub(super) fate: Cell<Option<Fate>>,
    /// What its joint operations fail with, once it has given them up.
    pub(super) failure: RefCell<Option<Error>>,
    pub(super) joint: Cell<Joint>,
    /// The communicator that it serves, and those that serve it. They all give up together.
    pub(super) owner: RefCell<Weak<Communicator>>,
    pub(super) servants: RefCell<Vec<Weak<Communicator>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// Joint operations fail from this turn on, because of the process of this job and rank.
    Doomed {
        turn: u32,
        dead: (u64, u32),
    },
    Revoked,
}

/// Which tags belong to joint operations.
#[derive(Clone, Copy, Default)]
pub enum Joint {
    #[default]
    Collectives,
    /// Also these, on a communicator of the library's own.
    AlsoFrom(i32),
}

impl Joint {
    fn tags(self) -> impl Iterator<Item = RangeInclusive<i32>> {
        let more = if let Self::AlsoFrom(first) = self { Some(first..=i32::MAX) } else { None };
        tags::OF_COLLECTIVES.into_iter().chain(more)
    }

    pub(super) fn includes(self, tag: i32) -> bool {
        self.tags().any(|tags| tags.contains(&tag))
    }
}

/// What the user asks and says.
impl Communicator {
    /// Makes its pending and later operations fail, on every member.
    pub fn revoke(self: &Rc<Self>) -> Result<()> {
        let monitor = Monitor::of(self.worker);
        monitor.require_interruption()?;
        if !is_tolerant() && !self.is_revoked() {
            self.council().inspect(|council| council.tell_all(Fate::Revoked));
        }
        self.hear_of(Fate::Revoked);
        monitor.settle();
        Ok(())
    }

    #[inline(always)]
    pub fn is_revoked(&self) -> bool {
        self.tag_end.get() == 0
    }

    /// Takes in what has arrived about deaths and revocations.
    pub fn refresh_health(&self) {
        self.worker.progress();
        if !is_tolerant() {
            Monitor::look_in_a_lull(self.worker);
        }
    }

    /// The members that are known to be dead. Later ones are added at the end.
    pub fn failures(&self) -> Vec<ProcessId> {
        self.health.dead.borrow().clone()
    }

    pub fn acknowledged_failures(&self) -> Vec<ProcessId> {
        self.health.dead.borrow()[..self.health.acknowledged.get()].to_vec()
    }

    /// Acknowledges the first `count` failures, and says how many now are.
    pub fn acknowledge_failures(&self, count: usize) -> usize {
        let Health { dead, acknowledged, .. } = &self.health;
        acknowledged.update(|before| before.max(count.min(dead.borrow().len())));
        acknowledged.get()
    }

    /// Revokes it if a death so far lies in the range of its hint.
    pub fn heed_error_range(self: &Rc<Self>) {
        let is_in_range = match self.hints.get(ERROR_RANGE).as_deref() {
            Some("group") => !self.health.dead.borrow().is_empty(),
            Some("universe") => departures::has_any_died(),
            _ => false,
        };
        if is_in_range {
            self.hear_of(Fate::Revoked);
        }
    }
}

/// What happens to it. Only the first and the last of these enter the pml.
impl Communicator {
    pub(super) fn note_departure(self: &Rc<Self>, Departure { process, has_died }: Departure) {
        let rank = self.peer_group().rank_of(process);
        if has_died && (rank.is_some() || self.group.contains(process)) {
            self.health.dead.borrow_mut().push(process);
            self.impair();
            Monitor::of(self.worker).start_grace(self, process);
        }
        if has_died {
            self.heed_error_range();
        }
        rank.inspect(|&rank| self.channel.fail_rank(rank));
    }

    /// Gives the error for an operation that needs a process which is gone. The user may now turn to
    /// recovery, so no later joint operation can count on this member.
    pub(super) fn note_failure(
        self: &Rc<Self>,
        tag: i32,
        ProcessId { job, rank }: ProcessId,
    ) -> Error {
        let owners = std::iter::successors(Some(self.clone()), |comm| comm.owner());
        let top = owners.last().expect("it starts with this one");
        let turn = top.turn().wrapping_add((!self.health.joint.get().includes(tag)).into());
        top.doom(turn, (job, rank));
        self.refusal(tag).unwrap_or_else(|| top.death_of(ProcessId { job, rank }))
    }

    pub(super) fn hear_of(self: &Rc<Self>, fate: Fate) {
        match fate {
            Fate::Doomed { turn, dead: dead @ (job, rank) } => {
                departures::learn(ProcessId { job, rank });
                Monitor::of(self.worker).catch_up();
                self.doom(turn, dead);
            }
            Fate::Revoked if self.is_revoked() => {}
            Fate::Revoked => {
                self.health.fate.set(Some(fate));
                let cause = self.health.dead.borrow().first().map(|&dead| self.death_of(dead));
                let revocation = error!(REVOKED, "{} has been revoked", self.describe());
                // The user has no handle to a window's or a file's, and so has not revoked it.
                let is_own = matches!(self.health.joint.get(), Joint::AlsoFrom(_));
                self.close(&cause.filter(|_| is_own).unwrap_or(revocation));
            }
        }
    }

    fn doom(self: &Rc<Self>, turn: u32, dead: (u64, u32)) {
        let is_news = match self.health.fate.get() {
            Some(Fate::Doomed { turn: known, .. }) => is_before(turn, known),
            fate => fate.is_none(),
        };
        if is_news {
            self.health.fate.set(Some(Fate::Doomed { turn, dead }));
            self.impair();
            Monitor::of(self.worker).attend_to(self);
        }
        _ = self.check_impaired_joint();
    }

    /// Ends its joint operations, for good.
    pub(super) fn give_up(self: &Rc<Self>, cause: &Error) {
        if cause.class() == ErrorClass::REVOKED {
            self.close(cause);
        } else if self.health.failure.borrow().is_none() {
            self.fail_with(cause);
            self.servants().iter().for_each(|servant| servant.give_up(cause));
        }
    }

    /// Ends all its operations.
    fn close(self: &Rc<Self>, cause: &Error) {
        self.tag_end.set(0);
        self.fail_with(cause);
        self.servants().iter().for_each(|servant| servant.close(cause));
    }

    fn fail_with(self: &Rc<Self>, cause: &Error) {
        self.health.failure.replace(Some(cause.clone()));
        self.impair();
        Monitor::of(self.worker).attend_to(self);
    }

    /// Interrupts the operations that it has given up, and tells the other members.
    pub(super) fn settle(self: &Rc<Self>) {
        if let (Some(fate), true) = (self.health.fate.get(), is_tolerant()) {
            self.council().inspect(|council| council.spread(fate));
        }
        let Some(failure) = self.health.failure.borrow().clone() else { return };
        let interrupt = |tags: RangeInclusive<i32>| {
            // A pml that cannot do so has let nothing be revoked, and is in no tolerant job.
            _ = self.channel.interrupt(*tags.start(), *tags.end(), failure.clone());
        };
        match self.is_revoked() {
            true => tags::REVOCABLE.into_iter().for_each(interrupt),
            false => self.health.joint.get().tags().for_each(interrupt),
        }
    }
}

impl Communicator {
    /// There is none while the members' contexts are unknown, or if they are all the bootstrap's.
    pub(super) fn council(&self) -> Option<&Rc<Council>> {
        let new = || self.health.council.get_or_init(|| Rc::new(Council::new(self)));
        self.peers.contexts.are_own().then(new)
    }
}

/// Turns go round.
pub(super) fn is_before(turn: u32, other: u32) -> bool {
    (turn.wrapping_sub(other) as i32) < 0
}
