//! Finds the oldest entry of a [`Queue`] that has a key.
//!
//! It hears of nothing that happens to the queue. It takes in new entries when a search would have to
//! compare too many of them, and passes over those that have gone as it meets them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::Key;
use crate::queue::{Place, Queue};

/// How many entries a search compares before it has them all indexed. That many comparisons cost about
/// as much as one insertion and one look-up.
const SEARCH_DEPTH: usize = 8;
/// Any index may have room for this many keys, whatever it needs.
const SMALL: usize = 4096;
/// Marks the end of a chain. No queue gets that long before memory runs out.
const END: u32 = u32::MAX;

/// A chain for each key, oldest first. Its links are distances from `start`.
#[derive(Default)]
pub struct Index {
    start: Place,
    /// One for each place that has been taken in.
    links: Vec<Links>,
    ends: FxHashMap<Key, Ends>,
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
struct Links {
    previous: u32,
    next: u32,
}

impl Index {
    /// The oldest entry whose key `is_wanted`. `look_up` gives the same among the indexed ones, each of
    /// which is under the key that `filed_under` gives for its own.
    #[inline(always)]
    pub fn search<T>(
        &mut self,
        queue: &Queue<T>,
        is_wanted: impl Fn(Key) -> bool,
        look_up: impl Fn(&mut Self) -> Option<Place>,
        filed_under: impl Fn(Key) -> Option<Key>,
    ) -> Option<Place> {
        loop {
            if self.end() > queue.places().start
                && let Some(place) = look_up(self)
            {
                return Some(place);
            }
            let rest = self.end().max(queue.places().start)..queue.places().end;
            let is_it = |&place: &Place| queue.get(place).is_some_and(|(key, _)| is_wanted(*key));
            let found = rest.clone().take(SEARCH_DEPTH).find(is_it);
            if found.is_some() || rest.len() <= SEARCH_DEPTH {
                return found;
            }
            self.catch_up(queue, &filed_under);
        }
    }

    /// A particular entry. Its chain is searched from both ends, since programs cancel in order or in
    /// reverse.
    pub fn find<T>(
        &mut self,
        queue: &Queue<T>,
        key: Key,
        mut is_it: impl FnMut(&T) -> bool,
        filed_under: impl Fn(Key) -> Option<Key>,
    ) -> Option<Place> {
        let mut is_wanted =
            |&place: &Place| queue.get(place).is_some_and(|it| it.0 == key && is_it(&it.1));
        if queue.places().len() <= SEARCH_DEPTH {
            return queue.places().find(is_wanted);
        }
        self.catch_up(queue, filed_under);
        self.oldest(queue, key)?;
        let (start, ends) = (self.start, self.ends.get_mut(&key)?);
        while queue.get(start + ends.last as usize).is_none() {
            ends.last = self.links[ends.last as usize].previous;
            self.links[ends.last as usize].next = END;
        }
        let Ends { mut first, mut last } = *ends;
        while first <= last && last != END {
            let both = [first, last].map(|link| start + link as usize);
            if let Some(place) = both.into_iter().find(&mut is_wanted) {
                return Some(place);
            }
            (first, last) = (self.links[first as usize].next, self.links[last as usize].previous);
        }
        None
    }

    /// The oldest entry that is indexed under `key`.
    #[inline(always)]
    pub fn oldest<T>(&mut self, queue: &Queue<T>, key: Key) -> Option<Place> {
        let first = &mut self.ends.get_mut(&key)?.first;
        while *first != END {
            let place = self.start + *first as usize;
            if queue.get(place).is_some() {
                return Some(place);
            }
            *first = self.links[*first as usize].next;
        }
        None
    }

    #[inline(always)]
    fn end(&self) -> Place {
        self.start + self.links.len()
    }

    #[inline(never)]
    fn catch_up<T>(&mut self, queue: &Queue<T>, filed_under: impl Fn(Key) -> Option<Key>) {
        let places = queue.places();
        if self.end() <= places.start || places.start - self.start > places.len() {
            self.restart(places.start, queue.len());
        }
        let first_new = self.end();
        self.links.resize(places.end - self.start, Links { previous: END, next: END });
        for (place, key, _) in queue.since(first_new) {
            if let Some(key) = filed_under(key) {
                self.append(key, (place - self.start) as u32);
            }
        }
    }

    /// Forgets everything. Emptying a table takes as long as it is large.
    fn restart(&mut self, start: Place, keys: usize) {
        if self.ends.capacity() > SMALL.max(8 * keys) {
            *self = Self::default();
        }
        self.start = start;
        self.links.clear();
        self.ends.clear();
    }

    #[inline(always)]
    fn append(&mut self, key: Key, new: u32) {
        let alone = Ends { first: new, last: new };
        match self.ends.entry(key) {
            Entry::Vacant(ends) => _ = ends.insert(alone),
            Entry::Occupied(mut ends) if ends.get().first == END => _ = ends.insert(alone),
            Entry::Occupied(mut ends) => {
                let previous = std::mem::replace(&mut ends.get_mut().last, new);
                self.links[previous as usize].next = new;
                self.links[new as usize].previous = previous;
            }
        }
    }
}
