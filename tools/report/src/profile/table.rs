//! The few lines that a job prints as it ends.

use super::summary::{Summary, ratio, share_in_mpi};

const MAX_PROCEDURES: usize = 10;
/// A larger job shows only the extremes.
const MAX_RANKS: usize = 64;
const RANKS_PER_LINE: usize = 8;

pub fn of(summary: &Summary) -> String {
    let (program, ranks) = (summary.program.escape_debug(), summary.ranks);
    let (plural, clock) = (
        if ranks == 1 { "" } else { "s" },
        if summary.is_virtual { " of virtual time" } else { "" },
    );
    let (elapsed, share) = (seconds(summary.seconds), percent(share_in_mpi(&summary.times)));
    let mut lines = vec![format!(
        "Profile of {program}: {ranks} rank{plural}, {elapsed}{clock}, {share} in MPI"
    )];
    lines.extend(
        (!summary.has_finished)
            .then(|| "The job did not finish. Calls that never returned count as waiting.".into()),
    );
    lines.extend(procedures(summary));
    lines.extend(shares(summary));
    if summary.helper_seconds > 0.0 {
        let time = seconds(summary.helper_seconds);
        lines.push(format!("Helper threads communicated for {time} while ranks were outside MPI."));
    }
    if ranks > 1 && summary.busiest.value > 0.0 {
        lines.push(format!(
            "Imbalance: {}. Rank {} spends {} outside MPI, and the mean is {}.",
            percent(summary.imbalance()),
            summary.busiest.rank,
            seconds(summary.busiest.value),
            seconds(summary.times.outside() / ranks as f64)
        ));
    }
    lines.extend((!summary.losses.is_empty()).then(|| "The largest losses:".into()));
    lines
        .extend(summary.losses.iter().map(|loss| format!("  {}\n      {}", loss.place, loss.text)));
    lines.join("\n") + "\n"
}

fn procedures(summary: &Summary) -> Vec<String> {
    let mut procedures: Vec<_> =
        summary.procedures.iter().map(|(name, it)| (name, it.tally)).collect();
    procedures.sort_by(|(_, a), (_, b)| b.seconds.total_cmp(&a.seconds));
    let hidden = procedures.len().saturating_sub(MAX_PROCEDURES);
    procedures.truncate(MAX_PROCEDURES);
    let width = procedures.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let row = |[name, calls, time, share, waiting, each, bytes]: [&str; 7]| {
        format!(
            "  {name:width$} {calls:>11} {time:>10} {share:>7} {waiting:>8} {each:>10} {bytes:>11}"
        )
    };
    let mut lines = vec![row(["Call", "Calls", "Time", "Share", "Waiting", "Per call", "Bytes"])];
    lines.extend(procedures.iter().map(|(name, tally)| {
        row([
            name,
            &tally.calls.to_string(),
            &seconds(tally.seconds),
            &percent(ratio(tally.seconds, summary.times.total())),
            &if summary.is_virtual {
                "-".into()
            } else {
                percent(ratio(tally.waiting, tally.seconds))
            },
            &seconds(tally.seconds / tally.calls as f64),
            &bytes(tally.bytes),
        ])
    }));
    lines.extend((hidden > 0).then(|| format!("  and {hidden} more")));
    lines
}

fn shares(summary: &Summary) -> Vec<String> {
    let (least, most) = (summary.least_in_mpi.unwrap_or_default(), summary.most_in_mpi);
    if summary.ranks > MAX_RANKS {
        return vec![format!(
            "Time in MPI by rank: from {} (rank {}) to {} (rank {})",
            percent(least.value),
            least.rank,
            percent(most.value),
            most.rank
        )];
    }
    let cells = summary.bins.iter().enumerate();
    let cells: Vec<_> = cells
        .map(|(rank, it)| format!("{rank:4}:{:>7}", percent(share_in_mpi(&it.times))))
        .collect();
    let lines = cells.chunks(RANKS_PER_LINE).map(<[String]>::concat);
    ["Time in MPI by rank:".into()].into_iter().chain(lines).collect()
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

pub fn seconds(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
    let (size, unit) = units.into_iter().find(|&(size, _)| seconds >= size).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", three_digits(seconds / size))
}

pub fn bytes(bytes: u64) -> String {
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
    match power {
        0 => format!("{bytes} {unit}"),
        _ => format!("{} {unit}", three_digits(bytes as f64 / 1024_u64.pow(power) as f64)),
    }
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_have_three_digits_and_a_unit() {
        let times = [0.0, 4.26e-8, 0.0015, 7200.0].map(seconds);
        assert_eq!(times, ["0.00 ns", "42.6 ns", "1.50 ms", "7200 s"]);
        assert_eq!([0, 1023, 1536, u64::MAX].map(bytes), ["0 B", "1023 B", "1.50 KiB", "16.0 EiB"]);
    }
}
