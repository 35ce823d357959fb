//! Messages that wait for their receives.

use crate::Key;
use crate::index::Index;
use crate::key::{EXACT, SHAPES};
use crate::queue::{Place, Queue};

/// A queue of messages, with an index for each shape of pattern that has needed one.
pub struct Unexpected<T> {
    queue: Queue<T>,
    indexes: [Index; SHAPES],
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self { queue: Queue::default(), indexes: Default::default() }
    }
}

impl<T> Unexpected<T> {
    /// The number of messages.
    #[inline]
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds the newest message.
    #[inline(always)]
    pub fn push(&mut self, key: Key, message: T) {
        self.push_with(key, || message);
    }

    /// The same for one that is finished in its place, which is quicker than moving it there.
    #[inline(always)]
    pub fn push_with(&mut self, key: Key, message: impl FnOnce() -> T) -> &mut T {
        self.queue.push(key, message)
    }

    /// Shows `consume` the oldest message that `pattern` accepts, and drops it if that gives something.
    #[inline(always)]
    pub fn consume<R>(
        &mut self,
        pattern: Key,
        consume: impl FnOnce(Key, &T) -> Option<R>,
    ) -> Option<Option<R>> {
        let place = self.place_for(pattern)?;
        let (key, message) = self.queue.get(place)?;
        let outcome = consume(*key, message);
        if outcome.is_some() {
            self.queue.discard(place);
        }
        Some(outcome)
    }

    /// The oldest message that `pattern` accepts.
    #[inline(always)]
    pub fn peek(&mut self, pattern: Key) -> Option<(Key, &T)> {
        let place = self.place_for(pattern)?;
        self.queue.get(place).map(|(key, message)| (*key, message))
    }

    /// Removes the oldest message that `pattern` accepts.
    #[inline(always)]
    pub fn take(&mut self, pattern: Key) -> Option<(Key, T)> {
        let place = self.place_for(pattern)?;
        self.queue.take(place)
    }

    /// Removes a particular message.
    pub fn withdraw(&mut self, key: Key, is_it: impl FnMut(&T) -> bool) -> Option<T> {
        let place = self.indexes[EXACT].find(&self.queue, key, is_it, Some)?;
        self.queue.take(place).map(|(_, message)| message)
    }

    /// A particular message, which keeps its place.
    pub fn find(&mut self, key: Key, is_it: impl FnMut(&T) -> bool) -> Option<&mut T> {
        let place = self.indexes[EXACT].find(&self.queue, key, is_it, Some)?;
        self.queue.get_mut(place).map(|(_, message)| message)
    }

    /// Every message, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &T)> {
        self.queue.since(0).map(|(_, key, message)| (key, message))
    }

    #[inline(always)]
    fn place_for(&mut self, pattern: Key) -> Option<Place> {
        match pattern.accepts(self.queue.oldest()?.0) {
            true => Some(self.queue.places().start),
            false => self.search(pattern),
        }
    }

    #[inline(never)]
    fn search(&mut self, pattern: Key) -> Option<Place> {
        let (queue, shape) = (&self.queue, pattern.shape());
        self.indexes[shape].search(
            queue,
            |message| pattern.accepts(message),
            |index| index.oldest(queue, pattern),
            |message| message.pattern(shape),
        )
    }
}
