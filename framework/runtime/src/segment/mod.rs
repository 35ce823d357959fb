//! Shared memory that has a name but no file, and so can never be left behind.

mod lender;
mod mapping;

use std::fmt;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::NonNull;

use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::{Error, Result};
use lender::{Lender, Loan};
pub use lender::{serve_segments, serve_until_readable};
use mapping::Mapping;

/// A mapped `memfd`. Others can open it by name for as long as its creator keeps it.
pub struct Segment {
    name: String,
    mapping: Mapping,
    _loan: Option<Loan>,
}

impl Segment {
    /// Makes `len` zeroed bytes, which take up memory only once they are touched.
    pub fn create(len: usize) -> Result<Self> {
        let failed = |cause| Error::system(format!("create {len} bytes of shared memory"), cause);
        // Growing a file past this limit would raise a signal.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| len as u64 > limit) {
            return Err(failed(Errno::FBIG));
        }
        let lender = Lender::get()?;
        let file =
            rustix::fs::memfd_create(label(lender.key()), MemfdFlags::CLOEXEC).map_err(failed)?;
        rustix::fs::ftruncate(&file, len as u64).map_err(failed)?;
        let mapping = Mapping::new(&file, len).map_err(failed)?;
        let inode = rustix::fs::fstat(&file).map_err(failed)?.st_ino;
        let name = Name {
            process: std::process::id(),
            descriptor: file.as_raw_fd(),
            inode,
            lender: lender.key(),
        };
        Ok(Self { name: name.to_string(), mapping, _loan: Some(lender.offer(inode, file)) })
    }

    /// Maps a segment that a process of this [`memory_domain`](crate::memory_domain) created.
    pub fn open(name: &str) -> Result<Self> {
        let missing = |reason| Error::NoSegment { name: name.into(), reason };
        let failed = |cause| Error::system(format!("map the shared segment `{name}`"), cause);
        let parts = Name::parse(name).ok_or_else(|| missing("that is not a segment's name"))?;
        let file = match parts.open_through_proc() {
            Some(file) => file,
            None => lender::borrow(parts.lender, parts.inode)?
                .ok_or_else(|| missing("its owner has freed it or has exited"))?,
        };
        let len = rustix::fs::fstat(&file).map_err(failed)?.st_size as usize;
        let mapping = Mapping::new(&file, len).map_err(failed)?;
        Ok(Self { name: name.into(), mapping, _loan: None })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first byte, which is aligned to a page.
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.mapping.start()
    }

    pub fn len(&self) -> usize {
        self.mapping.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Where a segment is found, and what tells it from anything that is there in its place.
struct Name {
    process: u32,
    descriptor: RawFd,
    inode: u64,
    lender: u64,
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        Some(Self {
            process: parts.next()?.parse().ok()?,
            descriptor: parts.next()?.parse().ok()?,
            inode: parts.next()?.parse().ok()?,
            lender: u64::from_str_radix(parts.next()?, 16).ok()?,
        })
    }

    fn open_through_proc(&self) -> Option<OwnedFd> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        // In another PID namespace the path may lead to a stranger's file: look before opening.
        let target = std::fs::read_link(&path).ok()?;
        target.to_str()?.strip_prefix("/memfd:")?.strip_prefix(&label(self.lender))?;
        let file = rustix::fs::open(path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).ok()?;
        (rustix::fs::fstat(&file).ok()?.st_ino == self.inode).then_some(file)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}.{:x}", self.process, self.descriptor, self.inode, self.lender)
    }
}

/// What `/proc` shows for each segment of one lender.
fn label(lender: u64) -> String {
    format!("tessera-{lender:016x}")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    /// Writes through one mapping and reads through the other.
    fn assert_shared(first: &Segment, second: &Segment) {
        let memory =
            std::fs::File::options().read(true).write(true).open("/proc/self/mem").unwrap();
        let last_byte =
            |segment: &Segment| (segment.as_ptr().addr().get() + segment.len() - 1) as u64;
        let mut byte = [1];
        memory.read_exact_at(&mut byte, last_byte(second)).unwrap();
        assert_eq!(byte, [0]);
        memory.write_all_at(&[42], last_byte(first)).unwrap();
        memory.read_exact_at(&mut byte, last_byte(second)).unwrap();
        assert_eq!(byte, [42]);
    }

    #[test]
    fn a_segment_opens_by_name() {
        let segment = Segment::create(10_000).unwrap();
        assert_shared(&segment, &Segment::open(segment.name()).unwrap());
    }

    #[test]
    fn the_socket_serves_where_proc_shows_something_else() {
        let segment = Segment::create(5000).unwrap();
        let name = Name { descriptor: 0, ..Name::parse(segment.name()).unwrap() };
        assert_shared(&segment, &Segment::open(&name.to_string()).unwrap());
    }

    #[test]
    fn a_stale_name_does_not_open_its_successor() {
        let name = Segment::create(1).unwrap().name().to_owned();
        let _successor = Segment::create(1).unwrap();
        assert!(matches!(Segment::open(&name), Err(Error::NoSegment { .. })));
        assert!(matches!(Segment::open("nonsense"), Err(Error::NoSegment { .. })));
    }

    #[test]
    fn a_segment_may_be_empty() {
        let segment = Segment::create(0).unwrap();
        assert!(Segment::open(segment.name()).unwrap().is_empty());
    }
}
