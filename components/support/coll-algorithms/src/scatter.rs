//! Scatters.

use tessera_sdk::coll::Blocks;
use tessera_sdk::{BufferMut, Result, Scratch, batch};

use crate::Team;
use crate::packed::pack;
use crate::tree::Binomial;

/// `p(α + nβ)`. The root sends to every rank at once. The blocks may differ.
pub async fn linear(
    team: &Team<'_>,
    all: Blocks<'_>,
    own: BufferMut<'_>,
    root: usize,
) -> Result<()> {
    from_root(team, all, own, root, team.size).await
}

/// `p(α + nβ)`. The root sends to `k` ranks at a time, which bounds what is in flight.
pub async fn linear_nb(
    team: &Team<'_>,
    all: Blocks<'_>,
    own: BufferMut<'_>,
    root: usize,
) -> Result<()> {
    from_root(team, all, own, root, team.tuning.fanout.clamp(1, team.size)).await
}

/// `α⌈log p⌉ + pnβ`. Each rank is sent the blocks of its subtree.
pub async fn binomial(
    team: &Team<'_>,
    all: Blocks<'_>,
    own: BufferMut<'_>,
    root: usize,
) -> Result<()> {
    let tree = Binomial::new(team, root);
    if let (Some(parent), 0) = (tree.parent(), tree.child_count()) {
        team.receive(own, parent).await;
        return Ok(());
    }
    let each = if team.rank == root { all.block(root).size() } else { own.size() };
    let scratch = Scratch::bytes(each * (tree.end - tree.place))?;
    let held = Blocks::equal(scratch.buffer(), each);
    match tree.parent() {
        Some(parent) => team.receive(held.whole(), parent).await,
        None => _ = pack(team, team.others().map(|rank| all.block(rank)), held.range(1..team.size)),
    }
    let sends = batch!(team.communicator, tree.child_count(), team.tag);
    for subtree in tree.subtrees().rev() {
        let blocks = held.range(subtree.start - tree.place..subtree.end - tree.place);
        sends.send(blocks, tree.rank_at(subtree.start));
    }
    if !team.scatters_in_place {
        team.copy(if team.rank == root { all.block(root) } else { held.block(0).read_only() }, own);
    }
    team.finish(sends).await;
    Ok(())
}

async fn from_root(
    team: &Team<'_>,
    all: Blocks<'_>,
    own: BufferMut<'_>,
    root: usize,
    at_once: usize,
) -> Result<()> {
    if team.rank != root {
        team.receive(own, root).await;
        return Ok(());
    }
    let sends = batch!(team.communicator, at_once, team.tag);
    for first in (1..team.size).step_by(at_once) {
        team.finish(sends).await;
        for rank in (first..team.size).take(at_once).map(|distance| team.after(distance)) {
            sends.send(all.block(rank), rank);
        }
    }
    if !team.scatters_in_place {
        team.copy(all.block(root), own);
    }
    team.finish(sends).await;
    Ok(())
}
