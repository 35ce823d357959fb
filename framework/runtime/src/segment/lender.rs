//! Passes segments over a socket, to peers that may not look into our `/proc` entry.
//!
//! That is rare, and a thread slows down the C library and `membarrier`, so the thread that
//! answers starts only once there is a sign that it is needed: this process is hidden, or was
//! itself refused, or finds a request waiting.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{DumpableBehavior, dumpable_behavior};

use crate::{Error, Result, local, random_id};

/// How long a borrower that has connected may take to name a segment.
const PATIENCE: Duration = Duration::from_secs(10);

static LENDER: OnceLock<Lender> = OnceLock::new();

pub struct Lender {
    key: u64,
    listener: UnixListener,
    files_by_inode: Mutex<BTreeMap<u64, OwnedFd>>,
    thread: Once,
}

/// Keeps a segment's file open and on offer.
pub struct Loan {
    lender: &'static Lender,
    inode: u64,
}

/// Answers peers that are waiting for a segment of ours. A long wait calls this now and then.
pub fn serve_segments() {
    let Some(lender) = LENDER.get() else { return };
    let mut requests = [PollFd::new(&lender.listener, PollFlags::IN)];
    if poll(&mut requests, Some(&Timespec::default())) == Ok(1) {
        lender.start();
    }
}

/// Returns when `socket` is readable, or else once a thread is answering peers.
pub fn serve_until_readable(socket: BorrowedFd<'_>) {
    let Some(lender) = LENDER.get().filter(|lender| !lender.thread.is_completed()) else { return };
    let mut both =
        [socket, lender.listener.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    if retry_on_intr(|| poll(&mut both, None)).is_ok() && !both[1].revents().is_empty() {
        lender.start();
    }
}

/// Asks a segment's owner for its file. `None` if either is gone.
pub fn borrow(lender: u64, inode: u64) -> Result<Option<OwnedFd>> {
    // Refusals tend to be mutual, and two ranks may be asking each other.
    if let Some(own) = LENDER.get() {
        own.start();
    }
    let request = || {
        let mut stream = local::connect(&socket_name(lender))?;
        stream.write_all(&inode.to_le_bytes())?;
        receive_file(&stream)
    };
    match request() {
        Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => Ok(None),
        result => result.map_err(|cause| Error::system("fetch a peer's shared memory", cause)),
    }
}

impl Lender {
    pub fn get() -> Result<&'static Self> {
        if let Some(lender) = LENDER.get() {
            return Ok(lender);
        }
        let key = random_id();
        let listener = local::listen(&socket_name(key))
            .map_err(|cause| Error::system("offer shared memory to other ranks", cause))?;
        let files_by_inode = Mutex::default();
        let lender =
            LENDER.get_or_init(|| Self { key, listener, files_by_inode, thread: Once::new() });
        if dumpable_behavior() != Ok(DumpableBehavior::Dumpable) {
            lender.start();
        }
        Ok(lender)
    }

    pub fn key(&self) -> u64 {
        self.key
    }

    pub fn offer(&'static self, inode: u64, file: OwnedFd) -> Loan {
        self.files().insert(inode, file);
        Loan { lender: self, inode }
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<u64, OwnedFd>> {
        self.files_by_inode.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&'static self) {
        self.thread.call_once(|| {
            let thread = std::thread::Builder::new().name("tessera-lender".into());
            if thread.spawn(|| self.serve()).is_err() {
                self.refuse_all();
            }
        });
    }

    fn serve(&self) {
        while let Ok(waiting) = local::accept(&self.listener) {
            if let Some(stream) = waiting {
                // A failure closes the connection, and the borrower reports that.
                let _ = self.answer(stream);
            } else {
                let _ = poll(&mut [PollFd::new(&self.listener, PollFlags::IN)], None);
            }
        }
        self.refuse_all();
    }

    /// Makes borrowers fail rather than wait for an answer that cannot come.
    fn refuse_all(&self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }

    fn answer(&self, mut stream: UnixStream) -> io::Result<()> {
        let mut inode = [0; 8];
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.read_exact(&mut inode)?;
        match self.files().get(&u64::from_le_bytes(inode)) {
            Some(file) => send_file(&stream, file.as_fd()),
            None => Ok(()),
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.lender.files().remove(&self.inode);
    }
}

fn socket_name(lender: u64) -> String {
    format!("segments/{lender:x}")
}

fn send_file(stream: &UnixStream, file: BorrowedFd<'_>) -> io::Result<()> {
    let files = [file];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(stream, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

fn receive_file(stream: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        let flags = RecvFlags::CMSG_CLOEXEC;
        rustix::net::recvmsg(stream, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)
    })?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    // The kernel drops a descriptor that the receiver has no room for.
    if received.bytes > 0 && file.is_none() { Err(Errno::MFILE.into()) } else { Ok(file) }
}
