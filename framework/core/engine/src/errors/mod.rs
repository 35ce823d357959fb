//! What happens when a call fails.

pub mod codes;
mod handler;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

pub use handler::{Errhandler, HandlerSlot};
use tessera_arguments::Kind;
use tessera_arguments::constants::COMM_SELF;
use tessera_sdk::{Error, ErrorClass};

use crate::{Communicator, Object};

thread_local! {
    /// Where the failing call of this thread wants its error to go. It is empty between calls,
    /// and is never dropped, so that exit handlers can use it.
    static BLAMED: ManuallyDrop<Cell<Option<Rc<dyn Reporter>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

/// An object that has an error handler.
pub trait Reporter {
    fn errhandler(&self) -> Rc<Errhandler>;

    /// The handle that a user's handler is given.
    fn handle(&self) -> u32;

    /// What a fatal message calls the object, if anything.
    fn describe(&self) -> String;
}

/// Sends the error that the current call is about to return to `reporter`, whatever its arguments
/// are.
#[cold]
pub fn blame(reporter: Rc<dyn Reporter>) {
    BLAMED.with(|blamed| blamed.set(Some(reporter)));
}

/// Hands the error of a failed call to its handler, and returns the call's error code.
#[cold]
pub fn report(call: &'static str, error: Error, reporter: Option<Rc<dyn Reporter>>) -> i32 {
    let error = error.context(call);
    codes::remember(&error);
    let blamed = BLAMED.with(|blamed| blamed.take());
    raise(&*blamed.or(reporter).unwrap_or_else(process_reporter), &error)
}

/// Where errors go that belong to no object: to `MPI_COMM_SELF`, or to the end of the job while
/// that does not exist.
pub fn process_reporter() -> Rc<dyn Reporter> {
    match Communicator::table().find(COMM_SELF) {
        Some(comm) => comm,
        None => Rc::new(Unattached { errhandler: Errhandler::fatal(), kind: Kind::Comm }),
    }
}

/// An error handler that has no object, because the call that would make one has failed.
pub struct Unattached {
    pub errhandler: Rc<Errhandler>,
    pub kind: Kind,
}

impl Reporter for Unattached {
    fn errhandler(&self) -> Rc<Errhandler> {
        self.errhandler.clone()
    }

    fn handle(&self) -> u32 {
        self.kind.null()
    }

    fn describe(&self) -> String {
        String::new()
    }
}

/// Calls the error handler of `reporter`, and returns the error code, which a user's handler may
/// change.
#[cold]
fn raise(reporter: &dyn Reporter, error: &Error) -> i32 {
    reporter.errhandler().invoke(reporter, error)
}

/// Calls the error handler of `reporter` with a code of the program's.
pub fn call_errhandler(reporter: &dyn Reporter, code: i32) {
    let meaning = codes::string_of(code).unwrap_or_default();
    let cause = format_args!("the program raised error code {code}: {meaning}");
    raise(reporter, &Error::new(ErrorClass(code), cause));
}
