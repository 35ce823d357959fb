//! One connection to another process, from before it is made until that process has gone.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::rc::Rc;
use std::time::Instant;

use rustix::event::epoll::EventFlags;
use tessera_sdk::btl::Frame;
use tessera_sdk::tracing::info;
use tessera_sdk::{ProcessId, Span, SpanMut};

use crate::handshake::{Caller, Dial, Role};
use crate::liveness;
use crate::poller::Poller;
use crate::stream::{Found, Outbound, Stream};

tessera_sdk::metric! {
    /// Frames that this process has received over TCP.
    static MESSAGES_RECEIVED: Counter;
    /// Bytes of payload that this process has received over TCP.
    static BYTES_RECEIVED: Counter;
}

pub struct Connection {
    pub process: ProcessId,
    pub role: Role,
    /// Whether the poller has it listed as holding frames.
    pub is_listed: Cell<bool>,
    /// Those that run beside a main connection, each with the place that it goes to.
    pub parallels: OnceCell<Vec<(Rc<Connection>, SocketAddr)>>,
    /// Names its sockets to `epoll`.
    token: u64,
    watches_room: Cell<bool>,
    /// The latest burst with a small frame, and how many it had.
    burst: Cell<(u64, usize)>,
    state: RefCell<State>,
    /// When and how it broke, until the launcher says that its process has died.
    breakage: RefCell<Option<(Instant, String)>>,
    /// Its process has failed, so it closes once what has arrived is taken.
    is_ending: Cell<bool>,
}

enum State {
    Apart,
    Dialling(Box<Dial>),
    Open(Stream),
    /// It has exited. What is sent to it is packed here and dropped.
    Gone(Vec<u8>),
    /// A parallel connection that could not be made. The main one does its work.
    Useless,
}

impl Connection {
    pub fn new(process: ProcessId, role: Role, token: u64) -> Self {
        Self {
            process,
            role,
            is_listed: false.into(),
            parallels: OnceCell::new(),
            token,
            watches_room: false.into(),
            burst: Cell::default(),
            state: State::Apart.into(),
            breakage: RefCell::default(),
            is_ending: false.into(),
        }
    }

    #[inline]
    pub fn is_apart(&self) -> bool {
        matches!(*self.state.borrow(), State::Apart)
    }

    /// Whether something will become of it with no call by any rank.
    pub fn is_unsettled(&self) -> bool {
        matches!(*self.state.borrow(), State::Dialling(_)) || self.breakage.borrow().is_some()
    }

    /// Whether it has no socket, and no frame that waits to be taken.
    pub fn is_closed(&self) -> bool {
        !matches!(*self.state.borrow(), State::Dialling(_) | State::Open(_))
            && !self.is_listed.get()
    }

    pub fn is_quiet(&self) -> bool {
        self.with_stream(Stream::is_acknowledged).unwrap_or(true)
    }

    pub fn is_flushed(&self) -> bool {
        self.with_stream(|stream| stream.outbound.is_flushed()).unwrap_or(true)
    }

    pub fn other_end(&self) -> Option<IpAddr> {
        Some(self.with_stream(|stream| stream.socket.peer_addr())?.ok()?.ip().to_canonical())
    }

    /// Ends the job if the other host has stopped answering.
    pub fn check_link(&self, board: &Poller) {
        self.with_stream(|stream| liveness::check(&stream.socket)).map(|it| self.check(board, it));
        if let Some((since, message)) = &*self.breakage.borrow()
            && since.elapsed() >= liveness::wait_for_launcher()
        {
            board.host.abort(message);
        }
    }

    /// Hears that its process has failed.
    pub fn end(&self, board: &Poller) {
        self.is_ending.set(true);
        self.breakage.take();
        if self.with_stream(|_| ()).is_none() {
            self.close(board);
        }
    }

    /// For one that is ending: reads on, and closes it unless that brings a frame.
    pub fn has_last_frame(&self, board: &Poller) -> bool {
        while self.is_ending.get() {
            match self.fill(board) {
                Found::Frame => return true,
                Found::PartOfFrame => {}
                Found::Nothing | Found::End => {
                    self.close(board);
                    break;
                }
            }
        }
        false
    }

    fn close(&self, board: &Poller) {
        if let State::Open(stream) = self.state.replace(State::Gone(Vec::new())) {
            // A forked child may hold the socket open, and so keep it in the set.
            board.unwatch(&stream.socket);
        }
    }

    /// Takes up a call from this process, unless ours to it goes first.
    pub fn answer(&self, board: &Poller, caller: Caller) {
        let is_welcome = match &*self.state.borrow() {
            State::Apart => true,
            State::Dialling(dial) => !dial.has_greeted() || self.process < board.host.process(),
            State::Open(_) | State::Gone(_) | State::Useless => false,
        };
        if let Some(socket) = caller.answer(&board.address, is_welcome) {
            self.open(board, socket);
        }
    }

    pub fn dial(&self, board: &Poller, dial: Dial) {
        self.state.replace(State::Dialling(Box::new(dial)));
        self.advance_dial(board);
    }

    pub fn advance_dial(&self, board: &Poller) {
        let outcome = match &mut *self.state.borrow_mut() {
            State::Dialling(dial) => {
                let events = EventFlags::IN | EventFlags::OUT | EventFlags::ET;
                let outcome = dial.advance(|socket| board.watch(socket, self.token, events));
                if dial.needs_clock() {
                    board.set_clock();
                }
                outcome
            }
            _ => return,
        };
        match outcome {
            Ok(None) => {}
            Ok(Some(socket)) => self.open(board, socket),
            Err(failures) if self.role == Role::Parallel => {
                info!("no parallel connection to rank {}: {failures}", self.process.rank);
                self.state.replace(State::Useless);
            }
            Err(failures) => {
                board.host.yield_to_first_cause();
                let remedy = "that rank is out of reach: check the routes and the firewall, or choose an \
                     interface with btl_tcp_if_include";
                self.fail(board, "cannot connect", format_args!("{failures}; {remedy}"))
            }
        }
    }

