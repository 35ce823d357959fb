//! Takes each call through the checks that its [`Plan`] names.

use std::rc::Rc;

use tessera_hook_calls::{self as calls, PerProcedure, Timing, grown_to};
use tessera_hook_records::check::{Collective, Completion, Record};
use tessera_sdk::ErrorClass;
use tessera_sdk::hook::Call;

use crate::buffers::Buffers;
use crate::collectives;
use crate::handles::{Given, Handles};
use crate::log::Log;
use crate::messages::Claims;
use crate::plan::{Action, Plan};
use crate::requests::{Ending, REQUEST_NULL, Request, Requests};
use crate::threads::Threads;
use crate::windows::{Taken, Windows};
use crate::work::Work;

/// The errors with which the library refuses a call before it has done anything.
const REFUSALS: &[ErrorClass] = &[
    ErrorClass::ARG,
    ErrorClass::ASSERT,
    ErrorClass::BUFFER,
    ErrorClass::COMM,
    ErrorClass::COUNT,
    ErrorClass::DIMS,
    ErrorClass::DISP,
    ErrorClass::GROUP,
    ErrorClass::INFO,
    ErrorClass::OP,
    ErrorClass::RANK,
    ErrorClass::REQUEST,
    ErrorClass::RMA_SYNC,
    ErrorClass::ROOT,
    ErrorClass::SIZE,
    ErrorClass::TAG,
    ErrorClass::TOPOLOGY,
    ErrorClass::TYPE,
];

pub struct Checker {
    log: Log,
    plans: PerProcedure<Rc<Plan>>,
    /// For each thread, the calls that it is in.
    begun: Vec<Vec<Begun>>,
    buffers: Buffers,
    claims: Claims,
    handles: Handles,
    requests: Requests,
    threads: Threads,
    windows: Windows,
}

struct Begun {
    plan: Rc<Plan>,
    given: Given,
    /// What the call asks for.
    request: Option<Request>,
    /// The requests that it was given, whose handles it may overwrite.
    handles: Vec<i64>,
    step: Option<Taken>,
}

impl Checker {
    pub fn new(log: Log, looks_for_changes: bool) -> Self {
        let (plans, begun, claims, handles, requests, threads, windows) = Default::default();
        Self {
            log,
            plans,
            begun,
            buffers: Buffers::new(looks_for_changes),
            claims,
            handles,
            requests,
            threads,
            windows,
        }
    }

    pub fn enter(&mut self, call: &Call<'_>) {
        let plan = self.plans.get(call.procedure, || Plan::of(call.procedure).into()).clone();
        if !plan.is_always_safe {
            self.threads.enter(&mut self.log, call);
        }
        let given = self.handles.enter(&mut self.log, call, &plan.dealings);
        let step = plan.window_step.and_then(|step| self.windows.enter(&mut self.log, call, step));
        let request = self.describe(call, &plan).map(|work| self.issue(call, &plan, work));
        let mut handles = Vec::new();
        if let Action::Start { requests }
        | Action::Cancel { request: requests }
        | Action::Free { request: requests }
        | Action::Complete { completion: calls::Completion { requests, .. }, .. } = plan.action
        {
            handles.extend((0..).map_while(|element| call.arguments.integer(requests, element)));
        }
        if let Action::Start { .. } = plan.action {
            self.start(&mut handles);
        }
        grown_to(&mut self.begun, call.thread).push(Begun { plan, given, request, handles, step });
    }

