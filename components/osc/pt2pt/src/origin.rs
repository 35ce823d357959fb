//! A rank as an origin: its links to the targets that it has used.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_sdk::{CommunicatorHandle, HostHandle, Result};

use crate::link::Link;
use crate::protocol::Request;

pub struct Origin {
    host: &'static HostHandle,
    communicator: CommunicatorHandle,
    links: RefCell<FxHashMap<usize, Rc<Link>>>,
    /// Those with a frame that is open or in flight.
    busy: RefCell<Vec<Rc<Link>>>,
    /// In an epoch on all ranks, each is asked for its lock along with the first operation on it.
    pub locks_on_use: Cell<bool>,
}

impl Origin {
    pub fn new(host: &'static HostHandle, communicator: CommunicatorHandle) -> Self {
        let (links, busy) = Default::default();
        Self { host, communicator, links, busy, locks_on_use: Cell::new(false) }
    }

    /// The link to `rank`, once it has room for `len` more bytes. Add to it before the next wait.
    pub fn link_with_room(&self, rank: usize, len: usize) -> Rc<Link> {
        let new = || Rc::new(Link::new(self.communicator.clone(), rank));
        let link = self.links.borrow_mut().entry(rank).or_insert_with(new).clone();
        self.host.wait_until(|| link.has_room(len));
        if !link.is_listed.replace(true) {
            self.busy.borrow_mut().push(link.clone());
        }
        if self.locks_on_use.get() && !link.is_locked.replace(true) {
            link.add(Request::Lock { is_exclusive: false });
        }
        link
    }

    /// The link to `rank`, if it was ever used.
    pub fn link(&self, rank: usize) -> Option<Rc<Link>> {
        self.links.borrow().get(&rank).cloned()
    }

    pub fn links(&self) -> Vec<Rc<Link>> {
        self.links.borrow().values().cloned().collect()
    }

    pub fn locked_ranks(&self) -> Vec<usize> {
        let links = self.links.borrow();
        links.iter().filter(|(_, link)| link.is_locked.get()).map(|(&rank, _)| rank).collect()
    }

    /// Waits until each link has the reply to the frame that `last` names for it.
    pub fn await_replies(&self, links: &[Rc<Link>], last: impl Fn(&Link) -> u64) -> Result<()> {
        let frames: Vec<u64> = links.iter().map(|link| last(link)).collect();
        for (link, frame) in links.iter().zip(frames) {
            self.host.wait_until(|| link.is_answered(frame));
        }
        links.iter().map(|link| link.take_failure()).fold(Ok(()), Result::and)
    }

    pub fn is_idle(&self) -> bool {
        self.busy.borrow().is_empty()
    }

    pub fn poll(&self) -> bool {
        if self.is_idle() {
            return false;
        }
        let (mut busy, mut advanced) = (self.busy.take(), false);
        busy.retain(|link| {
            advanced |= link.poll();
            link.is_listed.set(!link.is_idle());
            link.is_listed.get()
        });
        busy.append(&mut self.busy.borrow_mut());
        self.busy.replace(busy);
        advanced
    }
}
