//! How a process learns that it may exit.
//!
//! A completed send may still be in the provider's hands, and is lost if either side exits too
//! soon. So a process that is about to leave sends a *close signal*, behind all else, to each peer
//! that it has exchanged messages with, and waits for the *answer*. Whoever has sent either signal
//! is
//! *resting*: it may have exited, and nobody waits long for it. Its next message ends that, since
//! a session can start again.
//!
//! A process of another job that has disconnected need never enter MPI again, so nobody waits long
//! for that either.
//!
//! The last answer can itself be lost with its connection. A *probe* finds that out.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tessera_sdk::ProcessId;

use super::frames::Kind;
use super::{Network, Peer};

/// How long a process stays for the sake of resting peers.
const LINGER: Duration = Duration::from_secs(5);
/// The wait for an answer before the first probe. Each later one doubles it, up to the longest.
const FIRST_PROBE: Duration = Duration::from_millis(10);
const LONGEST_PROBE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Shutdown {
    signals_sent: Cell<u32>,
    signals_heard: Cell<u32>,
    /// Whether a message has gone either way since this process's last signal.
    has_sent: Cell<bool>,
    has_heard: Cell<bool>,
    /// The close signals that have not been answered.
    unanswered: Cell<u32>,
    /// The answers that the provider has not finished with.
    answers_leaving: Cell<u32>,
    /// When the last close signal or probe went, and how long the next probe waits.
    probe: Cell<Option<(Instant, Duration)>>,
    is_resting: Cell<bool>,
    has_gone: Cell<bool>,
    /// Whether this process has sent it a message since they last disconnected.
    is_addressed: Cell<bool>,
}

impl Shutdown {
    pub fn signals_sent(&self) -> u32 {
        self.signals_sent.get()
    }

    pub fn is_resting(&self) -> bool {
        self.is_resting.get()
    }

    pub fn has_gone(&self) -> bool {
        self.has_gone.get()
    }

    /// Has whatever waits to be sent to it fail.
    pub fn give_up(&self) {
        self.has_gone.set(true);
    }

    pub fn is_awaited(&self) -> bool {
        self.unanswered.get() > 0 && !self.has_gone()
    }

    pub fn note_sent(&self) {
        self.has_sent.set(true);
        self.is_addressed.set(true);
    }

    /// A tagged message may be read after a later signal, so each says how many went before it.
    pub fn note_heard(&self, signals_before: u32) {
        if signals_before >= self.signals_heard.get() {
            self.has_heard.set(true);
            self.is_resting.set(false);
        }
    }

    /// Notes that the provider has finished with a frame.
    pub fn note_departure(&self, kind: Kind, has_failed: bool) {
        self.answers_leaving.update(|count| count - u32::from(kind == Kind::Answer));
        self.has_gone.update(|has_gone| has_gone || has_failed);
    }

    /// The peer stays until it has the signal, and so has had all that went before.
    fn note_signal(&self) {
        self.signals_sent.update(|count| count + 1);
        self.has_sent.set(false);
        self.has_heard.set(false);
    }

    fn is_owed(&self) -> bool {
        self.has_sent.get() || self.has_heard.get()
    }
}

impl Peer {
    /// Notes that it is in no communicator any more.
    pub fn note_disconnected(&self) {
        self.shutdown.is_addressed.set(false);
    }

    fn may_never_answer(&self, own_job: u64) -> bool {
        let has_parted = self.process.job != own_job && !self.shutdown.is_addressed.get();
        has_parted || self.shutdown.is_resting()
    }

    fn is_settled(&self) -> bool {
        let shutdown = &self.shutdown;
        let is_leaving = shutdown.answers_leaving.get() > 0 || self.waiting.get() > 0;
        shutdown.has_gone() || !(shutdown.is_owed() || shutdown.is_awaited() || is_leaving)
    }
}

impl<T> Network<T> {
    /// Whether this process could exit now. If not, it takes the next step towards that.
    pub fn is_quiet(&mut self) -> bool {
        let mut unsettled: Vec<_> =
            self.peers.values().filter(|it| !it.is_settled()).cloned().collect();
        for peer in unsettled.iter().filter(|peer| peer.is_idle()) {
            if peer.shutdown.is_owed() {
                self.say_close(peer);
            } else if self.provider.has_connections() {
                self.probe(peer);
            }
        }
        unsettled.retain(|peer| !peer.is_settled());
        let is_quiet = unsettled.is_empty()
            || unsettled.iter().all(|peer| peer.may_never_answer(self.process.job))
                && self.lingers_since.get_or_insert_with(Instant::now).elapsed() >= LINGER;
        if is_quiet {
            self.lingers_since = None;
        }
        is_quiet
    }

    /// As [`Peer::note_disconnected`], if `process` has been met.
    pub fn note_disconnected(&self, process: ProcessId) {
        self.peers.get(&process).into_iter().for_each(|peer| peer.note_disconnected());
    }

    pub(super) fn on_signal(&mut self, peer: &Rc<Peer>, kind: Kind) {
        let shutdown = &peer.shutdown;
        shutdown.signals_heard.update(|count| count + 1);
        shutdown.has_heard.set(false);
        shutdown.is_resting.set(true);
        if kind == Kind::Answer {
            shutdown.unanswered.update(|count| count.saturating_sub(1));
        } else if self.can_signal(peer) {
            shutdown.answers_leaving.update(|count| count + 1);
            let frame = self.frame(0);
            self.send_as(peer, Kind::Answer, [0; 2], frame);
            shutdown.note_signal();
        }
    }

    fn say_close(&mut self, peer: &Rc<Peer>) {
        if self.can_signal(peer) && self.try_signal(peer, Kind::Close) {
            peer.shutdown.note_signal();
            peer.shutdown.unanswered.update(|count| count + 1);
            peer.shutdown.probe.set(Some((Instant::now(), FIRST_PROBE)));
        } else if peer.shutdown.is_resting() && self.has_broken_off() {
            peer.shutdown.has_gone.set(true);
        }
    }

    fn probe(&mut self, peer: &Rc<Peer>) {
        let Some((last, pause)) = peer.shutdown.probe.get() else { return };
        if last.elapsed() >= pause {
            peer.shutdown.probe.set(Some((Instant::now(), LONGEST_PROBE.min(2 * pause))));
            if !self.try_signal(peer, Kind::Probe) && self.has_broken_off() {
                peer.shutdown.has_gone.set(true);
            }
        }
    }

    /// Whether a refusal means that the peer's connection has closed.
    fn has_broken_off(&self) -> bool {
        self.provider.has_connections() && self.transmissions == 0
    }

    fn can_signal(&mut self, peer: &Peer) -> bool {
        let is_reached = matches!(self.reach(peer.process), Ok(Some(_)));
        peer.shutdown.has_gone.update(|has_gone| has_gone || !is_reached);
        is_reached
    }

    fn try_signal(&mut self, peer: &Rc<Peer>, kind: Kind) -> bool {
        let frame = self.frame(0);
        self.try_send_as(peer, kind, [0; 2], frame)
    }
}
