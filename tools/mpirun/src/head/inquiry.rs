//! Finds out what the ranks that compute are doing, before the job's picture is shown.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tessera_runtime::stack::Stack;

use super::Head;
use super::job::Stage;
use crate::messages::{Order, ProcessId};

/// The most ranks whose stacks are shown.
const MAX_SAMPLES: usize = 4;
/// How long hosts have to answer.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Inquiry {
    hosts_behind: usize,
    pub deadline: Instant,
    /// Whether the job has run out of time, and ends afterwards.
    is_last: bool,
}

impl Head {
    pub fn show_picture(&mut self) {
        self.inquire(false);
    }

    pub(super) fn inquire(&mut self, is_last: bool) {
        if let Some(inquiry) = &mut self.inquiry {
            inquiry.is_last |= is_last;
            return;
        }
        let ranks = self.jobs.iter().flat_map(|(&number, job)| {
            let running = (0..).zip(&job.ranks).filter(|(_, state)| {
                state.activity().is_none() && !state.is_in_fence && state.stage != Stage::Exited
            });
            running.map(move |(rank, _)| (job.host_of(rank), ProcessId { job: number, rank }))
        });
        let mut by_host: BTreeMap<_, Vec<_>> = BTreeMap::new();
        ranks
            .take(MAX_SAMPLES)
            .for_each(|(host, rank)| by_host.entry(host).or_default().push(rank));
        let (hosts_behind, deadline) = (by_host.len(), Instant::now() + PATIENCE);
        self.inquiry = Some(Inquiry { hosts_behind, deadline, is_last });
        self.orders.extend(by_host.into_iter().map(|(host, ranks)| (host, Order::Sample(ranks))));
        if hosts_behind == 0 {
            self.end_inquiry();
        }
    }

    pub(super) fn sampled(&mut self, stacks: Vec<(ProcessId, Stack)>) {
        let Some(inquiry) = &mut self.inquiry else { return };
        inquiry.hosts_behind -= 1;
        let is_complete = inquiry.hosts_behind == 0;
        for (process, stack) in stacks {
            self.rank(process).into_iter().for_each(|rank| rank.sample = stack.clone());
        }
        if is_complete {
            self.end_inquiry();
        }
    }

    pub(super) fn end_inquiry(&mut self) {
        let Some(Inquiry { is_last, .. }) = self.inquiry.take() else { return };
        let picture = self.picture();
        let ranks = self.jobs.values_mut().flat_map(|job| &mut job.ranks);
        ranks.for_each(|rank| rank.sample = Stack::default());
        if is_last {
            self.time_out(&picture)
        } else {
            self.say(&format!("the job at present{picture}"))
        }
    }
}
