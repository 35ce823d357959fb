//! The one way from an entry point into the engine, and back with an error code.
//!
//! A call takes no lock of its own. Resolving a communicator, a window or a file enters its worker,
//! until the result is dropped.

use std::ffi::c_int;
use std::mem::ManuallyDrop;

use tessera_arguments::constants::SUCCESS;
use tessera_arguments::{CommId, ErrhandlerId, INVALID_HANDLE, Id, SessionId};
use tessera_engine::accelerator::follow_drivers;
pub use tessera_engine::accelerator::is_running_unobserved;
pub use tessera_engine::instance::require_running;
use tessera_engine::{
    Entered, Errhandler, Held, Object, Outline, Recipient, Reporter, Session, Shared, WorkerObject,
    WorkerRef, process_recipient, report,
};
use tessera_sdk::{Error, ErrorClass, Result};

use crate::Abi;
use crate::codec::{Codec, ErrorCode};

/// Runs a procedure. Its error goes to a handler only when it has left the library.
#[inline(always)]
pub fn run<A: Abi>(
    name: &'static str,
    blame: impl FnOnce() -> Blame,
    body: impl FnOnce() -> Result<()>,
) -> c_int {
    match body() {
        Ok(()) => SUCCESS,
        Err(error) => {
            std::hint::cold_path();
            failed::<A>(name, error, blame())
        }
    }
}

/// As [`run`], inside the worker of the object that takes the error.
#[inline(always)]
pub fn run_on<A: Abi, T: WorkerObject + Reporter>(
    name: &'static str,
    object: Held<T>,
    body: impl FnOnce(&Held<T>) -> Result<()>,
) -> c_int {
    match body(&object) {
        Ok(()) => SUCCESS,
        Err(error) => failed_on::<A, T>(name, error, object),
    }
}

/// As [`require_running`], for a call whose buffers may belong to a driver that has just been loaded.
#[inline(always)]
pub fn require_running_with_buffers() -> Result<()> {
    #[inline(never)]
    fn in_general() -> Result<()> {
        require_running().and_then(|()| follow_drivers())
    }
    if is_running_unobserved() { Ok(()) } else { in_general() }
}

/// Runs a procedure of MPI_T, which has codes of its own and no error handlers.
#[inline(always)]
pub fn run_tool<A: Abi>(body: impl FnOnce() -> Result<()>) -> c_int {
    let _entered = enter_first_worker();
    let Err(error) = body() else { return SUCCESS };
    let is_tool_class = error.class().0 >= ErrorClass::T_CANNOT_INIT.0;
    let class = if is_tool_class { error.class() } else { ErrorClass::T_INVALID };
    ErrorCode::<A>::encode(class.0)
}

/// The shared object that the argument `name` names.
#[inline(always)]
pub fn resolve<T: Object>(id: T::Id, name: &'static str) -> Result<Shared<T>> {
    T::lookup(id).map_err(|error| about(error, name))
}

/// The object that the argument `name` names, inside its worker.
#[inline(always)]
pub fn enter<T: WorkerObject>(id: T::Id, name: &'static str) -> Result<Held<T>> {
    T::lookup(id).map_err(|error| about(error, name))
}

/// As [`resolve`], for a predefined object that has been used before.
#[inline(always)]
pub fn predefined<T: Object>(word: u64) -> Option<ManuallyDrop<Shared<T>>> {
    T::table().at_hand(word)
}

/// As [`resolve`], with no reference of its own.
///
/// # Safety
/// The call neither waits nor runs a user's function, and so nobody may free the handle meanwhile.
#[inline(always)]
#[allow(unsafe_code)]
pub unsafe fn borrow<T: Object>(word: u64) -> Option<ManuallyDrop<Shared<T>>> {
    // SAFETY: the caller vouches for it.
    unsafe { T::table().borrow(word) }
}

/// As [`enter`], if that takes only a few instructions.
#[inline(always)]
pub fn enter_at_once<T: WorkerObject>(word: u64) -> Option<Held<T>> {
    T::table().enter_at_once(word)
}

/// What may be read of the communicator that the argument `name` names, outside its worker.
///
/// # Safety
/// As for [`borrow`].
#[inline(always)]
#[allow(unsafe_code)]
pub unsafe fn outline<'a>(id: CommId, name: &'static str) -> Result<Outline<'a>> {
    // SAFETY: the caller vouches for it.
    unsafe { Outline::of(id) }.map_err(|error| about(error, name))
}

/// [`resolve`], [`enter`] or [`outline`], for an argument that may be the null handle.
pub fn optional<I: Id, R>(
    find: impl FnOnce(I, &'static str) -> Result<R>,
    id: I,
    name: &'static str,
) -> Result<Option<R>> {
    if id.is_null() { Ok(None) } else { find(id, name).map(Some) }
}

#[inline(never)]
fn enter_first_worker() -> Entered {
    WorkerRef::FIRST.enter()
}

/// Says whose handler takes a call's error.
#[derive(Clone, Copy)]
pub struct Blame {
    bits: u32,
    find: fn(u32) -> Option<Recipient>,
    fallback: fn() -> Recipient,
}

impl Blame {
    /// For a call that has no object.
    pub const NOBODY: Self =
        Self { bits: INVALID_HANDLE, find: |_| None, fallback: process_recipient };

    /// The object with this handle, if there is one.
    #[inline(always)]
    pub fn on<T: WorkerObject + Reporter>(id: T::Id) -> Self {
        let find = |bits| {
            let worker = T::table().worker_of(T::Id::new(bits)).ok()?;
            worker.with(|worker| Some(Recipient::of(&*T::table().find(worker, Id::new(bits))?)))
        };
        Self { bits: id.bits(), find, ..Self::NOBODY }
    }

    pub fn on_session(id: SessionId) -> Self {
        let find = |bits| Some(Recipient::of(&*Session::table().find(Id::new(bits))?));
        Self { bits: id.bits(), find, ..Self::NOBODY }
    }

    /// The handler that a call was given for the object with an `I` that it makes, if it suits one.
    pub fn given<I: Id>(id: ErrhandlerId) -> Self {
        let find = |bits| {
            let (errhandler, kind) = (Errhandler::lookup(Id::new(bits)).ok()?, I::KIND);
            errhandler.check_kind(kind).ok()?;
            Some(Recipient::unattached(errhandler, kind))
        };
        Self { bits: id.bits(), find, ..Self::NOBODY }
    }

    pub fn or(self, fallback: fn() -> Recipient) -> Self {
        Self { fallback, ..self }
    }
}

#[cold]
#[inline(never)]
fn about(error: Error, name: &str) -> Error {
    error.context(format_args!("argument {name}"))
}

#[cold]
#[inline(never)]
fn failed_on<A: Abi, T: WorkerObject + Reporter>(
    name: &'static str,
    error: Error,
    object: Held<T>,
) -> c_int {
    let blame = Blame::on::<T>(Id::new(object.handle()));
    drop(object);
    failed::<A>(name, error, blame)
}

#[cold]
#[inline(never)]
fn failed<A: Abi>(name: &'static str, error: Error, blame: Blame) -> c_int {
    let recipient = || (blame.find)(blame.bits).unwrap_or_else(blame.fallback);
    ErrorCode::<A>::encode(report(name, error, recipient))
}
