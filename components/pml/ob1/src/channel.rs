//! A communicator's entry points.

use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::pml::{
    ANY_SOURCE, ANY_TAG, Channel, Claimed, Completer, Completion, Envelope, PeersHandle, SendMode,
};
use tessera_sdk::{Buffer, BufferMut, Error, Permission, Result, Span};

use crate::Ob1;
use crate::queues::{PostedReceive, Queues};
use crate::route::Route;
use crate::routes::Routes;
use crate::wire::Address;

/// A shorter message fits a neighbour's ring, so its sender needs nothing of the receiver.
const LONG_RECEIVE: usize = 128 << 10;

pub struct Communicator {
    pml: Rc<Ob1>,
    queues: Rc<Queues>,
    context: u32,
    rank: i32,
    peers: PeersHandle,
    routes: Routes,
}

impl Channel for Communicator {
    #[inline(always)]
    fn send(
        &self,
        buffer: &Buffer<'_>,
        destination: usize,
        tag: i32,
        mode: SendMode,
        completer: Completer,
    ) {
        let buffer = keep(buffer);
        let Some((route, data)) = self.admit(buffer, destination, mode) else {
            return self.send_in_general(buffer, destination, tag, mode, completer);
        };
        if route.send_whole(buffer, data, tag) {
            completer.sent();
        } else {
            route.send(buffer, tag, SendMode::STANDARD, completer);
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
        let Some((route, data)) = self.admit(buffer, destination, mode) else {
            return self.send_blocking_in_general(buffer, destination, tag, mode);
        };
        if route.send_whole(buffer, data, tag) {
            return Ok(());
        }
        route.send_and_wait(buffer, tag, SendMode::STANDARD)
    }

    #[inline(always)]
    fn receive(&self, buffer: &BufferMut<'_>, source: i32, tag: i32, completer: Completer) {
        let buffer = keep(buffer);
        // A collective must not wait for a rank that it has no way to.
        let lacks_route = || tag < ANY_TAG && self.routes.tabled(source as usize).is_none();
        if (buffer.size() > LONG_RECEIVE || lacks_route()) && source >= 0 {
            return self.receive_by_route(buffer, source, tag, completer);
        }
        self.pml.receive(&self.queues, self.pattern(source, tag), buffer, completer);
    }

    #[inline(always)]
    fn receive_blocking(
        &self,
        buffer: &BufferMut<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        match self.routes.tabled(source as u32 as usize) {
            Some(route) => route.receive(buffer, tag, envelope),
            None => self.receive_with_no_route(buffer, source, tag, envelope),
        }
    }

    #[inline(always)]
    fn probe(&self, source: i32, tag: i32) -> Option<Envelope> {
        self.queues.needs_a_look().then(|| self.queues.peek_message(self.pattern(source, tag)))?
    }

    fn claim(&self, source: i32, tag: i32) -> Option<Claimed> {
        let take = || self.queues.take_message(self.pattern(source, tag));
        let (key, message) = self.queues.needs_a_look().then(take)??;
        let envelope = message.envelope(key);
        Some(Claimed { envelope, token: self.pml.claimed.borrow_mut().insert(message) as u64 })
    }

    fn receive_claimed(&self, claimed: Claimed, buffer: &BufferMut<'_>, completer: Completer) {
        let buffer = keep(buffer);
        let message = self.pml.claimed.borrow_mut().remove(claimed.token as usize);
        let key = self.pattern(claimed.envelope.source, claimed.envelope.tag);
        self.pml.receive_held(key, message, PostedReceive { buffer: *buffer, completer });
    }

    fn cancel(&self, completion: &Completion) {
        if !self.pml.cancel_send(completion)
            && !self.is_being_filled(self.queues.pattern_of(completion), completion)
            && let Some(receive) = self.queues.withdraw_receive(completion)
        {
            receive.completer.cancelled();
        }
    }

    fn fail_rank(&self, rank: usize) {
        let (process, rank) = (self.peers.process(rank), rank as i32);
        self.queues.fail_rank(rank, process);
        for (pattern, receive) in self.queues.take_receives(|pattern, _| pattern.source == rank) {
            self.pml.fail_posted(process, pattern, receive);
        }
    }

    fn interrupt(&self, first_tag: i32, last_tag: i32, error: Error) -> Result<()> {
        let tags = first_tag..=last_tag;
        let is_affected = |pattern: Key, receive: &PostedReceive| {
            tags.contains(&pattern.tag)
                && !self.is_being_filled(pattern, receive.completer.address())
        };
        for (_, receive) in self.queues.take_receives(is_affected) {
            receive.completer.failed(Envelope::EMPTY, error.clone());
        }
        self.pml.interrupt_sends(self.context, tags, &error);
        Ok(())
    }

    fn awaits_any_source(&self, completion: &Completion) -> bool {
        self.queues.pattern_of(completion).source == ANY_SOURCE && self.queues.is_posted(completion)
    }

    fn try_send(&self, buffer: &Buffer<'_>, destination: usize, tag: i32) -> bool {
        let admitted = self.admit(buffer, destination, SendMode::STANDARD);
        admitted.is_some_and(|(route, data)| route.send_whole(buffer, data, tag))
    }
}

impl Communicator {
    pub fn new(pml: Rc<Ob1>, context: u32, rank: usize, peers: PeersHandle) -> Self {
        let queues = pml.contexts.of(context);
        let routes = Routes::new(rank, peers.count());
        Self { pml, queues, context, rank: rank as i32, peers, routes }
    }

