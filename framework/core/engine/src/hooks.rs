//! The hooks that see every call: opening them, calling them, and ending them with the job.
//!
//! They belong to the first worker, and keep every later communicator there.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tessera_mca::{Loaded, Registry};
use tessera_sdk::hook::{
    self, Activity, ActivityKind, ArgumentsHandle, Call, HookHandle, Procedure,
};
use tessera_sdk::{CommunicatorHandle, ErrorClass, Framework, Result, Spare};

use crate::worker::{helper, observe_idle_waits};
use crate::{Communicator, PerWorker, Worker, WorkerRef, current_thread, frameworks, library};

static ARE_ON: AtomicBool = AtomicBool::new(false);
static HOOKS: PerWorker<Hooks> = PerWorker::new();

#[derive(Default)]
struct Hooks {
    /// Outermost first. It is replaced whole, so that one may be added during a call.
    all: Cell<&'static [HookHandle]>,
    stage: Cell<Stage>,
    threads: RefCell<Vec<&'static Thread>>,
    /// The one that made the last call.
    last_thread: Cell<Option<&'static Thread>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Unopened,
    Started,
    Finished,
}

struct Thread {
    id: usize,
    number: usize,
    /// How many calls it is inside.
    depth: Cell<usize>,
}

/// Whether calls have to go through [`observe`].
#[inline(always)]
pub fn are_on() -> bool {
    ARE_ON.load(Relaxed)
}

/// Runs a call between the hooks.
#[inline(always)]
pub fn observe(
    first: &Worker,
    procedure: &'static Procedure,
    arguments: &ArgumentsHandle,
    run: impl FnOnce() -> Option<ErrorClass>,
) {
    let state = HOOKS.get_or_default(first);
    let thread = state.last_thread.get().filter(|last| last.id == current_thread());
    let thread = thread.unwrap_or_else(|| switch_thread(state));
    let depth = thread.depth.replace(thread.depth.get() + 1);
    let call = Call { procedure, arguments, thread: thread.number, depth, spare: Spare::NONE };
    let mut hooks = state.all.get();
    hooks.iter().for_each(|hook| hook.enter(&call));
    let error = if WorkerRef::is_the_only_one() { run() } else { first.unlocked(run) };
    if hooks.is_empty() {
        hooks = enter_late(state.all.get(), &call);
    }
    hooks.iter().rev().for_each(|hook| hook.exit(&call, error));
    thread.depth.set(call.depth);
}

#[cold]
#[inline(never)]
fn switch_thread(state: &Hooks) -> &'static Thread {
    let (id, mut threads) = (current_thread(), state.threads.borrow_mut());
    let number = threads.iter().position(|thread| thread.id == id).unwrap_or(threads.len());
    if number == threads.len() {
        threads.push(Box::leak(Box::new(Thread { id, number, depth: Cell::new(0) })));
    }
    state.last_thread.set(Some(threads[number]));
    threads[number]
}

/// Enters the hooks that this call has opened, if any.
#[cold]
#[inline(never)]
fn enter_late(hooks: &'static [HookHandle], call: &Call<'_>) -> &'static [HookHandle] {
    hooks.iter().for_each(|hook| hook.enter(call));
    hooks
}

/// Every hook, outermost first.
#[inline]
pub fn all(first: &Worker) -> &'static [HookHandle] {
    HOOKS.get_or_default(first).all.get()
}

/// Puts a component's hook outside all others.
pub(crate) fn add_outermost(first: &Worker, hook: HookHandle) {
    replace(first, [hook].into_iter().chain(all(first).iter().cloned()).collect());
}

fn replace(first: &Worker, hooks: Vec<HookHandle>) {
    HOOKS.get_or_default(first).all.set(hooks.leak());
    ARE_ON.store(true, Relaxed);
    crate::instance::note_state();
    frameworks::keep_to_one_worker();
    helper::observe(|worker, length| note_activity(worker, ActivityKind::HELPED, length));
    observe_idle_waits(|worker, length| note_activity(worker, ActivityKind::IDLE, length));
}

/// Tells of a stretch that ends now.
fn note_activity(worker: &Worker, kind: ActivityKind, length: Duration) {
    let end = crate::instance::now();
    let activity = Activity { kind, start: end - length.as_secs_f64(), end, ..Activity::default() };
    all(worker).iter().for_each(|hook| hook.note_activity(&activity));
}

/// The list of hooks that the user has asked for. One that only excludes asks for none.
pub(crate) fn wanted(registry: &Registry) -> Option<String> {
    let list = registry.variables().into_iter().find(|each| each.name == hook::Framework::NAME)?;
    let list = list.value().to_string();
    let mut names: Vec<_> = list.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
    names.sort_unstable();
    (!names.is_empty() && !list.contains('^')).then(|| names.join(","))
}

/// Loads the components that are to be this job's hooks.
pub fn selected() -> Result<Vec<Loaded<hook::Framework>>> {
    if wanted(library::registry()?).is_some() { frameworks::load() } else { Ok(Vec::new()) }
}

/// Keeps a tool's own job from the hooks, whose files would replace those of the user's last one.
pub fn suppress(first: &Worker) {
    HOOKS.get_or_default(first).stage.set(Stage::Finished);
}

/// Opens and starts the hooks, at the first initialisation.
pub(crate) fn start(first: &'static Worker) -> Result<()> {
    if HOOKS.get_or_default(first).stage.get() != Stage::Unopened {
        return Ok(());
    }
    HOOKS.get_or_default(first).stage.set(Stage::Started);
    let components = selected()?;
    if !components.is_empty() {
        let host = first.host()?;
        let mut hooks = all(first).to_vec();
        for component in components {
            let about =
                |error: tessera_sdk::Error| error.context(format!("hook {}", component.name()));
            hooks.push(component.open(host).map_err(about)?);
        }
        replace(first, hooks);
    }
    all(first).iter().try_for_each(|hook| hook.start(&job(first)?))
}

/// Tells the hooks that the job ends, once. Every process of the job comes here.
pub fn finish(first: &'static Worker) {
    if HOOKS.get_or_default(first).stage.replace(Stage::Finished) != Stage::Started {
        return;
    }
    for hook in all(first).iter().rev() {
        if let Err(error) = job(first).and_then(|job| hook.finish(&job)) {
            _ = std::io::stderr().write_all(format!("tessera: warning: {error}\n").as_bytes());
        }
    }
}

pub(crate) fn are_unfinished(first: &Worker) -> bool {
    HOOKS.get_or_default(first).stage.get() == Stage::Started
}

fn job(first: &'static Worker) -> Result<CommunicatorHandle> {
    Ok(Communicator::bootstrap(first)?.to_handle())
}
