//! Finds which of many ranges of addresses overlap another.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges with numbers. They are kept by the bits in their lengths, which bound how far before an
/// address one that covers it can start.
#[derive(Default)]
pub struct Intervals(BTreeMap<u32, BTreeMap<(u64, u64), u64>>);

impl Intervals {
    pub fn insert(&mut self, range: &Range<u64>, number: u64) {
        self.0.entry(bits(range)).or_default().insert((range.start, number), range.end);
    }

    pub fn remove(&mut self, range: &Range<u64>, number: u64) {
        self.0.entry(bits(range)).or_default().remove(&(range.start, number));
    }

    pub fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = u64> {
        let Range { start, end } = *range;
        self.0.iter().filter(move |_| start < end).flat_map(move |(&bits, ranges)| {
            let earliest = start.saturating_sub(u64::MAX >> (u64::BITS - bits));
            let near = ranges.range((earliest, 0)..(end, 0));
            near.filter(move |&(_, &its_end)| its_end > start).map(|(&(_, number), _)| number)
        })
    }
}

fn bits(range: &Range<u64>) -> u32 {
    u64::BITS - (range.end.saturating_sub(range.start) | 1).leading_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn just_the_overlapping_ranges_are_found() {
        let ranges: Vec<_> =
            (0..20).flat_map(|start| (1..20).map(move |len| start..start + len)).collect();
        let mut intervals = Intervals::default();
        (0..).zip(&ranges).for_each(|(number, range)| intervals.insert(range, number));
        intervals.remove(&ranges[0], 0);
        for wanted in &ranges {
            let mut found: Vec<_> = intervals.overlapping(wanted).collect();
            found.sort_unstable();
            let overlaps = |&number: &u64| {
                let range = &ranges[number as usize];
                range.start < wanted.end && wanted.start < range.end
            };
            assert_eq!(found, (1..ranges.len() as u64).filter(overlaps).collect::<Vec<_>>());
        }
    }
}
