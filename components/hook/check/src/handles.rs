//! The program's objects: who made each, and which session it comes from.

use rustc_hash::FxHashMap;
use tessera_hook_records::check::{Kind, SiteId};
use tessera_sdk::hook::{Call, Direction, Parameter, ParameterKind, Procedure};

use crate::log::Log;

/// The standard ABI keeps the handles below this for predefined objects.
const FIRST_MADE: i64 = 1024;
const COMM_WORLD: i64 = 0x101;
const COMM_SELF: i64 = 0x102;
/// In the place of a session's handle.
const WORLD_MODEL: i64 = 0;

/// These give handles that are predefined though they have no name, or that others own too.
const LENDERS: &[&str] =
    &["Comm_get_parent", "File_get_view", "Type_create_f90", "Type_get_", "Type_match_size", "T_"];

#[derive(Default)]
pub struct Handles {
    alive: FxHashMap<i64, Alive>,
    /// The session of each object that has one, requests included.
    sessions: FxHashMap<i64, i64>,
}

struct Alive {
    noun: &'static str,
    /// One for each time that the program has been given the handle.
    sites: Vec<SiteId>,
}

/// What a procedure does with handles. Each `usize` is the position of a parameter.
#[derive(Default)]
pub struct Dealings {
    made: Vec<(usize, &'static str)>,
    ended: Option<usize>,
    /// Those that may come from a session, and the outputs that then do too.
    derived_from: Vec<usize>,
    derived: Vec<usize>,
}

/// What a call that has begun was given.
#[derive(Clone, Copy)]
pub struct Given {
    ended: Option<i64>,
    session: i64,
}

impl Dealings {
    /// `name` lacks `MPI_`.
    pub fn of(procedure: &Procedure, name: &str) -> Self {
        let mut dealings = Self::default();
        let is_lender = LENDERS.iter().any(|start| name.starts_with(start));
        for (position, parameter) in procedure.parameters().iter().enumerate() {
            let Some(noun) = noun(parameter) else { continue };
            let is_output = parameter.direction == Direction::OUT;
            // A communicator to the other leader matters only at this one.
            if !["datatype", "info object", "reduction operation"].contains(&noun)
                && parameter.name() != "peer_comm"
            {
                if is_output { &mut dealings.derived } else { &mut dealings.derived_from }
                    .push(position);
            }
            match parameter.direction {
                _ if parameter.kind == ParameterKind::REQUEST
                    || parameter.is_array
                    || is_lender => {}
                Direction::OUT => dealings.made.push((position, noun)),
                Direction::IN_OUT => dealings.ended = Some(position),
                _ => {}
            }
        }
        dealings
    }
}

fn noun(parameter: &Parameter) -> Option<&'static str> {
    Some(match (parameter.kind, parameter.name()) {
        (ParameterKind::COMMUNICATOR, _) => "communicator",
        (ParameterKind::DATATYPE, _) => "datatype",
        (ParameterKind::REQUEST, _) => "request",
        (ParameterKind::WINDOW, _) => "window",
        (ParameterKind::HANDLE, "fh") => "file",
        (ParameterKind::HANDLE, "message") => "matched message",
        (ParameterKind::HANDLE, "op") => "reduction operation",
        (ParameterKind::HANDLE, "session") => "session",
        (ParameterKind::HANDLE, name) if name.contains("group") => "group",
        (ParameterKind::HANDLE, name) if name.contains("info") => "info object",
        _ => return None,
    })
}

impl Handles {
    pub fn enter(&mut self, log: &mut Log, call: &Call<'_>, dealings: &Dealings) -> Given {
        let (arguments, mut session) = (call.arguments, None);
        for &parameter in dealings.derived_from.iter().filter(|_| !self.sessions.is_empty()) {
            let handles = (0..).map_while(|element| arguments.integer(parameter, element));
            for handle in
                handles.filter(|&it| it >= FIRST_MADE || [COMM_WORLD, COMM_SELF].contains(&it))
            {
                let own = self.sessions.get(&handle).copied().unwrap_or(WORLD_MODEL);
                let first = *session.get_or_insert(own);
                if own != first {
                    let origins = [first, own]
                        .into_iter()
                        .filter_map(|it| self.alive.get(&it)?.sites.first().copied());
                    let sites: Vec<_> = [log.site(call)].into_iter().chain(origins).collect();
                    let other = if own.min(first) == WORLD_MODEL { "MPI_Init" } else { "another" };
                    log.find(
                        Kind::MixedSessions,
                        &sites,
                        format!(
                            "A call is given objects that come from one session and from {other}."
                        ),
                    );
                }
            }
        }
        Given {
            ended: dealings.ended.and_then(|it| arguments.integer(it, 0)),
            session: session.unwrap_or(WORLD_MODEL),
        }
    }

    /// For a call that has succeeded.
    pub fn exit(&mut self, log: &mut Log, call: &Call<'_>, dealings: &Dealings, given: Given) {
        let made =
            |parameter| call.arguments.integer(parameter, 0).filter(|&handle| handle >= FIRST_MADE);
        if let Some(handle) = given.ended {
            let alive = self.alive.get_mut(&handle);
            if alive.is_none_or(|alive| alive.sites.pop().is_none() || alive.sites.is_empty()) {
                self.alive.remove(&handle);
                self.sessions.remove(&handle);
                log.forget(handle);
            }
        }
        for handle in dealings.derived.iter().filter_map(|&parameter| made(parameter)) {
            match given.session {
                WORLD_MODEL => self.sessions.remove(&handle),
                session => self.sessions.insert(handle, session),
            };
        }
        for &(parameter, noun) in &dealings.made {
            let Some(handle) = made(parameter) else { continue };
            self.alive
                .entry(handle)
                .or_insert(Alive { noun, sites: Vec::new() })
                .sites
                .push(log.site(call));
            match noun {
                "session" => _ = self.sessions.insert(handle, handle),
                "datatype" => log.derive_datatype(call, handle),
                _ => {}
            }
        }
    }

    pub fn has_open_session(&self) -> bool {
        self.alive.values().any(|alive| alive.noun == "session")
    }

    pub fn report_remaining(&self, log: &mut Log) {
        for Alive { noun, sites } in self.alive.values() {
            let (kind, verb) = match *noun {
                "matched message" => (Kind::UnreceivedMessage, "received"),
                "file" => (Kind::Leak, "closed"),
                _ => (Kind::Leak, "freed"),
            };
            let article = if noun.starts_with('i') { "An" } else { "A" };
            sites.iter().for_each(|&site| {
                log.find(kind, &[site], format!("{article} {noun} is never {verb}."))
            });
        }
    }
}
