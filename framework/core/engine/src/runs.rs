//! A value for each rank, in memory that follows how irregular the values are and not their number.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use smallvec::SmallVec;

/// Runs as they travel.
pub(crate) type Words = SmallVec<[u32; 32]>;

/// A sequence, cut into runs in which each 32-bit word of the values goes up or down in equal steps.
/// A value must consist of such words.
#[derive(Clone)]
pub struct Runs<T>(SmallVec<[Run<T>; 1]>);

#[derive(Clone, Copy)]
struct Run<T> {
    /// The index of its first value.
    start: u32,
    len: u32,
    first: T,
    step: T,
}

impl<T: Pod> Runs<T> {
    /// `len` values, each `step` more than the one before.
    pub fn progression(first: T, step: T, len: usize) -> Self {
        let mut runs = Self(SmallVec::new());
        runs.push_run(first, step, len as u32);
        runs
    }

    pub fn repeated(value: T, len: usize) -> Self {
        Self::progression(value, T::zeroed(), len)
    }

    #[expect(clippy::len_without_is_empty, reason = "a gathering has a value at least")]
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |run| run.start + run.len) as usize
    }

    pub(crate) fn run_count(&self) -> usize {
        self.0.len()
    }

    /// The first value, if each of the others is `step` more than the one before.
    #[inline]
    pub(crate) fn first_of_progression(&self, step: T) -> Option<T> {
        let [only] = &self.0[..] else { return None };
        (only.len == 1 || is_same(&only.step, &step)).then_some(only.first)
    }

    /// # Panics
    /// If there is no such value.
    #[inline]
    pub fn get(&self, index: usize) -> T {
        let run = match &self.0[..] {
            [only] => only,
            all => &all[all.partition_point(|run| (run.start + run.len) as usize <= index)],
        };
        run.get(index as u32 - run.start)
    }

    pub fn iter(&self) -> impl Iterator<Item = T> + Clone {
        self.0.iter().flat_map(|run| (0..run.len).map(|offset| run.get(offset)))
    }

    /// The values in order, leaving out most of those that equal the one before.
    pub fn without_repeats(&self) -> impl Iterator<Item = T> + Clone {
        let len = |run: &Run<T>| if is_same(&run.step, &T::zeroed()) { 1 } else { run.len };
        self.0.iter().flat_map(move |run| (0..len(run)).map(|offset| run.get(offset)))
    }

    /// The first two values of each run. A word that is the same in those is so in all.
    pub(crate) fn samples(&self) -> impl Iterator<Item = T> {
        self.0.iter().flat_map(|run| (0..run.len.min(2)).map(|offset| run.get(offset)))
    }

    /// Where `value` is, in a sequence whose words do not wrap round within a run of three or more.
    pub(crate) fn position(&self, value: T) -> Option<usize> {
        self.0.iter().find_map(|run| {
            let distance = difference(value, run.first);
            let moving =
                words(&run.step).iter().zip(words(&distance)).find(|(step, _)| **step != 0);
            let offset = moving.map_or(0, |(step, distance)| {
                distance.cast_signed().wrapping_div(step.cast_signed()).cast_unsigned()
            });
            (offset < run.len && is_same(&run.get(offset), &value))
                .then(|| (run.start + offset) as usize)
        })
    }

    /// Keeps some of each value's words. `pick` must not compute with them.
    pub fn project<U: Pod>(&self, pick: impl Fn(T) -> U) -> Runs<U> {
        let mut picked = Runs(SmallVec::new());
        self.0.iter().for_each(|run| picked.push_run(pick(run.first), pick(run.step), run.len));
        picked
    }

    /// Appends those values of `other` that are from `start` on and before `end`.
    pub(crate) fn extend_from(&mut self, other: &Self, start: usize, end: usize) {
        for run in &other.0 {
            let (from, to) = (run.start.max(start as u32), (run.start + run.len).min(end as u32));
            if from < to {
                self.push_run(run.get(from - run.start), run.step, to - from);
            }
        }
    }

    /// The first `len` values, as words for [`extend_from_words`](Self::extend_from_words).
    pub(crate) fn to_words(&self, len: usize) -> Words {
        let mut encoded = Words::new();
        for run in self.0.iter().take_while(|run| (run.start as usize) < len) {
            encoded.push(run.len.min(len as u32 - run.start));
            encoded.extend_from_slice(words(&run.first));
            encoded.extend_from_slice(words(&run.step));
        }
        encoded
    }

    pub(crate) fn extend_from_words(&mut self, encoded: &[u32]) {
        let width = size_of::<T>() / size_of::<u32>();
        let value = |words: &[u32]| bytemuck::pod_read_unaligned(cast_slice(words));
        for run in encoded.chunks_exact(1 + 2 * width) {
            self.push_run(value(&run[1..=width]), value(&run[1 + width..]), run[0]);
        }
    }

    #[inline]
    fn push_run(&mut self, first: T, step: T, len: u32) {
        if len == 0 {
            return;
        }
        if let Some(last) = self.0.last_mut() {
            let joint = difference(first, last.get(last.len - 1));
            if (last.len == 1 || is_same(&last.step, &joint))
                && (len == 1 || is_same(&step, &joint))
            {
                (last.step, last.len) = (joint, last.len + len);
                return;
            }
        }
        self.0.push(Run { start: self.len() as u32, len, first, step });
    }
}

