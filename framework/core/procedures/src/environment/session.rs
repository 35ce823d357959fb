//! The sessions model, and its process sets.

use std::rc::Rc;

use tessera_arguments::constants::{
    SESSION_NULL, THREAD_FUNNELED, THREAD_MULTIPLE, THREAD_SERIALIZED, THREAD_SINGLE,
};
use tessera_arguments::{GroupId, InfoId, Kind, SessionId};
use tessera_engine::accelerator::kinds;
use tessera_engine::instance::Model;
use tessera_engine::{
    Communicator, Errhandler, Group, Info, Object, Session, Shared, Worker, WorkerObject,
    WorkerRef, instance, library,
};
use tessera_sdk::{Result, error, fail};

pub(crate) const THREAD_LEVELS: [(i32, &str); 4] = [
    (THREAD_SINGLE, "MPI_THREAD_SINGLE"),
    (THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
    (THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
    (THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"),
];

const WORLD_SET: &str = "mpi://WORLD";
const SELF_SET: &str = "mpi://SELF";
const PROCESS_SETS: [&str; 2] = [WORLD_SET, SELF_SET];

pub fn session_init(
    hints: Option<&Shared<Info>>,
    errhandler: &Shared<Errhandler>,
) -> Result<SessionId> {
    errhandler.check_kind(Kind::Session)?;
    let wanted = hints.and_then(|hints| hints.get("thread_level"));
    let wanted = wanted.map_or(Ok(THREAD_MULTIPLE), |name| thread_level_named(&name))?;
    let thread_level =
        WorkerRef::FIRST.with(|first| instance::retain(first, Model::Sessions, wanted))?;
    let memory_kinds = kinds::granted(hints.and_then(|hints| hints.get(kinds::KEY)).as_deref());
    Session::create(thread_level, memory_kinds, errhandler.clone())
}

fn thread_level_named(name: &str) -> Result<i32> {
    let level = THREAD_LEVELS.iter().find(|(_, known)| *known == name).map(|&(level, _)| level);
    level.ok_or_else(|| {
        error!(ARG, "the hint thread_level is {name:?}, which is not the name of a thread level")
    })
}

pub fn session_finalize(handle: &mut SessionId) -> Result<()> {
    let session = Session::lookup(*handle)?;
    let first = WorkerRef::FIRST.enter();
    session.send_buffer.detach(&first);
    detach_buffers(&first, Some(&session));
    instance::release(&first)?;
    Session::table().remove(std::mem::replace(handle, SESSION_NULL));
    Ok(())
}

/// Detaches the buffers of the communicators of a session, or of the world model.
pub(crate) fn detach_buffers(first: &Worker, session: Option<&Shared<Session>>) {
    let is_its_own = |comm: &Rc<Communicator>| match (comm.group().session(), session) {
        (Some(own), Some(session)) => Shared::ptr_eq(own, session),
        (own, session) => own.is_none() && session.is_none(),
    };
    for worker in WorkerRef::all() {
        first.visit(worker, |worker| {
            for comm in Communicator::table().objects(worker).into_iter().filter(is_its_own) {
                comm.send_buffer().detach(worker);
            }
        });
    }
}

pub fn session_get_info(session: &Session) -> Result<InfoId> {
    let info = Info::default();
    describe_environment(&info, session.thread_level, &kinds::of_model(Some(session)));
    info.register()
}

/// Adds what the world model or a session was granted.
pub(crate) fn describe_environment(info: &Info, thread_level: i32, memory_kinds: &str) {
    for (_, name) in THREAD_LEVELS.iter().filter(|&&(level, _)| level == thread_level) {
        info.set("thread_level", name);
    }
    info.set(kinds::KEY, memory_kinds);
}

pub fn session_get_num_psets(_session: &Session, _hints: Option<&Shared<Info>>) -> Result<i32> {
    Ok(PROCESS_SETS.len() as i32)
}

pub fn session_get_nth_pset(
    _session: &Session,
    _hints: Option<&Shared<Info>>,
    n: i32,
) -> Result<String> {
    let name = PROCESS_SETS.get(n as usize).map(|name| (*name).to_owned());
    name.ok_or_else(|| error!(ARG, "n is {n}, but there are {} process sets", PROCESS_SETS.len()))
}

pub fn session_get_pset_info(session: &Shared<Session>, name: &str) -> Result<InfoId> {
    Info::from_iter([("mpi_size", process_set(session, name)?.size().to_string())]).register()
}

pub fn group_from_session_pset(session: &Shared<Session>, name: &str) -> Result<GroupId> {
    process_set(session, name)?.register()
}

fn process_set(session: &Shared<Session>, name: &str) -> Result<Shared<Group>> {
    if name.eq_ignore_ascii_case(WORLD_SET) {
        Group::world(Some(session.clone()))
    } else if name.eq_ignore_ascii_case(SELF_SET) {
        Ok(Group::range(library::get()?.process, 1, Some(session.clone())))
    } else {
        fail!(ARG, "there is no process set {name:?}; there are {}", PROCESS_SETS.join(" and "))
    }
}
