//! A communicator, as components see it.

use std::rc::Rc;
use std::time::Instant;

use crate::coll::Layer;
use crate::pml::{ChannelHandle, Completion};
use crate::{HostHandle, ProcessId, Result, Task, Waker, interface, plain};

/// A communicator. Its handle also has `async` sends and receives, for writing algorithms.
///
/// A module that the communicator owns must not keep a handle to it, or neither is ever freed.
///
/// - **Ownership.** A clone of the handle stays usable after the user has freed the communicator.
/// - **Progress.** Only [`abandon`](Communicator::abandon) waits.
/// - **Errors.** They go to the caller, never to the user's error handler.
///
/// # Safety
/// An operation is done when [`abandon`](Communicator::abandon) returns.
#[interface]
#[allow(unsafe_code, reason = "the SDK relies on it")]
pub unsafe trait Communicator {
    /// This process's rank in the local group.
    fn rank(&self) -> usize;

    /// The size of the local group.
    fn size(&self) -> usize;

    /// The size of the remote group, if it is an intercommunicator.
    fn remote_size(&self) -> Option<usize>;

    /// The process that messages to `rank` go to.
    fn process(&self, rank: usize) -> ProcessId;

    /// A number that is equal for ranks on one host, and means the same on every rank.
    fn host_of(&self, rank: usize) -> Result<u64>;

    /// Whether all its processes can share memory. Every rank gets the same answer.
    fn shares_memory(&self) -> Result<bool>;

    /// The pml's channel.
    fn channel(&self) -> &ChannelHandle;

    /// The local group of an intercommunicator, as an intracommunicator.
    fn local(&self) -> Option<CommunicatorHandle>;

    /// A tag for one collective operation. All ranks must ask in the same order.
    fn next_tag(&self) -> i32;

    /// Its coll modules, highest first, which the first use selects. A [`Call`](crate::coll::Call)
    /// goes down them.
    fn collectives(self: &Rc<Self>) -> Result<&[Layer]>;

    /// Makes a communicator of some `ranks` of this one, in that order. Each of them calls it, with
    /// one unused `tag`.
    fn subset(self: &Rc<Self>, ranks: &[usize], tag: i32) -> Task<'static, CommunicatorHandle>;

    /// Cancels an operation on the channel, and waits until the pml has let go of it.
    fn abandon(&self, completion: &Completion);

    /// As [`Host::waker`](crate::Host::waker).
    #[since(1)]
    fn waker(&self) -> Option<Waker> {
        None
    }

    /// The pattern of its ranks' hosts, which saves asking for each.
    #[since(1)]
    fn host_pattern(&self) -> Result<HostPattern> {
        Ok(HostPattern::default())
    }

    /// Where in its host `rank` runs, with the same answer on every rank. It is the default for all
    /// unless the ranks are on one host, and enough to gain by a hierarchy.
    #[since(1)]
    fn locality(&self, _rank: usize) -> Result<Locality> {
        Ok(Locality::default())
    }

    /// Whether it serves one persistent collective, or is a subset of such a one. A program may have
    /// many of those, so they should not take what its own communicators need.
    #[since(1)]
    fn is_private(&self) -> bool {
        false
    }

    /// Whether a member has died or it has been revoked. If not, no [rank](Communicator::check_rank)
    /// needs checking. Messages need no such checks at all: they fail by themselves.
    #[since(1)]
    fn is_impaired(&self) -> bool {
        false
    }

    /// For a collective that waits for `rank` other than by a message. It fails if that has died, or if
    /// the communicator's collectives have ended.
    #[since(1)]
    fn check_rank(self: &Rc<Self>, _rank: usize) -> Result<()> {
        Ok(())
    }

    /// For a wait of `seconds` so far for something that any rank may hold. It fails if a rank has died,
    /// and the wait is long enough to blame that one. It needs no progress.
    #[since(1)]
    fn check_wait(&self, _seconds: f64) -> Result<()> {
        Ok(())
    }
}

impl CommunicatorHandle {
    /// Gives what a wait for a lock calls in each poll, and ends with if that fails.
    pub fn patience(&self, host: &HostHandle) -> impl Fn() -> Result<()> + use<'_> {
        let start = host.tolerates_failures().then(Instant::now);
        move || start.map_or(Ok(()), |start| self.check_wait(start.elapsed().as_secs_f64()))
    }
}

/// Ranks that are dealt out to hosts: so many in a row to each in turn, until none is left.
#[plain]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HostPattern {
    /// The ranks that a host gets in one turn.
    pub ranks_in_a_row: usize,
    /// The hosts that get any. It is 0 if the ranks follow no such pattern.
    pub hosts: usize,
}

/// The parts of a host that a rank is confined to. Each number is equal for ranks in one such part,
/// and 0 for those that are free to leave it.
#[plain]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locality {
    /// Its NUMA node.
    pub numa_node: u64,
    /// Its last level of cache.
    pub cache: u64,
}
