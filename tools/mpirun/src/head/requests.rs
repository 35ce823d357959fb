//! Answers the requests of Tessera's library.

use tessera_runtime::exit_status_of_abort;
use tessera_runtime::protocol::{NameRequest, Reply, Request, encode};

use super::Head;
use super::ending::frames_of;
use super::job::{Rank, Stage};
use crate::messages::{Audience, Failure, Order, ProcessId};

impl Head {
    pub(super) fn serve(&mut self, from: ProcessId, request: Request) {
        if !self.jobs.contains_key(&from.job) {
            return;
        }
        match request {
            Request::Active(active) => {
                self.set_active(from, active);
                self.set_listening(from, active);
            }
            Request::Publish { card, will_fence } => self.publish(from, card, will_fence),
            Request::Fence => self.enter_fence(from),
            Request::Part => self.part(from),
            Request::Card { rank } => self.serve_card(from, rank, 0),
            Request::PublishSupplement { number, bytes } => self.supplement(from, number, bytes),
            Request::Supplement { rank, number } => self.serve_card(from, rank, number),
            Request::Spawn { programs, parent_port } => self.spawn(from, programs, parent_port),
            Request::IsRunning { job } => {
                self.tell(from, encode(&Reply::IsRunning(self.jobs.contains_key(&job))))
            }
            Request::HasEnded { id } => {
                self.tell(from, encode(&Reply::HasEnded(self.ended_jobs.contains(&id))))
            }
            Request::Name(request) => {
                let port = self.serve_name(request);
                self.tell(from, encode(&Reply::Port(port)));
            }
            Request::Status(status) => self.set_status(from, status),
            Request::Crashed(stack) => {
                self.rank(from).into_iter().for_each(|it| it.crash = stack.clone())
            }
            Request::FailAtExit => self.has_findings = true,
            Request::Abort { .. } if self.is_ending => {}
            Request::Abort { status, message, stack } => {
                let message = format!("{}: {message}{}", self.describe(from), frames_of(&stack));
                self.fail(Failure { status: exit_status_of_abort(status), message });
            }
        }
    }

    fn serve_name(&mut self, request: NameRequest) -> Option<String> {
        match request {
            NameRequest::Publish { service, port } if !self.names.contains_key(&service) => {
                self.names.insert(service, port)
            }
            NameRequest::Withdraw { service, port } if self.names.get(&service) == Some(&port) => {
                self.names.remove(&service)
            }
            NameRequest::Publish { service, .. }
            | NameRequest::Withdraw { service, .. }
            | NameRequest::LookUp { service } => self.names.get(&service).cloned(),
        }
    }

    pub(super) fn tell(&mut self, to: ProcessId, bytes: Vec<u8>) {
        if let Some(job) = self.jobs.get(&to.job) {
            let order = Order::Tell { to: Audience::new(to.job, [to.rank]), bytes };
            self.orders.give([job.host_of(to.rank)], order);
        }
    }

    pub(super) fn rank(&mut self, process: ProcessId) -> Option<&mut Rank> {
        self.jobs.get_mut(&process.job)?.ranks.get_mut(process.rank as usize)
    }

    pub(super) fn set_active(&mut self, process: ProcessId, active: bool) {
        if let Some(rank) = self.rank(process).filter(|rank| rank.stage != Stage::Exited) {
            rank.stage = if active { Stage::Initialised } else { Stage::Finalised };
        }
    }
}
