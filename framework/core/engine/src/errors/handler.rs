//! Error handlers, and the place in an object that holds one.

use parking_lot::Mutex;
use tessera_arguments::constants::{ERRORS_ABORT, ERRORS_ARE_FATAL, ERRORS_RETURN};
use tessera_arguments::{ErrhandlerId, ErrorCallback, Kind};
use tessera_sdk::{Error, ErrorClass, Result, fail};

use super::{InitialErrhandler, codes};
use crate::{Object, Shared, Table, bad_handle, library};

pub struct Errhandler {
    id: ErrhandlerId,
    action: Action,
    /// The handle stays the same while a user or an object has it, since users compare handles.
    holders: Mutex<Holders>,
}

struct Holders {
    users: usize,
    objects: usize,
}

enum Action {
    EndJob,
    Return,
    Call(Kind, ErrorCallback),
}

impl Object for Errhandler {
    type Id = ErrhandlerId;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Errhandler> = Table::new();
        &TABLE
    }

    fn predefined(id: ErrhandlerId) -> Option<Self> {
        match id {
            ERRORS_ARE_FATAL | ERRORS_ABORT => Some(Self::new(id, Action::EndJob)),
            ERRORS_RETURN => Some(Self::new(id, Action::Return)),
            _ => None,
        }
    }

    fn lookup(id: ErrhandlerId) -> Result<Shared<Self>> {
        let handler = Self::table().get(id)?;
        if handler.holders.lock().users == 0 { Err(bad_handle(id)) } else { Ok(handler) }
    }
}

impl Errhandler {
    /// Makes a user's handler for one kind of object.
    pub fn create(kind: Kind, callback: ErrorCallback) -> Result<ErrhandlerId> {
        Self::table().insert_with(|id| Shared::new(Self::new(id, Action::Call(kind, callback))))
    }

    /// `MPI_ERRORS_ARE_FATAL`
    pub fn fatal() -> Shared<Self> {
        Self::lookup(ERRORS_ARE_FATAL).expect("a predefined handler")
    }

    /// What the predefined communicators start with, and what takes errors while there are none.
    pub(crate) fn initial() -> Shared<Self> {
        Self::lookup(InitialErrhandler::get().handle()).expect("a predefined handler")
    }

    /// `MPI_ERRORS_RETURN`
    pub fn returning() -> Shared<Self> {
        Self::lookup(ERRORS_RETURN).expect("a predefined handler")
    }

    fn new(id: ErrhandlerId, action: Action) -> Self {
        Self { id, action, holders: Mutex::new(Holders { users: 1, objects: 0 }) }
    }

    /// Checks that it can be set on an object of this kind.
    pub fn check_kind(&self, kind: Kind) -> Result<()> {
        match self.action {
            Action::Call(own, _) if own != kind => {
                fail!(
                    ERRHANDLER,
                    "the error handler is for a {}, not a {}",
                    own.noun(),
                    kind.noun()
                )
            }
            _ => Ok(()),
        }
    }

    /// Ends one of the user's references.
    pub fn free(&self) {
        self.count(|holders| holders.users = holders.users.saturating_sub(1));
    }

    /// Changes who holds a user's handler, and ends its handle after the last.
    fn count(&self, change: impl FnOnce(&mut Holders)) {
        if let Action::Call(..) = self.action {
            let mut holders = self.holders.lock();
            change(&mut holders);
            if let Holders { users: 0, objects: 0 } = *holders {
                Self::table().remove(self.id);
            }
        }
    }

    pub(crate) fn ends_job(&self) -> bool {
        matches!(self.action, Action::EndJob)
    }

    pub(super) fn invoke(&self, object: u32, description: &str, error: &Error) -> i32 {
        match &self.action {
            Action::EndJob => end_job(error, description),
            Action::Return => error.class().0,
            Action::Call(_, callback) => callback(object, error.class().0),
        }
    }
}

fn end_job(error: &Error, object: &str) -> ! {
    let class = codes::class_of(error.class().0).unwrap_or(ErrorClass::UNKNOWN.0);
    let name = codes::name_of(class);
    let place = if object.is_empty() { String::new() } else { format!(" on {object}") };
    // An exit status has 8 bits, and must not read as success.
    let status = if class & 0xff == 0 { 1 } else { class & 0xff };
    library::abort_with_stack(status, &format!("{error} ({name}{place})"))
}

/// The error handler of one object.
pub struct HandlerSlot {
    kind: Kind,
    /// With whether the program has set it.
    handler: Mutex<(Shared<Errhandler>, bool)>,
}

impl HandlerSlot {
    pub fn new(kind: Kind, handler: Shared<Errhandler>) -> Self {
        handler.count(|holders| holders.objects += 1);
        Self { kind, handler: Mutex::new((handler, false)) }
    }

    pub fn get(&self) -> Shared<Errhandler> {
        self.handler.lock().0.clone()
    }

    /// A new reference for the user, who must free it.
    pub fn get_handle(&self) -> ErrhandlerId {
        let (handler, _) = &*self.handler.lock();
        handler.count(|holders| holders.users += 1);
        handler.id
    }

    pub fn set(&self, handler: Shared<Errhandler>) -> Result<()> {
        handler.check_kind(self.kind)?;
        handler.count(|holders| holders.objects += 1);
        let (old, _) = std::mem::replace(&mut *self.handler.lock(), (handler, true));
        old.count(|holders| holders.objects -= 1);
        Ok(())
    }

    pub(crate) fn was_set(&self) -> bool {
        self.handler.lock().1
    }
}

impl Drop for HandlerSlot {
    fn drop(&mut self) {
        self.handler.get_mut().0.count(|holders| holders.objects -= 1);
    }
}
