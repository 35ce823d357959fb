//! Looks after the peers for which something is unfinished, also while this process sleeps.

use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Network, Peer};

impl<T> Network<T> {
    /// What ends a sleep when it becomes readable.
    pub fn descriptor(&self) -> i32 {
        self.alarm.descriptor()
    }

    /// Makes it warn, once, of a peer that has been silent for so long. 0 is never.
    pub fn warn_after(&mut self, seconds: u64) {
        self.patience = (seconds != 0).then(|| Duration::from_secs(seconds));
    }

    /// Prepares for a sleep, right after a poll. Returns false if there is work already.
    pub fn arm(&mut self) -> bool {
        let now = Instant::now();
        for peer in &self.watched {
            let since = peer.stalled_since.take().filter(|_| peer.is_waited_for()).unwrap_or(now);
            peer.stalled_since.set(peer.is_waited_for().then_some(since));
            if let Some(patience) = self.patience.take_if(|patience| now - since >= *patience) {
                self.report(peer, patience.as_secs());
            }
        }
        let endpoint = self.queue.endpoint();
        let is_woken = endpoint.descriptor().is_some() || self.is_on_one_host;
        let must_poll = !is_woken || self.watched.iter().any(|peer| peer.is_waited_for());
        self.watched.iter().for_each(|peer| peer.was_refused.set(false));
        self.events.is_empty() && self.alarm.set(endpoint, must_poll)
    }

    /// Whether this process last went to sleep with something unfinished for a peer.
    pub fn has_work_under_way(&self) -> bool {
        self.watched.iter().any(|peer| peer.stalled_since.get().is_some())
    }

    pub(super) fn watch(&mut self, peer: &Rc<Peer>) {
        if !peer.is_watched.replace(true) {
            self.watched.push(peer.clone());
        }
    }

    /// An operation may need several steps by its peer, which must not sleep through them.
    pub(super) fn look_after_peers(&mut self) {
        self.watched.retain(|peer| {
            if !peer.is_idle() {
                peer.wake();
            } else if !peer.is_waited_for() && peer.stalled_since.get().is_none() {
                peer.is_watched.set(false);
            }
            peer.is_watched.get()
        });
    }

    /// Providers try a dead peer for ever, and cannot tell it from one that computes outside MPI.
    fn report(&self, peer: &Peer, seconds: u64) {
        let line = format!(
            "tessera: warning: {}: {} has had no answer from {} for {seconds} s. Either that \
             rank is outside MPI, or it has gone, or libfabric's provider {} does not \
             reach it\n",
            self.component,
            self.describe(self.process),
            self.describe(peer.process),
            self.provider
        );
        _ = std::io::stderr().write_all(line.as_bytes());
    }
}

impl Peer {
    fn is_waited_for(&self) -> bool {
        !self.shutdown.has_gone()
            && (!self.is_idle() || self.was_refused.get() || self.shutdown.is_awaited())
    }
}
