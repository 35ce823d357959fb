//! The hooks that see every call: opening them, calling them, and ending them with the job.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tessera_arguments::constants::THREAD_SINGLE;
use tessera_mca::{Loaded, Registry};
use tessera_sdk::hook::{self, ArgumentsHandle, Call, HookHandle, Procedure};
use tessera_sdk::{CommunicatorHandle, ErrorClass, Framework, Result, Spare};

use crate::{Global, Needs, always_lock, current_thread, enter, frameworks, instance};

/// Set until MPI has started without hooks, since the call that opens them is reported too.
static MAY_BE_ON: AtomicBool = AtomicBool::new(true);

struct Hooks {
    /// Outermost first. It is replaced whole, so that one may be added during a call.
    all: Cell<&'static [HookHandle]>,
    stage: Cell<Stage>,
    threads: RefCell<Vec<&'static Thread>>,
    /// The one that made the last call.
    last_thread: Cell<Option<&'static Thread>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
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

static HOOKS: Global<Hooks> = Global::new(Hooks {
    all: Cell::new(&[]),
    stage: Cell::new(Stage::Unopened),
    threads: RefCell::new(Vec::new()),
    last_thread: Cell::new(None),
});

/// Whether calls have to go through [`observe`].
#[inline(always)]
pub fn may_be_on() -> bool {
    MAY_BE_ON.load(Relaxed)
}

/// Runs a call between the hooks. The caller has entered the library.
#[inline(always)]
pub fn observe(
    procedure: &'static Procedure,
    arguments: &ArgumentsHandle,
    run: impl FnOnce() -> Option<ErrorClass>,
) {
    let thread = HOOKS.last_thread.get().filter(|last| last.id == current_thread());
    let thread = thread.unwrap_or_else(switch_thread);
    let depth = thread.depth.replace(thread.depth.get() + 1);
    let call = Call { procedure, arguments, thread: thread.number, depth, spare: Spare::NONE };
    let mut hooks = all();
    hooks.iter().for_each(|hook| hook.enter(&call));
    let error = run();
    if hooks.is_empty() {
        hooks = enter_late(&call);
    }
    hooks.iter().rev().for_each(|hook| hook.exit(&call, error));
    thread.depth.set(call.depth);
}

#[cold]
#[inline(never)]
fn switch_thread() -> &'static Thread {
    let (id, mut threads) = (current_thread(), HOOKS.threads.borrow_mut());
    let number = threads.iter().position(|thread| thread.id == id).unwrap_or(threads.len());
    if number == threads.len() {
        threads.push(Box::leak(Box::new(Thread { id, number, depth: Cell::new(0) })));
    }
    HOOKS.last_thread.set(Some(threads[number]));
    threads[number]
}

/// Enters the hooks that this call has opened, if any.
#[cold]
#[inline(never)]
fn enter_late(call: &Call<'_>) -> &'static [HookHandle] {
    all().iter().for_each(|hook| hook.enter(call));
    all()
}

/// Every hook, outermost first.
#[inline]
pub fn all() -> &'static [HookHandle] {
    HOOKS.all.get()
}

/// Puts a component's hook outside all others.
pub(crate) fn add_outermost(hook: HookHandle) {
    replace([hook].into_iter().chain(all().iter().cloned()).collect());
}

fn replace(hooks: Vec<HookHandle>) {
    HOOKS.all.set(hooks.leak());
    MAY_BE_ON.store(true, Relaxed);
    // Any thread may call MPI_Wtime. The lock also turns off the short forms of entry points.
    always_lock();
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
    if wanted(instance::registry()?).is_some() { frameworks::load() } else { Ok(Vec::new()) }
}

/// Keeps a tool's own job from the hooks, whose files would replace those of the user's last one.
pub fn suppress() {
    HOOKS.stage.set(Stage::Finished);
}

/// Opens and starts the hooks, at the first initialisation.
pub(crate) fn start() -> Result<()> {
    if HOOKS.stage.get() != Stage::Unopened {
        return Ok(());
    }
    HOOKS.stage.set(Stage::Started);
    let components = selected()?;
    if !components.is_empty() {
        let host = instance::host()?;
        let mut hooks = all().to_vec();
        for component in components {
            let about =
                |error: tessera_sdk::Error| error.context(format!("hook {}", component.name()));
            hooks.push(component.open(host).map_err(about)?);
        }
        replace(hooks);
    }
    MAY_BE_ON.store(!all().is_empty(), Relaxed);
    all().iter().try_for_each(|hook| hook.start(&job()?))
}

/// Tells the hooks that the job ends, once. Every process of the job comes here.
pub fn finish() {
    if HOOKS.stage.replace(Stage::Finished) != Stage::Started {
        return;
    }
    for hook in all().iter().rev() {
        if let Err(error) = job().and_then(|job| hook.finish(&job)) {
            _ = std::io::stderr().write_all(format!("tessera: warning: {error}\n").as_bytes());
        }
    }
}

/// The same for a process that has used sessions alone, in which no call is known to be the last.
pub(crate) fn finish_at_exit() {
    if HOOKS.stage.get() == Stage::Started && !all().is_empty() {
        _ = enter(Needs::Nothing, || {
            instance::retain(THREAD_SINGLE)?;
            finish();
            instance::release()
        });
    }
}

fn job() -> Result<CommunicatorHandle> {
    Ok(instance::library()?.bootstrap()?.to_handle())
}