    pub fn exit(&mut self, call: &Call<'_>, error: Option<ErrorClass>) {
        let Some(Begun { plan, given, request, handles, step }) =
            grown_to(&mut self.begun, call.thread).pop()
        else {
            return;
        };
        request.into_iter().for_each(|request| self.end_issuing(call, &plan, request, error));
        let Self { log, buffers, requests, .. } = self;
        match (&plan.action, error) {
            (&Action::Complete { completion, ends_requests }, _) => {
                self.complete(call, completion, ends_requests, &handles, error)
            }
            (Action::Start { .. }, Some(_)) => {
                // Of several, those before the bad one have started.
                if let [handle] = handles[..] {
                    requests.0.entry(handle).and_modify(|request| request.withdraw(log, buffers));
                }
            }
            (_, Some(_)) => {}
            (Action::Initialise, _) => self.threads.initialised(log, call),
            (&Action::Probe { comm, status, message }, _) => {
                _ = self.claims.probed(log, call, comm, status, message)
            }
            (Action::Cancel { .. }, _) => {
                let request = handles.first().and_then(|handle| requests.0.get_mut(handle));
                request
                    .into_iter()
                    .flat_map(|it| &mut it.active)
                    .for_each(|it| it.was_cancel_tried = true);
            }
            (Action::Free { .. }, _) => {
                let request = handles.first().and_then(|handle| requests.0.remove(handle));
                request.into_iter().for_each(|it| it.free(log, buffers, |log| log.site(call)));
            }
            _ => {}
        }
        if error.is_none() {
            plan.window_step
                .and_then(|it| self.windows.exit(&mut self.log, &mut self.buffers, call, it, step));
        }
        // A message that was too long has been received all the same.
        if error.is_none_or(|it| {
            it == ErrorClass::TRUNCATE && matches!(plan.action, Action::ReceiveClaimed { .. })
        }) {
            self.handles.exit(&mut self.log, call, &plan.dealings, given);
        }
        self.buffers.serve_abandoned();
        if !plan.is_always_safe {
            self.threads.exit(call);
        }
    }

    /// Reports what is left, closes the log, and gives its length.
    pub fn finish(&mut self) -> u64 {
        // A session may still use and free anything.
        if !self.handles.has_open_session() {
            self.requests.report_remaining(&mut self.log);
            self.handles.report_remaining(&mut self.log);
            self.log.put_now(&Record::End);
        }
        self.log.close()
    }

    fn describe(&mut self, call: &Call<'_>, plan: &Plan) -> Option<Work> {
        let log = &mut self.log;
        let work = match &plan.action {
            Action::Exchange(exchange) => Some(exchange.describe(log, call)),
            Action::ReceiveClaimed { data, message } => {
                Some(self.claims.receive(log, call, data, *message))
            }
            Action::Collective(collective) => Some(collective.describe(log, call)),
            Action::Access(shape) => self.windows.describe(log, call, shape),
            Action::File { data, buffer, usage } => {
                log.elements(call.arguments, data, 0).map(|elements| {
                    let mut work = Work::at(log.site(call));
                    work.uses(call.arguments, *buffer, *usage, &elements);
                    work
                })
            }
            _ => None,
        };
        let needs_one =
            plan.collective_over.is_some() || !matches!(plan.timing, Timing::Blocking { .. });
        let mut work = work.or_else(|| needs_one.then(|| Work::at(log.site(call))))?;
        plan.collective_over
            .into_iter()
            .for_each(|it| collectives::add_call_on_object(log, call, it, &mut work));
        Some(work)
    }

    /// Starts what a call asks for, or prepares that if it is persistent.
    fn issue(&mut self, call: &Call<'_>, plan: &Plan, mut work: Work) -> Request {
        if !plan.is_always_safe {
            self.threads.locate(work.site);
        }
        if !plan.is_blocking() {
            self.buffers.add_stand_ins(call.arguments, &mut work);
        }
        let mut request = Request {
            work,
            is_persistent: matches!(plan.timing, Timing::Persistent { .. }),
            active: None,
        };
        if !request.is_persistent {
            request.start(&mut self.log, &mut self.buffers, !plan.is_blocking());
        } else if !matches!(&plan.action, Action::Exchange(exchange) if !exchange.is_partitioned) {
            // Persistent collectives and partitioned operations match as they are made.
            let buffers = std::mem::take(&mut request.work.buffers);
            request.start(&mut self.log, &mut self.buffers, false);
            request.work.buffers = buffers;
        }
        request
    }

