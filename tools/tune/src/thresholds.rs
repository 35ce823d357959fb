//! Finds better values for the sizes at which protocols change, one parameter after another.

use anyhow::Result;

use crate::bench::{Bench, Gain, Setup};
use crate::cell::Operation::{self, *};
use crate::cell::{Cell, size_text};
use crate::evidence::LEAST_ROUNDS;

/// Each parameter, and the operations that feel it. The likeliest gains come first.
pub const THRESHOLDS: &[(&str, &[Operation])] = &[
    ("btl_sm_eager_limit", &[Pingpong, Stream]),
    ("btl_tcp_eager_limit", &[FarPingpong, FarStream]),
    ("btl_ofi_eager_limit", &[FarPingpong, FarStream]),
    ("pml_cm_eager_limit", &[FarPingpong, FarStream]),
    ("btl_ofi_get_threshold", &[FarPingpong, FarStream]),
    ("btl_sm_max_piece", &[Pingpong, Stream]),
    ("btl_sm_min_piece", &[Pingpong, Stream]),
    ("coll_sm_piece_size", &[Bcast, Allreduce, Allgather]),
    ("coll_sm_slicing_threshold", &[Reduce, Allreduce]),
    ("coll_sm_crowded_slicing_threshold", &[Reduce, Allreduce]),
    ("coll_sm_bcast_split_size", &[Bcast]),
    ("coll_sm_streams_from", &[Bcast, Allgather, Alltoall]),
    ("coll_sm_prefetch_limit", &[Bcast, Allreduce]),
];

const HEAT_ROUNDS: usize = 3;
/// The part of the run's time after which no other parameter is begun.
const END: f64 = 0.9;

pub struct Threshold {
    pub name: &'static str,
    value: u64,
    alternatives: Vec<u64>,
    pub cells: Vec<Cell>,
}

impl Threshold {
    /// It tries the default, and a quarter and four times the present value.
    pub fn new(
        name: &'static str,
        operations: &[Operation],
        value: u64,
        default: u64,
        ranks: u64,
    ) -> Self {
        let mut alternatives = vec![default, value / 4, value.saturating_mul(4)];
        alternatives.sort_unstable();
        alternatives.dedup();
        alternatives.retain(|&other| other != value);
        // Sizes on both sides of every value that is tried.
        let around = |size: u64| [size / 2, size.saturating_mul(2), size.saturating_mul(16)];
        let sizes = [value, default].into_iter().flat_map(around).filter(|&it| it <= 4 << 20);
        let at = |bytes| operations.iter().map(move |&operation| Cell { operation, bytes });
        let mut cells: Vec<_> = sizes.flat_map(at).filter(|cell| cell.is_feasible(ranks)).collect();
        cells.sort();
        cells.dedup();
        Self { name, value, alternatives, cells }
    }

    pub fn keep_alternatives(&mut self, is_allowed: impl Fn(u64) -> bool) {
        self.alternatives.retain(|&value| is_allowed(value));
    }
}

/// Puts each better value in `setup`. Returns the gains, and the parameters that time ran out for.
pub fn search(
    bench: &mut impl Bench,
    thresholds: &[Threshold],
    setup: &mut Setup,
) -> Result<(Vec<Gain>, Vec<&'static str>)> {
    let (mut gains, mut untried) = (Vec::new(), Vec::new());
    for threshold in thresholds {
        if bench.progress() >= END {
            untried.push(threshold.name);
        } else if let Some((value, gain)) = improve(bench, threshold, setup)? {
            setup.parameters.insert(threshold.name.into(), value);
            gains.push(gain);
        }
    }
    Ok((gains, untried))
}

fn improve(
    bench: &mut impl Bench,
    threshold: &Threshold,
    base: &Setup,
) -> Result<Option<(u64, Gain)>> {
    let Threshold { name, value, alternatives, cells } = threshold;
    let with = |value: &u64| {
        let mut setup = base.clone();
        setup.parameters.insert((*name).into(), *value);
        setup
    };
    let mut race = |others: &[u64], rounds| {
        let setups: Vec<_> = [value].into_iter().chain(others).map(with).collect();
        let entrants: Vec<_> = setups.iter().map(|setup| (setup, &**cells)).collect();
        bench.race(&entrants, rounds, END)
    };
    let heats = race(alternatives, HEAT_ROUNDS..=HEAT_ROUNDS)?;
    let promising =
        alternatives.iter().zip(&heats[1..]).filter(|it| it.1.is_promising(&heats[0], cells));
    let Some((&finalist, _)) =
        promising.min_by(|a, b| a.1.typical(cells).total_cmp(&b.1.typical(cells)))
    else {
        return Ok(None);
    };
    let times = race(&[finalist], LEAST_ROUNDS..=20)?;
    let gain = Gain {
        subject: (*name).into(),
        change: format!("{}, not {}", size_text(finalist), size_text(*value)),
        before: times[0].typical(cells),
        after: times[1].typical(cells),
    };
    Ok(times[1].beats(&times[0], cells).then_some((finalist, gain)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::Model;

    /// Where a limit that starts at `value` ends, if `cost` gives the time of a message that is
    /// within it or not.
    fn tuned(value: u64, cost: impl Fn(bool, u64) -> f64) -> Option<u64> {
        let time =
            |setup: &Setup, cell: Cell| cost(cell.bytes <= setup.parameters["limit"], cell.bytes);
        let (mut model, mut setup) = (Model(time, fastrand::Rng::with_seed(1)), Setup::default());
        let limit = Threshold::new("limit", &[Pingpong], value, 4096, 2);
        search(&mut model, &[limit], &mut setup).unwrap();
        setup.parameters.get("limit").copied()
    }

    #[test]
    fn a_limit_moves_only_to_where_it_gains() {
        let eager_pays_up_to =
            |most| move |is_eager, bytes| if is_eager == (bytes <= most) { 1.0 } else { 2.0 };
        assert_eq!(tuned(4096, eager_pays_up_to(4096)), None);
        assert_eq!(tuned(4096, eager_pays_up_to(16384)), Some(16384));
        assert_eq!(tuned(4096, eager_pays_up_to(1024)), Some(1024));
        assert_eq!(tuned(0, eager_pays_up_to(4096)), Some(4096));
        assert_eq!(tuned(4096, |_, _| 1.0), None);
    }
}
