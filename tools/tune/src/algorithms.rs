//! Finds a faster algorithm for each collective and size.
//!
//! Heats pick a finalist for each. The best of many always looks better than it is, so the finalist
//! must then beat the present rules in a final of fresh rounds.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;

use crate::bench::{Bench, Gain, Setup};
use crate::cell::{Cell, Operation, size_text};
use crate::evidence::{LEAST_ROUNDS, Times};
use crate::rules::{Method, Rule};

const SIZES: [u64; 6] = [8, 512, 4 << 10, 32 << 10, 256 << 10, 2 << 20];
const SEGMENT: u64 = 64 << 10;
const WIDE_FANOUT: u64 = 32;
/// An algorithm's fan-out unless a rule gives one.
const USUAL_FANOUT: u64 = 4;
/// Rules apply only to the calls that reach `tuned`, so every call must while they are compared.
const ON_TOP: (&str, u64) = ("coll_tuned_priority", 1000);

/// The parts of the run's time by which each stage should end.
const HEATS_END: f64 = 0.3;
const FINAL_END: f64 = 0.6;

/// The calls that one rule covers, and the cells that stand for them.
pub struct Slot {
    operation: Operation,
    ranks: RangeInclusive<u64>,
    bytes: RangeInclusive<u64>,
    pub cells: Vec<Cell>,
    methods: Vec<Method>,
}

/// A method for some of the slots, by their indices.
type Lineup = BTreeMap<usize, Method>;

pub fn slots(operation: Operation, algorithms: &[String], ranks: u64) -> Vec<Slot> {
    let slot = |bytes, cells: &[Cell]| Slot {
        operation,
        ranks: (ranks / 2 + 1).max(2)..=ranks,
        bytes,
        cells: cells.into(),
        methods: methods(algorithms, cells[cells.len() - 1], ranks),
    };
    let sizes: &[u64] = if operation == Operation::Barrier { &[0] } else { &SIZES };
    let mut cells: Vec<_> = sizes.iter().map(|&bytes| Cell { operation, bytes }).collect();
    cells.retain(|cell| cell.is_feasible(ranks));
    // Their rules cannot go by size.
    if matches!(operation, Operation::Barrier | Operation::Alltoallv) && !cells.is_empty() {
        return vec![slot(0..=u64::MAX, &cells)];
    }
    let border = |below: &Cell, above: &Cell| (below.bytes * above.bytes).isqrt() / 64 * 64;
    let around = |index: usize| {
        let least = cells[..index].last().map_or(0, |below| border(below, &cells[index]) + 1);
        least..=cells.get(index + 1).map_or(u64::MAX, |above| border(&cells[index], above))
    };
    (0..cells.len()).map(|index| slot(around(index), &cells[index..=index])).collect()
}

fn methods(algorithms: &[String], largest: Cell, ranks: u64) -> Vec<Method> {
    use Operation::*;
    let mut methods: Vec<_> = algorithms.iter().map(|name| Method::plain(name)).collect();
    let plain = methods.clone().into_iter();
    if matches!(largest.operation, Bcast | Reduce | Allreduce) && largest.bytes > SEGMENT {
        methods.extend(plain.clone().map(|it| Method { segment: Some(SEGMENT), ..it }));
    }
    if matches!(largest.operation, Bcast | Reduce | Gather | Scatter | Alltoall | Alltoallv)
        && ranks > USUAL_FANOUT + 1
    {
        methods.extend(plain.map(|it| Method { fanout: Some(WIDE_FANOUT), ..it }));
    }
    methods
}

/// `has_own_rules` makes the built-in rules an entrant in the final, beside the user's.
pub fn search(
    bench: &mut impl Bench,
    slots: &[Slot],
    has_own_rules: bool,
) -> Result<Vec<(Rule, Gain)>> {
    if slots.is_empty() {
        return Ok(Vec::new());
    }
    let built_in =
        has_own_rules.then(|| (0..slots.len()).map(|it| (it, Method::built_in())).collect());
    let challengers: Vec<Lineup> = built_in.into_iter().chain([finalists(bench, slots)?]).collect();
    let mut setups = vec![setup(slots, &Lineup::new())];
    setups.extend(challengers.iter().map(|lineup| setup(slots, lineup)));
    let cells: Vec<_> = slots.iter().flat_map(|slot| slot.cells.clone()).collect();
    let entrants: Vec<_> = setups.iter().map(|setup| (setup, &*cells)).collect();
    let times = bench.race(&entrants, LEAST_ROUNDS..=40, FINAL_END)?;

    let winner = |(index, slot): (usize, &Slot)| {
        let (mut best, mut method) = (&times[0], None);
        for (lineup, times) in challengers.iter().zip(&times[1..]) {
            let is_default = lineup.get(&index) == Some(&Method::built_in());
            let beats = if is_default { Times::beats_as_default } else { Times::beats };
            if beats(times, best, &slot.cells) {
                (best, method) = (times, lineup.get(&index));
            }
        }
        Some((slot.rule(method?), slot.gain(method?, &times[0], best)))
    };
    Ok(slots.iter().enumerate().filter_map(winner).collect())
}

