//! Lets windows and partitioned requests say what they wait for, which their messages do not show.

use std::cell::RefCell;
use std::rc::Weak;

use tessera_runtime::wait::{Peer, Remark};
use tessera_sdk::pml::{Unfinished, UnfinishedKind};

use crate::{Communicator, PerWorker, Worker, library};

/// The most remarks on one worker.
const LIMIT: usize = 16;

static SUBJECTS: PerWorker<RefCell<Vec<Weak<dyn Explain>>>> = PerWorker::new();

/// An object that a rank may wait for.
pub trait Explain {
    /// Says what it waits for or holds, if anything.
    fn explain(&self, remarks: &mut Remarks);
}

/// Asks `subject` for its remarks in every report, while it lives.
pub fn explain_in_reports(worker: &Worker, subject: Weak<dyn Explain>) {
    let mut subjects = SUBJECTS.get_or_default(worker).borrow_mut();
    if subjects.len() == subjects.capacity() {
        subjects.retain(|subject| subject.strong_count() > 0);
        let alive = subjects.len();
        subjects.reserve(alive);
    }
    subjects.push(subject);
}

/// The remarks on one worker.
pub struct Remarks {
    pub(super) made: Vec<Remark>,
    /// The messages that no remark has covered.
    pub(super) unfinished: Vec<Unfinished>,
}

impl Remarks {
    pub(super) fn gather(worker: &Worker, unfinished: Vec<Unfinished>) -> Self {
        let mut remarks = Self { made: Vec::new(), unfinished };
        let subjects = SUBJECTS.get_or_default(worker).borrow().clone();
        subjects.iter().filter_map(Weak::upgrade).for_each(|it| it.explain(&mut remarks));
        remarks
    }

    /// Adds a line, and the rank that has to act, if that is known.
    pub fn add(&mut self, text: String, awaited: Option<Peer>) {
        if self.made.len() < LIMIT {
            self.made.push(Remark { text, awaited: awaited.and_then(|peer| peer.world_rank) });
        }
    }

    /// Keeps a communicator's messages out of the report. Gives the source and the tag of each
    /// receive among them.
    pub fn take_receives(&mut self, comm: &Communicator) -> Vec<(usize, i32)> {
        let own = self.unfinished.extract_if(.., |it| it.context == comm.context_id());
        let receives = own.filter(|it| it.kind == UnfinishedKind::RECEIVE);
        receives.filter_map(|it| Some((it.peer.try_into().ok()?, it.tag))).collect()
    }
}

/// What reports call a communicator.
pub fn name_of(comm: &Communicator) -> String {
    match comm.name().get() {
        name if name.is_empty() => {
            format!("unnamed communicator {} of {} ranks", comm.context_id(), comm.size())
        }
        name => name,
    }
}

/// What they call one of its ranks.
pub fn peer_of(comm: &Communicator, rank: usize) -> Peer {
    let process = (rank < comm.peer_count()).then(|| comm.peer_group().process(rank));
    let is_of_job = |job| library::get().is_ok_and(|library| library.process.job == job);
    let world_rank = process.filter(|process| is_of_job(process.job)).map(|process| process.rank);
    Peer { rank: rank as u32, world_rank }
}
