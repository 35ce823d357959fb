//! The standard's hints for a window. A window reports those that it was given, if they are valid.

use tessera_engine::accelerator::kinds;
use tessera_engine::{Info, Shared};
use tessera_sdk::osc::Flavor;

/// Its key, its default, and whether a value is valid.
type Hint = (&'static str, &'static str, fn(&str) -> bool);

const HINTS: [Hint; 7] = [
    ("no_locks", "false", is_flag),
    ("accumulate_ordering", "rar,raw,war,waw", is_ordering),
    ("accumulate_ops", "same_op_no_op", |value| matches!(value, "same_op" | "same_op_no_op")),
    ("mpi_accumulate_granularity", "0", |value| value.parse::<u64>().is_ok()),
    ("same_size", "false", is_flag),
    ("same_disp_unit", "false", is_flag),
    (NONCONTIGUOUS, "false", is_flag),
];

/// Only a shared window has this one.
pub(crate) const NONCONTIGUOUS: &str = "alloc_shared_noncontig";

pub(crate) fn initial(flavor: Flavor, given: Option<&Shared<Info>>) -> Info {
    let applies = |(key, ..): &&Hint| *key != NONCONTIGUOUS || flavor == Flavor::SHARED;
    let hints = HINTS.iter().filter(applies).map(|&(key, default, _)| (key, default)).collect();
    change(&hints, given);
    hints
}

pub(crate) fn change(hints: &Info, given: Option<&Shared<Info>>) {
    kinds::take_assertion(hints, given.map(|given| &**given));
    for (key, _, is_valid) in HINTS {
        if let Some(value) = given.and_then(|given| given.get(key))
            && is_valid(value.trim())
            && hints.get(key).is_some()
        {
            hints.set(key, value.trim());
        }
    }
}

/// The alignment that `given` asks of allocated memory.
pub(crate) fn alignment(given: Option<&Shared<Info>>) -> usize {
    let wanted =
        given.and_then(|given| given.get("mpi_minimum_memory_alignment")?.trim().parse().ok());
    wanted.filter(|wanted: &usize| wanted.is_power_of_two()).unwrap_or(1)
}

fn is_flag(value: &str) -> bool {
    matches!(value, "true" | "false")
}

fn is_ordering(value: &str) -> bool {
    value == "none"
        || value.split(',').all(|order| matches!(order.trim(), "rar" | "raw" | "war" | "waw"))
}
