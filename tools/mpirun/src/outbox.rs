//! Writing to a nonblocking descriptor without ever waiting for it.

use std::collections::VecDeque;
use std::os::fd::AsFd;

use rustix::io::Errno;

/// The bytes that a descriptor has not taken yet.
#[derive(Default)]
pub struct Outbox(VecDeque<u8>);

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn send(&mut self, to: impl AsFd, bytes: &[u8]) {
        self.0.extend(bytes);
        self.flush(to);
    }

    /// Writes what fits. If the reader is gone the rest is dropped: its exit is noticed elsewhere.
    pub fn flush(&mut self, to: impl AsFd) {
        while !self.0.is_empty() {
            match rustix::io::write(&to, self.0.as_slices().0) {
                Ok(written) => drop(self.0.drain(..written)),
                Err(Errno::AGAIN | Errno::INTR) => return,
                Err(_) => self.0.clear(),
            }
        }
    }
}
