//! One rank's side of an open file.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tessera_sdk::io::{self, Direction, Hint, Mode, Transfer};
use tessera_sdk::{
    CommunicatorHandle, HostHandle, OperationKind, Result, SpanMut, SpareSegments, Task, Turnstile,
    error,
};

use crate::aggregation::{self, Workspace};
use crate::descriptor::{self, Descriptor};
use crate::direct;
use crate::errors::failure;
use crate::hints::Hints;
use crate::shared_pointer::SharedPointer;
use crate::turns::Turns;

/// The tags of this component's messages on a file's communicator.
pub mod tags {
    pub const POINTER_REQUEST: i32 = 0;
    pub const POINTER_REPLY: i32 = 1;
    pub const STRIPES: i32 = 2;
    pub const DATA: i32 = 3;
    pub const TURN_REQUEST: i32 = 4;
    pub const TURN_GRANT: i32 = 5;
    pub const TURN_END: i32 = 6;
}

pub struct PosixFile {
    pub host: &'static HostHandle,
    pub communicator: CommunicatorHandle,
    /// Until the file is closed.
    descriptor: RefCell<Option<Rc<Descriptor>>>,
    pub hints: Cell<Hints>,
    pub is_atomic: Cell<bool>,
    /// This rank's atomic transfers pass it one at a time, whichever threads make them.
    pub atomic_transfers: Turnstile,
    /// Kept from one aggregated transfer to the next, which then meets no page faults.
    pub workspace: Cell<Workspace>,
    /// The last collective transfer was an aggregated write, so the data is in the aggregators' caches.
    pub is_with_aggregators: Cell<bool>,
    pub turns: Option<Turns>,
    is_on_one_host: bool,
    shared_pointer: SharedPointer,
    /// What to delete on closing. The program may have changed its folder by then.
    doomed_path: Option<PathBuf>,
}

impl PosixFile {
    pub async fn open(
        host: &'static HostHandle,
        spares: Rc<SpareSegments>,
        communicator: &CommunicatorHandle,
        path: &Path,
        mode: Mode,
        hints: &[Hint],
    ) -> Result<Self> {
        let hosts = match communicator.host_pattern()?.hosts {
            0 => {
                let hosts = (0..communicator.size()).map(|rank| communicator.host_of(rank));
                hosts.collect::<Result<HashSet<_>>>()?.len()
            }
            hosts => hosts,
        };
        let hints = Hints::new(communicator.rank(), communicator.size(), hosts).with(hints);

        // One rank creates the file before the others look, so that an exclusive creation succeeds.
        let is_first = communicator.rank() == 0;
        let created =
            is_first.then(|| host.unlocked(|| Descriptor::open(path, mode, hints.permissions)));
        let created = communicator.agree(host, created.transpose()).await?;
        let open = || {
            let mode = Mode { creates: false, ..mode };
            let descriptor = created.map_or_else(|| Descriptor::open(path, mode, 0), Ok)?;
            let doomed_path = mode.deletes_on_close.then(|| std::path::absolute(path)).transpose();
            Ok((descriptor, doomed_path.map_err(|cause| failure("locate", path, cause))?))
        };
        let (descriptor, doomed_path) = communicator.agree(host, host.unlocked(open)).await?;
        let shared_pointer = SharedPointer::new(host, &spares, communicator).await?;
        let turns = Turns::if_needed(host, communicator, &descriptor, hosts > 1).await?;

        Ok(Self {
            host,
            communicator: communicator.clone(),
            descriptor: RefCell::new(Some(Rc::new(descriptor))),
            hints: Cell::new(hints),
            is_atomic: Cell::new(false),
            atomic_transfers: Turnstile::default(),
            workspace: Cell::default(),
            is_with_aggregators: Cell::new(false),
            turns,
            is_on_one_host: hosts == 1,
            shared_pointer,
            doomed_path,
        })
    }

