//! All members of a communicator, of both groups, as they spread its fate and hold agreements.
//!
//! It may outlive the communicator, since a member that has finished with either may still be the only
//! one that can tell another.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use tessera_agreement::{Agreement, Tree};
use tessera_sdk::ProcessId;

use super::ballot::Ballot;
use super::departures::Departure;
use super::health::Fate;
use super::notice::{Address, Body, Notice};
use super::{Monitor, is_tolerant};
use crate::communicator::Members;
use crate::{Communicator, Worker};

/// A message costs far less to take than to wait for, so the tree is wide.
const RADIX: u32 = 8;

pub struct Council {
    worker: &'static Worker,
    context: u32,
    /// One or two groups, in the same order on every member. Members are numbered through them.
    sides: Vec<Members>,
    own: u32,
    gone: RefCell<BTreeSet<u32>>,
    fate: Cell<Option<Fate>>,
    /// Those that have been sent that fate.
    told: RefCell<BTreeSet<u32>>,
    /// Those that do not have the communicator.
    absent: RefCell<BTreeSet<u32>>,
    /// In the order of their numbers.
    agreements: RefCell<VecDeque<Kept>>,
    /// Those below this are forgotten.
    first_kept: Cell<u64>,
    agreements_begun: Cell<u64>,
    /// The oldest whose decision this member has yet to take.
    oldest_open: Cell<u64>,
    steps: Cell<u64>,
}

struct Kept {
    number: u64,
    agreement: Agreement<Ballot>,
    is_taken: bool,
}

impl Council {
    pub fn new(comm: &Communicator) -> Self {
        let local = comm.local.as_deref().unwrap_or(comm);
        let mut sides = vec![Members::clone(&local.peers)];
        sides.extend(comm.is_inter().then(|| Members::clone(&comm.peers)));
        sides.sort_by_key(|side| side.group.process(0));
        let is_second = sides[0].group.rank().is_none();
        let council = Self {
            worker: comm.worker,
            context: comm.context_id(),
            own: (comm.rank + if is_second { sides[0].group.size() } else { 0 }) as u32,
            sides,
            gone: RefCell::default(),
            fate: Cell::new(None),
            told: RefCell::default(),
            absent: RefCell::default(),
            agreements: RefCell::default(),
            agreements_begun: Cell::new(0),
            steps: Cell::new(0),
            first_kept: Cell::new(0),
            oldest_open: Cell::new(0),
        };
        council.note_departures(&Monitor::of(comm.worker).departures());
        council
    }

    pub fn context(&self) -> u32 {
        self.context
    }

    pub fn own(&self) -> u32 {
        self.own
    }

    pub fn size(&self) -> u32 {
        self.sides.iter().map(|side| side.group.size() as u32).sum()
    }

    /// A member's side, and its rank there.
    pub fn place_of(&self, member: u32) -> (usize, usize) {
        let rank = (member as usize).checked_sub(self.sides[0].group.size());
        rank.map_or((0, member as usize), |rank| (1, rank))
    }

    pub fn process(&self, member: u32) -> ProcessId {
        let (side, rank) = self.place_of(member);
        self.sides[side].group.process(rank)
    }

    pub fn member(&self, process: ProcessId) -> Option<u32> {
        let first = &self.sides[0].group;
        let in_second = || Some(first.size() + self.sides.get(1)?.group.rank_of(process)?);
        first.rank_of(process).or_else(in_second).map(|member| member as u32)
    }

    /// Whether a notice is not for an earlier communicator of the same context.
    pub fn is_meant(&self, notice: &Notice) -> bool {
        let (job, rank) = notice.sender;
        notice.to == self.own && self.member(ProcessId { job, rank }) == Some(notice.from)
    }

    pub fn hear(&self, comm: &Rc<Communicator>, notice: Notice) {
        match notice.body {
            Body::Fate(fate) => comm.hear_of(fate),
            Body::Absent => self.pass_over(notice.from),
            Body::Agreement { number, .. } if number < self.first_kept.get() => {}
            Body::Agreement { number, message } => {
                self.advance(number, |it, gone| it.receive(notice.from, message, gone));
            }
        }
    }