    /// Whether a sender has answered the advertisement of a receive. If not, none can from now on.
    #[inline]
    fn is_being_filled(&self, pattern: Key, receive: *const Completion) -> bool {
        let route = self.routes.get(pattern.source as usize);
        let direct = route.and_then(|route| route.peer.path.get()?.direct.get()?.as_deref());
        direct.is_some_and(|direct| !direct.withdraw(receive))
    }

    /// The route and the bytes of a message that can go at once, as one frame.
    #[inline(always)]
    fn admit<'a>(
        &self,
        buffer: &Buffer<'a>,
        rank: usize,
        mode: SendMode,
    ) -> Option<(&Route, Span<'a>)> {
        let (route, data) = (self.routes.tabled(rank)?, buffer.contiguous()?);
        (mode != SendMode::SYNCHRONOUS && route.admits(data)).then_some((route, data))
    }

    #[inline(never)]
    fn send_in_general(
        &self,
        buffer: &Buffer<'static>,
        rank: usize,
        tag: i32,
        mode: SendMode,
        completer: Completer,
    ) {
        match self.route_to(rank, tag) {
            Ok(route) => route.send(buffer, tag, mode, completer),
            Err(error) => completer.failed(Envelope::EMPTY, error),
        }
    }

    #[inline(never)]
    fn send_blocking_in_general(
        &self,
        buffer: &Buffer<'_>,
        rank: usize,
        tag: i32,
        mode: SendMode,
    ) -> Result<()> {
        self.route_to(rank, tag)?.send_and_wait(buffer, tag, mode)
    }

    #[cold]
    #[inline(never)]
    fn receive_with_no_route(
        &self,
        buffer: &BufferMut<'_>,
        source: i32,
        tag: i32,
        envelope: &mut Envelope,
    ) -> Result<()> {
        if source == ANY_SOURCE || self.queues.failed_process(source).is_some() {
            return self.pml.host.receive_and_wait(self, buffer, source, tag, envelope);
        }
        self.route(source as usize)?.post_and_wait(buffer, tag, envelope, None)
    }

    #[cold]
    #[inline(never)]
    fn receive_by_route(
        &self,
        buffer: &BufferMut<'static>,
        source: i32,
        tag: i32,
        completer: Completer,
    ) {
        match self.queues.failed_process(source).is_none().then(|| self.route(source as usize)) {
            Some(Ok(route)) if buffer.size() > LONG_RECEIVE => {
                route.receive_long(buffer, tag, completer)
            }
            Some(Err(error)) if tag < ANY_TAG => completer.failed(Envelope::EMPTY, error),
            _ => self.pml.receive(&self.queues, self.pattern(source, tag), buffer, completer),
        }
    }

    #[inline(always)]
    fn pattern(&self, source: i32, tag: i32) -> Key {
        Key { context: self.context, source, tag }
    }

    #[inline]
    fn route(&self, rank: usize) -> Result<&Route> {
        self.routes.get(rank).map_or_else(|| self.add_route(rank), Ok)
    }

    /// The route for a send with `tag`.
    #[inline]
    fn route_to(&self, rank: usize, tag: i32) -> Result<&Route> {
        match self.queues.failed_process(rank as i32) {
            Some(process) => Err(self.pml.host.report_failure(self.context, tag, process)),
            None => self.route(rank),
        }
    }

    #[cold]
    fn add_route(&self, rank: usize) -> Result<&Route> {
        let peer = self.pml.peer(self.peers.process(rank));
        let route = Route {
            endpoint: self.pml.path(&peer)?.endpoint.clone(),
            peer,
            pml: self.pml.clone(),
            queues: self.queues.clone(),
            outbound: Address::new(self.peers.context(rank), self.rank),
            inbound: Address::new(self.context, rank as i32),
        };
        Ok(self.routes.add(rank, self.peers.count(), route))
    }
}

impl Drop for Communicator {
    /// A message that was never received must not match in a later communicator with this id.
    fn drop(&mut self) {
        if self.queues.needs_a_look() {
            self.queues.take_all_messages().into_iter().for_each(|it| self.pml.discard(it));
        }
        self.pml.contexts.remove(self.context);
    }
}

/// Keeps the buffer that comes with a completer.
#[inline(always)]
#[allow(unsafe_code)]
fn keep<'a, P: Permission>(buffer: &'a Buffer<'_, P>) -> &'a Buffer<'static, P> {
    // SAFETY: it is lent until that completer is used, after which this pml never touches it.
    unsafe { buffer.detach() }
}
