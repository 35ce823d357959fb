//! Reductions to a root. A tree moves the data in segments of `s` bytes, as a pipeline. To keep
//! rank order it reduces to the last rank, which costs one more message.

use tessera_sdk::{Buffer, Result, batch};

use crate::halving::Fold;
use crate::pieces::segments;
use crate::reduction::landing;
use crate::tree::{Shape, Tree};
use crate::{Reduction, Team};

/// `p(α + nβ + nγ)`. One rank takes every input, in rank order.
pub async fn linear(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    over_tree(team, reduction, root, Shape::FLAT).await
}

/// As [`linear`], and `α + nβ` more. It gives `x(0) ∘ (x(1) ∘ ...)` whatever the root.
pub async fn in_order_linear(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    by_way_of(team, reduction, team.size - 1, root, Shape::FLAT).await
}

/// `(p/k + kn/s)(α + sβ + sγ)`. `k` chains feed the root.
pub async fn chain(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    over_tree(team, reduction, root, Shape::Chains(team.tuning.fanout)).await
}

/// `(p + n/s)(α + sβ + sγ)`. One chain feeds the root.
pub async fn pipeline(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    over_tree(team, reduction, root, Shape::Chains(1)).await
}

/// `2(log p + n/s)(α + sβ + sγ)`.
pub async fn binary(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    over_tree(team, reduction, root, Shape::Binary).await
}

/// As [`binary`], and `α + nβ` more, since it keeps rank order even for a commutative operation.
pub async fn in_order_binary(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    by_way_of(team, reduction, team.size - 1, root, Shape::Binary).await
}

/// `(α + nβ + nγ)⌈log p⌉`.
pub async fn binomial(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    over_tree(team, reduction, root, Shape::Knomial(2)).await
}

/// `(α + (k - 1)(nβ + nγ)) log p / log k`, where messages from different ranks overlap.
pub async fn knomial(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    over_tree(team, reduction, root, Shape::Knomial(team.tuning.fanout)).await
}

/// `2α log p + 2nβ + nγ`, and `α + nβ + nγ` more unless `p` is a power of two. Ranks halve the
/// work between them again and again, and a binomial tree gathers the parts.
pub async fn rabenseifner(team: &Team<'_>, reduction: Reduction<'_>, root: usize) -> Result<()> {
    let (fold, count) = (Fold::new(team, root), reduction.input.count());
    let own_output = reduction.scratch(if team.rank == root { 0 } else { count })?;
    let output = if team.rank == root { reduction.output } else { own_output.buffer() };
    let (spare, reduction) = (reduction.scratch(count)?, Reduction { output, ..reduction });
    let Some(held) = fold.enter(team, &reduction, spare.buffer()).await else { return Ok(()) };
    fold.halve(team, &reduction, held, spare.buffer()).await;
    let (place, root_place) = (fold.place_of(team.rank), fold.place_of(root));
    for distance in fold.distances().rev() {
        let part_of = |place| output.elements(fold.window(place, 2 * distance, count));
        let peer = fold.worker(place ^ distance);
        if (place ^ root_place) & distance != 0 {
            team.send(part_of(place), peer).await;
            break;
        }
        team.receive(part_of(place ^ distance), peer).await;
    }
    Ok(())
}

async fn over_tree(
    team: &Team<'_>,
    reduction: Reduction<'_>,
    root: usize,
    shape: Shape,
) -> Result<()> {
    let top = if reduction.operation.is_commutative() { root } else { team.size - 1 };
    by_way_of(team, reduction, top, root, shape).await
}

/// Reduces up a tree to `top`, which passes the result to `root`.
async fn by_way_of(
    team: &Team<'_>,
    reduction: Reduction<'_>,
    top: usize,
    root: usize,
    shape: Shape,
) -> Result<()> {
    let (tree, input) = (Tree::new(team, shape, top), reduction.input);
    let segments = || segments(&input, team.tuning.segment);
    let longest = segments().next().map_or(0, |first| first.len());
    // The root's output serves for its partial results too, as nothing else writes it meanwhile.
    let needs_room = team.rank != root && !tree.children.is_empty();
    let own_output = reduction.scratch(if needs_room { input.count() } else { 0 })?;
    let output = if team.rank == root { reduction.output } else { own_output.buffer() };
    let spare = reduction.scratch(if tree.children.is_empty() { 0 } else { longest })?;
    let sending = batch!(team.communicator, 1, team.tag);
    for segment in segments() {
        let mut held: Buffer = input.elements(segment.clone());
        for &child in &tree.children {
            let result = output.elements(segment.clone());
            let theirs = landing(held, result, spare.buffer());
            team.receive(theirs, child).await;
            reduction.combine(team, theirs, held, result);
            held = result.read_only();
        }
        if let Some(parent) = tree.parent {
            team.finish(sending).await;
            sending.send(team.outgoing(held), parent);
        }
    }
    team.finish(sending).await;
    match (team.rank == top, team.rank == root) {
        (true, true) if tree.children.is_empty() => team.copy(input, output),
        (true, false) => team.send(output, root).await,
        (false, true) => team.receive(output, top).await,
        _ => {}
    }
    Ok(())
}