    pub fn note_departures(&self, departures: &[Departure]) {
        let members = departures.iter().filter_map(|it| self.member(it.process));
        if members.filter(|&member| self.gone.borrow_mut().insert(member)).count() > 0 {
            self.pass_fate_on();
            let still_matters = |it: &Kept| (is_tolerant() || !it.is_taken).then_some(it.number);
            let numbers = Vec::from_iter(self.agreements.borrow().iter().filter_map(still_matters));
            numbers.into_iter().for_each(|number| self.advance(number, |_, _| {}));
        }
    }

    /// Where nobody dies, members listen only now and then, so the first tells all of them itself.
    pub fn tell_all(&self, fate: Fate) {
        let others = (0..self.size()).filter(|&member| member != self.own);
        others.for_each(|member| self.tell(member, Body::Fate(fate)));
    }

    /// Has `fate` reach every survivor, in logarithmic steps.
    pub fn spread(&self, fate: Fate) {
        if self.fate.replace(Some(fate)) != Some(fate) {
            self.told.take();
            self.pass_fate_on();
        }
    }

    pub fn pass_over(&self, absent: u32) {
        self.absent.borrow_mut().insert(absent);
        self.pass_fate_on();
    }

    /// Tells the next member that can hear, from each distance that is a power of two.
    fn pass_fate_on(&self) {
        let (Some(fate), size) = (self.fate.get(), self.size()) else { return };
        let can_hear =
            |it: &u32| !self.gone.borrow().contains(it) && !self.absent.borrow().contains(it);
        for distance in (0..u32::BITS).map(|power| 1 << power).take_while(|&it| it < size) {
            let next = (distance..size).map(|ahead| (self.own + ahead) % size).find(can_hear);
            if let Some(member) = next.filter(|&member| self.told.borrow_mut().insert(member)) {
                self.tell(member, Body::Fate(fate));
            }
        }
    }

    /// The number of the next agreement, and of the oldest that this member has not finished.
    pub fn begin_agreement(&self) -> (u64, u64) {
        (self.agreements_begun.replace(self.agreements_begun.get() + 1), self.oldest_open.get())
    }

    pub fn vote(&self, number: u64, ballot: Ballot) {
        self.advance(number, |agreement, _| agreement.contribute(ballot));
    }

    /// It grows whenever an agreement may have been decided.
    pub fn steps(&self) -> u64 {
        self.steps.get()
    }

    /// Gives the decision once, and forgets those that it shows every member to have.
    pub fn take_decision(&self, number: u64) -> Option<Ballot> {
        let agreements = &mut *self.agreements.borrow_mut();
        let place = agreements.binary_search_by_key(&number, |it| it.number).ok()?;
        let decision = agreements[place].agreement.decision()?.clone();
        agreements[place].is_taken = true;
        let is_next = |it: &&Kept| it.is_taken && it.number == self.oldest_open.get();
        for taken in agreements.range(place..).take_while(is_next) {
            self.oldest_open.set(taken.number + 1);
        }
        self.first_kept.update(|first| first.max(decision.oldest_open));
        while agreements.pop_front_if(|it| it.number < decision.oldest_open).is_some() {}
        Some(decision)
    }

    fn advance(&self, number: u64, event: impl FnOnce(&mut Agreement<Ballot>, &BTreeSet<u32>)) {
        let messages = {
            let (mut agreements, gone) = (self.agreements.borrow_mut(), self.gone.borrow());
            let place = agreements.partition_point(|it| it.number < number);
            if agreements.get(place).is_none_or(|it| it.number != number) {
                let agreement = Agreement::new(Tree { size: self.size(), radix: RADIX }, self.own);
                agreements.insert(place, Kept { number, agreement, is_taken: false });
            }
            let agreement = &mut agreements[place].agreement;
            event(agreement, &gone);
            agreement.advance(&gone)
        };
        self.steps.update(|steps| steps + 1);
        for (member, message) in messages {
            self.tell(member, Body::Agreement { number, message });
        }
    }

    fn tell(&self, member: u32, body: Body) {
        let ((side, rank), own) = (self.place_of(member), self.process(self.own));
        let is_local = self.sides.len() > 1 && side == self.place_of(self.own).0;
        let notice = Notice {
            address: Address { context: self.sides[side].contexts.of(rank), is_local },
            sender: (own.job, own.rank),
            sender_context: self.context,
            from: self.own,
            to: member,
            body,
        };
        notice.send(self.worker, self.process(member));
    }
}
