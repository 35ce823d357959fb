//! The operations of a window. All but small ones on unmapped memory are complete when they return.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use tessera_osc_common::{LastUpdater, Packed};
use tessera_sdk::osc::{Accumulate, LockKind, Signal, Target, Update, Window};
use tessera_sdk::{AccessMut, Buffer, BufferMut, HostHandle, Result, Span, SpanMut, Task};

use crate::atomics;
use crate::control::Control;
use crate::cross_memory::{Direction, Process, elements_to_write, to_write};
use crate::deferred::{self, Deferred};
use crate::directory::Directory;
use crate::mailbox::Service;
use crate::peer::Peer;
use crate::remote::Remote;

pub struct SharedWindow {
    peers: Vec<Peer>,
    control: Control,
    deferred: Rc<RefCell<Deferred>>,
    /// Only a dynamic window has one.
    directory: Option<Directory>,
    last_updater: LastUpdater,
    host: &'static HostHandle,
    _service: Option<Service>,
}

impl Window for SharedWindow {
    fn is_direct(&self, rank: usize) -> bool {
        self.directory.is_none() && self.peers[rank].owner.is_none()
    }

    fn put(&self, origin: &Buffer<'_>, target: &Target<'_>) -> Result<()> {
        let elements = self.peers[target.rank].elements(target);
        self.transfer(Direction::Write, &elements_to_write(origin), target.rank, &elements)
    }

    fn get(&self, origin: &BufferMut<'_>, target: &Target<'_>) -> Result<()> {
        let elements = self.peers[target.rank].elements(target);
        self.transfer(Direction::Read, origin, target.rank, &elements)
    }

    fn put_bytes(&self, origin: Span<'_>, rank: usize, offset: usize) -> Result<()> {
        self.transfer_bytes(to_write(origin), rank, offset, Direction::Write)
    }

    fn get_bytes(&self, origin: SpanMut<'_>, rank: usize, offset: usize) -> Result<()> {
        self.transfer_bytes(origin, rank, offset, Direction::Read)
    }

    fn accumulate(&self, accumulate: &Accumulate<'_>) -> Result<()> {
        let Accumulate { update, operands, results, target } = accumulate;
        let (rank, size) = (target.rank, accumulate.size());
        let elements = self.peers[rank].elements(target);
        if size == update.primitive.size()
            && let (Some(element), Some(result), Some(operand)) =
                (elements.contiguous(), results.contiguous(), operands.contiguous())
        {
            let first = |span: Span<'_>| 0..span.len().min(size);
            let (result, operand) = (result.slice(first(*result)), operand.slice(first(operand)));
            return self.update_one(rank, element.slice(0..size), *update, result, operand);
        }
        self.update_locked(rank, &elements, size, *update, results, operands)
    }

    #[inline]
    fn fetch_and_op(
        &self,
        rank: usize,
        offset: usize,
        update: Update,
        result: SpanMut<'_>,
        operand: Span<'_>,
    ) -> Result<()> {
        let peer = &self.peers[rank];
        // The commonest width gets a path with no other tests of length.
        if result.len() == 8 && operand.len() == 8 && peer.takes_atomics {
            let element = peer.bytes(offset, 8);
            if self.control.without_lock(
                rank,
                #[inline(always)]
                || atomics::update(element, update, result, operand),
            ) {
                return Ok(());
            }
        }
        self.update_one(rank, peer.bytes(offset, result.len()), update, result, operand)
    }

    fn compare_and_swap(
        &self,
        rank: usize,
        offset: usize,
        result: SpanMut<'_>,
        expected: Span<'_>,
        new: Span<'_>,
    ) -> Result<()> {
        let element = self.peers[rank].bytes(offset, result.len());
        if self.atomically(
            rank,
            #[inline(always)]
            || atomics::compare_and_swap(element, result, expected, new),
        ) {
            return Ok(());
        }
        self.with_lock(rank, &element.into(), |element| {
            element.compare_and_swap(result, expected, new)
        })
    }

