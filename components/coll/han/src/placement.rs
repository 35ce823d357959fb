//! Which ranks are in which group.

use std::collections::HashMap;
use std::ops::Range;

/// Groups are numbered in the order of their lowest ranks, which are their leaders. Listing the ranks
/// group by group gives each a *place*.
pub struct Placement {
    pub size: usize,
    form: Form,
}

enum Form {
    /// Each group in turn gets `row` ranks, until none is left. It takes no memory.
    Dealt { row: usize, groups: usize },
    /// Each group is a run of ranks. These are the first of each, and the end of the last.
    Runs(Vec<usize>),
    Shuffled {
        /// The first place of each group, and the end of the last.
        starts: Vec<usize>,
        rank_at: Vec<u32>,
        group_of: Vec<u32>,
    },
}

impl Placement {
    pub fn dealt(size: usize, row: usize, groups: usize) -> Self {
        Self { size, form: Form::Dealt { row, groups } }
    }

    /// Takes a label for each rank, which is the same for those of one group.
    pub fn labelled(labels: &[u64]) -> Self {
        let mut numbers = HashMap::new();
        let number = |label| {
            let next = numbers.len() as u32;
            *numbers.entry(label).or_insert(next)
        };
        let group_of: Vec<u32> = labels.iter().map(number).collect();
        let mut rank_at: Vec<u32> = (0..labels.len() as u32).collect();
        rank_at.sort_by_key(|&rank| group_of[rank as usize]);
        let start = |group| rank_at.partition_point(|&rank| group_of[rank as usize] < group);
        let starts = (0..=numbers.len() as u32).map(start).collect();
        let form = match group_of.is_sorted() {
            true => Form::Runs(starts),
            false => Form::Shuffled { starts, rank_at, group_of },
        };
        Self { size: labels.len(), form }
    }

    /// Whether places are ranks.
    pub fn is_in_rank_order(&self) -> bool {
        match self.form {
            Form::Dealt { row, groups } => self.size <= row * groups,
            Form::Runs(_) => true,
            Form::Shuffled { .. } => false,
        }
    }

    pub fn group_count(&self) -> usize {
        match &self.form {
            Form::Dealt { groups, .. } => *groups,
            Form::Runs(starts) | Form::Shuffled { starts, .. } => starts.len() - 1,
        }
    }

    pub fn group_of(&self, rank: usize) -> usize {
        match &self.form {
            Form::Dealt { row, groups } => rank / row % groups,
            Form::Runs(starts) => starts.partition_point(|&start| start <= rank) - 1,
            Form::Shuffled { group_of, .. } => group_of[rank] as usize,
        }
    }

    pub fn places(&self, group: usize) -> Range<usize> {
        let start = |group: usize| match &self.form {
            Form::Dealt { row, groups } => {
                let (rounds, rest) = (self.size / (row * groups), self.size % (row * groups));
                group * row * rounds + rest.min(group * row)
            }
            Form::Runs(starts) | Form::Shuffled { starts, .. } => starts[group],
        };
        start(group)..start(group + 1)
    }

    pub fn ranks(&self, group: usize) -> impl Iterator<Item = usize> {
        (0..self.places(group).len()).map(move |index| self.member(group, index))
    }

    pub fn leader(&self, group: usize) -> usize {
        self.member(group, 0)
    }

    /// Its rank among those of its group.
    pub fn rank_within(&self, rank: usize) -> usize {
        self.ranks(self.group_of(rank)).take_while(|&other| other < rank).count()
    }

    fn member(&self, group: usize, index: usize) -> usize {
        match &self.form {
            Form::Dealt { row, groups } => (index / row * groups + group) * row + index % row,
            Form::Runs(starts) => starts[group] + index,
            Form::Shuffled { starts, rank_at, .. } => rank_at[starts[group] + index] as usize,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_places_ranks_as_their_labels_do() {
        for (size, row, groups) in [(6, 2, 3), (5, 2, 3), (7, 1, 3), (11, 2, 2), (12, 3, 2)] {
            let labels: Vec<_> = (0..size).map(|rank| (rank / row % groups) as u64).collect();
            let facts = |it: Placement| {
                let of_group = |group| (it.places(group), Vec::from_iter(it.ranks(group)));
                let of_rank = |rank| (it.group_of(rank), it.rank_within(rank));
                let of_groups = Vec::from_iter((0..it.group_count()).map(of_group));
                (it.is_in_rank_order(), of_groups, Vec::from_iter((0..size).map(of_rank)))
            };
            let (dealt, labelled) =
                (Placement::dealt(size, row, groups), Placement::labelled(&labels));
            assert_eq!(facts(dealt), facts(labelled), "{labels:?}");
        }
    }
}
