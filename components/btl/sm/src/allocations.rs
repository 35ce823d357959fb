//! Lets a process map the memory that its peer has from `MPI_Alloc_mem`, and so copy long messages with no
//! system call.
//!
//! A process lists the segments that its buffers lie in, beside its ring to that peer. An entry may be
//! out of date, but the [segment itself](tessera_sdk::Host::allocation_around) shows that.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize, fence};

use rustix::process::{Resource, getrlimit};
use tessera_sdk::{HostHandle, SegmentHandle, Span, SpanMut};

const ENTRIES: usize = 32;
const NAME_ROOM: usize = 104;
/// A fault in reading maps this much, and one in writing only its own page.
const FAULT_AROUND: usize = 64 << 10;

/// Zero bytes are a valid list. Only the process whose memory it describes writes to it.
#[repr(C)]
pub struct List([Entry; ENTRIES]);

#[repr(C)]
struct Entry {
    /// Odd while the rest is being changed.
    edition: AtomicUsize,
    start: AtomicUsize,
    len: AtomicUsize,
    /// It ends at the first zero.
    name: [AtomicU8; NAME_ROOM],
}

/// A list, and how many of its entries have ever been used. The rest of it is never touched.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub list: &'a List,
    pub used: &'a AtomicUsize,
}

/// What this process has mapped of its peer's list, entry by entry.
#[derive(Default)]
pub struct Mappings(RefCell<Vec<Mapping>>);

#[derive(Default)]
struct Mapping {
    edition: usize,
    start: usize,
    /// `None` if it has been freed, or cannot be mapped.
    segment: Option<SegmentHandle>,
}

impl<'a> Listing<'a> {
    /// Lists one of this process's segments, if there is room. Says whether it is new.
    pub fn add(self, host: &HostHandle, segment: &SegmentHandle) -> bool {
        let name = segment.name();
        if name.len() >= NAME_ROOM || self.entries().iter().any(|entry| entry.is_for(segment)) {
            return false;
        }
        let is_stale = |entry: &Entry| {
            let around = host.allocation_around(entry.start.load(Relaxed), 1);
            around.is_none_or(|segment| !entry.is_for(&segment))
        };
        let place = self.entries().iter().position(is_stale).unwrap_or(self.entries().len());
        let Some(entry) = self.list.0.get(place) else { return false };
        entry.edition.fetch_add(1, Relaxed);
        fence(Release);
        entry.start.store(segment.address().addr(), Relaxed);
        entry.len.store(segment.size(), Relaxed);
        entry
            .name
            .iter()
            .zip(name.bytes().chain([0]))
            .for_each(|(to, byte)| to.store(byte, Relaxed));
        entry.edition.fetch_add(1, Release);
        self.used.fetch_max(place + 1, Release);
        true
    }

    fn entries(self) -> &'a [Entry] {
        &self.list.0[..self.used.load(Acquire).min(ENTRIES)]
    }
}

impl Entry {
    fn name(&self) -> impl Iterator<Item = u8> {
        self.name.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0)
    }

    fn is_for(&self, segment: &SegmentHandle) -> bool {
        self.start.load(Relaxed) == segment.address().addr()
            && self.name().eq(segment.name().bytes())
    }

    /// `None` while it is being changed.
    #[cold]
    fn map(&self, host: &HostHandle) -> Option<Mapping> {
        let edition = self.edition.load(Acquire);
        let (start, len) = (self.start.load(Relaxed), self.len.load(Relaxed));
        let name = String::from_iter(self.name().map(char::from));
        fence(Acquire);
        // Where address space is limited, the program may need all of it.
        let is_unlimited = getrlimit(Resource::As).current.is_none();
        let open = || is_unlimited.then(|| host.open_segment_part(&name, 0, len).ok()).flatten();
        (edition.is_multiple_of(2) && self.edition.load(Relaxed) == edition).then(|| Mapping {
            edition,
            start,
            segment: open(),
        })
    }
}

impl Mappings {
    /// Gives `work` the peer's `len` bytes at `address`, if they can be mapped, and says whether it did.
    pub fn with_bytes(
        &self,
        host: &HostHandle,
        theirs: Listing<'_>,
        (address, len): (usize, usize),
        work: impl FnOnce(SpanMut<'_>),
    ) -> bool {
        let (entries, mappings) = (theirs.entries(), &mut *self.0.borrow_mut());
        mappings.resize_with(entries.len(), Mapping::default);
        for (entry, mapping) in entries.iter().zip(mappings) {
            if address.wrapping_sub(entry.start.load(Relaxed)) >= entry.len.load(Relaxed) {
                continue;
            }
            if entry.edition.load(Relaxed) != mapping.edition {
                *mapping = entry.map(host).unwrap_or_default();
            }
            if let Some(bytes) = mapping.bytes(address, len) {
                (0..len).step_by(FAULT_AROUND).for_each(|at| _ = byte_at(bytes, at).load(Relaxed));
                work(bytes);
                return true;
            }
        }
        false
    }
}

impl Mapping {
    fn bytes(&mut self, address: usize, len: usize) -> Option<SpanMut<'_>> {
        self.segment.take_if(|it| byte_at(whole(it), it.size() - 1).load(Acquire) == 0);
        let (all, offset) = (whole(self.segment.as_ref()?), address.checked_sub(self.start)?);
        (offset + len < all.len()).then(|| all.slice(offset..offset + len))
    }
}

fn whole(segment: &SegmentHandle) -> SpanMut<'_> {
    // SAFETY: the handle keeps it mapped.
    unsafe { Span::new(segment.address(), segment.size()) }
}

fn byte_at(bytes: SpanMut<'_>, offset: usize) -> &AtomicU8 {
    // SAFETY: it lies within the span, and is only read.
    unsafe { AtomicU8::from_ptr(bytes.slice(offset..offset + 1).address()) }
}
