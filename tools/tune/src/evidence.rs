//! Tells a gain from noise. Setups are timed in turns, so each round gives a pair of times that saw
//! the same weather, and a sign test on the pairs assumes nothing of how the noise is distributed.

use std::collections::BTreeMap;

use crate::cell::Cell;

/// A round is won only by this much.
const MARGIN: f64 = 0.97;
/// The chance that luck alone makes a cell seem faster. A run looks at some hundreds.
const GAIN_DOUBT: f64 = 0.002;
/// A loss is believed sooner, since acting on it only keeps or restores a setting.
const LOSS_DOUBT: f64 = 0.05;
/// With fewer, even winning every round could be luck.
pub const LEAST_ROUNDS: usize = 9;

/// One setup's seconds for each cell, round by round.
#[derive(Default)]
pub struct Times(BTreeMap<Cell, Vec<f64>>);

impl Times {
    pub fn add_round(&mut self, cells: &[Cell], seconds: &[f64]) {
        for (cell, seconds) in cells.iter().zip(seconds) {
            self.0.entry(*cell).or_default().push(*seconds);
        }
    }

    /// The geometric mean of the cells' medians.
    pub fn typical(&self, cells: &[Cell]) -> f64 {
        let logarithms = cells.iter().map(|cell| median(&self.0[cell]).ln());
        (logarithms.sum::<f64>() / cells.len() as f64).exp()
    }

    /// Whether it is surely faster in one of the cells, slower in none, and faster on the whole.
    pub fn beats(&self, other: &Self, cells: &[Cell]) -> bool {
        self.is_faster(other, cells, GAIN_DOUBT)
    }

    /// The same for the default, which needs less proof than a novelty.
    pub fn beats_as_default(&self, other: &Self, cells: &[Cell]) -> bool {
        self.is_faster(other, cells, LOSS_DOUBT)
    }

    fn is_faster(&self, other: &Self, cells: &[Cell], doubt: f64) -> bool {
        cells.iter().any(|cell| self.doubt_of_gain(other, cell) <= doubt)
            && cells.iter().all(|cell| other.doubt_of_gain(self, cell) > LOSS_DOUBT)
            && self.typical(cells) < other.typical(cells)
    }

    /// Whether it has won every round in some cell, and so is worth more rounds.
    pub fn is_promising(&self, other: &Self, cells: &[Cell]) -> bool {
        cells.iter().any(|cell| self.wins(other, cell) == self.0[cell].len())
    }

    fn wins(&self, other: &Self, cell: &Cell) -> usize {
        self.0[cell]
            .iter()
            .zip(&other.0[cell])
            .filter(|&(own, other)| *own < other * MARGIN)
            .count()
    }

    /// The chance that a coin would have won as many rounds.
    fn doubt_of_gain(&self, other: &Self, cell: &Cell) -> f64 {
        let rounds = self.0[cell].len();
        let (mut ways, mut sum) = (1.0, 0.0);
        for losses in 0..=rounds - self.wins(other, cell) {
            sum += ways;
            ways *= (rounds - losses) as f64 / (losses + 1) as f64;
        }
        sum / 2f64.powi(rounds as i32)
    }
}

pub fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::Operation;

    const CELLS: [Cell; 2] = [
        Cell { operation: Operation::Bcast, bytes: 8 },
        Cell { operation: Operation::Bcast, bytes: 64 },
    ];

    fn times(rounds: usize, seconds: impl Fn(usize) -> [f64; 2]) -> Times {
        let mut times = Times::default();
        (0..rounds).for_each(|round| times.add_round(&CELLS, &seconds(round)));
        times
    }

    fn beats_ones(rounds: usize, seconds: impl Fn(usize) -> [f64; 2]) -> bool {
        times(rounds, seconds).beats(&times(rounds, |_| [1.0; 2]), &CELLS)
    }

    #[test]
    fn a_gain_must_be_large_enough_and_seen_often_enough() {
        assert!(beats_ones(LEAST_ROUNDS, |_| [0.9, 1.0]));
        assert!(!beats_ones(LEAST_ROUNDS - 1, |_| [0.1, 0.1]));
        assert!(!beats_ones(40, |_| [0.98, 0.98]));
        assert!(!beats_ones(40, |round| [if round % 3 == 0 { 1.1 } else { 0.5 }, 1.0]));
    }

    #[test]
    fn the_default_may_lose_one_of_the_fewest_rounds() {
        let ones = times(LEAST_ROUNDS, |_| [1.0; 2]);
        let losing = |lost| times(LEAST_ROUNDS, |round| [if round < lost { 2.0 } else { 0.6 }; 2]);
        assert!(losing(1).beats_as_default(&ones, &CELLS) && !losing(1).beats(&ones, &CELLS));
        assert!(!losing(2).beats_as_default(&ones, &CELLS));
    }

    #[test]
    fn one_disturbed_round_in_many_hides_no_gain() {
        assert!(beats_ones(20, |round| if round == 7 { [50.0; 2] } else { [0.9; 2] }));
    }

    #[test]
    fn a_gain_at_one_size_does_not_pay_for_a_loss_at_another() {
        assert!(!beats_ones(20, |_| [0.5, 1.1]));
    }

    #[test]
    fn the_doubt_is_the_binomial_tail() {
        let own = times(10, |round| [if round < 8 { 0.5 } else { 2.0 }; 2]);
        assert_eq!(own.doubt_of_gain(&times(10, |_| [1.0; 2]), &CELLS[0]), 56.0 / 1024.0);
    }
}
