//! The world model: `MPI_Init` to `MPI_Finalize`.

use parking_lot::Mutex;
use tessera_arguments::CommId;
use tessera_arguments::constants::{COMM_SELF, COMM_WORLD, INFO_ENV, THREAD_SINGLE};
use tessera_engine::instance::Model;
use tessera_engine::{
    Communicator, Info, Object, WorkerObject, WorkerRef, current_thread, instance, library,
};
use tessera_sdk::{Result, fail};

use crate::environment::session::{THREAD_LEVELS, describe_environment, detach_buffers};

#[derive(Clone, Copy, PartialEq, Eq)]
enum World {
    NotStarted,
    Running { thread_level: i32, main_thread: usize },
    Finalised,
}

static WORLD: Mutex<World> = Mutex::new(World::NotStarted);

pub fn init() -> Result<()> {
    init_thread(THREAD_SINGLE).map(drop)
}

pub fn init_thread(required: i32) -> Result<i32> {
    let first = WorkerRef::FIRST.enter();
    if *WORLD.lock() != World::NotStarted {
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
    describe_environment(&environment, thread_level);
    *WORLD.lock() = World::Running { thread_level, main_thread: current_thread() };
    Ok(thread_level)
}

pub fn finalize() -> Result<()> {
    if !matches!(*WORLD.lock(), World::Running { .. }) {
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
    *WORLD.lock() = World::Finalised;
    Ok(())
}

pub fn initialized() -> Result<bool> {
    Ok(*WORLD.lock() != World::NotStarted)
}

pub fn finalized() -> Result<bool> {
    Ok(*WORLD.lock() == World::Finalised)
}

pub fn query_thread() -> Result<i32> {
    match *WORLD.lock() {
        World::Running { thread_level, .. } => Ok(thread_level),
        _ => Ok(library::thread_level()),
    }
}

pub fn is_thread_main() -> Result<bool> {
    Ok(
        matches!(*WORLD.lock(), World::Running { main_thread, .. } if main_thread == current_thread()),
    )
}

pub fn abort(_comm: CommId, errorcode: i32) -> Result<()> {
    library::abort_with_stack(
        errorcode,
        &format!("MPI_Abort was called with error code {errorcode}"),
    )
}