/// Rules that put the user's out of play.
pub fn built_in_rules(slots: &[Slot]) -> Vec<Rule> {
    slots.iter().map(|slot| slot.rule(&Method::built_in())).collect()
}

/// Each heat is one job, with every slot's next method.
fn finalists(bench: &mut impl Bench, slots: &[Slot]) -> Result<Lineup> {
    let heat = |number: usize| -> Lineup {
        let methods = slots.iter().map(|slot| slot.methods.get(number).cloned());
        methods.enumerate().filter_map(|(index, method)| Some((index, method?))).collect()
    };
    let heats: Vec<_> = (0..).map(heat).take_while(|lineup| !lineup.is_empty()).collect();
    let cells = |lineup: &Lineup| lineup.keys().flat_map(|&it| slots[it].cells.clone()).collect();
    let jobs: Vec<(_, Vec<_>)> = heats.iter().map(|it| (setup(slots, it), cells(it))).collect();
    let entrants: Vec<_> = jobs.iter().map(|(setup, cells)| (setup, &**cells)).collect();
    let times = bench.race(&entrants, 1..=7, HEATS_END)?;

    let fastest = |(index, slot): (usize, &Slot)| {
        let results =
            slot.methods.iter().zip(&times).map(|(it, times)| (it, times.typical(&slot.cells)));
        Some((index, results.min_by(|a, b| a.1.total_cmp(&b.1))?.0.clone()))
    };
    Ok(slots.iter().enumerate().filter_map(fastest).collect())
}

fn setup(slots: &[Slot], lineup: &Lineup) -> Setup {
    let rules = lineup.iter().map(|(&index, method)| slots[index].rule(method)).collect();
    Setup { rules, parameters: [(ON_TOP.0.into(), ON_TOP.1)].into() }
}

impl Slot {
    fn rule(&self, method: &Method) -> Rule {
        let (ranks, bytes) = (self.ranks.clone(), self.bytes.clone());
        Rule { operation: self.operation, ranks, bytes, method: method.clone() }
    }

    fn gain(&self, method: &Method, before: &Times, after: &Times) -> Gain {
        let size = match self.cells[..] {
            [Cell { bytes: bytes @ 1.., .. }] => format!(" of {}", size_text(bytes)),
            _ => String::new(),
        };
        Gain {
            subject: format!("{}{size}", self.operation),
            change: method.to_string(),
            before: before.typical(&self.cells),
            after: after.typical(&self.cells),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Model;

    /// The rule that each size gets, on a machine where `cost` gives an algorithm's time at a size.
    /// The user's rules are the algorithm "own".
    fn tuned(cost: impl Fn(&str, u64) -> f64, seed: u64) -> Vec<String> {
        let algorithm = |rules: &[Rule], bytes| {
            let rule = rules.iter().find(|rule| rule.bytes.contains(&bytes));
            rule.map_or("own".into(), |rule| rule.method.algorithm.clone())
        };
        let time =
            |setup: &Setup, cell: Cell| cost(&algorithm(&setup.rules, cell.bytes), cell.bytes);
        let slots = slots(Operation::Allreduce, &["tree".into(), "ring".into()], 4);
        let found = search(&mut Model(time, fastrand::Rng::with_seed(seed)), &slots, true).unwrap();
        let rules: Vec<_> = found.into_iter().map(|(rule, _)| rule).collect();
        SIZES.map(|bytes| algorithm(&rules, bytes)).into()
    }

    #[test]
    fn bad_rules_give_way_to_the_built_in_ones_or_better() {
        let cost = |algorithm: &str, bytes| match algorithm {
            "own" if bytes == 8 => 0.5,
            "automatic" | "tree" => 1.0,
            "ring" if bytes >= 256 << 10 => 0.5,
            _ => 3.0,
        };
        for seed in 0..20 {
            let expected = ["own", "automatic", "automatic", "automatic", "ring", "ring"];
            assert_eq!(tuned(cost, seed), expected, "seed {seed}");
        }
    }

    #[test]
    fn noise_alone_changes_nothing() {
        for seed in 0..20 {
            assert_eq!(tuned(|_, _| 1.0, seed), ["own"; 6], "seed {seed}");
        }
    }

    #[test]
    fn slots_cover_every_size_once_whatever_the_ranks() {
        for ranks in [2, 3, 100, 5000] {
            for operation in [Operation::Alltoall, Operation::ReduceScatter, Operation::Barrier] {
                let mut next = Some(0);
                for slot in slots(operation, &["linear".into()], ranks) {
                    assert_eq!(Some(*slot.bytes.start()), next);
                    assert!(slot.cells.iter().all(|cell| slot.bytes.contains(&cell.bytes)));
                    next = slot.bytes.end().checked_add(1);
                }
                assert_eq!(next, None, "{operation} on {ranks}");
            }
        }
    }
}
