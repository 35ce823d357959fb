//! An open file, whose every failure names it.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::FallocateFlags;
use rustix::io::{Errno, retry_on_intr};
use tessera_sdk::io::{Direction, Mode};
use tessera_sdk::{Error, Result};

use crate::errors::failure;
use crate::lock::RangeLock;

pub struct Descriptor {
    file: File,
    path: PathBuf,
    /// Whether this process has changed the file since it last synchronised it.
    is_dirty: Cell<bool>,
}

impl Descriptor {
    pub fn open(path: &Path, mode: Mode, permissions: u32) -> Result<Self> {
        let open = || {
            let mut options = File::options();
            options.read(mode.reads).write(mode.writes).mode(permissions);
            options.create(mode.creates).create_new(mode.creates && mode.is_exclusive);
            let file = options.open(path)?;
            if file.metadata()?.is_dir() {
                return Err(Errno::ISDIR.into());
            }
            Ok(file)
        };
        let file = open().map_err(|cause| failure("open", path, cause))?;
        Ok(Self { file, path: path.into(), is_dirty: Cell::new(false) })
    }

    /// Fills `bytes`, or as many as the file has. Returns their number.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < bytes.len() {
            let (rest, offset) = (&mut bytes[filled..], offset + filled as u64);
            match self.file.read_at(rest, offset) {
                Ok(0) => break,
                Ok(read) => filled += read,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(self.failure("read from", cause)),
            }
        }
        Ok(filled)
    }

    /// Writes all of `bytes`. After a short write it goes on, and so learns the cause.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.is_dirty.set(true);
        self.file.write_all_at(bytes, offset).map_err(|cause| self.failure("write to", cause))
    }

    /// The size, which for a block device is not among its metadata.
    pub fn size(&self) -> Result<u64> {
        (&self.file).seek(SeekFrom::End(0)).map_err(|cause| self.failure("find the end of", cause))
    }

    pub fn resize(&self, size: u64) -> Result<()> {
        self.is_dirty.set(true);
        self.file.set_len(size).map_err(|cause| self.failure("resize", cause))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        self.is_dirty.set(true);
        match retry_on_intr(|| rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, size))
        {
            Err(Errno::OPNOTSUPP) => self.extend_with_zeros(size),
            result => result.map_err(|cause| self.failure("reserve space for", cause.into())),
        }
    }

    fn extend_with_zeros(&self, size: u64) -> Result<()> {
        let zeros = vec![0; 1 << 20];
        (self.size()?..size).step_by(zeros.len()).try_for_each(|offset| {
            self.write(offset, &zeros[..(size - offset).min(zeros.len() as u64) as usize])
        })
    }

    pub fn sync(&self) -> Result<()> {
        if !self.is_dirty.get() {
            return Ok(());
        }
        match retry_on_intr(|| rustix::fs::fdatasync(&self.file)) {
            // A device such as /dev/null has nothing to synchronise.
            Ok(()) | Err(Errno::INVAL) => self.is_dirty.set(false),
            Err(cause) => return Err(self.failure("synchronise", cause.into())),
        }
        Ok(())
    }

    /// Keeps out conflicting atomic transfers, waiting for any that has begun.
    pub fn lock(&self, bytes: Range<u64>, direction: Direction) -> Result<RangeLock<'_>> {
        RangeLock::new(&self.file, bytes, direction).map_err(|cause| self.failure("lock", cause))
    }

    fn failure(&self, action: &str, cause: io::Error) -> Error {
        failure(action, &self.path, cause)
    }
}

pub fn delete(path: &Path) -> Result<()> {
    std::fs::remove_file(path).map_err(|cause| failure("delete", path, cause))
}
