//! The operations of a window.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use tessera_sdk::osc::{Accumulate, LockKind, Target, Update, Window};
use tessera_sdk::{Buffer, BufferMut, Result, Span, SpanMut, Task, fail, until};

use crate::directory::Directory;
use crate::elements::Elements;
use crate::network::Network;
use crate::updates::AtomicSizes;

pub struct RdmaWindow {
    /// Only a dynamic window has one.
    directory: Option<Directory>,
    network: Network,
    atomic_sizes: AtomicSizes,
    /// The ranks whose parts the user can load from and store to.
    mapped_ranks: Vec<usize>,
    /// In an epoch on all ranks, each is locked before the first operation on it.
    locks_on_use: Cell<bool>,
    locked_on_use: RefCell<BTreeMap<usize, Claim>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    /// Some thread waits for the lock.
    Wanted,
    Held,
}

impl Window for RdmaWindow {
    fn put(&self, origin: &Buffer<'_>, target: &Target<'_>) -> Result<()> {
        self.write(origin, target.rank, &self.elements(target)?)
    }

    fn get(&self, origin: &BufferMut<'_>, target: &Target<'_>) -> Result<()> {
        self.read(origin, target.rank, self.elements(target)?.as_read_only())
    }

    fn put_bytes(&self, origin: Span<'_>, rank: usize, offset: usize) -> Result<()> {
        self.write(&origin.into(), rank, &self.bytes(rank, offset, origin.len())?)
    }

    fn get_bytes(&self, origin: SpanMut<'_>, rank: usize, offset: usize) -> Result<()> {
        self.read(&origin.into(), rank, self.bytes(rank, offset, origin.len())?.as_read_only())
    }

    fn accumulate(&self, accumulate: &Accumulate<'_>) -> Result<()> {
        let Accumulate { update, operands, results, target } = accumulate;
        let elements = self.reach(target.rank, self.elements(target)?.as_read_only())?;
        self.atomic_sizes.accumulate(&elements, accumulate.size(), *update, operands, results)
    }

    fn fetch_and_op(
        &self,
        rank: usize,
        offset: usize,
        update: Update,
        result: SpanMut<'_>,
        operand: Span<'_>,
    ) -> Result<()> {
        let len = result.len();
        let element = self.reach(rank, self.bytes(rank, offset, len)?.as_read_only())?;
        self.atomic_sizes.accumulate(&element, len, update, &operand.into(), &result.into())
    }

    fn compare_and_swap(
        &self,
        rank: usize,
        offset: usize,
        result: SpanMut<'_>,
        expected: Span<'_>,
        new: Span<'_>,
    ) -> Result<()> {
        let element = self.reach(rank, self.bytes(rank, offset, result.len())?.as_read_only())?;
        self.atomic_sizes.compare_and_swap(&element, result, expected, new)
    }

    fn completion(&self, rank: usize) -> Result<Option<Task<'static>>> {
        self.network.deferred.perform(&self.network, rank)?;
        let fabric = self.network.fabric.clone();
        let backlog = fabric.backlog(Some(rank));
        if fabric.is_complete(backlog) {
            return fabric.outcome(backlog).map(|()| None);
        }
        Ok(Some(Task::new(async move {
            until(|| fabric.is_complete(backlog)).await;
            fabric.outcome(backlog)
        })))
    }

    fn flush(&self, rank: usize) -> Result<()> {
        let performed = self.network.deferred.perform(&self.network, rank);
        performed.and(self.network.fabric.complete(Some(rank)))
    }

    fn flush_all(&self) -> Result<()> {
        let performed = self.network.deferred.perform_all(&self.network);
        performed.and(self.network.fabric.complete(None))
    }

    /// A btl reports only the completion at the target.
    fn flush_local(&self, rank: usize) -> Result<()> {
        self.flush(rank)
    }

    fn flush_local_all(&self) -> Result<()> {
        self.flush_all()
    }

    fn lock(&self, rank: usize, kind: LockKind) -> Result<()> {
        self.network.registrations.meet(rank)?;
        self.network.locks.acquire(&self.network.registrations.epoch_lock(rank), kind)
    }

    fn unlock(&self, rank: usize, kind: LockKind) -> Result<()> {
        let flushed = self.flush(rank);
        flushed.and(self.network.locks.release(&self.network.registrations.epoch_lock(rank), kind))
    }

    fn lock_all(&self) -> Result<()> {
        self.locks_on_use.set(true);
        self.mapped_ranks.iter().try_for_each(|&rank| self.lock_on_use(rank))
    }

    fn unlock_all(&self) -> Result<()> {
        self.locks_on_use.set(false);
        let locked = self.locked_on_use.take().into_keys();
        locked.map(|rank| self.unlock(rank, LockKind::SHARED)).fold(Ok(()), Result::and)
    }

    fn attach(&self, memory: SpanMut<'_>) -> Result<()> {
        self.directory
            .iter()
            .try_for_each(|directory| directory.attach(&self.network, memory.read_only()))
    }

    fn detach(&self, address: usize) -> Result<()> {
        self.directory.iter().try_for_each(|directory| directory.detach(&self.network, address))
    }

    fn close(&self) -> Result<()> {
        self.flush_all()
    }
}

