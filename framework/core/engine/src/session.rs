//! MPI sessions: independent users of the one instance.

use tessera_arguments::{Kind, SessionId};
use tessera_sdk::Result;

use crate::{Errhandler, HandlerSlot, Object, Reporter, SendBuffer, Shared, Table};

pub struct Session {
    id: SessionId,
    pub thread_level: i32,
    /// The value of `mpi_memory_alloc_kinds` that it was granted.
    pub memory_kinds: String,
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
    pub fn create(
        thread_level: i32,
        memory_kinds: String,
        errhandler: Shared<Errhandler>,
    ) -> Result<SessionId> {
        let (errhandler, send_buffer) =
            (HandlerSlot::new(Kind::Session, errhandler), SendBuffer::default());
        Self::table().insert_with(|id| {
            Shared::new(Self { id, thread_level, memory_kinds, errhandler, send_buffer })
        })
    }
}

impl Reporter for Session {
    fn errhandler(&self) -> Shared<Errhandler> {
        self.errhandler.get()
    }

    fn handle(&self) -> u32 {
        self.id.0
    }

    fn describe(&self) -> String {
        "a session".to_owned()
    }
}
