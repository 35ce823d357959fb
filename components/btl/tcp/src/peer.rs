//! One other process: the state of the connection to it, and the endpoint that the pml holds.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io;
use std::net::TcpStream;
use std::rc::Rc;

use rustix::event::epoll::EventFlags;
use tessera_sdk::btl::{Endpoint, Frame, Header, Sizes};
use tessera_sdk::tracing::info;
use tessera_sdk::{ProcessId, Span};

use crate::address::Address;
use crate::handshake::{Caller, Dial};
use crate::stream::{MAX_PAYLOAD, Stream};
use crate::switchboard::Switchboard;

tessera_sdk::parameter! {
    /// The largest message that is sent before its receive is known to be posted.
    static EAGER_LIMIT: Size = 256 << 10, level 4, range 0..=8 << 20;
}

tessera_sdk::metric! {
    /// Frames that this process has sent over TCP.
    static MESSAGES_SENT: Counter;
    /// Bytes of payload that this process has sent over TCP.
    static BYTES_SENT: Counter;
    /// Frames that this process has received over TCP.
    static MESSAGES_RECEIVED: Counter;
    /// Bytes of payload that this process has received over TCP.
    static BYTES_RECEIVED: Counter;
}

/// Up to this size, copying a payload behind its prefix is quicker than a vectored write.
const COPY_UP_TO: usize = 1024;
const MIN_PIECE: usize = 64 << 10;

pub struct Peer {
    pub process: ProcessId,
    /// Names its sockets to `epoll`.
    pub token: u64,
    /// Whether the switchboard has it listed as holding frames.
    pub is_listed: Cell<bool>,
    watches_room: Cell<bool>,
    state: RefCell<State>,
}

enum State {
    Apart,
    Dialling(Box<Dial>),
    Open(Stream),
    /// It has exited. What is sent to it is packed here and dropped.
    Gone(Vec<u8>),
}

impl Peer {
    pub fn new(process: ProcessId, token: u64) -> Self {
        Self {
            process,
            token,
            is_listed: false.into(),
            watches_room: false.into(),
            state: State::Apart.into(),
        }
    }

    pub fn is_quiet(&self) -> bool {
        !matches!(&*self.state.borrow(), State::Open(stream) if !stream.is_acknowledged())
    }

    /// Takes up a call from this process, unless ours to it goes first.
    pub fn answer(&self, board: &Switchboard, caller: Caller) {
        let is_welcome = match &*self.state.borrow() {
            State::Apart => true,
            State::Dialling(dial) => !dial.has_greeted() || self.process < board.host.process(),
            State::Open(_) | State::Gone(_) => false,
        };
        if let Some(socket) = caller.answer(&board.address, is_welcome) {
            self.open(board, socket);
        }
    }

