//! Moves busy memory to huge pages.
//!
//! Cross-memory attach walks the page tables for each page, and in a huge page it need not, which
//! nearly doubles its speed. Only the owner of the memory can have it moved, and that takes as long
//! as several MiB of copies.

use std::io::{Error, ErrorKind};
use std::sync::LazyLock;

/// From Linux 6.1. An older kernel refuses it, and nothing changes.
const MADV_COLLAPSE: libc::c_int = 25;

/// One page in this many may be unused, as at the edge of an array, and then takes up memory too.
const MOST_UNUSED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Moved,
    /// A copy that was going on had the pages pinned.
    Busy,
    Refused,
}

/// A huge page has as many pages as a page table has entries.
pub fn size() -> usize {
    rustix::param::page_size().pow(2) / size_of::<usize>()
}

/// Asks for the huge page that begins at `start`, unless much of it is not in use. The bytes and
/// their addresses stay as they are, whatever the kernel decides.
#[cold]
pub fn request(start: usize) -> Outcome {
    // The kernel would not hold this request to the site's choice.
    static IS_FORBIDDEN: LazyLock<bool> = LazyLock::new(|| {
        let choice = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        choice.is_ok_and(|choice| choice.contains("[never]"))
    });
    let (start, len) = (std::ptr::without_provenance_mut(start), size());
    let mut residence = vec![0; len / rustix::param::page_size()];
    // SAFETY: there is a byte for each page.
    let is_resident = unsafe { libc::mincore(start, len, residence.as_mut_ptr()) } == 0
        && residence.iter().filter(|&flags| flags & 1 == 0).count()
            <= residence.len() / MOST_UNUSED;
    if *IS_FORBIDDEN || !is_resident {
        return Outcome::Refused;
    }
    // SAFETY: it does not change what the memory holds.
    match unsafe { libc::madvise(start, len, MADV_COLLAPSE) } {
        0 => Outcome::Moved,
        _ if Error::last_os_error().kind() == ErrorKind::WouldBlock => Outcome::Busy,
        _ => Outcome::Refused,
    }
}
