//! Brings the communicators of a worker up to date with departures and notices.
//!
//! It is a source of progress only while it may have something to do. In a job that tolerates no
//! failures it otherwise looks for revocations when a wait or a poll gets nowhere.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::time::Instant;

use rustc_hash::FxHashMap;
use tessera_sdk::{Error, ProcessId, Progress, ProgressHandle, Result, error};

use super::council::Council;
use super::departures::{self, Departure};
use super::notice::{self, Body, Notice};
use super::{grace, is_tolerant};
use crate::communicator::Context;
use crate::{Attendance, Communicator, PerWorker, Worker};

/// How many freed communicators still answer for their agreements and revocations.
const MOST_RETIRED: usize = 1024;

pub struct Monitor {
    worker: &'static Worker,
    /// By context.
    communicators: RefCell<FxHashMap<u32, Weak<Communicator>>>,
    retired: RefCell<VecDeque<Rc<Council>>>,
    /// Those that the pml has been told of.
    departures: RefCell<Vec<Departure>>,
    /// Those whose operations and members have yet to hear what has befallen them.
    stricken: RefCell<Vec<Weak<Communicator>>>,
    /// When each gives up, for the death of which member.
    deadlines: RefCell<VecDeque<(Instant, Weak<Communicator>, ProcessId)>>,
    /// Notices for communicators that are still being made.
    early: RefCell<Vec<Notice>>,
    open_agreements: Cell<usize>,
    source: RefCell<Option<ProgressHandle>>,
    attendance: OnceCell<Attendance>,
    can_interrupt: OnceCell<Result<()>>,
}

/// Keeps notices coming in.
pub struct Listening(&'static Monitor);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.open_agreements.update(|count| count - 1);
    }
}

static MONITORS: PerWorker<Monitor> = PerWorker::new();