    fn end_issuing(
        &mut self,
        call: &Call<'_>,
        plan: &Plan,
        mut request: Request,
        error: Option<ErrorClass>,
    ) {
        let (log, buffers, arguments) = (&mut self.log, &mut self.buffers, call.arguments);
        let is_blocking = plan.is_blocking();
        let status = if let Timing::Blocking { status: Some(status) } = plan.timing {
            arguments.status(status, 0)
        } else {
            None
        };
        // A receive may have taken its message before it found that the type does not suit it.
        let has_matched =
            |class| class == ErrorClass::TYPE && status.is_some_and(|it| it.envelope.size > 0);
        if error
            .is_some_and(|class| !is_blocking || REFUSALS.contains(&class) && !has_matched(class))
        {
            return request.withdraw(log, buffers);
        }
        let completion =
            Completion { was_awaited: true, ignores_status: arguments.ignores_status() };
        let ending = Ending { site: request.work.site, completion, status };
        match (&plan.action, &request.active) {
            (Action::Access(shape), Some(active)) => {
                _ = self.windows.keep(call, shape, buffers, active.watches.clone())
            }
            (Action::Collective(_), Some(_)) if request.is_persistent => {
                let kept = std::mem::take(&mut request.work.buffers);
                request.complete(log, buffers, ending);
                let work = &mut request.work;
                let scope = work
                    .scope
                    .take()
                    .map(|parent| log.subscope(parent, "a persistent collective", None));
                let start = |scope| {
                    Record::Collective(Collective {
                        site: work.site,
                        scope,
                        ..Collective::default()
                    })
                };
                (work.records, work.buffers) = (scope.map(start).into_iter().collect(), kept);
            }
            (Action::Exchange(_), Some(_)) if request.is_persistent => {
                log.put(&Record::HiddenOrder);
                (request.active, request.work.records) = (None, Vec::new());
            }
            _ if is_blocking => request.complete(log, buffers, ending),
            _ => {}
        }
        if let (&Action::OpenFile { file }, Some(parent), None) =
            (&plan.action, &request.work.scope, error)
        {
            log.subscope(parent.clone(), "a file", arguments.integer(file, 0));
        }
        if let Timing::Nonblocking { request: handle } | Timing::Persistent { request: handle } =
            plan.timing
        {
            self.requests.0.extend(arguments.integer(handle, 0).map(|handle| (handle, request)));
        }
    }

    /// Starts persistent requests, receives first, and keeps just their handles.
    fn start(&mut self, handles: &mut Vec<i64>) {
        let requests = &mut self.requests.0;
        handles.retain(|handle| {
            requests.get(handle).is_some_and(|it| it.is_persistent && it.active.is_none())
        });
        handles.sort_by_key(|handle| !requests[handle].receives());
        for &handle in &*handles {
            requests
                .entry(handle)
                .and_modify(|request| request.start(&mut self.log, &mut self.buffers, true));
        }
    }

    fn complete(
        &mut self,
        call: &Call<'_>,
        shape: calls::Completion,
        ends_requests: bool,
        handles: &[i64],
        error: Option<ErrorClass>,
    ) {
        let (arguments, mut site) = (call.arguments, None);
        let completion = Completion {
            was_awaited: shape.waits_for_all(),
            ignores_status: arguments.ignores_status(),
        };
        for (place, status) in shape.completed(arguments, handles.len()) {
            let Some(request) = self.requests.0.get_mut(&handles[place]) else { continue };
            let has_ended =
                ends_requests && arguments.integer(shape.requests, place) == Some(REQUEST_NULL);
            if !has_ended
                && error.is_some_and(|class| REFUSALS.contains(&class) || !request.is_persistent)
            {
                continue;
            }
            if request.active.is_some() {
                let site = *site.get_or_insert_with(|| self.log.site(call));
                let status = arguments.status(shape.statuses, status);
                request.complete(
                    &mut self.log,
                    &mut self.buffers,
                    Ending { site, completion, status },
                );
            }
            if has_ended {
                self.requests.0.remove(&handles[place]);
            }
        }
    }
}
