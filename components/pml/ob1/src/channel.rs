//! A communicator's entry points. A small contiguous message gets no further than this file.

use std::cell::OnceCell;
use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::btl::{EndpointHandle, Frame};
use tessera_sdk::pml::{
    ANY_SOURCE, ANY_TAG, Channel, Claimed, Completer, Completion, Envelope, PeersHandle, SendMode,
};
use tessera_sdk::{Buffer, Result};

use crate::outbox::Label;
use crate::peer::Peer;
use crate::queues::Wanted;
use crate::wire::Packet;
use crate::{Ob1, increment};

pub struct Communicator {
    pml: Rc<Ob1>,
    context: u32,
    rank: i32,
    peers: PeersHandle,
    /// By rank. Both levels are filled on first use.
    routes: OnceCell<Box<[OnceCell<Box<Route>>]>>,
}

/// All that a message to one rank needs.
struct Route {
    endpoint: EndpointHandle,
    peer: Rc<Peer>,
    /// That rank's id for the communicator.
    context: u32,
    /// This process's rank, beside it as in a header.
    source: i32,
}

impl Channel for Communicator {
    #[inline(always)]
    fn send(
        &self,
        buffer: &Buffer<'static>,
        destination: usize,
        tag: i32,
        mode: SendMode,
        completer: Completer,
    ) {
        if self.send_at_once(buffer, destination, tag, mode) {
            completer.sent();
        } else {
            self.send_slowly(buffer, destination, tag, mode, completer);
        }
    }

    #[inline(always)]
    fn send_blocking(
        &self,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
    ) -> Result<()> {
        if self.send_at_once(buffer, destination, tag, mode) {
            return Ok(());
        }
        self.send_and_wait(buffer, destination, tag, mode)
    }

    #[inline(always)]
    fn receive(&self, buffer: &Buffer<'static>, source: i32, tag: i32, completer: Completer) {
        let (pattern, receive) = (self.pattern(source, tag), Wanted { buffer: *buffer, completer });
        if self.pml.queues.has_messages() {
            return self.match_or_post(pattern, receive);
        }
        self.post(pattern, receive);
    }

    /// With nothing queued, the next frame from the source is either this receive's message or
    /// not. If it is, it goes straight from the transport to the buffer.
    #[inline(always)]
    fn receive_blocking(
        &self,
        buffer: &Buffer<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        let Some(route) = self.known_route(source as usize).filter(|_| self.pml.queues.are_empty())
        else {
            return self.receive_and_wait(buffer, source, tag, envelope, None);
        };
        let mut spins = self.pml.spins;
        loop {
            if let Some(frame) = &route.endpoint.receive() {
                let size = frame.payload.len();
                if frame.header == (Packet::Whole { key: self.pattern(source, tag) }).header()
                    && let Some(room) = buffer.contiguous()
                    && size <= room.len()
                {
                    *envelope = Envelope { source, tag, size };
                    increment(&self.pml.frames_received);
                    room.copy_short_from(frame.payload);
                    self.pml.release(&route.peer, size);
                    return Ok(());
                }
                return self.receive_and_wait(buffer, source, tag, envelope, Some(frame));
            }
            if spins == 0 {
                return self.pml.host.receive_and_wait(self, buffer, source, tag, envelope);
            }
            spins -= 1;
        }
    }

    fn probe(&self, source: i32, tag: i32) -> Option<Envelope> {
        let mut unexpected = self.pml.queues.unexpected.borrow_mut();
        unexpected.peek(self.pattern(source, tag)).map(|(key, message)| message.envelope(key))
    }

    fn claim(&self, source: i32, tag: i32) -> Option<Claimed> {
        let (key, message) = self.pml.queues.take_message(self.pattern(source, tag))?;
        let envelope = message.envelope(key);
        Some(Claimed { envelope, token: self.pml.claimed.borrow_mut().insert(message) as u64 })
    }

    fn receive_claimed(&self, claimed: Claimed, buffer: &Buffer<'static>, completer: Completer) {
        let message = self.pml.claimed.borrow_mut().remove(claimed.token as usize);
        let key = self.pattern(claimed.envelope.source, claimed.envelope.tag);
        self.pml.receive_held(key, message, Wanted { buffer: *buffer, completer });
    }

    fn cancel(&self, completion: &Completion) {
        if self.pml.cancel_send(completion, |rank| self.pml.peer(self.peers.process(rank))) {
            return;
        }
        let pattern = self.pattern(completion.token() as i32, (completion.token() >> 32) as i32);
        if let Some(receive) = self.pml.queues.withdraw_receive(pattern, completion) {
            receive.completer.cancelled();
        }
    }
}

impl Communicator {
    pub fn new(pml: Rc<Ob1>, context: u32, rank: usize, peers: PeersHandle) -> Self {
        Self { pml, context, rank: rank as i32, peers, routes: OnceCell::new() }
    }

