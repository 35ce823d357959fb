//! Lets tasks through one at a time, in the order in which they came.

use std::cell::Cell;

use crate::{HostHandle, until};

/// A queue for operations that must not overlap, such as the collectives on one shared buffer.
#[derive(Default)]
pub struct Turnstile {
    issued: Cell<u64>,
    served: Cell<u64>,
}

/// The right to go ahead, which passes to the next task when it is dropped.
pub struct Turn<'a> {
    turnstile: &'a Turnstile,
    host: &'a HostHandle,
}

impl Turnstile {
    /// Joins the queue at its first poll, and from then on must be polled until it has finished.
    #[inline]
    pub async fn turn<'a>(&'a self, host: &'a HostHandle) -> Turn<'a> {
        let ticket = self.issued.replace(self.issued.get() + 1);
        until(|| self.served.get() == ticket).await;
        Turn { turnstile: self, host }
    }
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        let Turnstile { issued, served } = self.turnstile;
        served.set(served.get() + 1);
        if served != issued {
            self.host.note_progress();
        }
    }
}
