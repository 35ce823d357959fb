//! One wait for everything that the launcher watches.

use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::messages::{ProcessId, Stream};
use crate::remote::Place;

/// Something that has become ready.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Signals,
    Console,
    Stdin,
    Connection(ProcessId),
    Output(ProcessId, Stream),
    Input,
    Parent,
    Child(Place),
    /// The `srun`s that have started agents.
    Steps,
}

/// Built anew for each wait, so that whoever cannot keep up simply leaves a descriptor out.
#[derive(Default)]
pub struct Poller<'a> {
    descriptors: Vec<PollFd<'a>>,
    sources: Vec<Source>,
    deadline: Option<Instant>,
}

impl<'a> Poller<'a> {
    pub fn watch(&mut self, descriptor: &'a impl AsFd, events: PollFlags, source: Source) {
        self.descriptors.push(PollFd::new(descriptor, events));
        self.sources.push(source);
    }

    pub fn wake_at(&mut self, time: Option<Instant>) {
        self.deadline = self.deadline.into_iter().chain(time).min();
    }

    pub fn wait(mut self) -> io::Result<Vec<Source>> {
        let remaining = self.deadline.map(|time| time.saturating_duration_since(Instant::now()));
        let timeout = remaining.and_then(|remaining| Timespec::try_from(remaining).ok());
        match poll(&mut self.descriptors, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = |(source, descriptor): (Source, PollFd<'_>)| {
            (!descriptor.revents().is_empty()).then_some(source)
        };
        Ok(self.sources.into_iter().zip(self.descriptors).filter_map(ready).collect())
    }
}

/// Clears `deadline` if it has passed, and says whether it had.
pub fn expire(deadline: &mut Option<Instant>, now: Instant) -> bool {
    deadline.take_if(|deadline| *deadline <= now).is_some()
}
