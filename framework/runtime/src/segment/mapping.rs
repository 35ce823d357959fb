//! Shared mappings of a file.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::os::fd::OwnedFd;
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::io::{Errno, Result};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous};
use rustix::param::page_size;

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
    /// How far `start` is into its page.
    lead: usize,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}
// SAFETY: it hands out only a raw pointer, whose user answers for each access.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(file: &OwnedFd, offset: usize, len: usize) -> Result<Self> {
        let lead = offset % page_size();
        let (from, total) = ((offset - lead) as u64, (lead + len).max(1));
        // SAFETY: the kernel picks the address, so nothing that is mapped is replaced.
        let pages = unsafe { mmap(ptr::null_mut(), total, ACCESS, MapFlags::SHARED, file, from) }?;
        let start = NonNull::new(pages.wrapping_byte_add(lead).cast()).ok_or(Errno::NOMEM)?;
        Ok(Self { start, len, lead })
    }

    pub fn leave_out_of_core_files(&self) {
        let (pages, len) = self.pages();
        // SAFETY: this advice changes no byte.
        _ = unsafe { madvise(pages, len, Advice::LinuxDontDump) };
    }

    /// The wish stays with the file.
    pub fn prefer_numa_node(&self, node: usize) -> Result<()> {
        const WORD: usize = libc::c_ulong::BITS as usize;
        let mut nodes: Vec<libc::c_ulong> = vec![0; node / WORD + 1];
        nodes[node / WORD] = 1 << (node % WORD);
        // The kernel reads one bit fewer than it is told.
        let ((pages, len), bits) = (self.pages(), nodes.len() * WORD + 1);
        let (mode, flags) = (libc::MPOL_PREFERRED as usize, 0usize);
        // SAFETY: the mask has that many bits, and a policy changes no byte.
        let result = unsafe {
            libc::syscall(libc::SYS_mbind, pages, len, mode, nodes.as_ptr(), bits, flags)
        };
        match result {
            0 => Ok(()),
            _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        }
    }

    fn pages(&self) -> (*mut c_void, usize) {
        (self.start.as_ptr().wrapping_sub(self.lead).cast(), (self.lead + self.len).max(1))
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (pages, len) = self.pages();
        // It goes through the C library, where caches of registered memory watch for it.
        // SAFETY: this is the range that `new` mapped, and no reference into it was handed out.
        unsafe { libc::munmap(pages, len) };
    }
}

/// The first page of a segment, at an address that stays valid until the process exits. Once this
/// is dropped the address shows zeros, and later another such page.
pub struct LastingPage {
    address: usize,
}

impl LastingPage {
    pub(super) fn of(file: &OwnedFd) -> Result<Self> {
        let (address, flags) = match vacant_pages().pop() {
            Some(address) => (address, MapFlags::SHARED | MapFlags::FIXED),
            None => (0, MapFlags::SHARED),
        };
        let address = ptr::with_exposed_provenance_mut(address);
        // SAFETY: only a vacant page is replaced, whose users expect that.
        let page = unsafe { mmap(address, page_size(), ACCESS, flags, file, 0) }?;
        Ok(Self { address: page.expose_provenance() })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for LastingPage {
    fn drop(&mut self) {
        let flags = MapFlags::PRIVATE | MapFlags::FIXED;
        // SAFETY: it replaces this value's own page, in one step.
        if unsafe { mmap_anonymous(self.as_ptr().cast(), page_size(), ACCESS, flags) }.is_ok() {
            vacant_pages().push(self.address);
        }
    }
}

fn vacant_pages() -> MutexGuard<'static, Vec<usize>> {
    static VACANT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    VACANT.lock().unwrap_or_else(PoisonError::into_inner)
}
