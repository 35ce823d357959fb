//! Gathers the routine words of the ranks on and below a host, so that they go up together.
//!
//! Every rank says the same as it starts, waits and ends. An agent holds those words until all its
//! ranks have reached the same point, or for a moment at most. What the head hears then follows the
//! number of its own agents. Each rank's words stay in order.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tessera_runtime::protocol::{Message, Request, Status};

use crate::messages::{Event, Exit, ProcessId};

/// The longest that a word waits for others.
const LONGEST_HOLD: Duration = Duration::from_millis(100);
/// The most cards and waits in one summary, which keeps it below the limit of a message.
const MOST_RECORDS: usize = 4096;

#[derive(Serialize, Deserialize)]
pub struct Summary {
    starts: Vec<Event>,
    runs: Vec<Run>,
    catch_ups: Vec<Event>,
}

/// Consecutive ranks that have said the same.
#[derive(Serialize, Deserialize)]
struct Run {
    job: u32,
    ranks: Range<u32>,
    word: Word,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Word {
    Said(Request),
    ExitedWell,
}

/// A point that all ranks usually reach, and after which they wait for the head or are silent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Milestone {
    Session,
    Fence,
    Supplement(u32),
    Part,
    Exit,
}

#[derive(Default)]
pub struct Summariser {
    starts: Vec<Event>,
    words: BTreeMap<ProcessId, VecDeque<Word>>,
    catch_ups: Vec<Event>,
    records: usize,
    deadline: Option<Instant>,
    is_complete: bool,
    jobs: HashMap<u32, Tally>,
    /// The processes whose exit would be a failure, which the head must learn at once.
    initialised: BTreeSet<ProcessId>,
}

#[derive(Default)]
struct Tally {
    ranks: usize,
    reached: HashMap<Milestone, usize>,
}

impl Summariser {
    /// Counts some more ranks that start here or below.
    pub fn expect(&mut self, job: u32, ranks: usize) {
        self.jobs.entry(job).or_default().ranks += ranks;
    }

    /// Gives back an event that cannot wait.
    pub fn hold(&mut self, event: Event, now: Instant) -> Option<Event> {
        match event {
            // A spawned job's parent waits for its start.
            Event::Started { job: 0, failure: None } | Event::Identified(_) => {
                self.starts.push(event)
            }
            Event::CaughtUp { .. } => self.catch_ups.push(event),
            Event::Said { from, message: Message::Tessera(request) } if is_routine(&request) => {
                self.note(from, &request);
                self.words.entry(from).or_default().push_back(Word::Said(request));
            }
            Event::Said { from, message: Message::Pmi(_) } => {
                self.initialised.insert(from);
                return Some(event);
            }
            Event::Exited { process, how } => {
                self.reach(process.job, Milestone::Exit);
                if self.initialised.remove(&process) || how != Exit::Status(0) {
                    return Some(event);
                }
                self.words.entry(process).or_default().push_back(Word::ExitedWell);
            }
            _ => return Some(event),
        }
        self.deadline.get_or_insert(now + LONGEST_HOLD);
        None
    }

    fn note(&mut self, from: ProcessId, request: &Request) {
        match request {
            Request::Active(true) => _ = self.initialised.insert(from),
            Request::Active(false) => _ = self.initialised.remove(&from),
            Request::Publish { will_fence, .. } => {
                self.records += 1;
                if !will_fence {
                    self.reach(from.job, Milestone::Session);
                }
            }
            Request::PublishSupplement { number, .. } => {
                self.records += 1;
                self.reach(from.job, Milestone::Supplement(*number));
            }
            Request::Fence => self.reach(from.job, Milestone::Fence),
            Request::Part => self.reach(from.job, Milestone::Part),
            Request::Status(Status::Asleep(_) | Status::Polling(_)) => self.records += 1,
            _ => {}
        }
    }

