//! An open file, whose every failure names it. Several threads may use it at once.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use rustix::fs::FallocateFlags;
use rustix::io::{Errno, retry_on_intr};
use tessera_sdk::io::{Direction, Mode, Stripe};
use tessera_sdk::{Error, Result, Span};

use crate::cache::ClientCache;
use crate::errors::failure;
use crate::file_system::{self, FileSystem, refresh_folder_of};
use crate::lock::RangeLock;
use crate::mapped::Mappable;
use crate::staging::{DETOUR_PIECE, Staging, needs_detour};

pub struct Descriptor {
    file: File,
    /// The same file again, if it can be written through a mapping.
    mappable: OnceLock<Option<Mappable>>,
    is_local: OnceLock<bool>,
    path: PathBuf,
    device: u64,
    file_system: FileSystem,
    cache: ClientCache,
    /// How often this process has changed the file, and how many of those changes are on the device.
    changes: AtomicU64,
    flushed_changes: AtomicU64,
}

impl Descriptor {
    pub fn open(path: &Path, mode: Mode, permissions: u32) -> Result<Self> {
        let open = |is_exclusive| {
            let mut options = File::options();
            options.read(mode.reads).write(mode.writes).mode(permissions);
            options.create(mode.creates).create_new(is_exclusive).open(path)
        };
        let prepare = || {
            let is_exclusive = mode.creates && mode.is_exclusive;
            let mut file = asking_again_if_missing(path, || open(is_exclusive))?;
            let file_system = FileSystem::of(&file);
            if !is_exclusive && !ClientCache::is_trusted_on(file_system) {
                // The client may remember the name as that of a file that has been moved away.
                refresh_folder_of(path);
                file = open(false)?;
            }
            let metadata = file.metadata()?;
            if metadata.is_dir() {
                return Err(Errno::ISDIR.into());
            }
            let (device, cache) =
                (metadata.dev(), ClientCache::new(&file, file_system, mode.writes));
            let (changes, flushed_changes) = Default::default();
            Ok(Self {
                file,
                mappable: OnceLock::new(),
                is_local: OnceLock::new(),
                path: path.into(),
                device,
                file_system,
                cache,
                changes,
                flushed_changes,
            })
        };
        prepare().map_err(|cause| failure("open", path, cause))
    }

    pub fn device(&self) -> u64 {
        self.device
    }

    /// Whether other clients of the file system notice [`lock`](Self::lock).
    pub fn shares_locks(&self) -> bool {
        self.file_system.shares_locks(&self.file)
    }

    /// If so, no transfer ever needs [reconciling](Self::reconcile).
    pub fn is_cache_trusted(&self) -> bool {
        self.cache.is_trusted()
    }

    pub fn needs_reconciling(&self) -> bool {
        self.cache.must_be_emptied_at_each_transfer()
    }

    /// Goes before each transfer, and after each that writes, so that all clients see the same data.
    pub fn reconcile(&self) -> Result<()> {
        if self.needs_reconciling() { self.empty_cache() } else { Ok(()) }
    }

