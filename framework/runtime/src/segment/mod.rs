//! Shared memory that has a name but no file, and so can never be left behind.

mod lender;
mod mapping;

use std::fmt;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr::NonNull;
use std::sync::Arc;

use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::{Error, Result};
use lender::{Lender, Loan};
pub use mapping::LastingPage;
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
        let lender = Lender::own()?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = rustix::fs::memfd_create(label(lender), flags).map_err(failed)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK).map_err(failed)?;
        lengthen(&file, len).map_err(failed)?;
        let mapping = Mapping::new(&file, 0, len).map_err(failed)?;
        let inode = rustix::fs::fstat(&file).map_err(failed)?.st_ino;
        let name =
            Name { process: std::process::id(), descriptor: file.as_raw_fd(), inode, lender };
        Ok(Self { name: name.to_string(), mapping, _loan: Some(Loan::new(inode, file)) })
    }

    /// Maps a segment that a process of this [`memory_domain`](crate::memory_domain) created.
    pub fn open(name: &str) -> Result<Self> {
        let mapping = map(name, |file| Mapping::new(file, 0, length(file)?))?;
        Ok(Self { name: name.into(), mapping, _loan: None })
    }

    /// Maps part of such a segment, which grows to hold it. Core files leave the part out.
    pub fn open_part(name: &str, offset: usize, len: usize) -> Result<Self> {
        let mapping = map(name, |file| {
            let end = offset.checked_add(len).ok_or(Errno::OVERFLOW)?;
            if length(file)? < end {
                lengthen(file, end)?;
            }
            Mapping::new(file, offset, len)
        })?;
        mapping.leave_out_of_core_files();
        Ok(Self { name: name.into(), mapping, _loan: None })
    }

    /// Maps the first page of such a segment.
    pub fn open_lasting_page(name: &str) -> Result<LastingPage> {
        map(name, LastingPage::of)
    }

    /// Has the first `len` bytes of such a segment come from a NUMA node while that has memory, in
    /// whichever process touches them. They may go past its end.
    pub fn prefer_numa_node(name: &str, len: usize, node: usize) -> Result<()> {
        map(name, |file| Mapping::new(file, 0, len)?.prefer_numa_node(node))
    }

    /// Whether the process that created such a segment is known to have exited.
    pub fn owner_has_exited(name: &str) -> bool {
        Name::parse(name).is_some_and(|name| name.path().is_none() && name.lender.has_exited())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first byte. That of a whole segment is aligned to a page.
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

fn map<T>(name: &str, map: impl FnOnce(&OwnedFd) -> rustix::io::Result<T>) -> Result<T> {
    let parts = Name::parse(name).ok_or_else(|| {
        Error::Refused(format!("`{name}` is not the name of a segment of this release"))
    })?;
    let file = parts.open()?.ok_or_else(|| Error::NoSegment { name: name.into() })?;
    map(&file).map_err(|cause| Error::system(format!("map the shared segment `{name}`"), cause))
}

fn length(file: &OwnedFd) -> rustix::io::Result<usize> {
    Ok(rustix::fs::fstat(file)?.st_size as usize)
}

fn lengthen(file: &OwnedFd, len: usize) -> rustix::io::Result<()> {
    // Growing a file past this limit would raise a signal.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| len as u64 > limit) {
        return Err(Errno::FBIG);
    }
    match rustix::fs::ftruncate(file, len as u64) {
        // Another process has just made it longer still, and the seal keeps it so.
        Err(Errno::PERM) if length(file)? >= len => Ok(()),
        outcome => outcome,
    }
}

/// Where a segment is found, and what tells it from anything that is there in its place.
struct Name {
    process: u32,
    descriptor: RawFd,
    inode: u64,
    lender: Lender,
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        Some(Self {
            process: parts.next()?.parse().ok()?,
            descriptor: parts.next()?.parse().ok()?,
            inode: parts.next()?.parse().ok()?,
            lender: Lender {
                key: u64::from_str_radix(parts.next()?, 16).ok()?,
                secret: u64::from_str_radix(parts.next()?, 16).ok()?,
            },
        })
    }

    /// `None` if its owner has freed it or has exited.
    fn open(&self) -> Result<Option<Arc<OwnedFd>>> {
        if self.lender.is_own() {
            return Ok(Lender::own_file(self.inode));
        }
        match self.open_through_proc() {
            Some(file) => Ok(Some(Arc::new(file))),
            None => Ok(self.lender.borrow(self.inode)?.map(Arc::new)),
        }
    }

    fn open_through_proc(&self) -> Option<OwnedFd> {
        let flags = OFlags::RDWR | OFlags::CLOEXEC;
        let file = rustix::fs::open(self.path()?, flags, Mode::empty()).ok()?;
        (rustix::fs::fstat(&file).ok()?.st_ino == self.inode).then_some(file)
    }

    /// Its place in `/proc`, unless that shows a stranger's file, as in another PID namespace.
    fn path(&self) -> Option<String> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let target = std::fs::read_link(&path).ok()?;
        target.to_str()?.strip_prefix("/memfd:")?.strip_prefix(&label(self.lender))?;
        Some(path)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { process, descriptor, inode, lender: Lender { key, secret } } = self;
        write!(out, "{process}.{descriptor}.{inode}.{key:x}.{secret:x}")
    }
}

/// What `/proc` shows for each segment of one lender.
fn label(lender: Lender) -> String {
    format!("tessera-{:016x}", lender.key)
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
    fn another_process_finds_it_in_proc_or_shows_the_secret_on_the_socket() {
        let segment = Segment::create(5000).unwrap();
        let name = Name::parse(segment.name()).unwrap();
        assert_eq!(length(&name.open_through_proc().unwrap()), Ok(5000));
        assert_eq!(length(&name.lender.borrow(name.inode).unwrap().unwrap()), Ok(5000));
        let stranger = Lender { secret: !name.lender.secret, ..name.lender };
        assert!(stranger.borrow(name.inode).unwrap().is_none());
        assert!(Name { descriptor: 0, ..name }.open_through_proc().is_none());
    }

    #[test]
    fn a_part_lengthens_its_segment_and_never_shortens_it() {
        let segment = Segment::create(1).unwrap();
        let far = Segment::open_part(segment.name(), 1_000_000, 100).unwrap();
        let _near = Segment::open_part(segment.name(), 0, 100).unwrap();
        assert_shared(&far, &Segment::open(segment.name()).unwrap());
    }

    #[test]
    fn the_address_of_a_lasting_page_serves_again() {
        let segment = Segment::create(1).unwrap();
        let address = || Segment::open_lasting_page(segment.name()).unwrap().as_ptr();
        assert_eq!(address(), address());
    }

    #[test]
    fn a_stale_name_does_not_open_its_successor() {
        let name = Segment::create(1).unwrap().name().to_owned();
        let _successor = Segment::create(1).unwrap();
        assert!(matches!(Segment::open(&name), Err(Error::NoSegment { .. })));
        assert!(matches!(Segment::open("nonsense"), Err(Error::Refused(_))));
    }

    #[test]
    fn a_segment_may_be_empty() {
        let segment = Segment::create(0).unwrap();
        assert!(Segment::open(segment.name()).unwrap().is_empty());
    }
}
