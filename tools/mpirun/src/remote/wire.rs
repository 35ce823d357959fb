//! One end of the link between an agent and its parent, which notices when the other falls silent.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::event::PollFlags;
use rustix::io::{Errno, ioctl_fionbio};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tessera_runtime::protocol::{Decoder, Message, encode};

use super::call::Invitation;
use super::summary::Summary;
use super::tree::{Place, Tree};
use crate::messages::{Event, Order};
use crate::outbox::Outbox;
use crate::poller::{Poller, Source};

/// How often each end shows that it is alive.
const PULSE: Duration = Duration::from_secs(1);

/// From a parent to an agent. Adoptions and orders are *instructions*, which both count.
#[derive(Serialize, Deserialize)]
pub enum Down {
    /// Comes first.
    Welcome { place: Place, surroundings: Surroundings },
    /// Adds an agent somewhere below.
    Adopt { place: Place, access: Access },
    /// For this agent, or some below it, or both.
    Order { to: Vec<Place>, order: Order },
    /// Whether to leave output in the pipes, because the way up is full.
    Congested(bool),
    /// Whether the head is stopped, and so sends no pulses.
    Stopped(bool),
    /// The job is over: kill what is left, and exit.
    Dismissal,
}

/// What an agent takes over from the launcher, so that ranks find the same on every host.
#[derive(Clone, Serialize, Deserialize)]
pub struct Surroundings {
    pub directory: OsString,
    pub environment: Vec<(OsString, OsString)>,
    /// The path of this program on the other hosts.
    pub mpirun: OsString,
    pub patience: u32,
    pub tree: Tree,
}

/// How a parent gets at a new agent.
#[derive(Clone, Serialize, Deserialize)]
pub enum Access {
    /// A command that takes a line for the shell on that host.
    Shell(Vec<String>),
    /// The host is its own.
    Fork,
    /// The agent runs already.
    Call(Invitation),
}

/// From an agent to its parent.
#[derive(Serialize, Deserialize)]
pub enum Up {
    Report(Report),
    /// After this many instructions no process is left, here or below.
    Idle {
        instructions: u64,
    },
    /// This many agents, itself and those adopted below, are running or have been reported lost.
    Settled {
        agents: u64,
    },
}

/// What the head is to learn.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Event(Event),
    Summary(Summary),
    /// An agent could not be reached, or no longer can be.
    Lost {
        place: Place,
        cause: String,
    },
}

pub struct Wire {
    input: OwnedFd,
    output: OwnedFd,
    decoder: Decoder,
    outbox: Outbox,
    pulse_at: Instant,
    /// Pulses sent since the other end was last heard. Time in which this process is stopped does
    /// not count.
    silence: u32,
}

impl Wire {
    pub fn new(input: OwnedFd, output: OwnedFd) -> io::Result<Self> {
        ioctl_fionbio(&input, true)?;
        ioctl_fionbio(&output, true)?;
        let (decoder, outbox) = Default::default();
        Ok(Self { input, output, decoder, outbox, pulse_at: Instant::now(), silence: 0 })
    }

    pub fn send(&mut self, message: &impl Serialize) {
        // Some remote shells hold output back until a line ends.
        self.send_bytes(&[encode(message), vec![b'\n']].concat());
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.outbox.send(&self.output, bytes);
    }

    pub fn backlog(&self) -> usize {
        self.outbox.len()
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>, source: Source) {
        poller.watch(&self.input, PollFlags::IN, source);
        if !self.outbox.is_empty() {
            poller.watch(&self.output, PollFlags::OUT, source);
        }
        poller.wake_at(Some(self.pulse_at));
    }

    /// Writes what is waiting, and reads what has come. Fails at the end of the input.
    pub fn exchange<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        self.outbox.flush(&self.output);
        let mut buffer = [0; 64 << 10];
        match rustix::io::read(&self.input, &mut buffer) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(Vec::new()),
            Ok(0) | Err(_) => bail!("the connection was closed"),
            Ok(length) => self.decoder.feed(&buffer[..length]),
        }
        self.silence = 0;
        let mut messages = Vec::new();
        while let Some(message) = self.decoder.take()? {
            // A plain line is a pulse, or something that a shell prints when it starts.
            if let Message::Tessera(message) = message {
                messages.push(message);
            }
        }
        Ok(messages)
    }

    /// Sends a pulse if one is due. Returns the seconds for which the other end has been silent.
    pub fn pulse(&mut self, now: Instant) -> u32 {
        if now >= self.pulse_at {
            self.pulse_at = now + PULSE;
            self.silence += 1;
            self.outbox.send(&self.output, b"\n");
        }
        self.silence.saturating_sub(1)
    }
}
