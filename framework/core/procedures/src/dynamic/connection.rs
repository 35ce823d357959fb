//! Connecting two groups that share no communicator, and parting them again.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use tessera_arguments::constants::{COMM_NULL, COMM_SELF, COMM_WORLD};
use tessera_arguments::{AtRoot, CommId};
use tessera_engine::{
    Communicator, Info, Shared, WorkerObject, WorkerRef, create, exchange, foreign,
    waiting_for_another_job,
};
use tessera_sdk::pml::{Unfinished, UnfinishedKind};
use tessera_sdk::{Result, error, fail};

use crate::dynamic::link::Link;
use crate::dynamic::ports::{self, Port};

tessera_sdk::parameter! {
    /// The seconds for which MPI_Comm_connect waits to be accepted, unless its hint "timeout" says
    /// otherwise. 0 is for ever.
    static MPI_CONNECT_TIMEOUT: Integer = 180, level 3, range 0..=1_000_000_000;
}

pub fn comm_accept(
    port_name: AtRoot<String>,
    _hints: AtRoot<Option<Shared<Info>>>,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<CommId> {
    meet(comm, root, || Port::named(&port_name()?)?.accept(comm.worker(), || Ok(())))
}

pub fn comm_connect(
    port_name: AtRoot<String>,
    hints: AtRoot<Option<Shared<Info>>>,
    root: i32,
    comm: &Rc<Communicator>,
) -> Result<CommId> {
    meet(comm, root, || {
        ports::connect(comm.worker(), &port_name()?, patience(hints()?.as_deref())?)
    })
}

fn patience(hints: Option<&Info>) -> Result<Option<Duration>> {
    let patience = match hints.and_then(|hints| hints.get("timeout")) {
        None => Duration::from_secs(MPI_CONNECT_TIMEOUT.get() as u64),
        Some(text) => (text.trim().parse().ok())
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .ok_or_else(|| {
                error!(INFO_VALUE, "the hint timeout is {text:?}, which is not a number of seconds")
            })?,
    };
    Ok(Some(patience).filter(|patience| !patience.is_zero()))
}

pub fn comm_join(descriptor: i32) -> Result<CommId> {
    let socket = duplicate_socket(descriptor)
        .ok_or_else(|| error!(ARG, "fd is {descriptor}, which is not a connected socket"))?;
    let own = Communicator::lookup(COMM_SELF)?;
    meet(&own, 0, || Ok(Link::new(own.worker(), socket)))
}

#[allow(unsafe_code)]
fn duplicate_socket(descriptor: i32) -> Option<OwnedFd> {
    // SAFETY: it is not -1, and duplicating a number that is not open fails harmlessly.
    let borrowed = (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) })?;
    borrowed.try_clone_to_owned().ok().filter(|socket| rustix::net::getpeername(socket).is_ok())
}

/// Makes an intercommunicator with the group whose leader is at the other end of the link that
/// `root` opens. If that fails, every rank gets the error.
pub(crate) fn meet(
    comm: &Rc<Communicator>,
    root: i32,
    open: impl FnOnce() -> Result<Link>,
) -> Result<CommId> {
    comm.require_intra()?;
    let Some(root) = usize::try_from(root).ok().filter(|&root| root < comm.size()) else {
        fail!(ROOT, "root is {root}, but the communicator has {} ranks", comm.size());
    };
    comm.worker().visit(WorkerRef::FIRST, foreign::forget_departed)?;
    let link = std::cell::LazyCell::new(open);
    waiting_for_another_job(|| {
        create::join(comm, root, |message| link.as_ref().map_err(Clone::clone)?.swap(message))
    })
}

pub fn comm_disconnect(handle: &mut CommId) -> Result<()> {
    let comm = Communicator::lookup(*handle)?;
    if matches!(*handle, COMM_WORLD | COMM_SELF) {
        fail!(COMM, "{} cannot be disconnected", comm.name().get());
    }
    comm.free()?;
    *handle = COMM_NULL;
    let (worker, pml) = (comm.worker(), comm.worker().pml()?);
    let is_own_send =
        |it: &Unfinished| it.kind == UnfinishedKind::SEND && it.context == comm.context_id();
    worker.wait_until(|| !pml.unfinished(usize::MAX).iter().any(is_own_send));
    match worker.block_on(exchange::barrier(&comm, comm.next_creation_tag())) {
        Err(error) if !error.class().is_fault() => return Err(error),
        _ => {}
    }
    drop(comm);
    WorkerRef::FIRST.with(|first| {
        foreign::disconnect_unused(first)?;
        foreign::forget_departed(first)
    })
}