    pub fn advance_dial(&self, board: &Switchboard) {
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
            Err(failures) => {
                let remedy = "check the firewall, or choose an interface with btl_tcp_if_include";
                self.fail(board, "cannot connect", format_args!("{failures}; {remedy}"))
            }
        }
    }

    fn open(&self, board: &Switchboard, socket: TcpStream) {
        if let Ok(place) = socket.peer_addr() {
            info!("connected to rank {} at {}", self.process.rank, place.ip().to_canonical());
        }
        let stream =
            board.rewatch(&socket, self.token, EventFlags::IN).and_then(|()| Stream::new(socket));
        *self.state.borrow_mut() = State::Open(self.check(board, stream));
    }

    /// Runs `write` if the stream has taken every earlier frame, and says whether it had.
    #[inline]
    pub fn write(
        &self,
        board: &Switchboard,
        write: impl FnOnce(&mut Stream) -> io::Result<()>,
    ) -> bool {
        match &mut *self.state.borrow_mut() {
            State::Open(stream) => {
                self.check(board, stream.flush());
                let has_room = stream.is_flushed();
                if has_room {
                    self.check(board, write(stream));
                }
                let is_full = !stream.is_flushed();
                if self.watches_room.replace(is_full) != is_full {
                    let events =
                        if is_full { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
                    self.check(board, board.rewatch(&stream.socket, self.token, events));
                    // The pml may have frames that it was refused.
                    board.host.note_progress();
                }
                has_room
            }
            other => matches!(other, State::Gone(_)),
        }
    }

    /// Reads once, and says whether a frame is waiting.
    pub fn fill(&self, board: &Switchboard) -> bool {
        let state = &mut *self.state.borrow_mut();
        let State::Open(stream) = state else { return false };
        if let Some(has_frame) = self.check(board, stream.fill()) {
            return has_frame;
        }
        // A forked child may hold the socket open, and so keep it in the set.
        board.unwatch(&stream.socket);
        *state = State::Gone(Vec::new());
        false
    }

    /// Takes a frame that has been read.
    pub fn take(&self, frame: &mut Frame<'_>) -> bool {
        let State::Open(stream) = &mut *self.state.borrow_mut() else { return false };
        let Some((header, payload)) = stream.take() else { return false };
        MESSAGES_RECEIVED.increment();
        BYTES_RECEIVED.add(payload.len() as u64);
        *frame = Frame { header, payload: lend(payload) };
        true
    }

    #[inline]
    fn check<T>(&self, board: &Switchboard, result: io::Result<T>) -> T {
        result.unwrap_or_else(|cause| self.fail(board, "lost its connection", cause))
    }

    #[cold]
    fn fail(&self, board: &Switchboard, what: &str, cause: impl Display) -> ! {
        let name =
            |process| board.host.host_name(process).unwrap_or_else(|_| "another host".into());
        let (here, rank, there) =
            (name(board.host.process()), self.process.rank, name(self.process));
        board
            .host
            .abort(format_args!("btl tcp {what} from {here} to rank {rank} on {there}: {cause}"))
    }
}

/// The pml's way to a peer.
pub struct Line {
    pub board: Rc<Switchboard>,
    pub peer: Rc<Peer>,
    pub address: Address,
}

impl Line {
    /// Refuses frames until there is a connection, so that a completed send needs no more of this
    /// process.
    #[inline]
    fn write(&self, write: impl FnOnce(&mut Stream) -> io::Result<()>) -> bool {
        if matches!(*self.peer.state.borrow(), State::Apart) {
            self.dial();
        }
        self.peer.write(&self.board, write)
    }

    #[cold]
    fn dial(&self) {
        let Self { board, peer, address } = self;
        let places = address.places(
            &board.interfaces,
            board.host.shares_memory_with(peer.process).unwrap_or(false),
        );
        *peer.state.borrow_mut() =
            State::Dialling(Box::new(Dial::new(board.host.process(), address, places)));
        peer.advance_dial(board);
    }
}

impl Endpoint for Line {
    fn sizes(&self) -> Sizes {
        Sizes { eager_limit: EAGER_LIMIT.get(), min_piece: MIN_PIECE, max_payload: MAX_PAYLOAD }
    }

    fn send(&self, header: Header, payload: Span<'_>) -> bool {
        self.write(|stream| {
            count_sent(payload.len());
            if payload.len() > COPY_UP_TO {
                return stream.send(header, payload.as_slice());
            }
            stream.reserve(payload.len()).copy_from_slice(payload.as_slice());
            stream.commit(header, payload.len())
        })
    }

    fn reserve(&self, len: usize) -> Option<Span<'_>> {
        self.write(|_| Ok(())).then(|| match &mut *self.peer.state.borrow_mut() {
            State::Open(stream) => Some(lend(stream.reserve(len))),
            State::Gone(sink) => {
                sink.resize(len, 0);
                Some(lend(sink))
            }
            State::Apart | State::Dialling(_) => None,
        })?
    }

    fn commit(&self, header: Header, len: usize) {
        count_sent(len);
        self.write(|stream| stream.commit(header, len));
    }

    fn receive<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        self.peer.take(frame) || (self.board.fill(&self.peer) && self.peer.take(frame))
    }

    fn is_flushed(&self) -> bool {
        self.write(|_| Ok(()))
    }
}

fn count_sent(len: usize) {
    MESSAGES_SENT.increment();
    BYTES_SENT.add(len as u64);
}

#[allow(unsafe_code)]
fn lend<'a>(bytes: &mut [u8]) -> Span<'a> {
    // SAFETY: a peer's buffers change only in calls to the btl, and the pml uses a span only until
    // its next one.
    unsafe { Span::new(bytes.as_mut_ptr(), bytes.len()) }
}
