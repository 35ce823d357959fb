//! How a process learns that it may exit.
//!
//! A completed send may still be in the provider's hands, and some providers need the receiver to
//! acknowledge it. So a process that is about to leave sends a farewell to each peer, behind all
//! else, and waits for the answer. The peer then knows it as *resting*: it may have exited, and
//! nobody waits long for it. Its next message ends that, since a session can start again.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::frames::Kind;
use super::{Network, Peer};

/// How long a process stays for the sake of resting peers.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Farewells {
    said: Cell<u32>,
    answered: Cell<u32>,
    heard: Cell<u32>,
    has_heard_message: Cell<bool>,
    /// Whether something was sent that no farewell or answer has followed.
    is_unconfirmed: Cell<bool>,
    is_resting: Cell<bool>,
    /// Whether the provider has found it gone.
    has_gone: Cell<bool>,
}

impl Farewells {
    pub fn said(&self) -> u32 {
        self.said.get()
    }

    pub fn is_resting(&self) -> bool {
        self.is_resting.get()
    }

    pub fn has_gone(&self) -> bool {
        self.has_gone.get()
    }

    pub fn is_awaited(&self) -> bool {
        self.answered != self.said && !self.has_gone()
    }

    pub fn note_sending(&self) {
        self.is_unconfirmed.set(true);
    }

    /// A tagged message may be read after a later farewell, so each says how many went before it.
    pub fn note_message(&self, farewells_before: u32) {
        self.has_heard_message.set(true);
        if farewells_before >= self.heard.get() {
            self.is_resting.set(false);
        }
    }

    pub fn note_gone(&self) {
        self.has_gone.set(true);
    }

    pub fn on_answer(&self) {
        self.answered.update(|count| count + 1);
    }

    /// A peer that has only sent must be told too, or its own farewell would wait for ever.
    fn is_owed(&self) -> bool {
        let must_be_told = self.has_heard_message.get() && self.said() == 0 && !self.is_resting();
        (self.is_unconfirmed.get() || must_be_told) && !self.has_gone()
    }
}

impl<T> Network<T> {
    /// Whether this process could exit now. If not, it takes the next step towards that.
    pub fn is_quiet(&mut self) -> bool {
        let is_unsettled = |peer: &&Rc<Peer>| {
            let farewells = &peer.farewells;
            farewells.is_owed()
                || farewells.is_awaited()
                || !peer.is_idle() && !farewells.has_gone()
        };
        let unsettled: Vec<_> = self.peers.values().filter(is_unsettled).cloned().collect();
        for peer in unsettled.iter().filter(|peer| peer.farewells.is_owed() && peer.is_idle()) {
            if self.signal(peer, Kind::Farewell) {
                peer.farewells.said.update(|count| count + 1);
            }
        }
        let is_quiet = unsettled.is_empty()
            || unsettled.iter().all(|peer| peer.farewells.is_resting())
                && self.lingers_since.get_or_insert_with(Instant::now).elapsed() >= LINGER;
        if is_quiet {
            self.lingers_since = None;
        }
        is_quiet
    }

    pub(super) fn on_farewell(&mut self, peer: &Rc<Peer>) {
        peer.farewells.heard.update(|count| count + 1);
        peer.farewells.is_resting.set(true);
        self.signal(peer, Kind::Answer);
    }

    /// The peer stays until it has either kind, and so has had all that went before.
    fn signal(&mut self, peer: &Rc<Peer>, kind: Kind) -> bool {
        if !matches!(self.reach(peer.process), Ok(Some(_))) {
            peer.farewells.note_gone();
            return false;
        }
        peer.farewells.is_unconfirmed.set(false);
        let frame = self.frame(0);
        self.send_as(peer, kind, [0; 2], frame);
        true
    }
}
