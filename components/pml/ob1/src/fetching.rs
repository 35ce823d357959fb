//! Long contiguous messages that the receiver reads from the sender's memory.

use std::rc::Rc;

use tessera_sdk::btl::{self, Place, RegistrationHandle, RemoteHandle};
use tessera_sdk::pml::Completion;
use tessera_sdk::{Span, SpanMut};

use crate::matched::Receive;
use crate::path::Path;
use crate::peer::Peer;
use crate::wire::Packet;
use crate::{Ob1, increment};

/// A receive whose get is under way.
pub struct Fetch {
    pub receive: Receive,
    peer: Rc<Peer>,
    send: u32,
    get: Box<Completion>,
}

impl Path {
    /// Opens a message to its receiver, if a get beats frames. One that cannot be registered goes
    /// in frames.
    pub fn expose(&self, message: Span<'static>) -> Option<RegistrationHandle> {
        let remote = self.remote.as_ref()?;
        // SAFETY: the send keeps the registration until its answer, and the peer only reads.
        #[allow(unsafe_code)]
        let register = || unsafe { remote.register_for_gets(message) }.ok();
        (message.len() >= remote.least_worthwhile()).then(register)?
    }
}

impl Ob1 {
    /// Starts to fill `room` from the memory that came with an offer.
    pub fn fetch(
        &self,
        peer: &Rc<Peer>,
        (send, key): (u32, btl::Key),
        remote: &RemoteHandle,
        room: SpanMut<'static>,
        receive: Receive,
    ) {
        let get = Box::new(Completion::new());
        #[allow(unsafe_code)]
        // SAFETY: the box and the receive stay on the list until the get is done.
        unsafe {
            remote.get(room, &Place { process: peer.process, key, offset: 0 }, get.begin())
        };
        // It counts as a frame in flight, so that a long one is not taken for a deadlock.
        increment(&peer.other_frames_sent);
        self.fetches.borrow_mut().push(Fetch { receive, peer: peer.clone(), send, get });
    }

    /// Finishes the receives whose gets are done, and says whether there were any.
    #[inline(never)]
    pub fn finish_fetches(&self) -> bool {
        let mut has_finished = false;
        for fetch in self.fetches.borrow_mut().extract_if(.., |fetch| fetch.get.is_done()) {
            let Fetch { mut receive, peer, send, get } = fetch;
            increment(&peer.other_frames_received);
            self.answer(&peer, Packet::Taken { send });
            if let Err(error) = get.take_result() {
                let sender = self.describe(peer.process);
                receive.fail(error.context(format_args!("cannot read the message of {sender}")));
            }
            self.finish(&peer, receive, None);
            has_finished = true;
        }
        has_finished
    }
}
