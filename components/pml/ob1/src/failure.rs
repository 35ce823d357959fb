//! Ends the operations that a death or a revocation has made hopeless.
//!
//! A transfer with a living peer is never cut short, since that may be using its buffer. A send that
//! has not matched is asked back, and one that has goes on to its end.

use std::ops::RangeInclusive;
use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::btl::Arrival;
use tessera_sdk::pml::Envelope;
use tessera_sdk::{Error, ProcessId};

use crate::Ob1;
use crate::matched::Receive;
use crate::outbox::Send;
use crate::peer::Peer;
use crate::queues::{Body, Message, PostedReceive};
use crate::receiving::Incoming;
use crate::wire::Packet;

/// A source that no message has.
const NOBODY: i32 = i32::MIN + 1;

impl Ob1 {
    /// Finishes what a process had done its part of before it failed.
    pub fn take_last_frames(&self, process: ProcessId) {
        let mut arrival = Arrival::EMPTY;
        for transport in &self.transports {
            transport.fail_process(process);
            // SAFETY: a frame is dealt with before the next is taken or anything is sent.
            #[allow(unsafe_code)]
            while unsafe { transport.receive(&mut arrival) } {
                self.drain(transport, &mut arrival);
            }
        }
        self.advance_direct_transfers();
    }

    /// Its messages stay in their queues, so that none overtakes another.
    pub fn fail_transfers(&self, peer: &Rc<Peer>) {
        let process = peer.process;
        peer.whole_below.set(0);
        self.credit_pool.take_back(&peer.credits, peer.credits.borrowed());
        for list in [&self.backlogged, &self.copying] {
            list.borrow_mut().retain(|other| !Rc::ptr_eq(other, peer));
        }
        peer.outbox.take().into_sends().for_each(|send| self.fail_send(process, send));
        for id in self.offers_where(|destination, _| destination == process) {
            self.answered(id as u32).into_iter().for_each(|send| self.fail_send(process, send));
        }
        if let Some(direct) = peer.path.get().and_then(|path| path.direct.get()?.as_deref()) {
            direct.deliveries.take().into_iter().for_each(|it| self.fail_send(process, it.send));
            direct.intakes.take().into_iter().for_each(|it| self.fail_receive(process, it.receive));
        }
        if let Some(Incoming::Matched(receive)) = peer.incoming.take() {
            self.half_filled.update(|count| count - 1);
            self.fail_receive(process, receive);
        }
        let accepted = &mut *self.accepted.borrow_mut();
        let its_own = accepted.iter().filter(|(_, (_, sender))| *sender == process);
        for id in Vec::from_iter(its_own.map(|(id, _)| id)) {
            let (receive, _) = accepted.remove(id);
            self.close_landing(id as u32, &receive);
            self.fail_receive(process, receive);
        }
    }

    fn fail_send(&self, destination: ProcessId, send: Send) {
        send.completer.failed(Envelope::EMPTY, self.failure(send.label.as_sent(), destination));
    }

    #[cold]
    pub fn fail_receive(&self, sender: ProcessId, receive: Receive) {
        let error = self.failure(receive.key, sender);
        receive.end(error);
    }

    #[cold]
    pub fn fail_posted(&self, sender: ProcessId, pattern: Key, receive: PostedReceive) {
        receive.completer.failed(Envelope::EMPTY, self.failure(pattern, sender));
    }

    fn failure(&self, key: Key, process: ProcessId) -> Error {
        self.host.report_failure(key.context, key.tag, process)
    }

    pub fn interrupt_sends(&self, context: u32, tags: RangeInclusive<i32>, error: &Error) {
        for id in self.offers_where(|_, key| key.context == context && tags.contains(&key.tag)) {
            if self.offered.borrow_mut()[id].interruption.replace(error.clone()).is_none() {
                self.withdraw_send(id, |key| Packet::Abandon { key });
            }
        }
    }

    /// The ids of sends that wait for their match, by destination and by key as they were sent.
    fn offers_where(&self, is_wanted: impl Fn(ProcessId, Key) -> bool) -> Vec<usize> {
        let all = self.offered.borrow();
        let wanted =
            all.iter().filter(|(_, it)| is_wanted(it.destination, it.send.label.as_sent()));
        wanted.map(|(id, _)| id).collect()
    }

    /// Lets a send go, unless it has matched. Its envelope stays.
    #[cold]
    pub fn on_abandon(&self, peer: &Rc<Peer>, key: Key, send: u32) {
        let (queues, is_it) =
            (self.contexts.of(key.context), |it: &Message| it.is_send_of(peer, send));
        let (mut unexpected, mut claimed) =
            (queues.unexpected.borrow_mut(), self.claimed.borrow_mut());
        let others = claimed.iter_mut().map(|(_, it)| it).filter(|it| is_it(it));
        if let Some(message) = unexpected.find(key, is_it).into_iter().chain(others).next() {
            self.release_held(message);
            message.body = Body::Abandoned { size: message.envelope(key).size };
            self.answer(peer, Packet::Cancelled { send });
        }
    }

    /// Keeps the receive of an abandoned message until this process, too, hears of the cause.
    #[cold]
    pub fn strand(&self, key: Key, receive: PostedReceive) {
        self.contexts.of(key.context).post(Key { source: NOBODY, ..key }, receive);
    }
}
