//! The places that cost most, in plain words.

use serde::Serialize;
use tessera_hook_records::profile::Tally;

use super::summary::{Line, Summary, ratio};
use super::table::{bytes, percent, seconds};

const COUNT: usize = 3;
/// Below so many bytes, a call's time is mostly its fixed cost.
const SMALL: u64 = 1024;
const MANY: u64 = 1000;

#[derive(Serialize)]
pub struct Loss {
    /// The call and its line.
    pub place: String,
    pub text: String,
}

/// The summary's lines are in order of their time.
pub fn of(summary: &Summary) -> Vec<Loss> {
    let costly = summary.lines.iter().take(COUNT).filter(|line| line.spent.tally.seconds > 0.0);
    costly.map(|line| Loss { place: line.site.to_string(), text: explain(summary, line) }).collect()
}

fn explain(summary: &Summary, line: &Line) -> String {
    let Tally { calls, seconds: time, waiting, bytes: moved, .. } = line.spent.tally;
    let cost = format!(
        "{}, or {} of all ranks' time,",
        seconds(time),
        percent(ratio(time, summary.times.total()))
    );
    if waiting > time / 2.0 {
        let hint = match line.least_waiting {
            Some(least)
                if line.site.is_collective && least.value < waiting / line.ranks as f64 / 2.0 =>
            {
                format!("Rank {} tends to come last.", least.rank)
            }
            _ => format!("Rank {} spends longest here.", line.spent.slowest.rank),
        };
        return format!(
            "{cost} goes mostly to waiting for a late rank ({}). {hint}",
            seconds(waiting)
        );
    }
    let cause = match () {
        () if summary.is_virtual => "goes to",
        () if moved >= calls * SMALL => "goes mostly to moving data:",
        () => "goes to",
    };
    let size = if moved > 0 { format!(" with {}", bytes(moved)) } else { String::new() };
    let is_chatty = calls >= MANY * line.ranks as u64 && (1..calls * SMALL).contains(&moved);
    let hint = if is_chatty { " Fewer and larger ones would cost less." } else { "" };
    format!("{cost} {cause} {calls} call{}{size}.{hint}", if calls == 1 { "" } else { "s" })
}
