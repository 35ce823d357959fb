//! Tells a job that can never go on from one that is only slow.
//!
//! A rank that has slept in one wait for a second says so, repeats it each time it looks again and
//! finds nothing, and takes it back when anything at all happens. The ranks have stalled when all
//! that are left sleep. Once each has confirmed its wait several times since then, nothing can
//! have been on its way, unless the traffic counts or a rank's own doubt say otherwise. A rank
//! that computes, polls or stands in a debugger confirms nothing, and so stops any verdict.
//!
//! Words from different hosts may be late by different times, and so tell of sleeps that never
//! overlapped. Confirmations therefore count only once every host has caught up with the stall.

use std::collections::BTreeSet;
use std::time::Instant;

use tessera_runtime::protocol::Status;

use super::Head;
use super::job::{Job, Rank, Stage};
use crate::messages::{Failure, Order, ProcessId};

/// Ranks confirm twice a second. After this many a deadlock ends the job.
const CONFIRMATIONS_TO_END: u32 = 4;
/// After this many a stall that may yet resolve is reported.
const CONFIRMATIONS_TO_SUSPECT: u32 = 16;

#[derive(Default)]
pub struct Stall {
    /// Tells it from earlier ones.
    number: u64,
    has_begun: bool,
    hosts_behind: usize,
    /// How many ranks have confirmed often enough for each verdict.
    ready_to_end: usize,
    ready_to_suspect: usize,
    has_suspected: bool,
}

impl Head {
    pub(super) fn set_status(&mut self, process: ProcessId, status: Status) {
        let Some(job) = self.jobs.get_mut(&process.job) else { return };
        let rank = &mut job.ranks[process.rank as usize];
        let was_asleep = rank.wait.is_some();
        match status {
            Status::StillAsleep => return self.confirm(process),
            Status::Polling(wait) => return rank.polling = Some((Instant::now(), wait)),
            Status::Asleep(wait) => (rank.traffic, rank.wait) = (wait.traffic, Some(wait)),
            Status::Awake => rank.wait = None,
            Status::Finished(traffic) => (rank.traffic, rank.wait) = (traffic, None),
        }
        job.ranks_asleep =
            job.ranks_asleep + usize::from(rank.wait.is_some()) - usize::from(was_asleep);
        let Stall { number, has_suspected, .. } = self.stall;
        self.stall = Stall { number: number + 1, has_suspected, ..Stall::default() };
    }

    pub(super) fn caught_up(&mut self, stall: u64) {
        self.stall.hosts_behind -= usize::from(stall == self.stall.number);
    }

    fn begin_stall(&mut self) {
        let mut hosts = BTreeSet::new();
        for job in self.jobs.values_mut() {
            job.ranks.iter_mut().for_each(|rank| rank.confirmations = 0);
            let sleepers = (0..).zip(&job.ranks).filter(|(_, state)| state.wait.is_some());
            hosts.extend(sleepers.map(|(rank, _)| job.host_of(rank)));
        }
        (self.stall.has_begun, self.stall.hosts_behind) = (true, hosts.len());
        self.orders.give(hosts, Order::CatchUp { stall: self.stall.number });
    }

    fn confirm(&mut self, process: ProcessId) {
        let is_stalled = |job: &Job| job.ranks_asleep + job.exited.len() == job.ranks.len();
        if self.options.no_deadlock_check || self.is_ending || !self.jobs.values().all(is_stalled) {
            return;
        }
        if !self.stall.has_begun {
            self.begin_stall();
        }
        if self.stall.hosts_behind > 0 {
            return;
        }
        let sleepers: usize = self.jobs.values().map(|job| job.ranks_asleep).sum();
        let Some(rank) = self.rank(process) else { return };
        rank.confirmations = rank.confirmations.saturating_add(1);
        let ready = match rank.confirmations {
            CONFIRMATIONS_TO_END => &mut self.stall.ready_to_end,
            CONFIRMATIONS_TO_SUSPECT => &mut self.stall.ready_to_suspect,
            _ => return,
        };
        *ready += 1;
        if *ready == sleepers {
            self.judge(self.stall.ready_to_suspect == sleepers);
        }
    }

    fn judge(&mut self, may_suspect: bool) {
        match self.doubt() {
            None => {
                let message = format!(
                    "deadlock: every rank waits, and no message is on its way{}",
                    self.picture()
                );
                self.fail(Failure::new(1, message));
            }
            Some(doubt) if may_suspect && !self.stall.has_suspected => {
                self.stall.has_suspected = true;
                let picture = self.picture();
                self.say(&format!(
                    "possible deadlock: every rank waits; the job goes on, since {doubt}{picture}"
                ));
            }
            Some(_) => {}
        }
    }

    /// Why the stalled ranks might yet go on.
    fn doubt(&self) -> Option<String> {
        let ranks = || self.jobs.values().flat_map(|job| &job.ranks);
        // Any thread may start a session, at any thread level, and join such a call.
        let awaits_session =
            ranks().flat_map(|rank| &rank.wait).any(|wait| wait.call.contains("_from_group"));
        for (&job, state) in &self.jobs {
            for (rank, state) in (0..).zip(&state.ranks) {
                let Some(wait) = &state.wait else { continue };
                let of_threads = (awaits_session && wait.has_free_threads)
                    .then_some("has other threads that may start a session");
                if let Some(doubt) = wait.doubt.as_deref().or(of_threads) {
                    return Some(format!("{} {doubt}", self.describe(ProcessId { job, rank })));
                }
            }
        }
        // In a tolerant job the others have stopped counting what they exchanged with one that is gone.
        let counts = |rank: &&Rank| rank.stage != Stage::Exited || !self.options.is_tolerant();
        let in_flight = ranks().filter(counts).fold(0_u64, |sum, rank| {
            sum.wrapping_add(rank.traffic.sent).wrapping_sub(rank.traffic.received)
        });
        (in_flight != 0).then(|| "a message may still be on its way".into())
    }
}
