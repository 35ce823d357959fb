//! Whether the program keeps to the thread level that `MPI_Init_thread` has given it.

use tessera_hook_records::check::{Kind, Record, SiteId};
use tessera_sdk::hook::Call;

use crate::log::Log;

/// The levels in the standard ABI.
const SINGLE: i64 = 0;
const SERIALIZED: i64 = 2048;
const MULTIPLE: i64 = 4096;

/// How the names of the procedures start that any thread may call at any time.
const ALWAYS_SAFE: &[&str] = &[
    "Abi_",
    "Abort",
    "Add_error",
    "Aint_",
    "Errhandler_free",
    "Error_",
    "Finalized",
    "Get_address",
    "Get_library_version",
    "Get_version",
    "Info_",
    "Initialized",
    "Is_thread_main",
    "Pcontrol",
    "Query_thread",
    "Remove_error",
    "Session_",
    "Status_",
    "T_",
    "Wtick",
    "Wtime",
];

#[derive(Default)]
pub struct Threads {
    /// The level, the main thread and its call. A session has a level of its own, so there is none then.
    granted: Option<(i64, usize, SiteId)>,
    has_session: bool,
    first: Option<usize>,
    are_several: bool,
    /// The threads that are in a call, each with its place if that is known.
    inside: Vec<(usize, Option<SiteId>)>,
}

/// `name` lacks `MPI_`.
pub fn is_always_safe(name: &str) -> bool {
    ALWAYS_SAFE.iter().any(|start| name.starts_with(start))
}

impl Threads {
    /// A call has initialised MPI.
    pub fn initialised(&mut self, log: &mut Log, call: &Call<'_>) {
        self.has_session |= call.procedure.position("session").is_some();
        let level =
            call.procedure.position("provided").and_then(|it| call.arguments.integer(it, 0));
        self.granted =
            (!self.has_session).then(|| (level.unwrap_or(SINGLE), call.thread, log.site(call)));
    }

    pub fn enter(&mut self, log: &mut Log, call: &Call<'_>) {
        if *self.first.get_or_insert(call.thread) != call.thread
            && !std::mem::replace(&mut self.are_several, true)
        {
            log.put(&Record::Threads);
        }
        match self.granted {
            None | Some((MULTIPLE, ..)) => {}
            Some((SERIALIZED, ..)) => {
                if let Some(&(_, other)) =
                    self.inside.iter().find(|(thread, _)| *thread != call.thread)
                {
                    let sites: Vec<_> = other.into_iter().chain([log.site(call)]).collect();
                    log.find(Kind::ThreadLevel, &sites, "Two threads are in MPI at once, but the thread level is MPI_THREAD_SERIALIZED.");
                }
            }
            Some((level, main, start)) if call.thread != main => {
                let (sites, level) =
                    ([log.site(call), start], if level == SINGLE { "SINGLE" } else { "FUNNELED" });
                let text = format!(
                    "A thread other than the main one calls MPI, but the thread level is MPI_THREAD_{level}."
                );
                log.find(Kind::ThreadLevel, &sites, text);
            }
            Some(_) => {}
        }
        self.inside.push((call.thread, None));
    }

    /// The call that has just been entered is at `site`.
    pub fn locate(&mut self, site: SiteId) {
        self.inside.last_mut().into_iter().for_each(|(_, known)| *known = Some(site));
    }

    pub fn exit(&mut self, call: &Call<'_>) {
        self.inside
            .iter()
            .rposition(|(thread, _)| *thread == call.thread)
            .map(|place| self.inside.remove(place));
    }
}
