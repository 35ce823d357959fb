//! Progress for all windows, at a cost that does not grow with the idle ones.
//!
//! Windows that are busy or were used last are polled in every round. The others take turns, and
//! all get one before the process sleeps.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tessera_sdk::{HostHandle, Progress, ProgressHandle};

use crate::origin::Origin;
use crate::server::Server;

/// How many idle windows stay in every round, and how many more get a turn in each.
const PER_ROUND: usize = 4;

pub struct Poller {
    host: &'static HostHandle,
    windows: RefCell<Vec<Rc<Roles>>>,
    /// Oldest first.
    recent: RefCell<Vec<Rc<Roles>>>,
    turn: Cell<usize>,
}

/// What a rank is to one window.
pub struct Roles {
    pub origin: Origin,
    pub server: Server,
    pub is_recent: Cell<bool>,
}

impl Progress for Poller {
    fn poll(&self) -> bool {
        let (mut index, mut advanced) = (0, false);
        while let Some(window) = nth(&self.recent, index) {
            advanced |= window.poll();
            index += 1;
        }
        if index > PER_ROUND {
            self.retire_one();
        }
        let count = self.windows.borrow().len();
        advanced | (count > index && self.give_turns(PER_ROUND.min(count)))
    }

    fn arm(&self) -> bool {
        let count = self.windows.borrow().len();
        !self.give_turns(count)
    }
}

impl Poller {
    pub fn new(host: &'static HostHandle) -> Rc<Self> {
        let (windows, recent, turn) = Default::default();
        Rc::new(Self { host, windows, recent, turn })
    }

    pub fn add(self: &Rc<Self>, window: &Rc<Roles>) {
        if self.windows.borrow().is_empty() {
            self.host.add_progress(ProgressHandle::from_rc(self.clone()));
        }
        self.windows.borrow_mut().push(window.clone());
        self.note_use(window);
    }

    pub fn remove(self: &Rc<Self>, window: &Rc<Roles>) {
        for list in [&self.windows, &self.recent] {
            list.borrow_mut().retain(|other| !Rc::ptr_eq(other, window));
        }
        if self.windows.borrow().is_empty() {
            self.host.remove_progress(&ProgressHandle::from_rc(self.clone()));
        }
    }

    #[inline]
    pub fn note_use(&self, window: &Rc<Roles>) {
        if !window.is_recent.replace(true) {
            self.recent.borrow_mut().push(window.clone());
        }
    }

    fn give_turns(&self, turns: usize) -> bool {
        let mut advanced = false;
        for _ in 0..turns {
            self.turn.set((self.turn.get() + 1) % self.windows.borrow().len().max(1));
            let window =
                nth(&self.windows, self.turn.get()).filter(|window| !window.is_recent.get());
            if let Some(window) = window.filter(|window| window.poll()) {
                self.note_use(&window);
                advanced = true;
            }
        }
        advanced
    }

    fn retire_one(&self) {
        let mut recent = self.recent.borrow_mut();
        let older = &recent[..recent.len().saturating_sub(PER_ROUND)];
        if let Some(index) = older.iter().position(|window| window.is_idle()) {
            recent.remove(index).is_recent.set(false);
        }
    }
}

impl Roles {
    fn poll(&self) -> bool {
        self.server.poll() | self.origin.poll()
    }

    fn is_idle(&self) -> bool {
        self.server.is_idle() && self.origin.is_idle()
    }
}

/// Leaves the list free, as a poll may run a tool's callback.
fn nth(list: &RefCell<Vec<Rc<Roles>>>, index: usize) -> Option<Rc<Roles>> {
    list.borrow().get(index).cloned()
}
