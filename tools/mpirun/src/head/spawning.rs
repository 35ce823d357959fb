//! Starts the jobs that ranks ask for.

use anyhow::Result;
use tessera_runtime::protocol::{Reply, SpawnedProgram, encode};

use super::Head;
use super::job::Job;
use super::placement::Demand;
use crate::messages::{Failure, Order, ProcessId, Program, THIS_HOST};
use crate::options::{BindRequest, BindTo, parse_host_list};

impl Head {
    /// Counts the process that started the launcher as a job of one.
    pub(super) fn admit_client(&mut self) {
        self.jobs.insert(ProcessId::CLIENT.job, Job::new(Vec::new(), &[THIS_HOST], 1, None));
        self.jobs_started = 1;
    }

    pub(super) fn spawn(&mut self, parent: ProcessId, programs: Vec<SpawnedProgram>, port: String) {
        if self.is_ending {
            return;
        }
        // The cores have been shared out already.
        let binding = self.options.binding().with(&BindRequest::To(BindTo::Nothing));
        let demands: Result<_> = programs.into_iter().map(|program| self.demand(program)).collect();
        if let Err(error) =
            demands.and_then(|it| self.start_job(it, binding, None, Some((parent, port))))
        {
            self.tell(parent, encode(&Reply::Spawned(Err(format!("{error:#}")))));
        }
    }

    fn demand(&self, spawned: SpawnedProgram) -> Result<Demand> {
        let program = Program {
            ranks: spawned.ranks,
            command: spawned.command,
            arguments: spawned.arguments,
            directory: Some(spawned.directory),
            path: spawned.path,
            inherits_environment: !self.options.genvnone,
            unset: self.unset.clone(),
            environment: [self.environment.clone(), spawned.environment].concat(),
        };
        let hosts = spawned.hosts.as_deref().map(parse_host_list).transpose()?.unwrap_or_default();
        Ok(Demand { program, ranks: Some(spawned.ranks), hosts })
    }

    /// One host has started its part of a job. A spawned job's failure to start is its parent's to
    /// handle.
    pub(super) fn started(&mut self, number: u32, failure: Option<Failure>) {
        let Some(job) = self.jobs.get_mut(&number) else { return };
        job.hosts_started += 1;
        match (job.parent, failure) {
            (None, Some(failure)) => self.fail(failure),
            (Some(parent), Some(failure)) => {
                let order = Order::End { job: number, signal: libc::SIGKILL };
                self.orders.give(job.hosts.iter().copied(), order);
                (0..job.layout.size()).for_each(|rank| self.hosts.vacate(job.host_of(rank)));
                self.jobs.remove(&number);
                self.tell(parent, encode(&Reply::Spawned(Err(failure.message))));
            }
            (Some(parent), None) if job.hosts_started == job.hosts.len() => {
                self.tell(parent, encode(&Reply::Spawned(Ok(number))));
            }
            (_, None) => {}
        }
    }
}
