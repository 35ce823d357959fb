//! How two processes come to share one connection.
//!
//! ```text
//! caller: the callee's password, its own identity, a role ->
//!                                                 <- the callee's countersign, WELCOME or BUSY
//! ```
//!
//! A connection that does anything else is dropped, so a wrong address or a stranger does no harm.
//! The callee is busy if it has a main connection already, or if both are calling and it is the
//! lower of the two. A parallel connection is always welcome.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType};
use tessera_sdk::ProcessId;

use crate::address::{Address, Secret};
use crate::liveness;

tessera_sdk::parameter! {
    /// The seconds after which an address that does not answer is given up.
    static CONNECT_TIMEOUT: Integer = 20, level 4, range 1..=86400;
}

/// How long an address has before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(500);

const WELCOME: u8 = 1;
const BUSY: u8 = 2;
const GREETING_LEN: usize = size_of::<Secret>() + size_of::<u64>() + size_of::<u32>() + 1;
const ANSWER_LEN: usize = size_of::<Secret>() + 1;

/// What a connection is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Every frame that has a place in the order, in both directions.
    Main,
    /// Pieces of the caller's long messages.
    Parallel,
}

/// The calls that are being made to one process, one for each of its addresses.
pub struct Dial {
    greeting: Vec<u8>,
    countersign: Secret,
    untried: std::vec::IntoIter<SocketAddr>,
    calls: Vec<Call>,
    failures: Vec<String>,
    /// The other process was busy, so its own call is on the way.
    is_called_back: bool,
}

struct Call {
    place: SocketAddr,
    started: Instant,
    has_greeted: bool,
    answer: Partial<ANSWER_LEN>,
}

/// A socket, and the part of a fixed-size message that has come on it.
pub struct Partial<const LEN: usize> {
    pub socket: TcpStream,
    bytes: [u8; LEN],
    filled: usize,
}

/// A connection that has yet to show the password.
pub type Caller = Partial<GREETING_LEN>;

impl Dial {
    pub fn new(own: ProcessId, role: Role, address: &Address, places: Vec<SocketAddr>) -> Self {
        let (job, rank) = (own.job.to_le_bytes(), own.rank.to_le_bytes());
        Self {
            greeting: [&address.password[..], &job, &rank, &[role as u8]].concat(),
            countersign: address.countersign,
            untried: places.into_iter(),
            calls: Vec::new(),
            failures: Vec::new(),
            is_called_back: false,
        }
    }

    /// Whether the other process may be about to accept one of the calls.
    pub fn has_greeted(&self) -> bool {
        self.calls.iter().any(|call| call.has_greeted)
    }

    /// Whether it has to be advanced even if no socket becomes ready.
    pub fn needs_clock(&self) -> bool {
        !self.is_called_back
            && (self.untried.len() > 0 || self.calls.iter().any(|call| !call.has_greeted))
    }

    /// Returns the connection once there is one, or what became of each address if all have failed.
    /// `watch` is given each new socket.
    pub fn advance(
        &mut self,
        watch: impl Fn(&TcpStream) -> io::Result<()>,
    ) -> Result<Option<TcpStream>, String> {
        for mut call in std::mem::take(&mut self.calls) {
            match call.advance(&self.greeting, &self.countersign) {
                Ok(None) => self.calls.push(call),
                Ok(Some(WELCOME)) => return Ok(Some(call.answer.socket)),
                Ok(Some(_)) => self.is_called_back = true,
                Err(cause) => self.failures.push(format!("{}: {cause}", call.place)),
            }
        }
        while !self.is_called_back
            && self.calls.iter().all(|call| call.started.elapsed() >= HEAD_START)
        {
            let Some(place) = self.untried.next() else { break };
            match Call::start(place).and_then(|call| watch(&call.answer.socket).map(|()| call)) {
                Ok(call) => self.calls.push(call),
                Err(cause) => self.failures.push(format!("{place}: {cause}")),
            }
        }
        if self.calls.is_empty() && !self.is_called_back {
            Err(self.failures.join("; "))
        } else {
            Ok(None)
        }
    }
}

impl Call {
    fn start(place: SocketAddr) -> io::Result<Self> {
        let family = if place.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?.into();
        liveness::probe_when_idle(&socket)?;
        match rustix::net::connect(&socket, &place) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(cause) => return Err(cause.into()),
        }
        Ok(Self {
            place,
            started: Instant::now(),
            has_greeted: false,
            answer: Partial::new(socket),
        })
    }

    /// Returns the verdict once it has come. That has no time limit, as the callee may be
    /// computing.
    fn advance(&mut self, greeting: &[u8], countersign: &Secret) -> io::Result<Option<u8>> {
        if !self.has_greeted {
            // An empty socket takes so few bytes whole.
            match rustix::net::send(&self.answer.socket, greeting, SendFlags::NOSIGNAL) {
                Ok(_) => self.has_greeted = true,
                Err(Errno::AGAIN)
                    if self.started.elapsed().as_secs() < CONNECT_TIMEOUT.get() as u64 =>
                {
                    return Ok(None);
                }
                Err(Errno::AGAIN) => return Err(io::ErrorKind::TimedOut.into()),
                Err(cause) => return Err(cause.into()),
            }
        }
        match self.answer.read_after(countersign) {
            Ok(verdict) => Ok(verdict.map(|verdict| verdict[0])),
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => Err(cause),
            Err(_) => Err(io::Error::other("something else listens there, or the rank has exited")),
        }
    }
}

impl<const LEN: usize> Partial<LEN> {
    pub fn new(socket: TcpStream) -> Self {
        Self { socket, bytes: [0; LEN], filled: 0 }
    }

    /// What follows `secret`, once the whole message has come. Fails if it begins otherwise.
    fn read_after(&mut self, secret: &Secret) -> io::Result<Option<&[u8]>> {
        match self.socket.read(&mut self.bytes[self.filled..]) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => self.filled += length,
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            Err(cause) => return Err(cause),
        }
        if self.filled < LEN {
            return Ok(None);
        }
        // It takes the same time wherever the two differ.
        let difference =
            secret.iter().zip(self.bytes).fold(0, |difference, (a, b)| difference | (a ^ b));
        if difference == 0 {
            Ok(Some(&self.bytes[secret.len()..]))
        } else {
            Err(io::ErrorKind::InvalidData.into())
        }
    }
}

impl Caller {
    /// Who calls and what for, once it has shown the password.
    pub fn identify(&mut self, own: &Address) -> io::Result<Option<(ProcessId, Role)>> {
        let identity = |bytes: &[u8]| {
            let (&role, bytes) = bytes.split_last()?;
            let (job, rank) = (*bytes.first_chunk()?, *bytes.last_chunk()?);
            let caller = ProcessId { job: u64::from_le_bytes(job), rank: u32::from_le_bytes(rank) };
            Some((caller, if role == Role::Main as u8 { Role::Main } else { Role::Parallel }))
        };
        Ok(self.read_after(&own.password)?.and_then(identity))
    }

    /// Returns the connection, if it is welcome and still there.
    pub fn answer(self, own: &Address, is_welcome: bool) -> Option<TcpStream> {
        let answer = [&own.countersign[..], &[if is_welcome { WELCOME } else { BUSY }]].concat();
        let is_sent = rustix::net::send(&self.socket, &answer, SendFlags::NOSIGNAL).is_ok();
        (is_sent && is_welcome).then_some(self.socket)
    }
}
