//! Synchronisation by the origin alone: locks and flushes.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use tessera_arguments::constants::MODE_NOCHECK;
use tessera_sdk::osc::LockKind;
use tessera_sdk::{Result, fail};

use crate::windows::Window;
use crate::windows::epoch::{Access, Awaited, Lock, check_assertions};

/// One in this many calls that need not wait runs progress all the same. Programs poll a location
/// with them, and whoever is to change it may need this process's help, or its core.
const CALLS_PER_POLL: u8 = 64;

pub fn win_lock(lock_type: i32, rank: i32, assert: i32, win: &Window) -> Result<()> {
    let kind = LockKind(lock_type);
    if kind.name().is_none() {
        fail!(LOCKTYPE, "{lock_type} is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED");
    }
    check_assertions(assert)?;
    let Some(rank) = win.rank(rank)? else { return Ok(()) };
    let (member, is_taken) = (&win.members[rank], assert & MODE_NOCHECK == 0);
    let held = match win.epochs.access.get() {
        Access::Locks(held) => held,
        _ => win.epochs.require_no_access().map(|()| 0)?,
    };
    if member.permit.lock.get().is_some() {
        fail!(RMA_SYNC, "rank {rank} is locked already");
    }
    win.communicator.check_source(rank as i32)?;
    // Noted before the wait, during which another thread may lock another rank.
    member.permit.lock.set(Some(Lock { kind, is_taken }));
    win.epochs.access.set(Access::Locks(held + 1));
    if is_taken {
        win.module.lock(rank, kind).inspect_err(|_| forget_lock(win, rank))?;
    } else {
        fence(SeqCst);
    }
    member.permit.grant(member.size, true);
    Ok(())
}

pub fn win_unlock(rank: i32, win: &Window) -> Result<()> {
    let Some(rank) = win.rank(rank)? else { return Ok(()) };
    let permit = &win.members[rank].permit;
    let Some(lock) = permit.lock.get().filter(|_| permit.may_flush()) else {
        fail!(RMA_SYNC, "rank {rank} is not locked by MPI_Win_lock");
    };
    permit.grant(0, false);
    win.flush_direct();
    let outcome =
        if lock.is_taken { win.module.unlock(rank, lock.kind) } else { win.module.flush(rank) };
    forget_lock(win, rank);
    poll_now_and_then(win);
    outcome.and_then(|()| win.communicator.check_source(rank as i32))
}

fn forget_lock(win: &Window, rank: usize) {
    win.members[rank].permit.lock.set(None);
    win.epochs.access.update(|access| match access {
        Access::Locks(held @ 2..) => Access::Locks(held - 1),
        _ => Access::None,
    });
}

pub fn win_lock_all(assert: i32, win: &Window) -> Result<()> {
    check_assertions(assert)?;
    win.epochs.require_no_access()?;
    let is_taken = assert & MODE_NOCHECK == 0;
    if is_taken {
        win.epochs.wait_for(Awaited::AllLocks, || win.module.lock_all())?;
    } else {
        fence(SeqCst);
    }
    win.epochs.access.set(Access::LockAll { is_taken });
    Ok(())
}

pub fn win_unlock_all(win: &Window) -> Result<()> {
    let Access::LockAll { is_taken } = win.epochs.access.get() else {
        fail!(RMA_SYNC, "MPI_Win_lock_all has not opened an access epoch");
    };
    win.end_access(Access::None);
    win.flush_direct();
    let outcome = if is_taken { win.module.unlock_all() } else { win.module.flush_all() };
    poll_now_and_then(win);
    outcome
}

#[inline(always)]
pub fn win_flush(rank: i32, win: &Window) -> Result<()> {
    if is_direct_and_quiet(rank, win) {
        win.flush_direct();
        return Ok(());
    }
    flush_any(rank, win)
}

#[inline(always)]
pub fn win_flush_local(rank: i32, win: &Window) -> Result<()> {
    if is_direct_and_quiet(rank, win) {
        fence(Acquire);
        return Ok(());
    }
    flush_local_any(rank, win)
}

#[inline(always)]
pub fn win_flush_all(win: &Window) -> Result<()> {
    require_passive(win)?;
    poll_now_and_then(win);
    win.flush_all()
}

#[inline(always)]
pub fn win_flush_local_all(win: &Window) -> Result<()> {
    require_passive(win)?;
    poll_now_and_then(win);
    if win.members.are_all_direct {
        fence(Acquire);
        return Ok(());
    }
    win.module.flush_local_all()
}

/// A loop around it waits for another rank's operation, which this process may have to serve.
#[inline(always)]
pub fn win_sync(win: &Window) -> Result<()> {
    if win.attendance.is_some() {
        win.worker().progress();
    }
    poll_now_and_then(win);
    fence(SeqCst);
    Ok(())
}

/// Whether a flush of `rank` is allowed, and needs neither the component nor progress.
#[inline(always)]
fn is_direct_and_quiet(rank: i32, win: &Window) -> bool {
    let member = win.members.get(rank as usize);
    member.is_some_and(|member| member.direct.is_some() && member.permit.may_flush())
        && count_quiet_call(win)
}

#[inline(never)]
fn flush_any(rank: i32, win: &Window) -> Result<()> {
    let Some(rank) = flushable(rank, win)? else { return Ok(()) };
    win.flush_direct();
    win.module.flush(rank)?;
    win.communicator.check_source(rank as i32)
}

#[inline(never)]
fn flush_local_any(rank: i32, win: &Window) -> Result<()> {
    flushable(rank, win)?.map_or(Ok(()), |rank| win.module.flush_local(rank))
}

/// Checks the rank of a flush. `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn flushable(rank: i32, win: &Window) -> Result<Option<usize>> {
    poll_now_and_then(win);
    match win.members.get(rank as usize) {
        Some(member) if member.permit.may_flush() => Ok(Some(rank as usize)),
        _ => first_flush(rank, win),
    }
}

#[cold]
#[inline(never)]
fn first_flush(rank: i32, win: &Window) -> Result<Option<usize>> {
    let Some(rank) = win.rank(rank)? else { return Ok(None) };
    require_passive(win)?;
    win.open(rank).map(|()| Some(rank))
}

#[inline(always)]
fn require_passive(win: &Window) -> Result<()> {
    if !matches!(win.epochs.access.get(), Access::Locks(_) | Access::LockAll { .. }) {
        fail!(RMA_SYNC, "a flush needs an epoch of MPI_Win_lock or MPI_Win_lock_all");
    }
    Ok(())
}

#[inline(always)]
fn poll_now_and_then(win: &Window) {
    #[cold]
    #[inline(never)]
    fn poll(win: &Window) {
        win.calls_until_poll.set(CALLS_PER_POLL);
        win.worker().poll();
    }
    if !count_quiet_call(win) {
        poll(win);
    }
}

/// Returns false if it is this call's turn to run progress.
#[inline(always)]
fn count_quiet_call(win: &Window) -> bool {
    let left = win.calls_until_poll.get().checked_sub(1);
    left.inspect(|&left| win.calls_until_poll.set(left)).is_some()
}
