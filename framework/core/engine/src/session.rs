//! MPI sessions: independent users of the one instance.

use std::cell::Cell;
use std::rc::Rc;

use tessera_arguments::{Id, Kind, SessionId};
use tessera_sdk::Result;

use crate::{Errhandler, HandlerSlot, Object, Reporter, SendBuffer, Table};

pub struct Session {
    id: Cell<SessionId>,
    pub thread_level: i32,
    pub errhandler: HandlerSlot,
    pub send_buffer: SendBuffer,
}

impl Object for Session {
    type Id = SessionId;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Session> = Table::new();
        &TABLE
    }
}

impl Session {
    pub fn new(thread_level: i32, errhandler: Rc<Errhandler>) -> Rc<Self> {
        Rc::new(Self {
            id: Cell::new(SessionId::NULL),
            thread_level,
            errhandler: HandlerSlot::new(Kind::Session, errhandler),
            send_buffer: SendBuffer::default(),
        })
    }

    pub fn register(self: &Rc<Self>) -> Result<SessionId> {
        self.id.set(Self::table().insert(self.clone())?);
        Ok(self.id.get())
    }
}

impl Reporter for Session {
    fn errhandler(&self) -> Rc<Errhandler> {
        self.errhandler.get()
    }

    fn handle(&self) -> u32 {
        self.id.get().0
    }

    fn describe(&self) -> String {
        "a session".to_owned()
    }
}
