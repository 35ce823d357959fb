//! Finds out whether the network joins the ranks of a job, all of which are starting at this time.
//!
//! Later on, a peer that does not answer may only be computing. Here each rank greets its neighbours in a
//! binomial tree. Then a verdict goes up that tree and comes down again, over the links that work. A rank
//! that is cut off from the verdict has seen a link fail, so all draw the same conclusion.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tessera_sdk::{ProcessId, Result, error};

use super::frames::Kind;
use super::{Frame, Network, Peer};
use crate::{Failure, choice, trial};

/// How many times longer than for a greeting a rank waits for the verdict.
const PATIENCE_FOR_VERDICT: u32 = 3;

/// Why the network is of no use, if it is not.
type Verdict = Result<(), String>;

/// What has come of the trial with one neighbour.
#[derive(Default)]
pub(super) struct Heard {
    has_greeted: bool,
    verdict: Option<Verdict>,
    /// Of a frame to it.
    pub failure: Option<Failure>,
}

const GREETING: u64 = 0;
const WORKS: u64 = 1;
const FAILS: u64 = 2;

impl Heard {
    pub fn note(&mut self, frame: &Frame) {
        match frame.header()[0] {
            GREETING => self.has_greeted = true,
            WORKS => self.verdict = Some(Ok(())),
            _ => self.verdict = Some(Err(String::from_utf8_lossy(frame.payload()).into())),
        }
    }
}

impl<T> Network<T> {
    /// All ranks that have this provider call it together. The tree has no link to any other. If the
    /// network does not join them, the rank at the top warns.
    pub fn joins_the_job(&mut self, patience: Duration) -> bool {
        let (rank, start) = (self.process.rank, Instant::now());
        let size = self.host.job_size() as u64;
        let steps = (0..rank.trailing_zeros()).map(|level| 1 << level);
        let lower = steps.take_while(|&step| u64::from(rank) + u64::from(step) < size);
        let mut verdict = Ok(());
        let mut children = self.greet(lower.map(|step| rank + step), &mut verdict);
        let mut parent = self.greet(rank.checked_sub(1).map(|it| it & rank), &mut verdict);
        let is_top = parent.is_empty();

        let is_decided = |peer: &Rc<Peer>| peer.is_linked() || peer.shutdown.has_gone();
        self.poll_until(start + patience, || children.iter().chain(&parent).all(is_decided));
        for peers in [&mut children, &mut parent] {
            for peer in peers.extract_if(.., |peer| !peer.is_linked()) {
                verdict = verdict.and(Err(self.explain_silence(&peer, patience)));
                peer.shutdown.give_up();
            }
        }

        let deadline = start + patience * PATIENCE_FOR_VERDICT;
        verdict = verdict.and(self.await_verdicts(&children, start, deadline));
        self.tell_verdict(&parent, &verdict);
        verdict = verdict.and(self.await_verdicts(&parent, start, deadline));
        self.tell_verdict(&children, &verdict);
        let have_left = || children.iter().chain(&parent).all(|peer| peer.has_sent_all_frames());
        self.poll_until(deadline + patience, have_left);
        if let (Err(cause), true) = (&verdict, is_top) {
            choice::warn(
                self.host,
                "the fast network",
                &error!(OTHER, "{}: {cause}", self.provider),
            );
        }
        verdict.is_ok()
    }

    fn greet(
        &mut self,
        ranks: impl IntoIterator<Item = u32>,
        verdict: &mut Verdict,
    ) -> Vec<Rc<Peer>> {
        let mut peers = Vec::new();
        for rank in ranks {
            match self.reach(ProcessId { rank, ..self.process }) {
                Ok(peer) => peers.extend(peer),
                Err(error) => *verdict = Err(error.cause().into()),
            }
        }
        peers.iter().for_each(|peer| self.tell(peer, GREETING, ""));
        peers
    }

    fn await_verdicts(&mut self, peers: &[Rc<Peer>], start: Instant, deadline: Instant) -> Verdict {
        self.poll_until(deadline, || peers.iter().all(|it| it.trial.borrow().verdict.is_some()));
        peers.iter().try_for_each(|peer| {
            let verdict = peer.trial.borrow().verdict.clone();
            verdict.unwrap_or_else(|| Err(self.explain_silence(peer, deadline - start)))
        })
    }

    fn tell_verdict(&mut self, peers: &[Rc<Peer>], verdict: &Verdict) {
        let (word, cause) =
            verdict.as_ref().map_or_else(|cause| (FAILS, &**cause), |()| (WORKS, ""));
        peers.iter().for_each(|peer| self.tell(peer, word, cause));
    }

    fn tell(&mut self, peer: &Rc<Peer>, word: u64, text: &str) {
        let len = text.len().min(self.block_size() - Frame::OVERHEAD);
        let mut frame = self.frame(len);
        frame.payload_mut().copy_from_slice(&text.as_bytes()[..len]);
        self.send_as(peer, Kind::Trial, [word, 0], frame);
    }

    fn poll_until(&mut self, deadline: Instant, is_done: impl Fn() -> bool) {
        while !is_done() {
            if self.poll() {
                continue;
            }
            if Instant::now() >= deadline {
                return;
            }
            std::thread::sleep(trial::PAUSE);
        }
    }

    fn explain_silence(&self, peer: &Peer, waited: Duration) -> String {
        let (own, other) = (self.describe(self.process), self.describe(peer.process));
        match peer.trial.borrow().failure {
            Some(failure) => format!("{own} cannot send to {other}: {failure}"),
            None => format!("{own} has had no answer from {other} in {} s", waited.as_secs()),
        }
    }
}

impl Peer {
    fn is_linked(&self) -> bool {
        self.trial.borrow().has_greeted && self.has_sent_all_frames() && !self.shutdown.has_gone()
    }
}