    fn reach(&mut self, job: u32, milestone: Milestone) {
        let Some(Tally { ranks, reached }) = self.jobs.get_mut(&job) else { return };
        let count = reached.entry(milestone).or_default();
        *count += 1;
        // A script may run one program after another.
        if count.is_multiple_of(*ranks) {
            self.is_complete = true;
            if milestone == Milestone::Exit {
                self.jobs.remove(&job);
            }
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.is_complete
            || self.records >= MOST_RECORDS
            || self.deadline.is_some_and(|it| it <= now)
    }

    /// All that it holds.
    pub fn take(&mut self) -> Option<Summary> {
        (self.is_complete, self.records) = (false, 0);
        self.deadline.take()?;
        let mut runs: Vec<Run> = Vec::new();
        // Each pass takes one word of every process.
        while !self.words.is_empty() {
            self.words.retain(|&ProcessId { job, rank }, words| {
                match (words.pop_front(), runs.last_mut()) {
                    (Some(word), Some(run))
                        if (run.job, run.ranks.end, &run.word) == (job, rank, &word) =>
                    {
                        run.ranks.end += 1
                    }
                    (Some(word), _) => runs.push(Run { job, ranks: rank..rank + 1, word }),
                    (None, _) => {}
                }
                !words.is_empty()
            });
        }
        let [starts, catch_ups] = [&mut self.starts, &mut self.catch_ups].map(std::mem::take);
        Some(Summary { starts, runs, catch_ups })
    }
}

fn is_routine(request: &Request) -> bool {
    use Request::{Active, Fence, Part, Publish, PublishSupplement, Status};
    matches!(
        request,
        Active(_) | Publish { .. } | PublishSupplement { .. } | Fence | Part | Status(_)
    )
}

impl Summary {
    pub fn into_events(self) -> impl Iterator<Item = Event> {
        let words = self.runs.into_iter().flat_map(|Run { job, ranks, word }| {
            ranks.map(move |rank| match (ProcessId { job, rank }, word.clone()) {
                (from, Word::Said(it)) => Event::Said { from, message: Message::Tessera(it) },
                (process, Word::ExitedWell) => Event::Exited { process, how: Exit::Status(0) },
            })
        });
        self.starts.into_iter().chain(words).chain(self.catch_ups)
    }
}

#[cfg(test)]
mod tests {
    use tessera_runtime::protocol::encode;

    use super::*;

    fn said(rank: u32, request: Request) -> Event {
        Event::Said { from: ProcessId { job: 0, rank }, message: Message::Tessera(request) }
    }

    fn exit(rank: u32) -> Event {
        Event::Exited { process: ProcessId { job: 0, rank }, how: Exit::Status(0) }
    }

    fn of(ranks: usize) -> Summariser {
        let mut summariser = Summariser::default();
        summariser.expect(0, ranks);
        summariser
    }

    /// The summaries that become due as `events` come, while no time passes.
    fn pass(through: &mut Summariser, events: impl IntoIterator<Item = Event>) -> Vec<Summary> {
        let now = Instant::now();
        let step = |event| {
            assert!(through.hold(event, now).is_none());
            through.is_due(now).then(|| through.take().unwrap())
        };
        events.into_iter().filter_map(step).collect()
    }

    #[test]
    fn a_hundred_thousand_ranks_end_in_two_short_messages() {
        let mut hosts: Vec<_> = (0..1000).map(|_| of(100)).collect();
        let mut top = of(100_000);
        let phases: [fn(u32) -> Vec<Event>; 2] = [
            |rank| {
                vec![said(rank, Request::Status(Status::StillAsleep)), said(rank, Request::Part)]
            },
            |rank| vec![said(rank, Request::Active(false)), exit(rank)],
        ];
        for phase in phases {
            let from_hosts = (0..).zip(&mut hosts).flat_map(|(index, host)| {
                pass(host, (index * 100..(index + 1) * 100).rev().flat_map(phase))
            });
            let mut summaries = pass(&mut top, from_hosts.flat_map(Summary::into_events));
            assert_eq!(summaries.len(), 1);
            assert!(encode(&summaries[0]).len() < 64);
            assert_eq!(summaries.remove(0).into_events().count(), 200_000);
        }
    }

    #[test]
    fn a_ranks_words_keep_their_order_and_do_not_wait_long_for_the_others() {
        let (mut summariser, now) = (of(3), Instant::now());
        let publish = |rank| said(rank, Request::Publish { card: vec![7], will_fence: true });
        let events = || [publish(0), publish(1), said(1, Request::Fence), exit(1)];
        for event in events() {
            assert!(summariser.hold(event, now).is_none());
        }
        assert!(!summariser.is_due(now) && summariser.is_due(now + LONGEST_HOLD));
        let passed = summariser.take().unwrap().into_events();
        assert!(passed.map(|it| encode(&it)).eq(events().map(|it| encode(&it))));
    }

    #[test]
    fn an_exit_without_finalising_is_not_held() {
        let (mut summariser, now) = (of(2), Instant::now());
        assert!(summariser.hold(said(0, Request::Active(true)), now).is_none());
        assert!(summariser.hold(exit(0), now).is_some());
    }
}