    fn open(&self, board: &Poller, socket: TcpStream) {
        let stream =
            board.rewatch(&socket, self.token, EventFlags::IN).and_then(|()| Stream::new(socket));
        self.check(board, stream).map(|stream| self.state.replace(State::Open(stream)));
        if let Some(place) = self.other_end() {
            let how = if self.role == Role::Parallel { " in parallel" } else { "" };
            info!("connected{how} to rank {} at {place}", self.process.rank);
        }
    }

    /// Counts a small frame, and returns how many came before it in the same `burst`.
    #[inline]
    pub fn count_in_burst(&self, burst: u64) -> usize {
        let (latest, count) = self.burst.get();
        let earlier = if latest == burst { count } else { 0 };
        self.burst.set((burst, earlier + 1));
        earlier
    }

    /// Whether it takes a frame with `len` bytes of payload.
    #[inline]
    pub fn has_room(&self, len: usize) -> bool {
        match &*self.state.borrow() {
            State::Open(stream) => stream.outbound.has_room(len),
            other => matches!(other, State::Gone(_)),
        }
    }

    /// Room for the payload of a frame that it has room for.
    pub fn reserve(&self, len: usize) -> SpanMut<'_> {
        match &mut *self.state.borrow_mut() {
            State::Open(stream) => lend(stream.outbound.reserve(len)),
            State::Gone(sink) => {
                sink.resize(len, 0);
                lend(sink)
            }
            State::Apart | State::Dialling(_) | State::Useless => Span::EMPTY,
        }
    }

    /// Runs `write` if the connection is open, and watches for room while bytes are left over.
    #[inline]
    pub fn write(
        &self,
        board: &Poller,
        write: impl FnOnce(&mut Outbound, &TcpStream) -> io::Result<()>,
    ) {
        let result = self.try_write(board, write);
        self.check(board, result);
    }

    #[inline]
    fn try_write(
        &self,
        board: &Poller,
        write: impl FnOnce(&mut Outbound, &TcpStream) -> io::Result<()>,
    ) -> io::Result<()> {
        let State::Open(Stream { socket, outbound, .. }) = &mut *self.state.borrow_mut() else {
            return Ok(());
        };
        write(outbound, socket)?;
        let is_blocked = outbound.is_blocked();
        if self.watches_room.replace(is_blocked) != is_blocked {
            let mut events = EventFlags::IN;
            events.set(EventFlags::OUT, is_blocked);
            board.rewatch(socket, self.token, events)?;
            // The pml may have frames that it was refused.
            board.host.note_progress();
        }
        Ok(())
    }

    pub fn flush(&self, board: &Poller) {
        self.write(board, Outbound::flush);
    }

    /// Reads once, unless a frame is waiting.
    pub fn fill(&self, board: &Poller) -> Found {
        let result = match &mut *self.state.borrow_mut() {
            State::Open(Stream { socket, inbound, .. }) => inbound.fill(socket, &board.landings),
            _ => return Found::Nothing,
        };
        let found = self.check(board, result).unwrap_or(Found::End);
        if found == Found::End {
            self.close(board);
        }
        found
    }

    /// Takes a frame that has been read.
    pub fn take(&self, board: &Poller, frame: &mut Frame<'_>) -> bool {
        let as_frame = |(header, payload)| Frame { header, payload: lend(payload).read_only() };
        let result = match &mut *self.state.borrow_mut() {
            State::Open(stream) => stream.inbound.take(&board.landings).map(|it| it.map(as_frame)),
            _ => return false,
        };
        let Some(taken) = self.check(board, result).flatten() else { return false };
        MESSAGES_RECEIVED.increment();
        BYTES_RECEIVED.add(taken.payload.len() as u64);
        *frame = taken;
        true
    }

    #[inline]
    fn with_stream<T>(&self, look: impl FnOnce(&Stream) -> T) -> Option<T> {
        match &*self.state.borrow() {
            State::Open(stream) => Some(look(stream)),
            _ => None,
        }
    }

    #[inline]
    fn check<T>(&self, board: &Poller, result: io::Result<T>) -> Option<T> {
        result.map_err(|cause| self.fail(board, "lost its connection", cause)).ok()
    }

    /// Ends the job, unless that tolerates failures and the process may have died.
    #[cold]
    fn fail(&self, board: &Poller, what: &str, cause: impl Display) {
        let name =
            |process| board.host.host_name(process).unwrap_or_else(|_| "another host".into());
        let (here, rank, there) =
            (name(board.host.process()), self.process.rank, name(self.process));
        let message = format!("btl tcp {what} from {here} to rank {rank} on {there}: {cause}");
        if !board.host.tolerates_failures() {
            board.host.abort(message);
        }
        self.close(board);
        self.breakage.replace((!self.is_ending.get()).then(|| (Instant::now(), message)));
    }
}

#[allow(unsafe_code)]
fn lend<'a>(bytes: &mut [u8]) -> SpanMut<'a> {
    // SAFETY: a connection's buffers change only in calls to the btl, and the pml uses a span only
    // until its next one.
    unsafe { Span::new(bytes.as_mut_ptr(), bytes.len()) }
}
