//! A communicator's routes, by rank.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::route::Route;

/// So many ranks around this process's own have a place in a table. The others are mostly on other
/// hosts, and take memory only once they are used.
const TABLED_RANKS: usize = 1024;

/// It takes no memory until the first is added.
pub struct Routes {
    first_tabled: usize,
    table: Cell<NonNull<[OnceCell<Box<Route>>]>>,
    others: RefCell<FxHashMap<usize, Rc<Route>>>,
}

impl Routes {
    pub fn new(own_rank: usize, ranks: usize) -> Self {
        let last_start = ranks.saturating_sub(TABLED_RANKS);
        let first_tabled = own_rank.saturating_sub(TABLED_RANKS / 2).min(last_start);
        let table = Cell::new(NonNull::from(Box::leak(Box::<[_]>::default())));
        Self { first_tabled, table, others: RefCell::default() }
    }

    /// The route of a rank that is in the table.
    #[inline(always)]
    pub fn tabled(&self, rank: usize) -> Option<&Route> {
        self.places().get(rank.wrapping_sub(self.first_tabled))?.get().map(Box::as_ref)
    }

    #[inline]
    pub fn get(&self, rank: usize) -> Option<&Route> {
        self.tabled(rank).or_else(|| {
            // SAFETY: no route is removed or replaced.
            self.others.borrow().get(&rank).map(|route| unsafe { &*Rc::as_ptr(route) })
        })
    }

    pub fn add(&self, rank: usize, ranks: usize, route: Route) -> &Route {
        let place = rank.wrapping_sub(self.first_tabled);
        if place >= TABLED_RANKS {
            self.others.borrow_mut().entry(rank).or_insert(Rc::new(route));
            return self.get(rank).expect("it has just been added");
        }
        if self.places().is_empty() {
            let places: Box<[_]> = (0..ranks.min(TABLED_RANKS)).map(|_| OnceCell::new()).collect();
            self.table.set(NonNull::from(Box::leak(places)));
        }
        self.places()[place].get_or_init(|| Box::new(route))
    }

    #[inline(always)]
    fn places(&self) -> &[OnceCell<Box<Route>>] {
        // SAFETY: only an empty slice is ever replaced.
        unsafe { self.table.get().as_ref() }
    }
}

impl Drop for Routes {
    fn drop(&mut self) {
        // SAFETY: it is a leaked box, and nothing borrows from it any more.
        drop(unsafe { Box::from_raw(self.table.get().as_ptr()) });
    }
}
