//! Judges each exit, and ends the job at the first failure.

use std::io;
use std::time::{Duration, Instant};

use tessera_runtime::protocol::Status;
use tessera_runtime::stack::Stack;

use super::Head;
use super::job::{Job, Stage};
use crate::messages::{Exit, Failure, HostId, Order, ProcessId};
use crate::{helper, signals};

/// The status of `timeout(1)`.
const TIMED_OUT: u8 = 124;
/// How long an interrupted launcher waits for its console and its agents, after the ranks' grace.
const PATIENCE: Duration = Duration::from_millis(500);
/// The most ranks whose different crashes are shown.
const MAX_CRASHES: usize = 3;

/// Indented lines, each with a line break before it.
pub(super) fn frames_of(stack: &Stack) -> String {
    helper::resolve(&[stack]).concat().iter().flat_map(|line| ["\n", line]).collect()
}

impl Head {
    pub(super) fn exited(&mut self, process: ProcessId, how: Exit) {
        let Some(rank) = self.rank(process).filter(|it| it.stage != Stage::Exited) else { return };
        match (how, rank.stage) {
            (Exit::Signal(signal), _) => {
                let fate = format!("was killed by {}", signals::describe(signal));
                self.mourn(process, signals::exit_status(signal), &fate);
            }
            (Exit::Status(status), Stage::Initialised) => {
                let fate = format!("exited with status {status} without calling MPI_Finalize");
                self.mourn(process, status.max(1), &fate);
            }
            (Exit::Vanished, Stage::Initialised) => {
                self.fail(Failure::new(1, "ending the spawned jobs, since their parent has died"));
            }
            (Exit::Status(0) | Exit::Vanished, _) => self.departures.has_any_ended_well = true,
            (Exit::Status(status), Stage::Finalised) => {
                // Nobody waits for this rank, and the others may still be writing results.
                let message = format!("{} exited with status {status}", self.describe(process));
                self.report(Failure { status, message });
            }
            (Exit::Status(status), _) => {
                self.mourn(process, status, &format!("exited with status {status}"))
            }
        }
        self.strike_off(process);
    }

    /// Has nothing wait for a rank any more.
    pub(super) fn strike_off(&mut self, process: ProcessId) {
        self.set_status(process, Status::Awake);
        let Some(rank) = self.rank(process) else { return };
        let stage = std::mem::replace(&mut rank.stage, Stage::Exited);
        rank.hears_of_departures = false;
        if self.options.is_tolerant() {
            self.note_departure(process, stage != Stage::Finalised);
            self.leave_round(process);
        }
        let Some(job) = self.jobs.get_mut(&process.job) else { return };
        job.exited.push(process.rank);
        self.hosts.vacate(job.host_of(process.rank));
        if job.exited.len() == job.ranks.len() {
            self.ended_jobs.insert(job.id);
            self.jobs.remove(&process.job);
        }
        self.stop_waiting_for(process);
    }

    /// Ends the job because the launcher has received `signal`. A second signal kills at once.
    pub fn interrupt(&mut self, signal: i32) {
        if self.give_up_at.is_some() {
            self.broadcast(Order::Signal(libc::SIGKILL));
        }
        let message = format!("ending the job on {}", signals::describe(signal));
        self.report(Failure { status: signals::exit_status(signal), message });
        self.end(signal);
        self.give_up_at.get_or_insert(Instant::now() + self.options.grace() + PATIENCE);
    }

    /// A host could not be reached, or no longer can be. It is no loss if it has no rank left.
    pub fn host_lost(&mut self, host: HostId, cause: &str) {
        let failure = Failure::new(1, format!("cannot reach {}: {cause}", self.hosts.name(host)));
        let needs_host = |job: &Job| {
            (0..)
                .zip(&job.ranks)
                .any(|(rank, state)| state.stage != Stage::Exited && job.host_of(rank) == host)
        };
        let affected = self.jobs.iter().filter(|(_, job)| needs_host(job));
        let affected: Vec<_> =
            affected.map(|(&number, job)| (number, job.hosts_started < job.hosts.len())).collect();
        for (number, is_starting) in affected {
            if is_starting {
                self.started(number, Some(failure.clone()))
            } else if self.options.is_tolerant() && !self.is_ending {
                self.mourn_host(host, number, &failure.message)
            } else {
                self.fail(failure.clone())
            }
        }
        self.hosts.withdraw(host);
    }

    pub(super) fn time_out(&mut self, picture: &str) {
        let seconds = self.timeout.unwrap_or_default().as_secs();
        let message = format!("the job has run past its time limit of {seconds} s{picture}");
        self.fail(Failure { status: TIMED_OUT, message });
        self.give_up_at = Some(Instant::now() + self.options.grace() + PATIENCE);
    }

    pub(super) fn console_failed(&mut self, error: io::Error) {
        if error.kind() == io::ErrorKind::BrokenPipe {
            // As any command in a pipeline ends when its reader has had enough.
            self.status.get_or_insert(signals::exit_status(libc::SIGPIPE));
            self.end(libc::SIGTERM);
        } else {
            self.fail(Failure::new(1, format!("cannot write the job's output: {error}")));
        }
    }

    pub(super) fn blame(&mut self, process: ProcessId, status: u8, fate: &str) {
        let mut message = format!("{} {fate}", self.describe(process));
        let crash =
            self.rank(process).map(|rank| std::mem::take(&mut rank.crash)).unwrap_or_default();
        // A job that ends on a crash also shows those at other places, which may be the cause.
        let may_show = !self.is_ending || (1..MAX_CRASHES).contains(&self.crashes.len());
        if may_show && !crash.is_empty() && !self.crashes.contains(&crash) {
            message += &frames_of(&crash);
            self.crashes.push(crash);
            if self.is_ending {
                self.say(&message);
            }
        }
        self.fail(Failure { status, message });
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        if self.status.is_some() && !self.is_ending {
            // The status is that of a rank that had finalised, but this is why the job ends.
            self.say(&failure.message);
        }
        self.report(failure);
        self.end(libc::SIGTERM);
    }

    /// Reports `failure` if it is the first.
    fn report(&mut self, Failure { status, message }: Failure) {
        if self.status.is_none() {
            self.status = Some(status);
            self.say(&message);
        }
    }

    fn end(&mut self, signal: i32) {
        if !std::mem::replace(&mut self.is_ending, true) {
            for (&number, job) in &self.jobs {
                self.orders.give(job.hosts.iter().copied(), Order::End { job: number, signal });
            }
        }
    }
}
