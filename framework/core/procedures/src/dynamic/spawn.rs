//! Starting a job. The parents' root opens a port, and the children connect to it in `MPI_Init`.

use std::ffi::OsString;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use tessera_arguments::constants::{COMM_NULL, COMM_WORLD, INFO_NULL};
use tessera_arguments::{AtRoot, CommId, InfoId, OutArray};
use tessera_engine::{
    Communicator, Info, InitialErrhandler, Object, PerWorker, Shared, Worker, WorkerObject,
    WorkerRef, faults, library, outside_the_library,
};
use tessera_mca::Installation;
use tessera_runtime::protocol::SpawnedProgram;
use tessera_sdk::{Result, error, fail};

use crate::dynamic::connection::meet;
use crate::dynamic::link::Link;
use crate::dynamic::ports::{self, Port};

/// How often the root asks whether the children that it waits for are still there.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// The most ranks in a job that `mpirun` starts.
const MAX_RANKS: i32 = 1 << 24;

static PARENT: PerWorker<Weak<Communicator>> = PerWorker::new();

pub fn comm_spawn(
    command: AtRoot<OsString>,
    arguments: AtRoot<Vec<OsString>>,
    ranks: i32,
    hints: AtRoot<Option<Shared<Info>>>,
    root: i32,
    comm: &Rc<Communicator>,
    codes: OutArray<i32>,
) -> Result<CommId> {
    spawn(comm, root, codes, || Ok(vec![program(command()?, arguments()?, ranks, hints()?)?]))
}

pub fn comm_spawn_multiple(
    commands: AtRoot<Vec<OsString>>,
    arguments: AtRoot<Vec<Vec<OsString>>>,
    ranks: AtRoot<Vec<i32>>,
    hints: AtRoot<Vec<InfoId>>,
    root: i32,
    comm: &Rc<Communicator>,
    codes: OutArray<i32>,
) -> Result<CommId> {
    spawn(comm, root, codes, || {
        let mut arguments = arguments()?.into_iter();
        let program = |((command, ranks), hints)| {
            let hints = (hints != INFO_NULL).then(|| Info::lookup(hints)).transpose()?;
            program(command, arguments.next().unwrap_or_default(), ranks, hints)
        };
        commands()?.into_iter().zip(ranks()?).zip(hints()?).map(program).collect()
    })
}

fn program(
    command: OsString,
    arguments: Vec<OsString>,
    ranks: i32,
    hints: Option<Shared<Info>>,
) -> Result<SpawnedProgram> {
    if !(0..=MAX_RANKS).contains(&ranks) {
        fail!(ARG, "maxprocs is {ranks}, but must be from 0 to {MAX_RANKS}");
    }
    let hint = |key| hints.as_ref().and_then(|hints| hints.get(key));
    let here = std::env::current_dir()
        .map_err(|cause| error!(SPAWN, "cannot find the working directory: {cause}"))?;
    let absolute = |folder: &str| here.join(folder).into_os_string();
    let variable =
        |line: &str| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
    // The launcher's working directory may not be this process's.
    let is_here = command.as_encoded_bytes().contains(&b'/') && hint("wdir").is_some();
    let folders =
        hint("path").into_iter().chain(is_here.then(String::new)).collect::<Vec<_>>().join(":");
    let path = folders.split(':').map(absolute).collect::<Vec<_>>().join(":".as_ref());
    let errhandler = hint(InitialErrhandler::KEY).map(|name| errhandler_setting(&name));
    Ok(SpawnedProgram {
        ranks: ranks as u32,
        command,
        arguments,
        directory: hint("wdir").map_or_else(|| here.clone().into(), |folder| absolute(&folder)),
        path: (is_here || !folders.is_empty()).then_some(path),
        hosts: hint("host"),
        environment: hint("env")
            .iter()
            .flat_map(|lines| lines.lines())
            .filter_map(variable)
            .chain(errhandler.transpose()?)
            .collect(),
    })
}

/// The variable that gives a child its initial error handler.
fn errhandler_setting(name: &str) -> Result<(OsString, OsString)> {
    let key = InitialErrhandler::KEY;
    let Some(handler) = InitialErrhandler::named(name) else {
        fail!(
            INFO_VALUE,
            "the hint {key} is {name:?}, but must be mpi_errors_are_fatal, mpi_errors_abort or \
             mpi_errors_return"
        );
    };
    Ok((format!("TESSERA_MCA_{key}").into(), handler.name().into()))
}

fn spawn(
    comm: &Rc<Communicator>,
    root: i32,
    codes: OutArray<i32>,
    programs: impl FnOnce() -> Result<Vec<SpawnedProgram>>,
) -> Result<CommId> {
    // Only the root knows, unless the children come.
    let mut wanted = 0;
    let children = meet(comm, root, || {
        let programs = programs()?;
        wanted = programs.iter().map(|program| program.ranks as usize).sum();
        if wanted == 0 {
            fail!(ARG, "maxprocs asks for no process at all");
        }
        start(comm.worker(), programs)
    });
    match &children {
        Ok(children) => {
            let count =
                comm.worker().visit_object(*children, |it: &Rc<Communicator>| it.peer_count())?;
            codes.write(&vec![0; count]);
        }
        Err(error) => codes.write(&vec![error.class().0; wanted]),
    }
    children
}

/// Has the launcher start the children, and waits for their leader.
fn start(worker: &'static Worker, programs: Vec<SpawnedProgram>) -> Result<Link> {
    let failed = |cause| error!(SPAWN, "{cause}");
    let (job, port) = (&library::get()?.job, Port::open()?);
    let command = programs[0].command.clone();
    let children = outside_the_library(|| {
        let mpirun = Installation::locate()?.prefix().join("bin/mpirun");
        job.spawn(programs, &port.name, &mpirun).map_err(failed)
    })?;
    let mut checked = Instant::now();
    port.accept(worker, || {
        if checked.elapsed() >= CHECK_INTERVAL {
            checked = Instant::now();
            if !job.is_running(children).map_err(failed)? {
                fail!(SPAWN, "`{}` exited without calling MPI_Init", command.display());
            }
        }
        Ok(())
    })
}

/// The last step of `MPI_Init`: connects a spawned job to its parents.
pub fn meet_parent() -> Result<()> {
    let Some(port) = library::get()?.job.parent_port() else { return Ok(()) };
    let world = Communicator::lookup(COMM_WORLD)?;
    let parent = match meet(&world, 0, || ports::connect(world.worker(), port, None)) {
        // The parents' call fails, and they may try again.
        Err(error) if faults::is_tolerant() => {
            library::get()?.job.die(1, &format!("cannot meet the job that spawned it: {error}"))
        }
        parent => Communicator::lookup(parent?)?,
    };
    parent.name().set("MPI_COMM_PARENT");
    PARENT.get_or_init(world.worker(), || Rc::downgrade(&parent));
    Ok(())
}

pub fn comm_get_parent() -> Result<CommId> {
    let first = WorkerRef::FIRST.enter();
    let id = PARENT.get(&first).and_then(Weak::upgrade).map(|parent| parent.id());
    Ok(id.filter(|&id| Communicator::table().find(&first, id).is_some()).unwrap_or(COMM_NULL))
}
