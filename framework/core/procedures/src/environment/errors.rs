//! Error handlers, classes, codes and strings.

use tessera_arguments::constants::ERRHANDLER_NULL;
use tessera_arguments::{ErrhandlerId, ErrorCallback, Kind};
use tessera_engine::{Communicator, Errhandler, Object, Recipient, Session, Shared, codes};
use tessera_sdk::Result;

pub fn comm_create_errhandler(callback: ErrorCallback) -> Result<ErrhandlerId> {
    Errhandler::create(Kind::Comm, callback)
}

pub fn session_create_errhandler(callback: ErrorCallback) -> Result<ErrhandlerId> {
    Errhandler::create(Kind::Session, callback)
}

pub fn win_create_errhandler(callback: ErrorCallback) -> Result<ErrhandlerId> {
    Errhandler::create(Kind::Win, callback)
}

pub fn file_create_errhandler(callback: ErrorCallback) -> Result<ErrhandlerId> {
    Errhandler::create(Kind::File, callback)
}

pub fn errhandler_free(handle: &mut ErrhandlerId) -> Result<()> {
    Errhandler::lookup(*handle)?.free();
    *handle = ERRHANDLER_NULL;
    Ok(())
}

pub fn comm_get_errhandler(comm: &Communicator) -> Result<ErrhandlerId> {
    Ok(comm.handler_slot().get_handle())
}

pub fn comm_set_errhandler(comm: &Communicator, errhandler: &Shared<Errhandler>) -> Result<()> {
    comm.handler_slot().set(errhandler.clone())
}

pub fn comm_call_errhandler(comm: &Communicator, code: i32) -> Result<()> {
    Recipient::of(comm).call(code);
    Ok(())
}

pub fn session_get_errhandler(session: &Session) -> Result<ErrhandlerId> {
    Ok(session.errhandler.get_handle())
}

pub fn session_set_errhandler(session: &Session, errhandler: &Shared<Errhandler>) -> Result<()> {
    session.errhandler.set(errhandler.clone())
}

pub fn session_call_errhandler(session: &Session, code: i32) -> Result<()> {
    Recipient::of(session).call(code);
    Ok(())
}

#[inline(always)]
pub fn error_class(code: i32) -> Result<i32> {
    codes::class_of(code)
}

pub fn error_string(code: i32) -> Result<String> {
    codes::string_of(code)
}

pub fn add_error_class() -> Result<i32> {
    Ok(codes::add_class())
}

pub fn add_error_code(class: i32) -> Result<i32> {
    codes::add_code(class)
}

pub fn add_error_string(code: i32, string: &str) -> Result<()> {
    codes::add_string(code, string)
}

pub fn remove_error_class(class: i32) -> Result<()> {
    codes::remove_class(class)
}

pub fn remove_error_code(code: i32) -> Result<()> {
    codes::remove_code(code)
}

pub fn remove_error_string(code: i32) -> Result<()> {
    codes::remove_string(code)
}
