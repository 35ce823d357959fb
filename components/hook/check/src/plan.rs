//! What the checker does about each procedure. Each `usize` is the position of a parameter.

use tessera_hook_calls::{Completion, Data, Role, Timing};
use tessera_sdk::hook::{Direction, Procedure};

use crate::collectives::{self, Moving};
use crate::handles::Dealings;
use crate::messages::Exchange;
use crate::threads;
use crate::windows::{OneSided, Step};
use crate::work::Usage;

pub struct Plan {
    pub action: Action,
    pub timing: Timing,
    /// The object over which it is collective, if it moves no data between ranks.
    pub collective_over: Option<usize>,
    pub window_step: Option<Step>,
    pub dealings: Dealings,
    pub is_always_safe: bool,
}

pub enum Action {
    Initialise,
    Exchange(Exchange),
    Probe {
        comm: usize,
        status: usize,
        message: Option<usize>,
    },
    ReceiveClaimed {
        data: Data,
        message: usize,
    },
    Collective(Moving),
    Access(OneSided),
    File {
        data: Data,
        buffer: Option<usize>,
        usage: Usage,
    },
    OpenFile {
        file: usize,
    },
    Start {
        requests: usize,
    },
    /// Unless it `ends_requests`, it only tells that they are complete.
    Complete {
        completion: Completion,
        ends_requests: bool,
    },
    Cancel {
        request: usize,
    },
    Free {
        request: usize,
    },
    Other,
}

impl Plan {
    /// Whether its operations are complete when it returns.
    pub fn is_blocking(&self) -> bool {
        matches!(self.timing, Timing::Blocking { .. }) && !matches!(self.action, Action::Access(_))
    }

    pub fn of(procedure: &Procedure) -> Self {
        let name = procedure.name().trim_start_matches("MPI_").trim_end_matches("_c");
        let at = |name| procedure.position(name);
        let is_output =
            |&parameter: &usize| procedure.parameters()[parameter].direction == Direction::OUT;
        let action = match Role::of(procedure) {
            Role::Message { send, receive, .. } => {
                Action::Exchange(Exchange::of(procedure, send, receive))
            }
            Role::Probe { comm, status, message, .. } => Action::Probe { comm, status, message },
            Role::ReceiveClaimed { data, message, .. } => Action::ReceiveClaimed { data, message },
            Role::Collective(collective, _) => {
                Action::Collective(Moving::of(procedure, collective))
            }
            Role::Access { data, target, window, only_gets } => {
                Action::Access(OneSided::of(procedure, data, target, window, only_gets))
            }
            Role::File(data) => {
                let usage = if name.contains("read") { Usage::Updated } else { Usage::Read };
                Action::File { data, buffer: at("buf"), usage }
            }
            Role::Start { requests } => Action::Start { requests },
            Role::Complete(completion) => Action::Complete { completion, ends_requests: true },
            Role::Poll { .. } if let Some(completion) = Completion::of(procedure) => {
                Action::Complete { completion, ends_requests: false }
            }
            Role::Free { request } => Action::Free { request },
            _ => match (name, at("request"), at("fh")) {
                ("Init" | "Init_thread" | "Session_init", ..) => Action::Initialise,
                ("Cancel", Some(request), _) => Action::Cancel { request },
                ("File_open", _, Some(file)) => Action::OpenFile { file },
                _ => Action::Other,
            },
        };
        let timing = match at("request").filter(is_output) {
            Some(request) if name.ends_with("_init") => Timing::Persistent { request },
            Some(request) => Timing::Nonblocking { request },
            None => Timing::Blocking { status: at("status") },
        };
        let objects = ["comm", "comm_old", "local_comm", "intercomm", "win", "fh"];
        Self {
            action,
            timing,
            collective_over: objects
                .into_iter()
                .find_map(at)
                .filter(|_| collectives::is_on_object(name)),
            window_step: Step::of(name),
            dealings: Dealings::of(procedure, name),
            is_always_safe: threads::is_always_safe(name),
        }
    }
}
