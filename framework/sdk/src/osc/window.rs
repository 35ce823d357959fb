//! The operations of one window.

use super::{Accumulate, Target, Update};
use crate::{Buffer, BufferMut, Result, Span, SpanMut, Task, interface, open_enum};

/// A component's state for one window. An `offset` is in bytes from the start of the part of
/// `rank`.
///
/// - **Threads.** Another thread may use it while any method waits.
/// - **Ownership.** The host drops it after [`close`](Window::close). Buffers stay valid until
///   their operation is complete at the origin.
/// - **Progress.** What it needs of a target happens in that target's progress, so register a
///   [`Progress`](crate::Progress) source for it.
/// - **Errors.** An operation fails at once, or in the call that completes it.
#[interface]
pub trait Window {
    /// Whether the host may reach the part of `rank` by itself, where that is mapped. It asks once.
    /// If so, it may make any put, get or flush on that rank with no call, and so the component's
    /// own operations on it must be complete when they return.
    fn is_direct(&self, rank: usize) -> bool {
        _ = rank;
        false
    }

    /// Starts to copy `origin` to the start of `target`, which is no shorter.
    fn put(&self, origin: &Buffer<'_>, target: &Target<'_>) -> Result<()>;

    /// Starts to copy `target` to the start of `origin`, which is no shorter.
    fn get(&self, origin: &BufferMut<'_>, target: &Target<'_>) -> Result<()>;

    /// A [`put`](Window::put) with no gaps on either side.
    fn put_bytes(&self, origin: Span<'_>, rank: usize, offset: usize) -> Result<()>;

    /// A [`get`](Window::get) with no gaps on either side.
    fn get_bytes(&self, origin: SpanMut<'_>, rank: usize, offset: usize) -> Result<()>;

    /// Starts an accumulate.
    fn accumulate(&self, accumulate: &Accumulate<'_>) -> Result<()>;

    /// An [`accumulate`](Window::accumulate) of one element with no padding. `MPI_NO_OP` has an
    /// empty `operand`.
    fn fetch_and_op(
        &self,
        rank: usize,
        offset: usize,
        update: Update,
        result: SpanMut<'_>,
        operand: Span<'_>,
    ) -> Result<()>;

    /// Starts to replace an integer by `new` if it equals `expected`, and to fetch its old value.
    fn compare_and_swap(
        &self,
        rank: usize,
        offset: usize,
        result: SpanMut<'_>,
        expected: Span<'_>,
        new: Span<'_>,
    ) -> Result<()>;

    /// A task that ends when all operations so far on `rank` are complete at the origin, unless
    /// they are already.
    fn completion(&self, rank: usize) -> Result<Option<Task<'static>>>;

    /// Completes all operations so far on `rank`, at the origin and at the target.
    fn flush(&self, rank: usize) -> Result<()>;

    /// Flushes every rank.
    fn flush_all(&self) -> Result<()>;

    /// Completes all operations so far on `rank` at the origin.
    fn flush_local(&self, rank: usize) -> Result<()>;

    /// Completes all operations so far at the origin.
    fn flush_local_all(&self) -> Result<()>;

    /// Locks the part of `rank`. If this process has it mapped, the lock is held on return; if not,
    /// before any later operation takes effect. A shared lock waits only for a held exclusive one.
    fn lock(&self, rank: usize, kind: LockKind) -> Result<()>;

    /// Flushes `rank` and releases its lock, even if an operation failed.
    fn unlock(&self, rank: usize, kind: LockKind) -> Result<()>;

    /// Takes a shared lock on every rank.
    fn lock_all(&self) -> Result<()>;

    /// Flushes every rank and releases the locks of [`lock_all`](Window::lock_all), even if an
    /// operation failed.
    fn unlock_all(&self) -> Result<()>;

    /// Adds memory to a dynamic window. It stays valid until it is detached. One that overlaps
    /// another is `MPI_ERR_RMA_ATTACH`.
    fn attach(&self, memory: SpanMut<'_>) -> Result<()>;

    /// Removes the memory that was attached at `address`. If none was, that is `MPI_ERR_ARG`.
    fn detach(&self, address: usize) -> Result<()>;

    /// Lets go of the memory and the communicator. Every rank has flushed, and then passed a
    /// barrier.
    fn close(&self) -> Result<()>;

    /// Whether other ranks' operations may wait for this process's progress. If so, the host runs
    /// that even while the program is outside MPI.
    #[since(1)]
    fn needs_progress(&self) -> bool {
        true
    }

    /// An [`accumulate`](Window::accumulate) with no gaps on any side. The `results` are empty, or as
    /// long as the `operands`. It says whether it has started; if not, the host calls that method.
    #[since(1)]
    fn accumulate_bytes(
        &self,
        _rank: usize,
        _offset: usize,
        _update: Update,
        _results: SpanMut<'_>,
        _operands: Span<'_>,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Whether it carries [`Signal`]s, with the same answer on every rank. If not, the host sends
    /// them as messages.
    #[since(1)]
    fn carries_signals(&self) -> bool {
        false
    }

    /// Gives `rank` a signal without waiting, and wakes it.
    #[since(1)]
    fn signal(&self, _rank: usize, _signal: Signal) {}

    /// Takes one such signal from `rank`, and says whether there was any. What that rank has stored
    /// before it gave the signal can then be seen.
    #[since(1)]
    fn take_signal(&self, _rank: usize, _signal: Signal) -> bool {
        false
    }
}

open_enum! {
    /// What the ranks of a post/start/complete/wait epoch tell each other.
    Signal {
        /// A target has called `MPI_Win_post`.
        POSTED = 0,
        /// An origin has called `MPI_Win_complete`.
        COMPLETED = 1,
    }
}

open_enum! {
    /// Who else may hold a lock at the same time, by the values of the standard ABI.
    LockKind {
        /// Nobody.
        EXCLUSIVE = 301,
        /// Others who share it.
        SHARED = 302,
    }
}