    fn completion(&self, rank: usize) -> Result<Option<Task<'static>>> {
        match &self.peers[rank].owner {
            Some(owner) if self.deferred.borrow().has_only_copies(rank) => {
                Ok(Some(deferred::perform_copies_later(self.deferred.clone(), owner.clone(), rank)))
            }
            _ => self.flush_local_all().map(|()| None),
        }
    }

    fn flush(&self, _rank: usize) -> Result<()> {
        self.flush_all()
    }

    #[inline]
    fn flush_all(&self) -> Result<()> {
        if !self.deferred.borrow().is_empty() {
            return self.perform_deferred();
        }
        fence(Acquire);
        Ok(())
    }

    fn flush_local(&self, _rank: usize) -> Result<()> {
        self.flush_all()
    }

    fn flush_local_all(&self) -> Result<()> {
        self.flush_all()
    }

    fn lock(&self, rank: usize, kind: LockKind) -> Result<()> {
        self.control.lock(rank, kind)
    }

    fn unlock(&self, rank: usize, kind: LockKind) -> Result<()> {
        let result = self.flush_all();
        self.control.unlock(rank, kind);
        result
    }

    fn lock_all(&self) -> Result<()> {
        self.control.lock_all()
    }

    fn unlock_all(&self) -> Result<()> {
        let result = self.flush_all();
        self.control.unlock_all();
        result
    }

    fn attach(&self, memory: SpanMut<'_>) -> Result<()> {
        self.directory
            .iter()
            .try_for_each(|directory| directory.attach(&self.control, memory.read_only()))
    }

    fn detach(&self, address: usize) -> Result<()> {
        self.directory.iter().try_for_each(|directory| directory.detach(&self.control, address))
    }

    fn close(&self) -> Result<()> {
        self.control.close();
        Ok(())
    }

    fn needs_progress(&self) -> bool {
        false
    }

    fn accumulate_bytes(
        &self,
        rank: usize,
        offset: usize,
        update: Update,
        results: SpanMut<'_>,
        operands: Span<'_>,
    ) -> Result<bool> {
        let values = self.peers[rank].bytes(offset, operands.len());
        if self.peers[rank].owner.is_some()
            && results.is_empty()
            && deferred::may_wait(update, operands)
        {
            return self.defer_update(rank, update, operands, values).map(|()| true);
        }
        if operands.len() == update.primitive.size() {
            return self.update_one(rank, values, update, results, operands).map(|()| true);
        }
        if !self.is_direct(rank) {
            return Ok(false);
        }
        let updater = self.last_updater.get(self.host, update)?;
        self.exclusively(rank, || {
            if !results.is_empty() {
                results.copy_from(values);
            }
            updater.combine(operands, values)
        })?;
        Ok(true)
    }

    fn carries_signals(&self) -> bool {
        true
    }

    fn signal(&self, rank: usize, signal: Signal) {
        self.control.signal(rank, signal);
    }

    fn take_signal(&self, rank: usize, signal: Signal) -> bool {
        self.control.take_signal(rank, signal)
    }
}

impl SharedWindow {
    pub fn new(
        host: &'static HostHandle,
        control: Control,
        peers: Vec<Peer>,
        is_dynamic: bool,
        service: Option<Service>,
    ) -> Self {
        let directory = is_dynamic.then(Directory::default);
        let (deferred, last_updater) = Default::default();
        Self { peers, control, deferred, directory, last_updater, host, _service: service }
    }

    fn transfer_bytes(
        &self,
        origin: SpanMut<'_>,
        rank: usize,
        offset: usize,
        direction: Direction,
    ) -> Result<()> {
        let target = self.peers[rank].bytes(offset, origin.len());
        let Some(owner) =
            self.peers[rank].owner.as_ref().filter(|_| origin.len() <= deferred::LARGEST)
        else {
            return self.transfer(direction, &origin.into(), rank, &target.into());
        };
        self.check(rank, &target.read_only().into())?;
        self.deferred.borrow_mut().list(rank).add_copy(direction, owner, origin, target)
    }

    #[inline(never)]
    fn defer_update(
        &self,
        rank: usize,
        update: Update,
        operands: Span<'_>,
        values: SpanMut<'_>,
    ) -> Result<()> {
        self.check(rank, &values.read_only().into())?;
        while !self.deferred.borrow_mut().list(rank).add_update(update, operands, values) {
            self.exclusively(rank, || Ok(()))?;
        }
        Ok(())
    }

    fn transfer(
        &self,
        direction: Direction,
        origin: &BufferMut<'_>,
        rank: usize,
        elements: &BufferMut<'_>,
    ) -> Result<()> {
        self.check(rank, elements)?;
        let (from, to) = match direction {
            Direction::Read => (elements, origin),
            Direction::Write => (origin, elements),
        };
        match &self.peers[rank].owner {
            Some(owner) => {
                completed(Remote::new(owner, elements)?.transfer(direction, origin, from.size()))
            }
            None if direction == Direction::Read => to.copy_from(from),
            None => completed(to.copy_from(from)),
        }
    }