impl Monitor {
    pub fn of(worker: &'static Worker) -> &'static Self {
        MONITORS.get_or_init(worker, || Self {
            worker,
            communicators: RefCell::default(),
            retired: RefCell::default(),
            departures: RefCell::default(),
            stricken: RefCell::default(),
            deadlines: RefCell::default(),
            early: RefCell::default(),
            open_agreements: Cell::new(0),
            source: RefCell::default(),
            attendance: OnceCell::new(),
            can_interrupt: OnceCell::new(),
        })
    }

    /// In a tolerant job, others may need this worker's answer at any time.
    pub fn begin(&'static self) {
        if is_tolerant() {
            self.attendance.get_or_init(|| self.worker.keep_attended());
            self.worker.attend();
            self.join_rounds();
            self.catch_up();
        }
    }

    pub(super) fn listen(&'static self) -> Listening {
        self.open_agreements.update(|count| count + 1);
        self.join_rounds();
        Listening(self)
    }

    fn join_rounds(&'static self) {
        self.source.borrow_mut().get_or_insert_with(|| {
            let source = ProgressHandle::new(self);
            self.worker.add_source(source.clone());
            source
        });
    }

    pub(super) fn look_in_a_lull(worker: &Worker) -> bool {
        let monitor = MONITORS.get(worker).filter(|it| it.source.borrow().is_none());
        monitor.is_some_and(|it| it.require_interruption().is_ok() && it.look())
    }

    /// Fails unless the pml can interrupt operations, as a revocation needs.
    pub(super) fn require_interruption(&self) -> Result<()> {
        let try_with_no_tags = || {
            Communicator::bootstrap(self.worker)?.channel.interrupt(1, 0, error!(INTERN, "no tag"))
        };
        self.can_interrupt.get_or_init(try_with_no_tags).clone()
    }

    pub(in crate::communicator) fn enrol(&self, comm: &Rc<Communicator>) {
        self.communicators.borrow_mut().insert(comm.context_id(), Rc::downgrade(comm));
        let departures = self.departures.borrow().clone();
        departures.into_iter().for_each(|departure| comm.note_departure(departure));
    }

    pub(in crate::communicator) fn strike_off(&self, comm: &Communicator) {
        self.communicators.borrow_mut().remove(&comm.context_id());
        if let Some(council) = comm.health.council.get().filter(|_| is_tolerant()) {
            let retired = &mut *self.retired.borrow_mut();
            retired.truncate(MOST_RETIRED - 1);
            retired.push_front(council.clone());
        }
    }

    fn find(&self, context: u32) -> Option<Rc<Communicator>> {
        self.communicators.borrow().get(&context)?.upgrade()
    }

    /// For the pml, which must not be entered.
    pub fn report_failure(&self, context: u32, tag: i32, process: ProcessId) -> Error {
        match self.find(context) {
            Some(comm) => comm.note_failure(tag, process),
            None => error!(PROC_FAILED, "rank {} has died", process.rank),
        }
    }

    pub(super) fn attend_to(&'static self, comm: &Rc<Communicator>) {
        self.stricken.borrow_mut().push(Rc::downgrade(comm));
        self.join_rounds();
        self.worker.note_progress();
    }

    pub(super) fn start_grace(&self, comm: &Rc<Communicator>, dead: ProcessId) {
        self.deadlines.borrow_mut().push_back((
            Instant::now() + grace(),
            Rc::downgrade(comm),
            dead,
        ));
    }

    pub(super) fn departures(&self) -> Vec<Departure> {
        self.departures.borrow().clone()
    }

    /// Does all that is due, and says whether there was anything.
    pub fn look(&'static self) -> bool {
        self.take_notices() | self.catch_up() | self.end_graces() | self.settle()
    }

    #[inline]
    pub(super) fn catch_up(&'static self) -> bool {
        self.departures.borrow().len() < departures::count() && self.take_departures()
    }

    #[cold]
    fn take_departures(&'static self) -> bool {
        let (news, pml) = (departures::since(self.departures.borrow().len()), self.worker.pml());
        let (false, Ok(pml)) = (news.is_empty(), pml) else { return false };
        self.departures.borrow_mut().extend(&news);
        news.iter().for_each(|departure| pml.fail_process(departure.process));
        // One that has exited may have left the decision of an agreement.
        self.take_notices();
        let all = Vec::from_iter(self.communicators.borrow().values().filter_map(Weak::upgrade));
        for comm in &all {
            news.iter().for_each(|&departure| comm.note_departure(departure));
        }
        let councils = all.iter().filter_map(|comm| comm.health.council.get().cloned());
        let councils = Vec::from_iter(councils.chain(self.retired.borrow().iter().cloned()));
        councils.iter().for_each(|council| council.note_departures(&news));
        true
    }

    fn end_graces(&self) -> bool {
        let is_over = |(end, ..): &mut (Instant, _, _)| *end <= Instant::now();
        let Some((_, comm, dead)) = self.deadlines.borrow_mut().pop_front_if(is_over) else {
            return false;
        };
        comm.upgrade().inspect(|comm| comm.give_up(&comm.death_of(dead)));
        true
    }

    pub(super) fn settle(&self) -> bool {
        if self.stricken.borrow().is_empty() {
            return false;
        }
        self.stricken.take().iter().filter_map(Weak::upgrade).for_each(|comm| comm.settle());
        true
    }

    fn take_notices(&'static self) -> bool {
        let has_delivered = !self.early.borrow().is_empty() && self.deliver_early_notices();
        notice::receive_all(self.worker, self) || has_delivered
    }

    #[cold]
    fn deliver_early_notices(&'static self) -> bool {
        let early = self.early.take();
        let waited = early.len();
        early.into_iter().for_each(|notice| self.deliver(notice));
        self.early.borrow().len() < waited
    }

    pub(super) fn deliver(&'static self, notice: Notice) {
        let context = notice.address.context;
        let comm = self.find(context).and_then(|comm| match notice.address.is_local {
            true => comm.owner(),
            false => Some(comm),
        });
        let retired = || self.retired.borrow().iter().find(|it| it.context() == context).cloned();
        match comm.as_ref().and_then(|comm| Some((comm, comm.council()?))) {
            Some((comm, council)) if council.is_meant(&notice) => council.hear(comm, notice),
            None if let Body::Absent = notice.body => {
                retired().filter(|it| it.is_meant(&notice)).inspect(|it| it.pass_over(notice.from));
            }
            None if Context::is_in_use(context) => {
                self.early.borrow_mut().push(notice);
                self.join_rounds();
            }
            _ => notice.bounce(self.worker),
        }
    }
}

impl Progress for &'static Monitor {
    fn poll(&self) -> bool {
        let has_moved = self.look();
        let is_needed = is_tolerant()
            || self.open_agreements.get() > 0
            || !self.early.borrow().is_empty()
            || !self.stricken.borrow().is_empty();
        if !is_needed {
            self.source.take().inspect(|source| self.worker.remove_source(source));
        }
        has_moved
    }

    fn has_work_under_way(&self) -> bool {
        !self.deadlines.borrow().is_empty()
    }
}
