//! Entries in the order of their coming, each of which stays in its place until it is taken.

use std::collections::VecDeque;
use std::ops::Range;

use crate::Key;

/// Older entries have lower places, and no place is used twice.
pub type Place = usize;

pub struct Queue<T> {
    /// One that is taken out of turn leaves a hole. The first is never a hole.
    entries: VecDeque<Option<(Key, T)>>,
    first: Place,
    holes: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), first: 0, holes: 0 }
    }
}

impl<T> Queue<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len() - self.holes
    }

    /// Those of all entries and holes.
    #[inline(always)]
    pub fn places(&self) -> Range<Place> {
        self.first..self.first + self.entries.len()
    }

    /// It may give every entry a new place.
    #[inline(always)]
    pub fn push(&mut self, key: Key, value: impl FnOnce() -> T) -> &mut T {
        if self.entries.len() == self.entries.capacity() {
            self.make_room();
        }
        // With nothing between them that can fail, the value is made in its place and not copied there.
        self.entries.push_back(None);
        let place = self.entries.back_mut().expect("it has just been added");
        &mut place.get_or_insert_with(|| (key, value())).1
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        if self.holes > self.entries.len() / 2 {
            (self.first, self.holes) = (self.places().end, 0);
            self.entries.retain(Option::is_some);
        }
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<&(Key, T)> {
        self.entries.front()?.as_ref()
    }

    #[inline(always)]
    pub fn get(&self, place: Place) -> Option<&(Key, T)> {
        self.entries.get(place.wrapping_sub(self.first))?.as_ref()
    }

    pub fn get_mut(&mut self, place: Place) -> Option<&mut (Key, T)> {
        self.entries.get_mut(place.wrapping_sub(self.first))?.as_mut()
    }

    #[inline(always)]
    pub fn take_oldest(&mut self) -> Option<(Key, T)> {
        let oldest = self.entries.pop_front()?;
        self.first += 1;
        if self.holes > 0 {
            self.drop_first_holes();
        }
        oldest
    }

    #[inline(always)]
    pub fn take(&mut self, place: Place) -> Option<(Key, T)> {
        if place == self.first {
            return self.take_oldest();
        }
        let entry = self.entries.get_mut(place.wrapping_sub(self.first))?.take()?;
        self.holes += 1;
        Some(entry)
    }

    /// Drops an entry where it lies.
    #[inline(always)]
    pub fn discard(&mut self, place: Place) {
        self.entries[place - self.first] = None;
        if place == self.first { _ = self.take_oldest() } else { self.holes += 1 }
    }

    #[inline(never)]
    fn drop_first_holes(&mut self) {
        let holes = self.entries.iter().take_while(|entry| entry.is_none()).count();
        self.entries.drain(..holes);
        (self.first, self.holes) = (self.first + holes, self.holes - holes);
    }

    /// The entries from `start` on, oldest first.
    #[inline(always)]
    pub fn since(&self, start: Place) -> impl Iterator<Item = (Place, Key, &T)> {
        let entry = |place| self.get(place).map(|(key, value)| (place, *key, value));
        (start.max(self.first)..self.places().end).filter_map(entry)
    }
}
