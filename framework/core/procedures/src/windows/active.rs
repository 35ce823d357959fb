//! Synchronisation in which the target takes part: fences, and post, start, complete and wait.
//!
//! These are built from the component's flush and from empty messages. An assertion never changes
//! which messages are sent, so ranks that disagree on one do not hang.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use tessera_arguments::constants::MODE_NOSUCCEED;
use tessera_engine::Group;
use tessera_sdk::osc::FIRST_HOST_TAG;
use tessera_sdk::{Buffer, CommunicatorHandle, Result, batch, error, fail};

use crate::windows::Window;
use crate::windows::epoch::{Access, check_assertions};

pub(super) const POSTED: i32 = FIRST_HOST_TAG;
pub(super) const COMPLETED: i32 = FIRST_HOST_TAG + 1;

pub fn win_fence(assert: i32, win: &Window) -> Result<()> {
    check_assertions(assert)?;
    win.epochs.require_no_exposure()?;
    if win.epochs.access.get() != Access::Fence {
        win.epochs.require_no_access()?;
    }
    let flushed = win.flush_all();
    win.end_access(if assert & MODE_NOSUCCEED == 0 { Access::AfterFence } else { Access::None });
    flushed.and(win.barrier())
}

pub fn win_post(group: &Group, assert: i32, win: &Window) -> Result<()> {
    check_assertions(assert)?;
    win.epochs.require_no_exposure()?;
    let (origins, communicator) = (ranks_of(group, win)?, win.communicator.to_handle());
    fence(SeqCst);
    win.epochs.completions.start(async move {
        let completions = batch!(communicator, origins.len(), COMPLETED);
        origins.iter().for_each(|&rank| completions.receive(Buffer::EMPTY, rank));
        tell(&communicator, &origins, POSTED).await.and(completions.finish().await)
    })?;
    win.epochs.is_exposed.set(true);
    Ok(())
}

/// It does not wait for the posts: the first operation does.
pub fn win_start(group: &Group, assert: i32, win: &Window) -> Result<()> {
    check_assertions(assert)?;
    win.epochs.require_no_access()?;
    let (targets, communicator) = (ranks_of(group, win)?, win.communicator.to_handle());
    win.epochs.targets.replace(targets.clone());
    win.epochs.posts.start(async move { expect(&communicator, &targets, POSTED).await })?;
    win.epochs.access.set(Access::Start);
    Ok(())
}

pub fn win_complete(win: &Window) -> Result<()> {
    if win.epochs.access.get() != Access::Start {
        fail!(RMA_SYNC, "MPI_Win_start has not opened an access epoch");
    }
    let flushed = win.epochs.posts.wait(win.worker()).and(win.flush_all());
    let (targets, communicator) = (win.epochs.targets.take(), win.communicator.to_handle());
    win.end_access(Access::None);
    flushed.and(win.worker().block_on(tell(&communicator, &targets, COMPLETED)))
}

pub fn win_wait(win: &Window) -> Result<()> {
    require_exposure(win)?;
    let outcome = win.epochs.completions.wait(win.worker());
    win.epochs.is_exposed.set(false);
    outcome
}

pub fn win_test(win: &Window) -> Result<bool> {
    require_exposure(win)?;
    let outcome = win.worker().poll_for(|| win.epochs.completions.poll());
    win.epochs.is_exposed.set(outcome.is_none());
    Ok(outcome.transpose()?.is_some())
}

fn require_exposure(win: &Window) -> Result<()> {
    if !win.epochs.is_exposed.get() {
        fail!(RMA_SYNC, "MPI_Win_post has not opened an exposure epoch");
    }
    Ok(())
}

/// The window's ranks for the members of `group`, in rising order.
fn ranks_of(group: &Group, win: &Window) -> Result<Vec<usize>> {
    let rank_of = |(index, process)| {
        let outside = || error!(GROUP, "rank {index} of the group is not in the window");
        win.communicator.group().rank_of(process).ok_or_else(outside)
    };
    let mut ranks = group.processes().enumerate().map(rank_of).collect::<Result<Vec<_>>>()?;
    ranks.sort_unstable();
    Ok(ranks)
}

async fn tell(communicator: &CommunicatorHandle, ranks: &[usize], tag: i32) -> Result<()> {
    let batch = batch!(communicator, ranks.len(), tag);
    ranks.iter().for_each(|&rank| batch.send(Buffer::EMPTY, rank));
    batch.finish().await
}

async fn expect(communicator: &CommunicatorHandle, ranks: &[usize], tag: i32) -> Result<()> {
    let batch = batch!(communicator, ranks.len(), tag);
    ranks.iter().for_each(|&rank| batch.receive(Buffer::EMPTY, rank));
    batch.finish().await
}
