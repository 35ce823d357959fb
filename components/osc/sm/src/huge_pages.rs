//! Moves the busiest of a user's window memory to [huge pages](tessera_cross_memory::huge_pages).
//!
//! An origin asks the owner for one huge page each time that it has copied a good deal, so the cost
//! stays in proportion to the use.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use tessera_cross_memory::huge_pages::{self, Outcome};
use tessera_sdk::SpanMut;

tessera_sdk::parameter! {
    /// How much an origin copies by cross-memory attach for each huge page that it asks the target
    /// to put behind that memory. Zero never asks.
    static HUGE_PAGE_AFTER: Size = 16 << 20, level 6, range 0..=1 << 40;
}

tessera_sdk::metric! {
    /// The huge pages that this process has had put behind its windows.
    static HUGE_PAGES: Counter;
}

/// An origin's count of what it has copied to and from one process.
#[derive(Default)]
pub struct Usage(Cell<usize>);

/// The huge pages that the owner has considered, by address.
#[derive(Default)]
pub struct Considered(RefCell<BTreeSet<usize>>);

impl Usage {
    /// Counts a copy. Now and then it gives an address in it, which is thus likely a busy one.
    pub fn sample(&self, run: &SpanMut<'_>) -> Option<usize> {
        let left = HUGE_PAGE_AFTER.get().checked_sub(self.0.get() + 1)?;
        let is_due = run.len() > left;
        self.0.set(if is_due { 0 } else { self.0.get() + run.len() });
        is_due.then(|| run.address().addr() + left)
    }
}

impl Considered {
    /// Asks for a huge page around `address`, once.
    #[cold]
    pub fn consider(&self, address: usize) {
        let start = address - address % huge_pages::size();
        if self.0.borrow_mut().insert(start) {
            match huge_pages::request(start) {
                Outcome::Moved => HUGE_PAGES.increment(),
                Outcome::Busy => _ = self.0.borrow_mut().remove(&start),
                Outcome::Refused => {}
            }
        }
    }

    /// The addresses may be used again for other memory.
    pub fn forget(&self) {
        self.0.take();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cross_memory::foreign;

    #[test]
    fn the_last_byte_of_each_allowance_is_sampled() {
        let (usage, allowance) = (Usage::default(), HUGE_PAGE_AFTER.get());
        for _ in 0..2 {
            assert_eq!(usage.sample(&foreign(4096, allowance - 10)), None);
            assert_eq!(usage.sample(&foreign(8192, 9)), None);
            assert_eq!(usage.sample(&foreign(4096, 100)), Some(4096));
        }
    }
}
