//! Reads and writes files with POSIX calls, on any file system that all ranks have mounted.
//!
//! A transfer makes one system call for each piece, unless it is collective and its pieces are
//! small and interleaved: then it is [aggregated](aggregation). The component knows nothing of
//! views or data representations.
//!
//! Every call to the file system is made with the worker unlocked. So other threads may use the same
//! file meanwhile.

mod aggregation;
mod cache;
mod cursor;
mod descriptor;
mod direct;
mod errors;
mod file;
mod file_system;
mod hints;
mod lock;
mod mapped;
mod memory;
mod name;
mod shared_pointer;
mod sieve;
mod staging;
mod turns;

use std::rc::Rc;

use tessera_sdk::io::{self, FileHandle, Hint, Mode};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result, SpareSegments, Task};

use file::PosixFile;
use name::path;

tessera_sdk::export_component! {
    /// Files on any mounted file system, with aggregation of collective calls.
    framework: io, name: "posix", priority: 10, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

fn open(host: &'static HostHandle) -> Result<io::ComponentHandle> {
    Ok(io::ComponentHandle::new(Posix { host, spares: Rc::default() }))
}

struct Posix {
    host: &'static HostHandle,
    spares: Rc<SpareSegments>,
}

impl io::Component for Posix {
    fn accepts(&self, _name: &[u8], _hints: &[Hint]) -> bool {
        true
    }

    fn open<'a>(
        self: &Rc<Self>,
        communicator: &'a CommunicatorHandle,
        name: &'a [u8],
        mode: Mode,
        hints: &'a [Hint],
    ) -> Task<'a, FileHandle> {
        let opening =
            PosixFile::open(self.host, self.spares.clone(), communicator, path(name), mode, hints);
        Task::new(async { opening.await.map(FileHandle::new) })
    }

    fn delete(&self, name: &[u8]) -> Result<()> {
        self.host.unlocked(|| descriptor::delete(path(name)))
    }
}
