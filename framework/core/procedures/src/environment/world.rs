//! The world model: `MPI_Init` to `MPI_Finalize`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tessera_arguments::CommId;
use tessera_arguments::constants::{COMM_SELF, COMM_WORLD, INFO_ENV, THREAD_SINGLE};
use tessera_engine::accelerator::kinds;
use tessera_engine::instance::Model;
use tessera_engine::{
    Communicator, Info, Object, WorkerObject, WorkerRef, current_thread, faults, instance, library,
};
use tessera_sdk::{Result, fail};

use crate::environment::session::{THREAD_LEVELS, describe_environment, detach_buffers};

struct World {
    thread_level: i32,
    main_thread: usize,
}

static WORLD: OnceLock<World> = OnceLock::new();
static IS_FINALISED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn running_world() -> Option<&'static World> {
    WORLD.get().filter(|_| !IS_FINALISED.load(Acquire))
}

pub fn init() -> Result<()> {
    init_thread(THREAD_SINGLE).map(drop)
}

pub fn init_thread(required: i32) -> Result<i32> {
    let first = WorkerRef::FIRST.enter();
    if WORLD.get().is_some() {
        fail!(OTHER, "MPI_Init has been called already, and may be called only once");
    }
    if !THREAD_LEVELS.iter().any(|&(level, _)| level == required) {
        fail!(ARG, "required is {required}, which is not a thread level");
    }
    let thread_level = instance::retain(first.worker(), Model::World, required)?;
    Communicator::create_predefined(first.worker())?;
    crate::dynamic::meet_parent()?;
    let environment = Info::lookup(INFO_ENV)?;
    environment.set("maxprocs", &library::get()?.job.size().to_string());
    describe_environment(&environment, thread_level, &kinds::granted(None));
    WORLD.get_or_init(|| World { thread_level, main_thread: current_thread() });
    Ok(thread_level)
}

pub fn finalize() -> Result<()> {
    if running_world().is_none() {
        fail!(OTHER, "MPI_Init has not been called, or MPI_Finalize has been already");
    }
    // Libraries hook the end of MPI with attributes of MPI_COMM_SELF, and may still use all of it.
    let predefined = [Communicator::lookup(COMM_SELF)?, Communicator::lookup(COMM_WORLD)?];
    for comm in &predefined {
        comm.attributes().clear(comm.id())?;
    }
    let first = predefined[0].worker();
    detach_buffers(first, None);
    instance::end_world(&predefined[1])?;
    instance::release(first)?;
    for comm in predefined {
        Communicator::table().remove(first, comm.id());
    }
    IS_FINALISED.store(true, Release);
    Ok(())
}

#[inline]
pub fn initialized() -> Result<bool> {
    Ok(WORLD.get().is_some())
}

#[inline]
pub fn finalized() -> Result<bool> {
    Ok(IS_FINALISED.load(Acquire))
}

#[inline]
pub fn query_thread() -> Result<i32> {
    Ok(running_world().map_or_else(library::thread_level, |world| world.thread_level))
}

#[inline]
pub fn is_thread_main() -> Result<bool> {
    Ok(running_world().is_some_and(|world| world.main_thread == current_thread()))
}

pub fn abort(comm: CommId, errorcode: i32) -> Result<()> {
    let message = format!("MPI_Abort was called with error code {errorcode}");
    if comm == COMM_SELF && faults::is_tolerant() {
        library::get()?.job.die(errorcode, &message);
    }
    library::abort_with_stack(errorcode, &message)
}
