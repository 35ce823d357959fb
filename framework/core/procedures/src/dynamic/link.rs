//! A socket between two leaders. Waiting on it keeps MPI's progress going.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::rc::Rc;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use tessera_engine::Worker;
use tessera_sdk::{Error, ErrorClass, Progress, ProgressHandle, Result, fail};

/// Begins each message, to tell a leader from whatever else may be at the other end.
const MAGIC: [u8; 4] = *b"TSR1";
/// Far more than the addresses of a million processes.
const MAX_MESSAGE: usize = 1 << 30;

/// A socket whose readiness ends this process's sleeps.
pub struct Watched {
    worker: &'static Worker,
    source: Rc<Source>,
    handle: ProgressHandle,
}

struct Source {
    socket: OwnedFd,
    /// Nothing ends a sleep when a full socket has room again.
    is_full: Cell<bool>,
}

impl Progress for Source {
    fn poll(&self) -> bool {
        false
    }

    fn arm(&self) -> bool {
        !self.is_full.get()
    }

    fn descriptor(&self) -> Option<i32> {
        Some(self.socket.as_raw_fd())
    }
}

impl Watched {
    pub fn new(worker: &'static Worker, socket: impl Into<OwnedFd>) -> Self {
        let source = Rc::new(Source { socket: socket.into(), is_full: Cell::new(false) });
        let handle = ProgressHandle::from_rc(source.clone());
        worker.add_source(handle.clone());
        Self { worker, source, handle }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.worker.remove_source(&self.handle);
    }
}

pub struct Link(Watched);

impl Link {
    pub fn new(worker: &'static Worker, socket: impl Into<OwnedFd>) -> Self {
        Self(Watched::new(worker, socket))
    }

    /// Sends one message and receives one. It reads no further, as the socket may be the user's.
    pub fn swap(&self, message: &[u8]) -> Result<Vec<u8>> {
        let host = self.0.worker.host()?;
        let lost = |cause| {
            let class =
                if host.tolerates_failures() { ErrorClass::PROC_FAILED } else { ErrorClass::OTHER };
            host.yield_to_first_cause();
            Error::new(
                class,
                format_args!("lost the connection to the other group's leader: {cause}"),
            )
        };
        let mut header = [[0; 4]; 2];
        let ours = [MAGIC, (message.len() as u32).to_le_bytes()];
        self.transfer(ours.as_flattened(), header.as_flattened_mut(), || Ok(())).map_err(lost)?;
        let length = u32::from_le_bytes(header[1]) as usize;
        if header[0] != MAGIC || length > MAX_MESSAGE {
            fail!(OTHER, "the other end of the connection is not a Tessera MPI process");
        }
        let mut theirs = vec![0; length];
        self.transfer(message, &mut theirs, || Ok(())).map_err(lost)?;
        Ok(theirs)
    }

    /// Sends all of `outgoing` while it fills `incoming`, unless `check` fails first.
    pub fn transfer(
        &self,
        mut outgoing: &[u8],
        incoming: &mut [u8],
        mut check: impl FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        let Source { socket, is_full } = &*self.0.source;
        let mut filled = 0;
        let mut step = || {
            if !outgoing.is_empty() {
                let sent = unless_blocked(send(
                    socket,
                    outgoing,
                    SendFlags::DONTWAIT | SendFlags::NOSIGNAL,
                ))?;
                outgoing = &outgoing[sent.unwrap_or(0)..];
                is_full.set(!outgoing.is_empty());
            }
            if filled < incoming.len() {
                match unless_blocked(recv(socket, &mut incoming[filled..], RecvFlags::DONTWAIT))? {
                    Some((0, _)) => return Err(io::ErrorKind::UnexpectedEof.into()),
                    Some((length, _)) => filled += length,
                    None => check()?,
                }
            }
            Ok((outgoing.is_empty() && filled == incoming.len()).then_some(()))
        };
        self.0.worker.wait_for(|| step().transpose())
    }
}

fn unless_blocked<T>(result: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(Errno::AGAIN | Errno::INTR) => Ok(None),
        result => Ok(Some(result?)),
    }
}
