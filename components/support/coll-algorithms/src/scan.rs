//! Reductions over the lower ranks: inclusive ones (scan) and exclusive ones (exscan). An exclusive
//! one leaves the first rank's output alone.

use tessera_sdk::{Buffer, BufferMut, Result};

use crate::reduction::landing;
use crate::team::is_same_memory;
use crate::{Reduction, Team};

/// `p(α + nβ + nγ)`. The partial result passes from each rank to the next.
pub async fn linear(team: &Team<'_>, reduction: Reduction<'_>) -> Result<()> {
    let Reduction { input, output, .. } = reduction;
    let spare = reduction.scratch(input.count())?;
    let mut inclusive = input;
    if team.rank > 0 {
        let lower = landing(input, output, spare.buffer());
        team.receive(lower, team.rank - 1).await;
        reduction.combine(team, lower, input, output);
        inclusive = *output;
    }
    if team.rank + 1 < team.size {
        team.send(inclusive, team.rank + 1).await;
    }
    team.copy(inclusive, output);
    Ok(())
}

/// `p(α + nβ + nγ)`. As [`linear`].
pub async fn exclusive_linear(team: &Team<'_>, reduction: Reduction<'_>) -> Result<()> {
    let scratch = reduction.scratch(reduction.input.count())?;
    let mut inclusive = kept_input(team, reduction, scratch.buffer());
    if team.rank > 0 {
        team.receive(reduction.output, team.rank - 1).await;
    }
    if team.rank + 1 < team.size {
        if team.rank > 0 {
            reduction.combine(team, reduction.output, inclusive, scratch.buffer());
            inclusive = *scratch.buffer();
        }
        team.send(inclusive, team.rank + 1).await;
    }
    Ok(())
}

/// `(α + nβ + nγ)⌈log p⌉`. Each step doubles the run of lower ranks that a partial result covers.
pub async fn recursive_doubling(team: &Team<'_>, reduction: Reduction<'_>) -> Result<()> {
    let (scratch, output) = (reduction.scratch(reduction.input.count())?, reduction.output);
    let mut inclusive = reduction.input;
    for distance in team.doublings() {
        let lower = landing(inclusive, output, scratch.buffer());
        if shift_up(team, distance, inclusive, lower).await {
            reduction.combine(team, lower, inclusive, output);
            inclusive = *output;
        }
    }
    team.copy(inclusive, output);
    Ok(())
}

/// `(α + nβ + 2nγ)⌈log p⌉`. As [`recursive_doubling`], with the exclusive result kept beside.
pub async fn exclusive_recursive_doubling(team: &Team<'_>, reduction: Reduction<'_>) -> Result<()> {
    let (count, output) = (reduction.input.count(), reduction.output);
    let (partial, spare) = (reduction.scratch(count)?, reduction.scratch(count)?);
    let mut inclusive = kept_input(team, reduction, partial.buffer());
    for distance in team.doublings() {
        let lower = if distance == 1 { output } else { spare.buffer() };
        if shift_up(team, distance, inclusive, lower).await {
            if team.rank + 2 * distance < team.size {
                reduction.combine(team, lower, inclusive, partial.buffer());
                inclusive = *partial.buffer();
            }
            if distance > 1 {
                reduction.combine(team, lower, output, output);
            }
        }
    }
    Ok(())
}

/// The input of an exclusive scan, or a copy in `room` if the result would overwrite it too soon.
fn kept_input<'a>(team: &Team<'_>, reduction: Reduction<'a>, room: BufferMut<'a>) -> Buffer<'a> {
    let receives_and_sends = (1..team.size - 1).contains(&team.rank);
    if !(receives_and_sends && is_same_memory(&reduction.input, &reduction.output)) {
        return reduction.input;
    }
    team.copy(reduction.input, room);
    *room
}

/// Sends to the rank `distance` above and receives from the one below, if they exist. Says whether
/// the second does.
async fn shift_up(
    team: &Team<'_>,
    distance: usize,
    given: Buffer<'_>,
    wanted: BufferMut<'_>,
) -> bool {
    let above = Some(team.rank + distance).filter(|&rank| rank < team.size);
    let below = team.rank.checked_sub(distance);
    match (above, below) {
        (Some(above), Some(below)) => team.exchange(given, above, wanted, below).await,
        (Some(above), None) => team.send(given, above).await,
        (None, Some(below)) => team.receive(wanted, below).await,
        (None, None) => {}
    }
    below.is_some()
}
