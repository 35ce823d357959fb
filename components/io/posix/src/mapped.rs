//! Writes pieces of a local file through a mapping, which shares the kernel's cache with every writer.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use tessera_sdk::io::Stripe;

use crate::file_system;

/// The most that the kernel takes in one list.
pub const MOST_PIECES: usize = libc::UIO_MAXIOV as usize;

/// This much is mapped at a time, and kept for the next write, which then meets fewer page faults.
const WINDOW: u64 = 32 << 20;

/// A file that can be written through a mapping.
pub struct Mappable {
    file: File,
    last: Mutex<Option<Arc<Mapping>>>,
}

/// Only the kernel ever touches it.
struct Mapping {
    address: usize,
    bytes: Range<u64>,
}

impl Mappable {
    /// Opens `file` again for reading too, as a mapping needs, if its file system is a known local one.
    pub fn of(file: &File) -> Option<Self> {
        let is_mappable = file_system::is_local(file) && file.metadata().ok()?.is_file();
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let file = is_mappable.then(|| File::options().read(true).write(true).open(path))?.ok()?;
        Some(Self { file, last: Mutex::new(None) })
    }

    /// Spreads `bytes` over `stripes`, which lie within the file. Returns whether all have been written.
    ///
    /// The kernel makes the copy, so that a full disk or a shortened file fails it and raises no signal.
    pub fn write(&self, stripes: &[Stripe], bytes: &[u8]) -> bool {
        let start = stripes.iter().map(|stripe| stripe.offset).min().unwrap_or(0);
        let end = stripes.iter().map(Stripe::end).max().unwrap_or(start);
        let Some(mapping) = self.mapping(start..end) else { return false };
        let place = |piece: Range<u64>| libc::iovec {
            iov_base: (mapping.address + (piece.start - mapping.bytes.start) as usize) as *mut _,
            iov_len: (piece.end - piece.start) as usize,
        };
        let mut places = Vec::with_capacity(stripes.iter().map(|it| it.count as usize).sum());
        stripes.iter().for_each(|stripe| places.extend(stripe.pieces().map(place)));
        let source =
            libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        // SAFETY: the source is only read, and every place lies in the mapping.
        let copied = unsafe {
            libc::process_vm_readv(
                libc::getpid(),
                places.as_ptr(),
                places.len() as _,
                &source,
                1,
                0,
            )
        };
        copied == bytes.len() as isize
    }

    fn mapping(&self, wanted: Range<u64>) -> Option<Arc<Mapping>> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if last.as_ref().is_none_or(|it| wanted.start < it.bytes.start || it.bytes.end < wanted.end)
        {
            let bytes = wanted.start - wanted.start % WINDOW..wanted.end.next_multiple_of(WINDOW);
            let (anywhere, len) = (std::ptr::null_mut(), (bytes.end - bytes.start) as usize);
            // SAFETY: a new mapping replaces nothing.
            let mapped = unsafe {
                mmap(anywhere, len, ProtFlags::WRITE, MapFlags::SHARED, &self.file, bytes.start)
            };
            *last = Some(Arc::new(Mapping { address: mapped.ok()?.expose_provenance(), bytes }));
        }
        last.clone()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let len = (self.bytes.end - self.bytes.start) as usize;
        // SAFETY: it is this value's own mapping, and no copy is using it.
        _ = unsafe { munmap(std::ptr::with_exposed_provenance_mut(self.address), len) };
    }
}
