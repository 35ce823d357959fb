//! Tells a job that can never go on from one that is only slow.
//!
//! A rank that has slept in one wait for a second says so, repeats it each time it looks again and
//! finds nothing, and takes it back when anything at all happens. The ranks have stalled when all
//! that are left sleep. Once each has confirmed its wait several times since then, nothing can
//! have been on its way, unless the traffic counts or a rank's own doubt say otherwise. A rank
//! that computes, polls or stands in a debugger confirms nothing, and so stops any verdict.

use tessera_runtime::protocol::Status;

use super::Head;
use super::job::Job;
use crate::messages::{Failure, ProcessId};

/// Ranks confirm twice a second. After this many a deadlock ends the job.
const CONFIRMATIONS_TO_END: u32 = 4;
/// After this many a stall that may yet resolve is reported.
const CONFIRMATIONS_TO_SUSPECT: u32 = 16;

#[derive(Default)]
pub struct Stall {
    has_begun: bool,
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
            Status::Asleep(wait) => (rank.traffic, rank.wait) = (wait.traffic, Some(wait)),
            Status::Awake => rank.wait = None,
            Status::Finished(traffic) => (rank.traffic, rank.wait) = (traffic, None),
        }
        job.ranks_asleep =
            job.ranks_asleep + usize::from(rank.wait.is_some()) - usize::from(was_asleep);
        self.stall = Stall { has_suspected: self.stall.has_suspected, ..Stall::default() };
    }

    fn confirm(&mut self, process: ProcessId) {
        let is_stalled = |job: &Job| job.ranks_asleep + job.exited.len() == job.ranks.len();
        if self.options.no_deadlock_check || self.is_ending || !self.jobs.values().all(is_stalled) {
            return;
        }
        if !std::mem::replace(&mut self.stall.has_begun, true) {
            let ranks = self.jobs.values_mut().flat_map(|job| &mut job.ranks);
            ranks.for_each(|rank| rank.confirmations = 0);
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
        let mut in_flight = 0_u64;
        for (&job, state) in &self.jobs {
            for (rank, state) in (0..).zip(&state.ranks) {
                if let Some(doubt) = state.wait.as_ref().and_then(|wait| wait.doubt.as_ref()) {
                    return Some(format!("{} {doubt}", self.describe(ProcessId { job, rank })));
                }
                in_flight =
                    in_flight.wrapping_add(state.traffic.sent).wrapping_sub(state.traffic.received);
            }
        }
        (in_flight != 0).then(|| "a message may still be on its way".into())
    }

    pub fn show_picture(&mut self) {
        let picture = self.picture();
        self.say(&format!("the job at present{picture}"));
    }
}
