//! Forwards standard input to a rank that cannot simply inherit it.

use std::io::{IsTerminal, Stdin};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::Errno;

use crate::messages::{HostId, Order};
use crate::poller::{Poller, Source};

const PIECE: usize = 64 << 10;
/// A shell brings a running job to the foreground without a signal, so the launcher must look.
const BACKGROUND_CHECK: Duration = Duration::from_millis(500);

pub struct Forwarder {
    stdin: Stdin,
    host: HostId,
    /// Only one piece is under way at a time.
    may_read: bool,
}

impl Forwarder {
    /// A rank of another agent needs one, and so does a terminal, which only the launcher's
    /// process group may read.
    pub fn if_needed(host: HostId, is_own_child: bool) -> Option<Self> {
        let stdin = std::io::stdin();
        (!is_own_child || stdin.is_terminal()).then_some(Self { stdin, host, may_read: true })
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        if self.is_in_background() {
            poller.wake_at(Some(Instant::now() + BACKGROUND_CHECK));
        } else if self.may_read {
            poller.watch(&self.stdin, PollFlags::IN, Source::Stdin);
        }
    }

    pub fn read(&mut self) -> Option<(HostId, Order)> {
        if self.is_in_background() {
            return None;
        }
        let mut bytes = Vec::with_capacity(PIECE);
        if let Err(Errno::AGAIN | Errno::INTR) =
            rustix::io::read(&self.stdin, spare_capacity(&mut bytes))
        {
            return None;
        }
        self.may_read = false;
        Some((self.host, Order::Input(bytes)))
    }

    pub fn resume(&mut self) {
        self.may_read = true;
    }

    /// Reading its terminal would then stop the launcher.
    fn is_in_background(&self) -> bool {
        rustix::termios::tcgetpgrp(&self.stdin)
            .is_ok_and(|group| group != rustix::process::getpgrp())
    }
}
