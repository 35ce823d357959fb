//! What Tessera's library and Tessera's `mpirun` say to each other beyond PMI-1.
//!
//! The facts that PMI-1 asks for one by one arrive in the environment as a [`Greeting`], and a
//! fence brings the others' cards, so joining a job costs one round trip. These messages share
//! the PMI connection: each is the line `cmd=tessera length=N` and N bytes of `postcard`.

use std::ffi::OsString;
use std::fmt;
use std::io::Write;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::pmi::Line;
use crate::stack::Stack;
use crate::wait::{Traffic, Wait};
use crate::{Error, Layout, Result};

/// The longest line that either end accepts.
pub const MAX_LINE: usize = 64 << 10;
/// The longest binary message that either end accepts.
pub const MAX_PAYLOAD: usize = 64 << 20;

/// Has `mpirun` start no job, but serve the process at the other end of its standard input.
pub const SERVE_SPAWNS: &str = "--serve-spawns";

/// From a rank to `mpirun`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Whether MPI is now initialised. No reply.
    Active(bool),
    /// Gives this rank's card. No fence waits for a rank that has said it will not fence. No reply.
    Publish { card: Vec<u8>, will_fence: bool },
    /// Waits until every rank has published.
    Fence,
    /// Waits until every rank that has fenced so far asks the same.
    Part,
    /// Fetches a card that no fence has brought. Waits until that rank has published or exited.
    Card { rank: u32 },
    /// Ends the job. No reply.
    Abort { status: i32, message: String, stack: Stack },
    /// Says where a signal is about to kill this rank. No reply.
    Crashed(Stack),
    /// Keeps the job's exit status from being 0. No reply.
    FailAtExit,
    /// Starts a job whose ranks are told `parent_port`, which has no spaces.
    Spawn { programs: Vec<SpawnedProgram>, parent_port: String },
    /// Asks whether a spawned job has any rank left.
    IsRunning { job: u32 },
    /// Uses the launcher's list of published names, which spans its hosts.
    Name(NameRequest),
    /// No reply.
    Status(Status),
    /// Asks whether the launcher has started the job with this id, and seen its last rank exit.
    HasEnded { id: u64 },
    /// Adds to this rank's card. Supplements are numbered from 1. No reply.
    PublishSupplement { number: u32, bytes: Vec<u8> },
    /// As [`Card`](Self::Card), for a supplement.
    Supplement { rank: u32, number: u32 },
}

/// Each is answered with the port that the name stood for before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NameRequest {
    /// Does nothing if the name is taken.
    Publish {
        service: String,
        port: String,
    },
    LookUp {
        service: String,
    },
    /// Does nothing if the name stands for another port.
    Withdraw {
        service: String,
        port: String,
    },
}

/// What a rank is doing, as far as a report on a hang cares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    /// It has slept in one wait for a while.
    Asleep(Box<Wait>),
    /// It has slept for half a second more, and nothing at all has happened.
    StillAsleep,
    Awake,
    /// It has finalised MPI, after this much traffic.
    Finished(Traffic),
    /// It has tested or probed in vain for a while. It says so again as long as that goes on.
    Polling(Box<Wait>),
}

/// One command of a spawned job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpawnedProgram {
    pub ranks: u32,
    pub command: OsString,
    pub arguments: Vec<OsString>,
    pub directory: OsString,
    /// Folders to search first, separated by colons.
    pub path: Option<OsString>,
    /// As for `mpirun --host`.
    pub hosts: Option<String>,
    pub environment: Vec<(OsString, OsString)>,
}

/// From `mpirun` to a rank. A request that waits may be answered after later ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Fenced {
        /// By rank, those that are likely needed.
        cards: Vec<(u32, Vec<u8>)>,
        has_every_rank: bool,
    },
    Parted,
    Card {
        rank: u32,
        card: Option<Vec<u8>>,
    },
    /// The new job's number, or why it did not start.
    Spawned(std::result::Result<u32, String>),
    IsRunning(bool),
    Port(Option<String>),
    HasEnded(bool),
    Supplement {
        rank: u32,
        number: u32,
        bytes: Option<Vec<u8>>,
    },
    /// It comes unasked, in a job that tolerates failures. One may come twice.
    Departed(Vec<Departure>),
}

/// A rank of any of the launcher's jobs that is no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Departure {
    pub job: u64,
    pub rank: u32,
    /// If not, it had finalised MPI.
    pub has_died: bool,
}

/// What `mpirun` tells a rank through the environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    /// The inode of the rank's socket. A launcher started by a rank passes the greeting on to
    /// ranks of its own, which tell by this that it is not meant for them.
    pub socket: u64,
    pub job: u64,
    pub rank: u32,
    pub appnum: u32,
    pub universe_size: u32,
    pub cores_on_host: u32,
    pub layout: Layout,
    /// How many hosts the launcher has, for this job or for those that it may spawn.
    pub hosts: u32,
    /// Where the job that spawned this one waits for it.
    pub parent_port: Option<String>,
    /// Whether the job goes on when a rank dies.
    pub is_tolerant: bool,
}

