//! Cuts a rank's output into whole lines.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::Errno;

use crate::messages::{Event, ProcessId, Stream};
use crate::poller::{Poller, Source, expire};

/// What a pipe holds, unless its writer has enlarged it.
const READ_SIZE: usize = 64 << 10;
/// Enough reads to empty the largest pipe, yet an end to one that is being refilled.
const READS_TO_DRAIN: usize = 18;
/// A longer line is passed on in pieces.
const MAX_LINE: usize = 1 << 20;
/// How long an unfinished line must stand still to count as a prompt or a progress bar.
const PROMPT_DELAY: Duration = Duration::from_millis(250);
/// A write this long is a full buffer that happens to end within a line, and not a prompt.
const FULL_BUFFER: usize = 4096;

pub struct Output {
    from: ProcessId,
    stream: Stream,
    pipe: Option<OwnedFd>,
    unsent: Vec<u8>,
    may_prompt: bool,
    prompt_at: Option<Instant>,
}

impl Output {
    pub fn new(from: ProcessId, stream: Stream, pipe: OwnedFd, may_prompt: bool) -> Self {
        Self { from, stream, pipe: Some(pipe), unsent: Vec::new(), may_prompt, prompt_at: None }
    }

    pub fn is_closed(&self) -> bool {
        self.pipe.is_none()
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        if let Some(pipe) = &self.pipe {
            poller.watch(pipe, PollFlags::IN, Source::Output(self.from, self.stream));
            poller.wake_at(self.prompt_at);
        }
    }

    /// Reads once, and says whether there may be more.
    pub fn read(&mut self, events: &mut Vec<Event>) -> bool {
        let Some(pipe) = &self.pipe else { return false };
        let mut bytes = Vec::with_capacity(READ_SIZE);
        match rustix::io::read(pipe, spare_capacity(&mut bytes)) {
            Ok(1..) => self.take_in(&bytes, events),
            Err(Errno::AGAIN) => {}
            Ok(0) | Err(_) => {
                self.pipe = None;
                self.send(events);
            }
        }
        !bytes.is_empty()
    }

    pub fn drain(&mut self, events: &mut Vec<Event>) {
        (0..READS_TO_DRAIN).all(|_| self.read(events));
    }

    pub fn close(&mut self, events: &mut Vec<Event>) {
        self.drain(events);
        self.pipe = None;
        self.send(events);
    }

    pub fn check_deadline(&mut self, now: Instant, events: &mut Vec<Event>) {
        // The rest of the line may be waiting in a pipe that was not watched.
        if expire(&mut self.prompt_at, now) && !self.read(events) {
            self.send(events);
        }
    }

    fn take_in(&mut self, bytes: &[u8], events: &mut Vec<Event>) {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        self.unsent.extend_from_slice(&bytes[..whole]);
        if whole > 0 || self.unsent.len() >= MAX_LINE {
            self.send(events);
        }
        self.unsent.extend_from_slice(&bytes[whole..]);
        let is_prompt = self.may_prompt && !self.unsent.is_empty() && bytes.len() < FULL_BUFFER;
        // A bar that is redrawn all the time is still shown now and then.
        let earlier = self.prompt_at.filter(|_| whole == 0);
        self.prompt_at = is_prompt.then(|| earlier.unwrap_or(Instant::now() + PROMPT_DELAY));
    }

    fn send(&mut self, events: &mut Vec<Event>) {
        let bytes = std::mem::take(&mut self.unsent);
        if !bytes.is_empty() {
            events.push(Event::Output { from: self.from, stream: self.stream, bytes });
        }
    }
}
