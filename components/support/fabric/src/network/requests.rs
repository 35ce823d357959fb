//! Frames that the peer's component answers by itself. One counts as an operation until its reply has
//! come.

use std::collections::VecDeque;
use std::rc::Rc;

use super::frames::Kind;
use super::{Event, Frame, Network, Peer};
use crate::{Block, Failure, Finished};

/// What a peer has asked. It waits for a [reply](Network::reply).
pub struct Request {
    pub sender: Rc<Peer>,
    pub frame: Frame,
}

impl<T> Network<T> {
    /// Sends a request as soon as it can. It finishes with a block that ends in the reply's payload.
    pub fn request(&mut self, peer: &Rc<Peer>, frame: Frame, purpose: T) {
        peer.unfinished.update(|count| count + 1);
        self.requests.entry(peer.index).or_default().push_back(purpose);
        self.send_as(peer, Kind::Request, [0; 2], frame);
    }

    /// Answers a request, or refuses it. Those of one peer must be answered in their order.
    pub fn reply(&mut self, Request { sender, frame }: Request, answer: Option<Frame>) {
        self.recycle(frame.into_block());
        self.require(sender.process).unwrap_or_else(|error| self.abort(error));
        let header = [answer.is_some().into(), 0];
        let answer = answer.unwrap_or_else(|| self.frame(0));
        self.send_as(&sender, Kind::Reply, header, answer);
    }

    pub(super) fn on_reply(&mut self, peer: &Peer, frame: Frame) {
        let result = if frame.header()[0] == 0 { Err(Failure::FORBIDDEN) } else { Ok(0) };
        self.finish_oldest_request(peer, frame.into_block(), result);
    }

    pub(super) fn fail_requests(&mut self, peer: &Peer, failure: Failure) {
        for _ in 0..self.requests.get(&peer.index).map_or(0, VecDeque::len) {
            self.finish_oldest_request(peer, Block::default(), Err(failure));
        }
    }

    fn finish_oldest_request(&mut self, peer: &Peer, block: Block, result: Result<usize, Failure>) {
        let oldest = self.requests.get_mut(&peer.index).and_then(VecDeque::pop_front);
        let Some(purpose) = oldest else { return };
        peer.unfinished.update(|count| count - 1);
        peer.stalled_since.set(None);
        self.events.push_back(Event::Finished(Finished { purpose, block, result }));
    }
}