impl RdmaWindow {
    pub fn new(
        network: Network,
        atomic_sizes: AtomicSizes,
        mapped_ranks: Vec<usize>,
        is_dynamic: bool,
    ) -> Self {
        let (directory, (locks_on_use, locked_on_use)) =
            (is_dynamic.then(Directory::default), Default::default());
        Self { directory, network, atomic_sizes, mapped_ranks, locks_on_use, locked_on_use }
    }

    fn elements<'a>(&self, target: &Target<'a>) -> Result<BufferMut<'a>> {
        self.admit(target.rank, target.reach())?;
        Ok(self.network.registrations.elements(target))
    }

    fn bytes(&self, rank: usize, offset: usize, len: usize) -> Result<BufferMut<'static>> {
        self.admit(rank, offset as i128..offset as i128 + len as i128)?;
        Ok(self.network.registrations.bytes(rank, offset, len))
    }

    /// The host cannot check the targets of a window that does not list its ranks.
    fn admit(&self, rank: usize, Range { start, end }: Range<i128>) -> Result<()> {
        self.network.registrations.meet(rank)?;
        let size = self.network.registrations.part(rank).len;
        if self.directory.is_none() && (start < 0 || end > size as i128) {
            fail!(
                RMA_RANGE,
                "the target covers bytes {start} to {end}, but rank {rank} has {size}"
            );
        }
        Ok(())
    }

    fn write(&self, origin: &Buffer<'_>, rank: usize, target: &BufferMut<'_>) -> Result<()> {
        let elements = self.reach(rank, target)?;
        if self.is_own(rank) { target.copy_from(origin) } else { elements.put(origin) }
    }

    fn read(&self, origin: &BufferMut<'_>, rank: usize, target: &Buffer<'_>) -> Result<()> {
        let elements = self.reach(rank, target)?;
        if self.is_own(rank) {
            origin.copy_from(target)
        } else {
            elements.get(origin, target.size())
        }
    }

    fn is_own(&self, rank: usize) -> bool {
        rank == self.network.registrations.own_rank()
    }

    /// Does what must come before an operation on `target`.
    fn reach<'a>(&'a self, rank: usize, target: &Buffer<'a>) -> Result<Elements<'a>> {
        if self.locks_on_use.get() {
            self.lock_on_use(rank)?;
        }
        let find = |directory: &Directory| directory.find(&self.network, rank, target);
        Elements::new(&self.network, rank, target, self.directory.as_ref().map(find).transpose()?)
    }

    fn lock_on_use(&self, rank: usize) -> Result<()> {
        let claim = || self.locked_on_use.borrow().get(&rank).copied();
        self.network.fabric.host.wait_until(|| claim() != Some(Claim::Wanted));
        if claim().is_some() {
            return Ok(());
        }
        self.locked_on_use.borrow_mut().insert(rank, Claim::Wanted);
        let outcome = self.lock(rank, LockKind::SHARED);
        let mut claims = self.locked_on_use.borrow_mut();
        claims.remove(&rank);
        outcome.map(|()| _ = claims.insert(rank, Claim::Held))
    }
}