impl Greeting {
    pub const VARIABLE: &str = "TESSERA_JOB";

    pub fn parse(text: &str) -> Option<Self> {
        let line = Line(text.into());
        Some(Self {
            socket: line.parse("socket").ok()?,
            job: line.parse("job").ok()?,
            rank: line.parse("rank").ok()?,
            appnum: line.parse("appnum").ok()?,
            universe_size: line.parse("universe").ok()?,
            cores_on_host: line.parse("cores").ok()?,
            layout: Layout::parse(line.get("layout")?, line.parse("size").ok()?)?,
            hosts: line.parse("hosts").ok()?,
            parent_port: line.get("parent").map(String::from),
            is_tolerant: line.get("tolerant").is_some(),
        })
    }
}

impl fmt::Display for Greeting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            socket,
            job,
            rank,
            appnum,
            universe_size,
            cores_on_host,
            layout,
            hosts,
            parent_port,
            is_tolerant,
        } = self;
        write!(
            out,
            "socket={socket} job={job} rank={rank} size={} appnum={appnum} \
             universe={universe_size} cores={cores_on_host} layout={layout} hosts={hosts}",
            layout.size()
        )?;
        if *is_tolerant {
            write!(out, " tolerant=1")?;
        }
        parent_port.iter().try_for_each(|port| write!(out, " parent={port}"))
    }
}

/// One message on a PMI connection.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Message<T> {
    Pmi(Line),
    Tessera(T),
}

/// The bytes that carry `message`.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let payload = postcard::to_allocvec(message).expect("every message has a known length");
    [format!("cmd=tessera length={}\n", payload.len()).into_bytes(), payload].concat()
}

/// The same with no allocation, if they fit in `room`.
pub(crate) fn encode_into<'a>(message: &impl Serialize, room: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = postcard::to_slice(message, room).ok()?.len();
    let (whole, mut rest) = (room.len(), &mut *room);
    writeln!(rest, "cmd=tessera length={length}").ok()?;
    let unused = rest.len() - postcard::to_slice(message, rest).ok()?.len();
    Some(&room[..whole - unused])
}

/// Cuts a stream of bytes into messages.
#[derive(Debug, Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    consumed: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.consumed));
        self.bytes.extend_from_slice(bytes);
    }

    /// Takes the next message, if all of it has arrived.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<Option<Message<T>>> {
        let pending = &self.bytes[self.consumed..];
        let Some(end) = pending.iter().take(MAX_LINE).position(|&byte| byte == b'\n') else {
            if pending.len() < MAX_LINE {
                return Ok(None);
            }
            return Err(Error::Protocol(format!("a line of more than {MAX_LINE} bytes")));
        };
        let line = Line(String::from_utf8_lossy(&pending[..end]).into_owned());
        if line.command() != "tessera" {
            self.consumed += end + 1;
            return Ok(Some(Message::Pmi(line)));
        }
        let length: usize = line.parse("length")?;
        if length > MAX_PAYLOAD {
            return Err(Error::Protocol(format!("a message of more than {MAX_PAYLOAD} bytes")));
        }
        let Some(payload) = pending[end + 1..].get(..length) else { return Ok(None) };
        let message = postcard::from_bytes(payload).map_err(|cause| {
            Error::Protocol(format!("{cause}; do mpirun and the library have the same version?"))
        })?;
        self.consumed += end + 1 + length;
        Ok(Some(Message::Tessera(message)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_decoded_however_the_stream_is_cut() {
        let publish = Request::Publish { card: b"a\nb".to_vec(), will_fence: true };
        let stream =
            [b"cmd=init\n".to_vec(), encode(&publish), b"cmd=finalize\n".to_vec()].concat();
        for piece in 1..stream.len() {
            let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
            for bytes in stream.chunks(piece) {
                decoder.feed(bytes);
                messages.extend(std::iter::from_fn(|| decoder.take::<Request>().unwrap()));
            }
            let line = |text: &str| Message::Pmi(Line(text.into()));
            let expected =
                [line("cmd=init"), Message::Tessera(publish.clone()), line("cmd=finalize")];
            assert_eq!(messages, expected);
        }
    }

    #[test]
    fn oversized_and_corrupt_messages_are_refused() {
        let endless = vec![b'x'; MAX_LINE];
        for bytes in [&endless[..], b"cmd=tessera length=99999999999\n", b"cmd=tessera length=1\nz"]
        {
            let mut decoder = Decoder::default();
            decoder.feed(bytes);
            assert!(decoder.take::<Request>().is_err());
        }
    }

    #[test]
    fn a_greeting_survives_the_environment() {
        let greeting = Greeting {
            socket: 7,
            job: u64::MAX,
            rank: 2,
            appnum: 1,
            universe_size: 9,
            cores_on_host: 4,
            layout: Layout::from_hosts([0, 0, 1]),
            hosts: 3,
            parent_port: Some("port".into()),
            is_tolerant: true,
        };
        assert_eq!(Greeting::parse(&greeting.to_string()), Some(greeting));
    }
}
