//! The launcher's standard output and error, written without ever blocking the event loop.
//!
//! Both may be shared with other processes, so they cannot be made nonblocking. Instead a pipe or
//! terminal is given no more than it promises to take when it polls as writable.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::io::Errno;

use crate::messages::Stream;

/// With this much unwritten, ranks are made to wait.
const BACKLOG: usize = 1 << 20;

pub struct Console {
    targets: [Target; 2],
    /// One queue for both streams keeps their lines whole and in order where they meet.
    queue: VecDeque<(Stream, Vec<u8>)>,
    /// How much of the first entry has been written.
    written: usize,
    queued: usize,
}

struct Target {
    descriptor: BorrowedFd<'static>,
    is_file: bool,
    is_broken: bool,
}

impl Console {
    pub fn new() -> Self {
        let targets = [rustix::stdio::stdout(), rustix::stdio::stderr()].map(|descriptor| {
            let is_file = rustix::fs::fstat(descriptor)
                .is_ok_and(|status| FileType::from_raw_mode(status.st_mode).is_file());
            Target { descriptor, is_file, is_broken: false }
        });
        Self { targets, queue: VecDeque::new(), written: 0, queued: 0 }
    }

    pub fn push(&mut self, stream: Stream, bytes: Vec<u8>) {
        self.queued += bytes.len();
        self.queue.push_back((stream, bytes));
    }

    pub fn is_behind(&self) -> bool {
        self.queued > BACKLOG
    }

    pub fn blocked_on(&self) -> Option<&BorrowedFd<'static>> {
        self.queue.front().map(|(stream, _)| &self.targets[*stream as usize].descriptor)
    }

    /// Writes what can be written now. A stream fails once, and is discarded from then on.
    pub fn write(&mut self) -> io::Result<()> {
        while let Some((stream, bytes)) = self.queue.front() {
            let target = &mut self.targets[*stream as usize];
            match target.write(&bytes[self.written..]) {
                Ok(length) => self.written += length,
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => {
                    target.is_broken = true;
                    return Err(error.into());
                }
            }
            if self.written == bytes.len() {
                self.queued -= std::mem::take(&mut self.written);
                self.queue.pop_front();
            }
        }
        Ok(())
    }

    /// Discards the output for each stream that takes no more.
    pub fn give_up(&mut self) {
        self.targets.iter_mut().for_each(|target| target.is_broken |= !target.is_writable());
    }
}

impl Target {
    fn write(&self, bytes: &[u8]) -> rustix::io::Result<usize> {
        if self.is_broken {
            Ok(bytes.len())
        } else if self.is_file {
            rustix::io::write(self.descriptor, bytes)
        } else if self.is_writable() {
            rustix::io::write(self.descriptor, &bytes[..bytes.len().min(rustix::pipe::PIPE_BUF)])
        } else {
            Err(Errno::AGAIN)
        }
    }

    fn is_writable(&self) -> bool {
        let mut descriptors = [PollFd::new(&self.descriptor, PollFlags::OUT)];
        poll(&mut descriptors, Some(&Timespec::default())) == Ok(1)
    }
}
