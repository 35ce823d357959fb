//! Receives that wait for their messages.

use std::collections::VecDeque;

use slab::Slab;

use crate::chains::Chains;
use crate::key::{EXACT, SHAPES};
use crate::{Filed, Key, SEARCH_DEPTH};

/// A queue of receives. A message looks up each of the four patterns that could accept it, and
/// takes the oldest receive among them.
pub struct Posted<T> {
    listed: VecDeque<(Key, T)>,
    filed: Slab<Filed<T>>,
    chains: Chains,
    filed_by_shape: [usize; SHAPES],
    next_age: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self {
            listed: VecDeque::new(),
            filed: Slab::new(),
            chains: Chains::default(),
            filed_by_shape: [0; SHAPES],
            next_age: 0,
        }
    }
}

impl<T> Posted<T> {
    /// The number of receives.
    #[inline]
    pub fn len(&self) -> usize {
        self.listed.len() + self.filed.len()
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds the newest receive.
    #[inline(always)]
    pub fn push(&mut self, pattern: Key, receive: T) {
        self.listed.push_back((pattern, receive));
    }

    /// Removes the oldest receive that accepts `message`.
    #[inline(always)]
    pub fn take(&mut self, message: Key) -> Option<T> {
        if self.filed.is_empty() && self.listed.front()?.0.accepts(message) {
            return self.listed.pop_front().map(|(_, receive)| receive);
        }
        self.search(message)
    }

    /// Whether any receive accepts `message`.
    #[inline]
    pub fn accepts(&mut self, message: Key) -> bool {
        if self.listed.len() > SEARCH_DEPTH {
            self.file_all();
        }
        (0..self.listed.len()).any(|index| self.listed[index].0.accepts(message))
            || !self.filed.is_empty() && self.filed_firsts(message).next().is_some()
    }

    /// Removes a particular receive, which was posted with `pattern`.
    pub fn withdraw(&mut self, pattern: Key, mut is_it: impl FnMut(&T) -> bool) -> Option<T> {
        if self.listed.len() > SEARCH_DEPTH {
            self.file_all();
        } else if let Some(index) = self.listed.iter().position(|(_, receive)| is_it(receive)) {
            return self.listed.remove(index).map(|(_, receive)| receive);
        }
        let place = self.chains.find(pattern, |place| is_it(&self.filed[place].value))?;
        self.chains.remove(pattern, place);
        Some(self.release(place))
    }

    /// Whether it has a particular receive, which was posted with `pattern`.
    pub fn contains(&mut self, pattern: Key, mut is_it: impl FnMut(&T) -> bool) -> bool {
        self.file_all();
        self.chains.find(pattern, |place| is_it(&self.filed[place].value)).is_some()
    }

    /// Removes every receive that `is_wanted`.
    pub fn extract(&mut self, mut is_wanted: impl FnMut(Key, &T) -> bool) -> Vec<(Key, T)> {
        self.file_all();
        let wanted = self.filed.iter().filter(|(_, entry)| is_wanted(entry.key, &entry.value));
        let places: Vec<_> = wanted.map(|(place, entry)| (place, entry.key)).collect();
        let remove = |(place, pattern)| {
            self.chains.remove(pattern, place);
            (pattern, self.release(place))
        };
        places.into_iter().map(remove).collect()
    }

    /// Every receive, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        let filed = self.filed.iter().map(|(_, entry)| (entry.key, &entry.value));
        filed.chain(self.listed.iter().map(|(key, receive)| (*key, receive)))
    }

    #[inline(never)]
    fn search(&mut self, message: Key) -> Option<T> {
        loop {
            if let Some(place) = self.unchain_oldest(message) {
                return Some(self.release(place));
            }
            let mut front = self.listed.iter().take(SEARCH_DEPTH);
            if let Some(index) = front.position(|(pattern, _)| pattern.accepts(message)) {
                return self.listed.remove(index).map(|(_, receive)| receive);
            }
            if self.listed.len() <= SEARCH_DEPTH {
                return None;
            }
            self.file_all();
        }
    }

    #[inline]
    fn unchain_oldest(&mut self, message: Key) -> Option<usize> {
        if self.filed.is_empty() {
            return None;
        }
        if self.filed_by_shape[EXACT] == self.filed.len() {
            return self.chains.pop(message);
        }
        let oldest = self.filed_firsts(message).min_by_key(|&place| self.filed[place].age)?;
        self.chains.pop(self.filed[oldest].key)
    }

    /// The oldest filed receive of each pattern that accepts `message`.
    #[inline]
    fn filed_firsts(&self, message: Key) -> impl Iterator<Item = usize> {
        let shapes = (0..SHAPES).filter(|&shape| self.filed_by_shape[shape] != 0);
        shapes.filter_map(move |shape| self.chains.first(message.pattern(shape)?))
    }

    #[inline]
    fn release(&mut self, place: usize) -> T {
        let Filed { key, value, .. } = self.filed.remove(place);
        self.filed_by_shape[key.shape()] -= 1;
        value
    }

    #[inline(never)]
    fn file_all(&mut self) {
        for (key, value) in self.listed.drain(..) {
            self.chains.push(key, self.filed.insert(Filed { key, age: self.next_age, value }));
            self.filed_by_shape[key.shape()] += 1;
            self.next_age += 1;
        }
    }
}
