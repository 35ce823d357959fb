//! What there is to tune, in this build and on these hosts.

use clap::ValueEnum;

use crate::algorithms::{self, Slot};
use crate::cell::{Cell, Operation};
use crate::jobs::Jobs;
use crate::options::Options;
use crate::start::{RULES_FILE, Start};
use crate::thresholds::{THRESHOLDS, Threshold};

pub struct Plan {
    pub slots: Vec<Slot>,
    pub thresholds: Vec<Threshold>,
    /// What is left alone, and why.
    pub notes: Vec<String>,
}

impl Plan {
    pub fn new(options: &Options, start: &Start, jobs: &Jobs) -> Self {
        let mut plan = Self { slots: Vec::new(), thresholds: Vec::new(), notes: Vec::new() };
        if start.adjustable(RULES_FILE).is_some() {
            let wanted = Operation::value_variants().iter().filter(|&&it| options.wants(it));
            wanted.for_each(|&operation| plan.add_slots(operation, start, jobs.ranks));
        } else {
            plan.notes
                .push("No rules were tried: coll/tuned is absent, or its file is locked.".into());
        }
        for &(name, operations) in THRESHOLDS.iter().filter(|it| is_in_play(it.0, start, jobs)) {
            let Some(parameter) = start.parameter(name) else { continue };
            let Some((value, default)) = parameter.value.as_u64().zip(parameter.default.as_u64())
            else {
                continue;
            };
            let mut threshold = Threshold::new(name, operations, value, default, jobs.ranks);
            // All its operations are timed, so that a gain for one is no loss for another.
            if parameter.locked {
                plan.notes.push(format!("{name} is locked."));
            } else if threshold.cells.iter().any(|cell| options.wants(cell.operation)) {
                threshold.keep_alternatives(|value| start.allows(name, value));
                plan.thresholds.push(threshold);
            }
        }
        plan
    }

    fn add_slots(&mut self, operation: Operation, start: &Start, ranks: u64) {
        let Some(forced) = start.parameter(&format!("coll_tuned_{operation}_algorithm")) else {
            return;
        };
        if forced.value == forced.default {
            let mut names = forced.choices.clone();
            names.retain(|name| forced.default != **name);
            self.slots.extend(algorithms::slots(operation, &names, ranks));
        } else {
            self.notes.push(format!(
                "No rules were tried for {operation}, since {} is set.",
                forced.name
            ));
        }
    }

    pub fn cells(&self) -> Vec<Cell> {
        let of_slots = self.slots.iter().flat_map(|slot| &slot.cells);
        let mut cells: Vec<_> =
            of_slots.chain(self.thresholds.iter().flat_map(|it| &it.cells)).copied().collect();
        cells.sort();
        cells.dedup();
        cells
    }
}

/// Setting a network component's parameter would also make each job on one host load it.
fn is_in_play(name: &str, start: &Start, jobs: &Jobs) -> bool {
    let shares_memory = jobs.local_ranks > 1;
    if name.starts_with("btl_sm_") || name.starts_with("coll_sm_") {
        return shares_memory;
    }
    jobs.local_ranks < jobs.ranks || start.parameter("btl_sm_priority").is_none()
}
