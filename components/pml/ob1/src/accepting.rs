//! The receiver's side of a rendezvous.

use std::rc::Rc;

use tessera_matching::Key;
use tessera_sdk::btl;

use crate::Ob1;
use crate::matched::Receive;
use crate::peer::Peer;
use crate::queues::PostedReceive;
use crate::wire::{Offer, Packet};

/// A shorter message costs less to copy than a landing does to open.
const LEAST_LANDING: usize = 32 << 10;

impl Ob1 {
    /// Asks for the message of an offer that has matched, or reads it from the sender's `memory`.
    #[inline(never)]
    pub fn accept(
        &self,
        peer: &Rc<Peer>,
        key: Key,
        offer @ Offer { size, send, .. }: Offer,
        memory: Option<&btl::Key>,
        receive: PostedReceive,
    ) {
        let mut receive = self.begin(key, size, receive);
        if peer.has_failed.get() {
            return self.fail_receive(peer.process, receive);
        }
        let size = size.min(receive.room);
        if size == 0 {
            self.answer(peer, Packet::Taken { send });
            return self.finish(peer, receive, None);
        }
        receive.expected = size;
        let room = receive.plain_bytes().map(|room| room.slice(0..size));
        if let (Some(room), Some(&memory), Some(remote)) =
            (room, memory, &self.return_path(peer).remote)
        {
            return self.fetch(peer, (send, memory), remote, room, receive);
        }
        let left = match room {
            Some(room) => self.take_in(peer, offer, room, receive),
            None => Some(receive),
        };
        let Some(mut receive) = left else { return };
        let id = self.accepted.borrow().vacant_key() as u32;
        if let Some(room) = room.filter(|_| size >= LEAST_LANDING) {
            // SAFETY: the landing is closed before the receive finishes.
            #[allow(unsafe_code)]
            self.transports
                .iter()
                .for_each(|transport| unsafe { transport.open_landing(id, room) });
            receive.has_landing = true;
        }
        let accept = Packet::Accept { send, receive: id, size, has_landing: receive.has_landing };
        self.accepted.borrow_mut().insert((receive, peer.process));
        self.answer_soon(peer, accept);
    }

    /// `write` takes a piece, and returns the bytes still to come.
    #[inline]
    pub fn on_data(
        &self,
        peer: &Peer,
        id: u32,
        digest: Option<u32>,
        write: impl FnOnce(&mut Receive) -> Option<usize>,
    ) -> Option<bool> {
        let accepted = &mut *self.accepted.borrow_mut();
        let is_complete = write(&mut accepted.get_mut(id as usize)?.0)? == 0;
        if is_complete {
            let (receive, _) = accepted.remove(id as usize);
            self.close_landing(id, &receive);
            self.finish(peer, receive, digest);
        }
        Some(is_complete)
    }

    #[inline]
    pub fn close_landing(&self, id: u32, receive: &Receive) {
        if receive.has_landing {
            self.transports.iter().for_each(|transport| transport.close_landing(id));
        }
    }
}