    /// Sends a message as one frame if nothing stands in the way.
    #[inline(always)]
    fn send_at_once(&self, buffer: &Buffer<'_>, rank: usize, tag: i32, mode: SendMode) -> bool {
        if mode != SendMode::SYNCHRONOUS
            && let Some(route) = self.known_route(rank)
            && let Some(data) = buffer.contiguous()
            && data.len() < route.peer.whole_below.get()
            && route.peer.account.can_send(data.len())
            && route.endpoint.send(Packet::Whole { key: route.key(tag) }.header(), data)
        {
            route.peer.account.spend(data.len());
            increment(&self.pml.frames_sent);
            return true;
        }
        false
    }

    #[inline(never)]
    fn send_slowly(
        &self,
        buffer: &Buffer<'static>,
        destination: usize,
        tag: i32,
        mode: SendMode,
        completer: Completer,
    ) {
        match self.route(destination) {
            Ok(route) => {
                let (context, destination) = (self.context, destination as i32);
                let label = Label { key: route.key(tag), context, destination };
                self.pml.send(&route.peer, label, buffer, mode, completer);
            }
            Err(error) => completer.failed(Envelope::EMPTY, error),
        }
    }

    #[inline(never)]
    #[allow(unsafe_code)]
    fn send_and_wait(
        &self,
        buffer: &Buffer<'_>,
        rank: usize,
        tag: i32,
        mode: SendMode,
    ) -> Result<()> {
        let completion = Completion::new();
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { self.send_slowly(buffer.detach(), rank, tag, mode, completion.begin()) };
        self.pml.host.wait_until(|| completion.is_done());
        completion.take_result()
    }

    /// `frame` is one that has just been taken from the source.
    #[inline(never)]
    #[allow(unsafe_code)]
    fn receive_and_wait(
        &self,
        buffer: &Buffer<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
        frame: Option<&Frame<'_>>,
    ) -> Result<()> {
        let completion = Completion::new();
        // SAFETY: the buffer and the completion outlast the wait.
        unsafe { self.receive(buffer.detach(), source, tag, completion.begin()) };
        // A source that cannot be reached may yet reach this process, so that is no error here.
        if source != ANY_SOURCE
            && let Ok(route) = self.route(source as usize)
        {
            if let Some(frame) = frame {
                self.pml.on_frame(&route.peer, frame);
            }
            self.follow(route, &completion);
        }
        self.pml.host.wait_until(|| completion.is_done());
        *envelope = completion.envelope();
        completion.take_result()
    }

    /// Polls one peer for a short while, which sees its frames sooner than a round of progress.
    #[inline]
    fn follow(&self, route: &Route, completion: &Completion) {
        for _ in 0..self.pml.spins {
            if completion.is_done() {
                break;
            }
            if let Some(frame) = &route.endpoint.receive() {
                self.pml.on_frame(&route.peer, frame);
            }
        }
    }

    #[inline(never)]
    fn match_or_post(&self, pattern: Key, receive: Wanted) {
        match self.pml.queues.take_message(pattern) {
            Some((key, message)) => self.pml.receive_held(key, message, receive),
            None => self.post(pattern, receive),
        }
    }

    #[inline(always)]
    fn post(&self, pattern: Key, receive: Wanted) {
        let token = u64::from(pattern.source as u32) | u64::from(pattern.tag as u32) << 32;
        receive.completer.set_token(token);
        self.pml.queues.post(pattern, receive);
    }

    #[inline(always)]
    fn pattern(&self, source: i32, tag: i32) -> Key {
        Key { context: self.context, source, tag }
    }

    #[inline(always)]
    fn known_route(&self, rank: usize) -> Option<&Route> {
        self.routes.get()?.get(rank)?.get().map(Box::as_ref)
    }

    #[inline]
    fn route(&self, rank: usize) -> Result<&Route> {
        self.known_route(rank).map_or_else(|| self.add_route(rank), Ok)
    }

    #[cold]
    fn add_route(&self, rank: usize) -> Result<&Route> {
        let peer = self.pml.peer(self.peers.process(rank));
        let endpoint = self.pml.lane(&peer)?.endpoint.clone();
        let route = Route { endpoint, peer, context: self.peers.context(rank), source: self.rank };
        let routes =
            self.routes.get_or_init(|| (0..self.peers.count()).map(|_| OnceCell::new()).collect());
        Ok(routes[rank].get_or_init(|| Box::new(route)))
    }
}

impl Route {
    #[inline(always)]
    fn key(&self, tag: i32) -> Key {
        Key { context: self.context, source: self.source, tag }
    }
}

impl Drop for Communicator {
    /// A message that was never received must not match in a later communicator with this id.
    fn drop(&mut self) {
        while let Some((_, message)) =
            self.pml.queues.take_message(self.pattern(ANY_SOURCE, ANY_TAG))
        {
            self.pml.discard(message);
        }
    }
}