    /// Fills `bytes`, or as many as the file has. Returns their number.
    #[inline]
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        match self.is_cache_trusted()
            && needs_detour(offset as usize, bytes.as_ptr().addr(), bytes.len())
        {
            true => self.read_by_detour(offset, bytes),
            false => self.read_directly(offset, bytes),
        }
    }

    fn read_by_detour(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        let (mut staging, mut filled) = (Staging::default(), 0);
        staging.grow(bytes.len().min(DETOUR_PIECE))?;
        for room in bytes.chunks_mut(DETOUR_PIECE) {
            let staged = staging.first(room.len());
            let read = self.read_directly(offset + filled as u64, staged)?;
            Span::of_mut(room).write(&staged[..read]);
            filled += read;
            if read < room.len() {
                break;
            }
        }
        Ok(filled)
    }

    fn read_directly(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        let (mut filled, mut knows_size, mut has_failed) = (0, self.cache.is_trusted(), false);
        while filled < bytes.len() {
            let (rest, offset) = (&mut bytes[filled..], offset + filled as u64);
            match self.file.read_at(rest, offset) {
                Ok(0) if knows_size => break,
                Ok(0) => {
                    file_system::refresh(&self.file);
                    knows_size = true;
                }
                Ok(read) => filled += read,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => self.recover("read from", cause, &mut has_failed)?,
            }
        }
        Ok(filled)
    }

    /// Writes all of `bytes`.
    #[inline]
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        match self.is_cache_trusted()
            && needs_detour(bytes.as_ptr().addr(), offset as usize, bytes.len())
        {
            true => self.write_by_detour(offset, bytes),
            false => self.write_directly(offset, bytes),
        }
    }

    fn write_by_detour(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut staging = Staging::default();
        staging.grow(bytes.len().min(DETOUR_PIECE))?;
        for (piece, offset) in bytes.chunks(DETOUR_PIECE).zip((offset..).step_by(DETOUR_PIECE)) {
            Span::of_mut(staging.first(piece.len())).write(piece);
            self.write_directly(offset, staging.first(piece.len()))?;
        }
        Ok(())
    }

    /// After a short write it goes on, and so learns the cause.
    fn write_directly(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut has_failed = false;
        while let Err(cause) = self.change(|file| file.write_all_at(bytes, offset)) {
            self.recover("write to", cause, &mut has_failed)?;
        }
        Ok(())
    }

    pub fn is_mappable(&self) -> bool {
        self.mappable().is_some()
    }

    /// Spreads `bytes` over `stripes`, which lie within the file, in one go. Returns false if that
    /// cannot be done.
    pub fn write_mapped(&self, stripes: &[Stripe], bytes: &[u8]) -> bool {
        self.mappable().is_some_and(|file| self.change(|_| file.write(stripes, bytes)))
    }

    fn mappable(&self) -> Option<&Mappable> {
        self.mappable.get_or_init(|| Mappable::of(&self.file)).as_ref()
    }

    /// A change counts once it is over, since a flush that has begun sooner may miss it.
    fn change<T>(&self, call: impl FnOnce(&File) -> T) -> T {
        let outcome = call(&self.file);
        self.changes.fetch_add(1, SeqCst);
        outcome
    }

    /// Succeeds if the failed call is worth another try, which it is once at most.
    #[cold]
    fn recover(&self, action: &str, cause: io::Error, has_failed: &mut bool) -> Result<()> {
        if cause.kind() == ErrorKind::InvalidInput
            && !std::mem::replace(has_failed, true)
            && self.cache.stop_bypassing(&self.file)
        {
            return self.reconcile();
        }
        Err(self.failure(action, cause))
    }

    /// The size, which for a block device is not among its metadata.
    pub fn size(&self) -> Result<u64> {
        if !self.cache.is_trusted() {
            file_system::refresh(&self.file);
        }
        (&self.file).seek(SeekFrom::End(0)).map_err(|cause| self.failure("find the end of", cause))
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.change(|file| file.set_len(size)).map_err(|cause| self.failure("resize", cause))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let allocate = |file: &File| rustix::fs::fallocate(file, FallocateFlags::empty(), 0, size);
        match retry_on_intr(|| self.change(allocate)) {
            Err(Errno::OPNOTSUPP) => self.extend_with_zeros(size),
            result => result.map_err(|cause| self.failure("reserve space for", cause.into())),
        }
    }

    fn extend_with_zeros(&self, size: u64) -> Result<()> {
        let zeros = vec![0; 1 << 20];
        (self.size()?..size).step_by(zeros.len()).try_for_each(|offset| {
            self.write(offset, &zeros[..(size - offset).min(zeros.len() as u64) as usize])
        })?;
        self.reconcile()
    }

    pub fn sync(&self) -> Result<()> {
        if self.cache.must_be_emptied_at_sync() {
            return self.empty_cache();
        }
        self.flush()
    }

    fn empty_cache(&self) -> Result<()> {
        // Some clients drop what they have read only when they are asked to synchronise.
        if self.file_system == FileSystem::Buffered {
            self.changes.fetch_add(1, SeqCst);
        }
        self.flush().inspect(|()| self.cache.empty(&self.file))
    }

    pub fn is_local(&self) -> bool {
        *self.is_local.get_or_init(|| file_system::is_local(&self.file))
    }

    /// How often this process has changed the file.
    pub fn changes(&self) -> u64 {
        self.changes.load(SeqCst)
    }

    /// Notes that so many of those are on the device.
    pub fn note_flushed(&self, changes: u64) {
        self.flushed_changes.fetch_max(changes, SeqCst);
    }

    pub fn is_flushed(&self) -> bool {
        self.flushed_changes.load(SeqCst) >= self.changes()
    }

    /// Waits until this process's changes are on the device.
    pub fn flush(&self) -> Result<()> {
        if self.is_flushed() { Ok(()) } else { self.flush_for_all() }
    }

    /// The same for those of every process that shares its cache of the file.
    pub fn flush_for_all(&self) -> Result<()> {
        let changes = self.changes();
        match retry_on_intr(|| rustix::fs::fdatasync(&self.file)) {
            // A device such as /dev/null has nothing to synchronise.
            Ok(()) | Err(Errno::INVAL) => self.note_flushed(changes),
            Err(cause) => return Err(self.failure("synchronise", cause.into())),
        }
        Ok(())
    }

    /// Keeps out other openings' conflicting atomic transfers, waiting for any that has begun.
    pub fn lock(&self, bytes: Range<u64>, direction: Direction) -> Result<RangeLock<'_>> {
        RangeLock::new(&self.file, bytes, direction).map_err(|cause| self.failure("lock", cause))
    }

    fn failure(&self, action: &str, cause: io::Error) -> Error {
        failure(action, &self.path, cause)
    }
}

pub fn delete(path: &Path) -> Result<()> {
    asking_again_if_missing(path, || std::fs::remove_file(path))
        .map_err(|cause| failure("delete", path, cause))
}

/// A client remembers for a while that a name was missing, even if another has made it since.
fn asking_again_if_missing<T>(path: &Path, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match call() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            refresh_folder_of(path);
            call()
        }
        outcome => outcome,
    }
}
