//! The layout of the segment through which a process receives.
//!
//! ```text
//! Front | a Tenancy for each berth | berth 0 | berth 1 | ...
//! berth: Door | Ring | bulk area | shuttles
//! ```
//!
//! A sender claims a vacant berth, and knocks whenever it has written to one that is not polled.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use tessera_sdk::{HostHandle, ProcessId, Result, SegmentHandle, fail};

use crate::ring::{self, Ring};

/// Berths start at multiples of this, so that an unused one touches no page.
const PAGE: usize = 4096;
const BULK_OFFSET: usize = size_of::<Head>().next_multiple_of(PAGE);
/// Changes with the layout, since jobs of different releases may connect.
const FORMAT: u32 = 1;

/// A mapped inbox, of this process or another.
#[derive(Clone)]
pub struct Inbox {
    segment: SegmentHandle,
    start: NonNull<u8>,
    berths: usize,
    bulk_size: usize,
}

#[repr(C, align(128))]
struct Front {
    format: AtomicU32,
    berths: AtomicU32,
    bulk_size: AtomicU32,
    has_knocks: AtomicBool,
}

#[repr(C)]
struct Tenancy {
    is_claimed: AtomicBool,
    has_knocked: AtomicBool,
}

#[repr(C)]
struct Head {
    door: Door,
    ring: Ring,
}

/// What changes rarely, so that the sender can read it after each frame.
#[repr(C)]
struct Door {
    job: AtomicU64,
    rank: AtomicU32,
    /// A whole word, like a doorbell, so that one branch tests both.
    is_ignored: AtomicU32,
    sender_has_left: AtomicBool,
}

impl Inbox {
    pub fn create(host: &HostHandle, berths: usize, bulk_size: usize) -> Result<Self> {
        let segment = host.create_segment(offset_of_berth(berths, bulk_size, berths))?;
        let inbox = Self { berths, bulk_size, ..Self::with_no_berths(segment)? };
        inbox.front().berths.store(berths as u32, Relaxed);
        inbox.front().bulk_size.store(bulk_size as u32, Relaxed);
        inbox.front().format.store(FORMAT, Release);
        Ok(inbox)
    }

    pub fn open(host: &HostHandle, name: &str) -> Result<Self> {
        let inbox = Self::with_no_berths(host.open_segment(name)?)?;
        let format = inbox.front().format.load(Acquire);
        let berths = inbox.front().berths.load(Relaxed) as usize;
        let bulk_size = inbox.front().bulk_size.load(Relaxed) as usize;
        if format != FORMAT
            || !bulk_size.is_power_of_two()
            || bulk_size < ring::MIN_BULK
            || inbox.segment.size() < offset_of_berth(berths, bulk_size, berths)
        {
            fail!(OTHER, "its shared memory has another format: use one release for both");
        }
        Ok(Self { berths, bulk_size, ..inbox })
    }

    fn with_no_berths(segment: SegmentHandle) -> Result<Self> {
        match NonNull::new(segment.address()) {
            Some(start) if segment.size() >= size_of::<Front>() => {
                Ok(Self { segment, start, berths: 0, bulk_size: 0 })
            }
            _ => fail!(INTERN, "the segment `{}` is not an inbox", segment.name()),
        }
    }

    pub fn name(&self) -> &str {
        self.segment.name()
    }

    /// For a sender: takes a vacant berth.
    pub fn claim(&self, sender: ProcessId) -> Option<Berth> {
        let index = self.tenancies().iter().position(|tenancy| {
            !tenancy.is_claimed.load(Relaxed) && !tenancy.is_claimed.swap(true, Acquire)
        })?;
        let berth = self.berth(index);
        berth.door().job.store(sender.job, Relaxed);
        berth.door().rank.store(sender.rank, Relaxed);
        berth.set_polled(false);
        Some(berth)
    }

