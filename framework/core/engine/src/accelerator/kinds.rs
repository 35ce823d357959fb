//! MPI's memory allocation kinds: lists such as `system,cuda:device`.

use std::sync::OnceLock;

use super::components::{has_devices, open_ones};
use super::{follow_drivers, is_supported};
use crate::{Group, Info, Session};

/// The hint that asks for kinds, and that reports them.
pub const KEY: &str = "mpi_memory_alloc_kinds";
/// The hint that promises to use only some.
pub const ASSERTION: &str = "mpi_assert_memory_alloc_kinds";

const ALWAYS: [&str; 2] = ["mpi", "system"];
const OF_MPI: [&str; 3] = ["alloc_mem", "win_allocate", "win_allocate_shared"];
/// Level Zero says `shared` where the others say `managed`.
const OF_AN_ACCELERATOR: [&str; 4] = ["host", "device", "managed", "shared"];

tessera_sdk::parameter! {
    /// The kinds of memory that the program means to use, such as `cuda:device`. Those that work are
    /// reported in the hint of this name. Buffers may be of any kind without it.
    static MPI_MEMORY_ALLOC_KINDS: Text = "", level 3;
}

/// The kinds that are granted for a request, or for the job's if there is none. Asking for an
/// accelerator's kind starts its driver.
pub fn granted(request: Option<&str>) -> String {
    let request = request.unwrap_or(MPI_MEMORY_ALLOC_KINDS.get());
    joined(ALWAYS.into_iter().chain(entries(request).filter(|entry| is_granted(entry))))
}

/// What the world model or a session reports: its grant, and the accelerators that the program uses.
pub fn of_model(session: Option<&Session>) -> String {
    static OF_THE_WORLD: OnceLock<String> = OnceLock::new();
    let of_the_world = || OF_THE_WORLD.get_or_init(|| granted(None));
    let granted = session.map_or_else(of_the_world, |session| &session.memory_kinds);
    // The next call that takes a buffer reports an error.
    _ = follow_drivers();
    let working = open_ones().filter(|accelerator| has_devices(accelerator));
    joined(entries(granted).chain(working.map(|accelerator| accelerator.memory_kind())))
}

/// Copies the assertion in `given` to an object's `hints`, unless it names an unsupported kind.
pub fn take_assertion(hints: &Info, given: Option<&Info>) {
    let assertion = given.and_then(|given| given.get(ASSERTION));
    if let Some(assertion) = assertion.filter(|list| entries(list).all(is_granted)) {
        hints.set(ASSERTION, &assertion);
    }
}

/// Adds the kinds of an object on `group` to a report of its `hints`.
pub fn report(hints: &Info, group: &Group) {
    let session = group.session().map(|session| &**session);
    hints.set(KEY, &hints.get(ASSERTION).unwrap_or_else(|| of_model(session)));
}

/// Whether an object's `hints` promise that the processor can touch every buffer.
pub fn are_all_on_host(hints: &Info) -> bool {
    let is_on_host = |entry: &str| match parts(entry) {
        (kind, _) if ALWAYS.contains(&kind) => true,
        (_, restrictors) => restrictors == ["host"],
    };
    hints.get(ASSERTION).is_some_and(|list| entries(&list).all(is_on_host))
}

fn is_granted(entry: &str) -> bool {
    let (kind, restrictors) = parts(entry);
    let are_among = |known: &[&str]| restrictors.iter().all(|it| known.contains(it));
    match kind {
        "system" => restrictors.is_empty(),
        "mpi" => are_among(&OF_MPI),
        _ => are_among(&OF_AN_ACCELERATOR) && is_supported(kind),
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn parts(entry: &str) -> (&str, Vec<&str>) {
    let mut parts = entry.split(':');
    (parts.next().unwrap_or_default(), parts.collect())
}

fn joined<'a>(entries: impl Iterator<Item = &'a str>) -> String {
    let mut distinct = Vec::new();
    for entry in entries {
        if !distinct.contains(&entry) {
            distinct.push(entry);
        }
    }
    distinct.join(",")
}