    pub async fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.communicator.agree(self.host, outcome).await
    }

    pub fn descriptor(&self) -> Result<Rc<Descriptor>> {
        self.descriptor.borrow().clone().ok_or_else(|| error!(FILE, "the file has been closed"))
    }

    /// Calls the file system, and lets other threads into the worker meanwhile.
    pub fn call<T: Send>(&self, call: impl FnOnce(&Descriptor) -> Result<T> + Send) -> Result<T> {
        let descriptor = &*self.descriptor()?;
        self.host.unlocked(|| call(descriptor))
    }

    /// See [`Descriptor::reconcile`].
    pub fn reconcile(&self) -> Result<()> {
        if self.descriptor()?.needs_reconciling() {
            self.call(Descriptor::reconcile)
        } else {
            Ok(())
        }
    }

    /// Ranks that share a kernel's cache of a local file leave it to one, since each flush waits for the
    /// device. Others do it `alone`.
    async fn flush_together(&self, alone: fn(&Descriptor) -> Result<()>) -> Result<()> {
        let descriptor = self.descriptor()?;
        let shares_cache =
            self.is_on_one_host && descriptor.is_cache_trusted() && descriptor.is_local();
        let mut all = [shares_cache, descriptor.is_flushed()].map(u8::from);
        if self.is_on_one_host {
            // After a death the others' writes are theirs to flush.
            let outcome =
                self.communicator.allreduce(self.host, &mut all, OperationKind::MIN).await;
            all[0] &= u8::from(outcome.is_ok());
        }
        match all {
            [1, 0] if self.communicator.rank() == 0 => self.call(Descriptor::flush_for_all),
            [1, _] => Ok(()),
            _ => self.call(alone),
        }
    }

    async fn finish(&self) -> Result<()> {
        let synced = if self.doomed_path.is_some() {
            Ok(())
        } else {
            self.flush_together(Descriptor::flush).await
        };
        let descriptor = self.descriptor.take().and_then(Rc::into_inner);
        self.host.unlocked(|| drop(descriptor));
        let synced = self.agree(synced).await;
        self.shared_pointer.stop(&self.communicator, synced.is_ok()).await?;
        if let Some(turns) = &self.turns {
            turns.stop().await?;
        }
        let Some(path) = &self.doomed_path else { return synced };
        let delete = || self.host.unlocked(|| descriptor::delete(path));
        let deleted = if self.communicator.rank() == 0 { delete() } else { Ok(()) };
        self.agree(deleted).await
    }
}

impl io::File for PosixFile {
    fn transfer<'a>(self: &Rc<Self>, transfer: Transfer<'a>) -> Task<'a, usize> {
        let file = self.clone();
        Task::new(async move { direct::transfer(&file, transfer).await })
    }

    fn transfer_together<'a>(self: &Rc<Self>, transfer: Transfer<'a>) -> Task<'a, usize> {
        let file = self.clone();
        Task::new(async move { aggregation::transfer(&file, transfer).await })
    }

    fn advance_shared_pointer(self: &Rc<Self>, amount: i64) -> Task<'static, i64> {
        let file = self.clone();
        Task::new(async move {
            file.shared_pointer.advance(file.host, &file.communicator, amount).await
        })
    }

    fn size(&self) -> Result<u64> {
        self.call(Descriptor::size)
    }

    fn resize(&self, size: u64) -> Result<()> {
        self.call(|descriptor| descriptor.resize(size))
    }

    fn preallocate(&self, size: u64) -> Result<()> {
        self.call(|descriptor| descriptor.preallocate(size))
    }

    fn sync(&self) -> Result<()> {
        self.call(Descriptor::sync)
    }

    fn set_atomic(&self, is_atomic: bool) {
        self.is_atomic.set(is_atomic);
    }

    fn apply_hints(&self, hints: &[Hint]) {
        self.hints.set(self.hints.get().with(hints));
    }

    fn hints(&self) -> Vec<Hint> {
        self.hints.get().list()
    }

    fn close(self: &Rc<Self>) -> Task<'static> {
        let file = self.clone();
        Task::new(async move { file.finish().await })
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }

    fn transfer_bytes(
        &self,
        direction: Direction,
        offset: u64,
        bytes: SpanMut<'_>,
    ) -> Result<Option<usize>> {
        let descriptor = &*self.descriptor()?;
        if self.is_atomic.get() || !descriptor.is_cache_trusted() {
            return Ok(None);
        }
        #[allow(unsafe_code)]
        let moved = if direction == Direction::READ {
            // SAFETY: MPI leaves the buffer to the transfer.
            let room = unsafe { bytes.as_mut_slice() };
            self.host.unlocked(|| descriptor.read(offset, room))
        } else {
            // SAFETY: as above.
            let data = unsafe { bytes.as_slice() };
            self.host.unlocked(|| descriptor.write(offset, data)).map(|()| data.len())
        };
        moved.map(Some)
    }

    fn sync_together(self: &Rc<Self>) -> Option<Task<'static>> {
        let file = self.clone();
        Some(Task::new(async move {
            let changes = file.descriptor()?.changes();
            file.agree(file.flush_together(Descriptor::sync).await).await?;
            file.descriptor().map(|descriptor| descriptor.note_flushed(changes))
        }))
    }
}
