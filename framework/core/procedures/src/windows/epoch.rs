//! Which epochs a window is in, and so which ranks it may access.
//!
//! An operation reads only its target's [`Permit`]. An epoch on all ranks grants each permit at its
//! first use, so that opening and closing one costs nothing for the ranks that it never touches.

use std::cell::{Cell, RefCell};

use tessera_arguments::List;
use tessera_arguments::constants::{
    MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED,
};
use tessera_sdk::osc::LockKind;
use tessera_sdk::{Result, fail};

use crate::windows::Window;
use crate::windows::notices::Notices;

#[derive(Default)]
pub(crate) struct Epochs {
    pub access: Cell<Access>,
    /// The ranks whose permits the end of the access epoch takes back.
    granted: RefCell<Vec<usize>>,
    /// After `MPI_Win_start`: its group, in order, and their posts. Then the replies of `MPI_Win_complete`.
    pub targets: RefCell<List<usize>>,
    pub posts: Notices,
    /// After `MPI_Win_post`: the notices to its group, and their replies.
    pub completions: Notices,
    pub is_exposed: Cell<bool>,
    pub awaited: Cell<Awaited>,
}

/// What a call waits for, where nothing else would tell a report on a hang.
#[derive(Clone, Copy, Default)]
pub(crate) enum Awaited {
    #[default]
    Nothing,
    AllRanks,
    AllLocks,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Access {
    #[default]
    None,
    /// A fence opens an epoch only if an operation follows it.
    AfterFence,
    Fence,
    Start,
    /// On this many ranks.
    Locks(usize),
    /// With `MPI_MODE_NOCHECK` the component takes no lock.
    LockAll {
        is_taken: bool,
    },
}

/// What this process may do to one target.
#[derive(Default)]
pub(crate) struct Permit {
    reach: Cell<usize>,
    may_flush: Cell<bool>,
    pub lock: Cell<Option<Lock>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Lock {
    pub kind: LockKind,
    pub is_taken: bool,
}

impl Permit {
    /// The size of the target's part while it may be accessed, and otherwise zero.
    #[inline(always)]
    pub fn reach(&self) -> usize {
        self.reach.get()
    }

    #[inline(always)]
    pub fn may_flush(&self) -> bool {
        self.may_flush.get()
    }

    pub fn grant(&self, reach: usize, may_flush: bool) {
        self.reach.set(reach);
        self.may_flush.set(may_flush);
    }
}

impl Window {
    /// Makes sure that `rank` may be accessed now.
    pub(crate) fn open(&self, rank: usize) -> Result<()> {
        let (member, epochs) = (&self.members[rank], &self.epochs);
        if member.permit.reach() > 0 || member.permit.may_flush() {
            return Ok(());
        }
        match epochs.access.get() {
            Access::AfterFence | Access::Fence => epochs.access.set(Access::Fence),
            Access::LockAll { .. } => {}
            Access::Start if epochs.targets.borrow().binary_search(&rank).is_ok() => {
                epochs.posts.wait(self)?;
            }
            Access::Start => fail!(RMA_SYNC, "rank {rank} is not in the group of MPI_Win_start"),
            Access::Locks(_) => fail!(RMA_SYNC, "rank {rank} is not locked"),
            Access::None => fail!(RMA_SYNC, "no fence, start or lock has opened an access epoch"),
        }
        let is_passive = matches!(epochs.access.get(), Access::LockAll { .. });
        if member.size > 0 || is_passive {
            member.permit.grant(member.size, is_passive);
            epochs.granted.borrow_mut().push(rank);
        }
        Ok(())
    }

    /// Ends an access epoch other than one of single locks.
    pub(crate) fn end_access(&self, next: Access) {
        for rank in self.epochs.granted.borrow_mut().drain(..) {
            self.members[rank].permit.grant(0, false);
        }
        self.epochs.access.set(next);
    }
}

impl Epochs {
    #[inline(always)]
    pub fn wait_for(&self, awaited: Awaited, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        self.awaited.set(awaited);
        let outcome = wait();
        self.awaited.set(Awaited::Nothing);
        outcome
    }

    /// Refuses a call that needs the last access epoch to have ended.
    pub fn require_no_access(&self) -> Result<()> {
        let open = match self.access.get() {
            Access::None | Access::AfterFence => return Ok(()),
            Access::Fence => "MPI_Win_fence has not completed the operations since the last fence",
            Access::Start => "MPI_Win_complete has not ended the epoch of MPI_Win_start",
            Access::Locks(_) => "MPI_Win_unlock has not ended the epoch of MPI_Win_lock",
            Access::LockAll { .. } => {
                "MPI_Win_unlock_all has not ended the epoch of MPI_Win_lock_all"
            }
        };
        fail!(RMA_SYNC, "{open}")
    }

    pub fn require_no_exposure(&self) -> Result<()> {
        if self.is_exposed.get() {
            fail!(RMA_SYNC, "MPI_Win_wait has not ended the epoch of MPI_Win_post");
        }
        Ok(())
    }
}

pub(crate) fn check_assertions(assert: i32) -> Result<()> {
    if assert & !(MODE_NOCHECK | MODE_NOSTORE | MODE_NOPUT | MODE_NOPRECEDE | MODE_NOSUCCEED) != 0 {
        fail!(ASSERT, "{assert} is not a combination of the assertions for windows");
    }
    Ok(())
}
