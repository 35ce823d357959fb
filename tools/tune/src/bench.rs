//! What the searches ask of whatever does the timing.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;

use crate::cell::Cell;
use crate::evidence::Times;
use crate::rules::Rule;

/// How a job differs from one with the settings that the run began with.
#[derive(Clone, Default)]
pub struct Setup {
    /// These come before the user's.
    pub rules: Vec<Rule>,
    pub parameters: BTreeMap<String, u64>,
}

/// A change that is kept, and what it gave.
pub struct Gain {
    pub subject: String,
    pub change: String,
    pub before: f64,
    pub after: f64,
}

pub trait Bench {
    /// The seconds that each cell takes, in one job.
    fn measure(&mut self, setup: &Setup, cells: &[Cell]) -> Result<Vec<f64>>;

    /// The part of the run's time that has passed.
    fn progress(&self) -> f64;

    /// Times the entrants in turns: the least of `rounds`, and more while the run is before `until`.
    fn race(
        &mut self,
        entrants: &[(&Setup, &[Cell])],
        rounds: RangeInclusive<usize>,
        until: f64,
    ) -> Result<Vec<Times>> {
        let mut times: Vec<_> = entrants.iter().map(|_| Times::default()).collect();
        for round in 0..*rounds.end() {
            if round >= *rounds.start() && self.progress() >= until {
                break;
            }
            // No entrant always comes first.
            for index in (0..entrants.len()).map(|turn| (turn + round) % entrants.len()) {
                let (setup, cells) = entrants[index];
                times[index].add_round(cells, &self.measure(setup, cells)?);
            }
        }
        Ok(times)
    }
}

/// A machine whose times come from a formula, with up to 30% of noise and a rare long stall.
#[cfg(test)]
pub struct Model<F>(pub F, pub fastrand::Rng);

#[cfg(test)]
impl<F: Fn(&Setup, Cell) -> f64> Bench for Model<F> {
    fn measure(&mut self, setup: &Setup, cells: &[Cell]) -> Result<Vec<f64>> {
        let mut noise = || if self.1.u8(..100) == 0 { 20.0 } else { 1.0 + 0.3 * self.1.f64() };
        Ok(cells.iter().map(|&cell| (self.0)(setup, cell) * noise()).collect())
    }

    fn progress(&self) -> f64 {
        0.0
    }
}
