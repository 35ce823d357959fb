//! Messages that wait for their receives.

use std::collections::VecDeque;

use slab::Slab;

use crate::chains::Chains;
use crate::key::{EXACT, SHAPES, Shape};
use crate::{Filed, Key, SEARCH_DEPTH};

/// A queue of messages. A filed message is in one chain for each shape of pattern, but only for
/// the shapes that have been asked for since the files were last empty.
pub struct Unexpected<T> {
    listed: VecDeque<(Key, T)>,
    filed: Slab<Filed<T>>,
    chains: [Chains; SHAPES],
    /// A bit for each shape whose chains are kept.
    indexed: u32,
    next_age: u64,
}

enum Place {
    Listed(usize),
    Filed(usize),
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self {
            listed: VecDeque::new(),
            filed: Slab::new(),
            chains: Default::default(),
            indexed: 0,
            next_age: 0,
        }
    }
}

impl<T> Unexpected<T> {
    /// The number of messages.
    #[inline]
    pub fn len(&self) -> usize {
        self.listed.len() + self.filed.len()
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds the newest message.
    #[inline]
    pub fn push(&mut self, key: Key, message: T) {
        self.listed.push_back((key, message));
    }

    /// The oldest message that `pattern` accepts.
    #[inline(always)]
    pub fn peek(&mut self, pattern: Key) -> Option<(Key, &T)> {
        if self.accepts_oldest(pattern) {
            return self.listed.front().map(|(key, message)| (*key, message));
        }
        self.search_and_peek(pattern)
    }

    #[inline(never)]
    fn search_and_peek(&mut self, pattern: Key) -> Option<(Key, &T)> {
        Some(match self.search(pattern, |chains| chains.first(pattern))? {
            Place::Listed(index) => (self.listed[index].0, &self.listed[index].1),
            Place::Filed(place) => (self.filed[place].key, &self.filed[place].value),
        })
    }

    /// Removes the oldest message that `pattern` accepts.
    #[inline(always)]
    pub fn take(&mut self, pattern: Key) -> Option<(Key, T)> {
        if self.accepts_oldest(pattern) {
            self.listed.pop_front()
        } else {
            self.search_and_take(pattern)
        }
    }

    #[inline(always)]
    fn accepts_oldest(&self, pattern: Key) -> bool {
        self.filed.is_empty() && self.listed.front().is_some_and(|(key, _)| pattern.accepts(*key))
    }

    #[inline(never)]
    fn search_and_take(&mut self, pattern: Key) -> Option<(Key, T)> {
        match self.search(pattern, |chains| chains.pop(pattern))? {
            Place::Listed(index) => self.listed.remove(index),
            Place::Filed(place) => Some(self.release(place, pattern.shape())),
        }
    }

    /// Removes a particular message.
    pub fn withdraw(&mut self, key: Key, is_it: impl FnMut(&T) -> bool) -> Option<T> {
        let place = self.place_of(key, is_it)?;
        self.chains[EXACT].remove(key, place);
        Some(self.release(place, EXACT).1)
    }

    /// A particular message, which keeps its place.
    pub fn find(&mut self, key: Key, is_it: impl FnMut(&T) -> bool) -> Option<&mut T> {
        self.place_of(key, is_it).map(|place| &mut self.filed[place].value)
    }

    fn place_of(&mut self, key: Key, mut is_it: impl FnMut(&T) -> bool) -> Option<usize> {
        self.file_all();
        self.index(EXACT);
        self.chains[EXACT].find(key, |place| is_it(&self.filed[place].value))
    }

    /// Every message, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        let filed = self.filed.iter().map(|(_, entry)| (entry.key, &entry.value));
        filed.chain(self.listed.iter().map(|(key, message)| (*key, message)))
    }

    #[inline(always)]
    fn search(
        &mut self,
        pattern: Key,
        look_up: impl Fn(&mut Chains) -> Option<usize>,
    ) -> Option<Place> {
        if let Some(place) = self.search_files(pattern, &look_up) {
            return Some(place);
        }
        let mut front = self.listed.iter().take(SEARCH_DEPTH);
        if let Some(index) = front.position(|(key, _)| pattern.accepts(*key)) {
            return Some(Place::Listed(index));
        }
        if self.listed.len() <= SEARCH_DEPTH {
            return None;
        }
        self.file_all();
        self.search_files(pattern, &look_up)
    }

    #[inline(always)]
    fn search_files(
        &mut self,
        pattern: Key,
        look_up: impl Fn(&mut Chains) -> Option<usize>,
    ) -> Option<Place> {
        if self.filed.is_empty() {
            return None;
        }
        self.index(pattern.shape());
        look_up(&mut self.chains[pattern.shape()]).map(Place::Filed)
    }

    /// Takes out a message that has already left its chain of shape `unchained`.
    #[inline]
    fn release(&mut self, place: usize, unchained: Shape) -> (Key, T) {
        let Filed { key, value, .. } = self.filed.remove(place);
        for (shape, pattern) in patterns(key, self.indexed & !(1 << unchained)) {
            self.chains[shape].remove(pattern, place);
        }
        (key, value)
    }

    #[inline]
    fn index(&mut self, shape: Shape) {
        if self.indexed & 1 << shape == 0 {
            self.build_index(shape);
        }
    }

    #[inline(never)]
    fn build_index(&mut self, shape: Shape) {
        let mut entries: Vec<_> = self.filed.iter().collect();
        entries.sort_unstable_by_key(|(_, entry)| entry.age);
        for (place, entry) in entries {
            if let Some(pattern) = entry.key.pattern(shape) {
                self.chains[shape].push(pattern, place);
            }
        }
        self.indexed |= 1 << shape;
    }

    #[inline(never)]
    fn file_all(&mut self) {
        if self.filed.is_empty() {
            // Places then follow ages, which spares `build_index` its sort and the cache its
            // misses.
            self.filed.clear();
            self.indexed = 0;
        }
        for (key, value) in self.listed.drain(..) {
            let place = self.filed.insert(Filed { key, age: self.next_age, value });
            for (shape, pattern) in patterns(key, self.indexed) {
                self.chains[shape].push(pattern, place);
            }
            self.next_age += 1;
        }
    }
}

/// The patterns that accept `message`, among the shapes that have a bit in `shapes`.
#[inline]
fn patterns(message: Key, shapes: u32) -> impl Iterator<Item = (Shape, Key)> {
    (0..SHAPES)
        .take_while(move |shape| shapes >> shape != 0)
        .filter(move |shape| shapes & 1 << shape != 0)
        .filter_map(move |shape| Some((shape, message.pattern(shape)?)))
}