    #[inline(always)]
    pub fn has_knocks(&self) -> bool {
        self.front().has_knocks.load(Relaxed)
    }

    /// For the owner: the indices of the berths whose senders have knocked since it last asked.
    pub fn take_knocks(&self) -> impl Iterator<Item = usize> {
        self.front().has_knocks.swap(false, SeqCst);
        let knocks = self.tenancies().iter().map(|tenancy| &tenancy.has_knocked).enumerate();
        knocks
            .filter(|(_, knock)| knock.load(SeqCst) && knock.swap(false, SeqCst))
            .map(|(index, _)| index)
    }

    pub fn berth(&self, index: usize) -> Berth {
        assert!(index < self.berths, "no such berth");
        // SAFETY: the segment's size was checked against the number of berths.
        let head = unsafe { self.start.add(offset_of_berth(self.berths, self.bulk_size, index)) };
        Berth { head: head.cast(), index, inbox: self.clone() }
    }

    #[inline(always)]
    fn front(&self) -> &Front {
        // SAFETY: the segment is mapped, aligned and large enough, and these are all atomics.
        unsafe { self.start.cast().as_ref() }
    }

    fn tenancies(&self) -> &[Tenancy] {
        // SAFETY: as for the front, which they follow.
        unsafe {
            let first = self.start.add(size_of::<Front>()).cast();
            NonNull::slice_from_raw_parts(first, self.berths).as_ref()
        }
    }
}

fn offset_of_berth(berths: usize, bulk_size: usize, index: usize) -> usize {
    let first = (size_of::<Front>() + berths * size_of::<Tenancy>()).next_multiple_of(PAGE);
    first + index * (BULK_OFFSET + ring::AREAS * bulk_size)
}

/// One sender's part of an inbox, which it keeps mapped.
pub struct Berth {
    head: NonNull<Head>,
    index: usize,
    inbox: Inbox,
}

impl Berth {
    /// The ring. Whoever makes an end of it keeps that with the berth, and makes no other.
    pub fn memory(&self) -> ring::Memory {
        // SAFETY: a claim admits one sender, and the owner vacates a berth only when it is empty.
        unsafe {
            let ring = self.head.byte_add(std::mem::offset_of!(Head, ring)).cast();
            let bulk = self.head.cast::<u8>().add(BULK_OFFSET).as_ptr();
            ring::Memory::new(ring, bulk, self.inbox.bulk_size)
        }
    }

    pub fn sender(&self) -> ProcessId {
        ProcessId { job: self.door().job.load(Relaxed), rank: self.door().rank.load(Relaxed) }
    }

    #[inline(always)]
    pub fn is_polled(&self) -> bool {
        self.door().is_ignored.load(Relaxed) == 0
    }

    pub fn set_polled(&self, is_polled: bool) {
        self.door().is_ignored.store(u32::from(!is_polled), SeqCst);
    }

    pub fn knock(&self) {
        self.inbox.tenancies()[self.index].has_knocked.store(true, SeqCst);
        self.inbox.front().has_knocks.store(true, SeqCst);
    }

    /// For the sender: says that it will write no more. The knock comes first, so that none can
    /// arrive after the berth is vacated.
    pub fn leave(&self) {
        self.knock();
        self.door().sender_has_left.store(true, Release);
    }

    pub fn sender_has_left(&self) -> bool {
        self.door().sender_has_left.load(Acquire)
    }

    /// For the owner: lets another sender claim it.
    pub fn vacate(&self) {
        let tenancy = &self.inbox.tenancies()[self.index];
        self.door().sender_has_left.store(false, Relaxed);
        tenancy.has_knocked.store(false, Relaxed);
        tenancy.is_claimed.store(false, Release);
    }

    #[inline(always)]
    fn door(&self) -> &Door {
        // SAFETY: the inbox keeps it mapped, and these are all atomics.
        unsafe { &(*self.head.as_ptr()).door }
    }
}
