//! A communicator's routes, by rank.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::route::Route;

/// Lower ranks have a place in a table. Higher ones take memory only while they are in use.
pub const TABLED_RANKS: usize = 1024;

/// It takes no memory until the first is added.
pub struct Routes {
    table: Cell<NonNull<[OnceCell<Box<Route>>]>>,
    others: RefCell<FxHashMap<usize, Rc<Route>>>,
}

impl Routes {
    pub fn new() -> Self {
        let table = Cell::new(NonNull::from(Box::leak(Box::<[_]>::default())));
        Self { table, others: RefCell::default() }
    }

    /// The route of a rank that is in the table.
    #[inline(always)]
    pub fn tabled(&self, rank: usize) -> Option<&Route> {
        self.places().get(rank)?.get().map(Box::as_ref)
    }

    #[inline]
    pub fn get(&self, rank: usize) -> Option<&Route> {
        self.tabled(rank).or_else(|| {
            // SAFETY: no route is removed or replaced.
            self.others.borrow().get(&rank).map(|route| unsafe { &*Rc::as_ptr(route) })
        })
    }

    pub fn add(&self, rank: usize, ranks: usize, route: Route) -> &Route {
        if rank >= TABLED_RANKS {
            self.others.borrow_mut().entry(rank).or_insert(Rc::new(route));
            return self.get(rank).expect("it has just been added");
        }
        if self.places().is_empty() {
            let places: Box<[_]> = (0..ranks.min(TABLED_RANKS)).map(|_| OnceCell::new()).collect();
            self.table.set(NonNull::from(Box::leak(places)));
        }
        self.places()[rank].get_or_init(|| Box::new(route))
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
