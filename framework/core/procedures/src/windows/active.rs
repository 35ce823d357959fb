//! Synchronisation in which the target takes part: fences, and post, start, complete and wait.
//!
//! These are built from the component's flush and from signals. An assertion never changes
//! which signals are given, so ranks that disagree on one do not hang.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use tessera_arguments::List;
use tessera_arguments::constants::MODE_NOSUCCEED;
use tessera_engine::Group;
use tessera_sdk::osc::Signal;
use tessera_sdk::{Result, error, fail};

use crate::windows::Window;
use crate::windows::epoch::{Access, check_assertions};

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
    let origins = ranks_of(group, win)?;
    fence(SeqCst);
    for rank in origins {
        win.epochs.completions.send(win, rank, Signal::POSTED);
        win.epochs.completions.receive(win, rank, Signal::COMPLETED);
    }
    win.epochs.is_exposed.set(true);
    Ok(())
}

/// It does not wait for the posts: the first operation does.
pub fn win_start(group: &Group, assert: i32, win: &Window) -> Result<()> {
    check_assertions(assert)?;
    win.epochs.require_no_access()?;
    let targets = ranks_of(group, win)?;
    targets.iter().for_each(|&rank| win.epochs.posts.receive(win, rank, Signal::POSTED));
    win.epochs.targets.replace(targets);
    win.epochs.access.set(Access::Start);
    Ok(())
}

pub fn win_complete(win: &Window) -> Result<()> {
    if win.epochs.access.get() != Access::Start {
        fail!(RMA_SYNC, "MPI_Win_start has not opened an access epoch");
    }
    let flushed = win.epochs.posts.wait(win).and(win.flush_all());
    for rank in win.epochs.targets.take() {
        win.epochs.posts.send(win, rank, Signal::COMPLETED);
    }
    let told = win.epochs.posts.wait(win);
    win.end_access(Access::None);
    flushed.and(told)
}

pub fn win_wait(win: &Window) -> Result<()> {
    require_exposure(win)?;
    let outcome = win.epochs.completions.wait(win);
    win.epochs.is_exposed.set(false);
    outcome
}

pub fn win_test(win: &Window) -> Result<bool> {
    require_exposure(win)?;
    let outcome = win.worker().poll_for(|| win.epochs.completions.poll(win));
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
#[inline(always)]
fn ranks_of(group: &Group, win: &Window) -> Result<List<usize>> {
    let mut ranks = List::new();
    for (index, process) in group.processes().enumerate() {
        let outside = || error!(GROUP, "rank {index} of the group is not in the window");
        ranks.push(win.communicator.group().rank_of(process).ok_or_else(outside)?);
    }
    if !ranks.is_sorted() {
        ranks.sort_unstable();
    }
    Ok(ranks)
}