impl<T: Pod> FromIterator<T> for Runs<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut runs = Self(SmallVec::new());
        values.into_iter().for_each(|value| runs.push_run(value, T::zeroed(), 1));
        runs.0.shrink_to_fit();
        runs
    }
}

impl<T: Pod> Run<T> {
    #[inline]
    fn get(&self, offset: u32) -> T {
        combine(self.first, self.step, |first, step| first.wrapping_add(step.wrapping_mul(offset)))
    }
}

fn difference<T: Pod>(left: T, right: T) -> T {
    combine(left, right, u32::wrapping_sub)
}

#[inline]
fn combine<T: Pod>(mut left: T, right: T, operation: impl Fn(u32, u32) -> u32) -> T {
    let pairs = cast_slice_mut::<T, u32>(std::slice::from_mut(&mut left)).iter_mut();
    pairs.zip(words(&right)).for_each(|(left, &right)| *left = operation(*left, right));
    left
}

#[inline]
fn is_same<T: Pod>(left: &T, right: &T) -> bool {
    words(left) == words(right)
}

#[inline]
fn words<T: Pod>(value: &T) -> &[u32] {
    const { assert!(align_of::<T>() >= align_of::<u32>()) };
    cast_slice(std::slice::from_ref(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_values_take_few_runs() {
        let runs_of = |value: fn(u32) -> [u32; 2]| Runs::from_iter((0..100_000).map(value));
        assert_eq!(runs_of(|rank| [7, rank]).run_count(), 1);
        assert_eq!(runs_of(|rank| [3 * rank, rank.wrapping_neg()]).run_count(), 1);
        assert_eq!(runs_of(|rank| [rank / 1000, rank % 1000]).run_count(), 100);
        assert_eq!(runs_of(|rank| [rank / 1000, rank]).project(|[_, rank]| rank).run_count(), 1);
    }

    #[test]
    fn any_values_survive_being_cut_and_sent() {
        for seed in 0..3u32.pow(7) {
            let values: Vec<_> = (0..7).map(|place| seed / 3u32.pow(place) % 3).collect();
            let runs = Runs::from_iter(values.iter().copied());
            assert!((0..7).all(|index| runs.get(index) == values[index]), "{values:?}");
            for cut in 0..=7 {
                let mut rotated = Runs::repeated(0, 0);
                rotated.extend_from(&runs, cut, 7);
                rotated.extend_from_words(&runs.to_words(cut));
                let expected = values[cut..].iter().chain(&values[..cut]).copied();
                assert!(rotated.iter().eq(expected), "{values:?} at {cut}");
            }
        }
    }
}
