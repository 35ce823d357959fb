//! How the library's own communicators share the fate of the user's.

use std::rc::{Rc, Weak};

use tessera_sdk::{Error, Result};

use super::health::{Fate, Joint};
use super::is_tolerant;
use crate::Communicator;

impl Communicator {
    /// Has it share the fate of `owner`, whose operations it carries.
    pub fn serve(self: &Rc<Self>, owner: &Rc<Self>, joint: Joint) {
        self.health.joint.set(joint);
        self.health.owner.replace(Rc::downgrade(owner));
        let servants = &mut *owner.health.servants.borrow_mut();
        if servants.len() == servants.capacity() {
            servants.retain(|servant| servant.strong_count() > 0);
        }
        servants.push(Rc::downgrade(self));
        owner.health.failure.borrow().iter().for_each(|failure| self.give_up(failure));
    }

    /// Ends that, once something has been made with it. If that has failed for a death or a revocation,
    /// it may have succeeded on other members, which then need not wait for this one.
    pub fn end_service<T>(self: &Rc<Self>, outcome: Result<T>) -> Result<T> {
        self.health.owner.take();
        let failure = self.health.failure.borrow().clone();
        let outcome = outcome.and_then(|made| failure.map_or(Ok(made), Err));
        outcome.inspect_err(|error| self.desert(error))
    }

    /// Revokes a communicator of the library's own, if this member leaves it because of a fault.
    pub fn desert(self: &Rc<Self>, cause: &Error) {
        if cause.class().is_fault() {
            self.health.failure.borrow_mut().get_or_insert_with(|| cause.clone());
            self.tag_end.set(0);
            self.impair();
            if !is_tolerant() {
                self.council().inspect(|council| council.tell_all(Fate::Revoked));
            }
            self.health.fate.set(Some(Fate::Revoked));
            self.settle();
        }
    }

    pub(super) fn owner(&self) -> Option<Rc<Self>> {
        self.health.owner.borrow().upgrade()
    }

    pub(super) fn servants(&self) -> Vec<Rc<Self>> {
        let is_still_ours = |it: &Rc<Self>| std::ptr::eq(it.health.owner.borrow().as_ptr(), self);
        self.health
            .servants
            .borrow()
            .iter()
            .filter_map(Weak::upgrade)
            .filter(is_still_ours)
            .collect()
    }
}
