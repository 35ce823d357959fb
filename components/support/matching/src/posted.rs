//! Receives that wait for their messages.

use std::cell::Cell;

use crate::Key;
use crate::index::Index;
use crate::key::{EXACT, SHAPES};
use crate::queue::{Place, Queue};

/// A queue of receives. A message looks up each of the four patterns that could accept it, and
/// takes the oldest receive among them.
pub struct Posted<T> {
    queue: Queue<T>,
    index: Index,
    /// A bit for each shape of pattern that has ever been indexed.
    shapes: Cell<u32>,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self { queue: Queue::default(), index: Index::default(), shapes: Cell::new(0) }
    }
}

impl<T> Posted<T> {
    /// The number of receives.
    #[inline]
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds the newest receive.
    #[inline(always)]
    pub fn push(&mut self, pattern: Key, receive: T) {
        self.queue.push(pattern, || receive);
    }

    /// Removes the oldest receive that accepts `message`.
    #[inline(always)]
    pub fn take(&mut self, message: Key) -> Option<T> {
        let taken = match self.queue.oldest()?.0.accepts(message) {
            true => self.queue.take_oldest(),
            false => self.search(message).and_then(|place| self.queue.take(place)),
        };
        taken.map(|(_, receive)| receive)
    }

    /// Whether any receive accepts `message`.
    #[inline]
    pub fn accepts(&mut self, message: Key) -> bool {
        self.queue.oldest().is_some_and(|(pattern, _)| pattern.accepts(message))
            || self.len() > 1 && self.search(message).is_some()
    }

    /// Removes a particular receive, which was posted with `pattern`.
    pub fn withdraw(&mut self, pattern: Key, is_it: impl FnMut(&T) -> bool) -> Option<T> {
        let place = self.index.find(&self.queue, pattern, is_it, noting_shapes(&self.shapes))?;
        self.queue.take(place).map(|(_, receive)| receive)
    }

    /// Whether it has a particular receive, which was posted with `pattern`.
    pub fn contains(&mut self, pattern: Key, is_it: impl FnMut(&T) -> bool) -> bool {
        self.index.find(&self.queue, pattern, is_it, noting_shapes(&self.shapes)).is_some()
    }

    /// Removes every receive that `is_wanted`.
    pub fn extract(&mut self, mut is_wanted: impl FnMut(Key, &T) -> bool) -> Vec<(Key, T)> {
        let wanted = self.queue.since(0).filter(|&(_, key, receive)| is_wanted(key, receive));
        let places: Vec<_> = wanted.map(|(place, ..)| place).collect();
        places.into_iter().filter_map(|place| self.queue.take(place)).collect()
    }

    /// Every receive, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        self.queue.since(0).map(|(_, pattern, receive)| (pattern, receive))
    }

    #[inline(never)]
    fn search(&mut self, message: Key) -> Option<Place> {
        let Self { queue, index, shapes } = self;
        let look_up = |index: &mut Index| {
            if shapes.get() == 1 << EXACT {
                return index.oldest(queue, message);
            }
            let in_use = (0..SHAPES).filter(|shape| shapes.get() & 1 << shape != 0);
            in_use.filter_map(|shape| index.oldest(queue, message.pattern(shape)?)).min()
        };
        index.search(queue, |pattern| pattern.accepts(message), look_up, noting_shapes(shapes))
    }
}

/// A receive is indexed under its own pattern.
fn noting_shapes(shapes: &Cell<u32>) -> impl Fn(Key) -> Option<Key> {
    |pattern| {
        shapes.update(|shapes| shapes | 1 << pattern.shape());
        Some(pattern)
    }
}