    #[inline(never)]
    fn update_one(
        &self,
        rank: usize,
        element: SpanMut<'_>,
        update: Update,
        result: SpanMut<'_>,
        operand: Span<'_>,
    ) -> Result<()> {
        if self.atomically(
            rank,
            #[inline(always)]
            || atomics::update(element, update, result, operand),
        ) {
            return Ok(());
        }
        let updater = self.last_updater.get(self.host, update)?;
        if self.atomically(rank, || atomics::update_by(element, &updater, result, operand)) {
            return Ok(());
        }
        let size = element.len();
        self.update_locked(rank, &element.into(), size, update, &result.into(), &operand.into())
    }

    /// Updates the first `size` packed bytes of `elements`.
    fn update_locked(
        &self,
        rank: usize,
        elements: &BufferMut<'_>,
        size: usize,
        update: Update,
        results: &BufferMut<'_>,
        operands: &Buffer<'_>,
    ) -> Result<()> {
        let (updater, operands) = (self.last_updater.get(self.host, update)?, operands.access()?);
        let results: Option<AccessMut<'_>> =
            (results.size() > 0).then(|| results.access()).transpose()?;
        self.with_lock(rank, elements, |elements| {
            updater.apply(elements, 0..size, &operands, results.as_ref())
        })
    }

    /// Runs a processor atomic if the part of `rank` takes them, and says whether it succeeded.
    #[inline(always)]
    fn atomically(&self, rank: usize, atomic: impl FnOnce() -> bool) -> bool {
        self.peers[rank].takes_atomics && self.control.without_lock(rank, atomic)
    }

    /// Runs `update` on some elements, [exclusively](Self::exclusively).
    fn with_lock(
        &self,
        rank: usize,
        elements: &BufferMut<'_>,
        update: impl FnOnce(&dyn Packed) -> Result<()>,
    ) -> Result<()> {
        self.check(rank, elements)?;
        let elements: &dyn Packed = match &self.peers[rank].owner {
            Some(owner) => &Remote::new(owner, elements)?,
            None => &elements.access()?,
        };
        self.exclusively(rank, || update(elements))
    }

    /// Runs `update` while no other update touches the part of `rank`, after those that wait for it.
    #[inline]
    fn exclusively(&self, rank: usize, update: impl FnOnce() -> Result<()>) -> Result<()> {
        // They stay in their queue while the lock is awaited, so another thread's flush sees them.
        self.control.with_lock(rank, || {
            match &self.peers[rank].owner {
                Some(owner) => self.perform_deferred_updates(rank, owner)?,
                None if self.peers[rank].takes_atomics => self.control.end_atomics(rank)?,
                None => {}
            }
            completed(update())
        })
    }

    fn perform_deferred_updates(&self, rank: usize, owner: &Process) -> Result<()> {
        let deferred = &mut *self.deferred.borrow_mut();
        let Some(update) = deferred.update_for(rank) else { return Ok(()) };
        let (queue, updater) = (deferred.list(rank), self.last_updater.get(self.host, update));
        let outcome = updater.and_then(|updater| queue.perform_updates(owner, &updater));
        queue.forget_updates();
        outcome
    }

    fn check(&self, rank: usize, elements: &Buffer<'_>) -> Result<()> {
        let Some(directory) = &self.directory else { return Ok(()) };
        directory.check(&self.control, self.peers[rank].owner.as_ref(), elements)
    }

    #[cold]
    #[inline(never)]
    fn perform_deferred(&self) -> Result<()> {
        let (next_rank, mut outcome) = (|| self.deferred.borrow_mut().next_rank(), Ok(()));
        while let Some(rank) = next_rank() {
            let owner =
                self.peers[rank].owner.as_ref().expect("only unmapped memory is waited for");
            outcome = outcome.and(self.deferred.borrow_mut().list(rank).perform_copies(owner));
            if self.deferred.borrow().update_for(rank).is_some()
                && let Err(error) = self.exclusively(rank, || Ok(()))
            {
                self.deferred.borrow_mut().list(rank).forget_updates();
                outcome = outcome.and(Err(error));
            }
        }
        completed(outcome)
    }
}

/// Completes some stores, which may still be in the processor's store buffer.
fn completed(outcome: Result<()>) -> Result<()> {
    fence(SeqCst);
    outcome
}
