//! The layout of the segment through which a process receives.
//!
//! ```text
//! Front | a Claim for each fastbox | fastbox 0 | fastbox 1 | ...
//! fastbox: Control | Ring | the sender's notes | its allocations | bulk area | blocks
//! ```
//!
//! A sender claims a vacant fastbox, and notifies the owner whenever it has written to one that is
//! not polled. The front and each fastbox are mapped apart, so a fastbox costs address space only
//! while it is used.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use rustix::param::page_size;
use tessera_cross_memory::Token;
use tessera_sdk::btl::NOTES_SIZE;
use tessera_sdk::{HostHandle, ProcessId, Result, SegmentHandle, Span, SpanMut, error, fail};

use crate::allocations::{List, Listing};
use crate::ring::{self, Ring};

/// The parts of a fastbox start at multiples of this, which processors do not prefetch across.
const PART_ALIGNMENT: usize = 4096;
const NOTES_OFFSET: usize = size_of::<Head>().next_multiple_of(PART_ALIGNMENT);
const LIST_OFFSET: usize = NOTES_OFFSET + NOTES_SIZE;
const BULK_OFFSET: usize = LIST_OFFSET + size_of::<List>().next_multiple_of(PART_ALIGNMENT);
/// Changes with the layout, since jobs of different releases may connect.
const FORMAT: u32 = 4;

/// The mapped front of an inbox, of this process or another.
#[derive(Clone)]
pub struct Inbox {
    host: &'static HostHandle,
    segment: SegmentHandle,
    start: NonNull<u8>,
    fastboxes: usize,
    bulk_size: usize,
}

#[repr(C, align(128))]
struct Front {
    format: AtomicU32,
    bulk_size: AtomicU32,
    /// No fastbox from this one on has ever been claimed.
    unused_from: AtomicU32,
    has_notices: AtomicBool,
}

#[repr(C)]
struct Claim {
    is_claimed: AtomicBool,
    has_notified: AtomicBool,
}

#[repr(C)]
struct Head {
    control: Control,
    ring: Ring,
}

/// What changes rarely, so that the sender can read it after each frame.
#[repr(C)]
struct Control {
    job: AtomicU64,
    rank: AtomicU32,
    /// A whole word, like a doorbell, so that one branch tests both.
    is_ignored: AtomicU32,
    sender_has_left: AtomicBool,
    /// The sender's [`Token`]. Its process id comes last, and is zero until then.
    token: [AtomicUsize; 3],
    listed_allocations: AtomicUsize,
}

impl Inbox {
    pub fn create(host: &'static HostHandle, fastboxes: usize, bulk_size: usize) -> Result<Self> {
        let segment = host.create_segment(front_size(fastboxes))?;
        let inbox = Self { bulk_size, ..Self::in_segment(host, segment, fastboxes)? };
        let len = front_size(fastboxes) + fastboxes * inbox.fastbox_size();
        // Containers may forbid it, which costs only speed.
        _ = host.keep_segment_near(inbox.segment.name(), len);
        inbox.front().bulk_size.store(bulk_size as u32, Relaxed);
        inbox.front().format.store(FORMAT, Release);
        Ok(inbox)
    }

    pub fn open(host: &'static HostHandle, address: &[u8]) -> Result<Self> {
        let other_format =
            || error!(OTHER, "its shared memory has another format: use one release for both");
        let parts = str::from_utf8(address).ok().and_then(|text| text.rsplit_once("./"));
        let (name, fastboxes) = parts.ok_or_else(other_format)?;
        let fastboxes = fastboxes.parse::<u32>().map_err(|_| other_format())? as usize;
        let segment = host.open_segment_part(name, 0, front_size(fastboxes))?;
        let inbox = Self::in_segment(host, segment, fastboxes)?;
        let format = inbox.front().format.load(Acquire);
        let bulk_size = inbox.front().bulk_size.load(Relaxed) as usize;
        if format != FORMAT || !bulk_size.is_power_of_two() || bulk_size < ring::MIN_BULK {
            return Err(other_format());
        }
        Ok(Self { bulk_size, ..inbox })
    }

    fn in_segment(
        host: &'static HostHandle,
        segment: SegmentHandle,
        fastboxes: usize,
    ) -> Result<Self> {
        let start = start_of(&segment, front_size(fastboxes))?;
        Ok(Self { host, segment, start, fastboxes, bulk_size: 0 })
    }

    /// What others [open](Self::open) it by.
    pub fn address(&self) -> String {
        format!("{}./{}", self.segment.name(), self.fastboxes)
    }

    /// For a sender: takes a vacant fastbox.
    pub fn claim(&self, sender: ProcessId) -> Result<Fastbox> {
        let vacant = self.claims().iter().position(|claim| {
            !claim.is_claimed.load(Relaxed) && !claim.is_claimed.swap(true, Acquire)
        });
        let Some(index) = vacant else {
            fail!(
                OTHER,
                "too many processes of other jobs are connected to it: raise btl_sm_guests"
            );
        };
        let give_back = |_: &_| self.claims()[index].is_claimed.store(false, Release);
        let fastbox = self.fastbox(index).inspect_err(give_back)?;
        self.front().unused_from.fetch_max(index as u32 + 1, SeqCst);
        fastbox.control().job.store(sender.job, Relaxed);
        fastbox.control().rank.store(sender.rank, Relaxed);
        fastbox.set_polled(false);
        Ok(fastbox)
    }

    #[inline(always)]
    pub fn has_notices(&self) -> bool {
        self.front().has_notices.load(Relaxed)
    }

    /// For the owner: the indices of the fastboxes whose senders have notified it since it last
    /// asked.
    pub fn take_notices(&self) -> impl Iterator<Item = usize> {
        self.front().has_notices.swap(false, SeqCst);
        let used = self.claims().iter().take(self.front().unused_from.load(SeqCst) as usize);
        let notices = used.map(|claim| &claim.has_notified).enumerate();
        notices
            .filter(|(_, notice)| notice.load(SeqCst) && notice.swap(false, SeqCst))
            .map(|(index, _)| index)
    }

    /// Maps a fastbox.
    pub fn fastbox(&self, index: usize) -> Result<Fastbox> {
        assert!(index < self.fastboxes, "no such fastbox");
        let size = self.fastbox_size();
        let offset = front_size(self.fastboxes) + index * size;
        let segment = self.host.open_segment_part(self.segment.name(), offset, size)?;
        let head = start_of(&segment, size)?.cast();
        Ok(Fastbox { head, index, inbox: self.clone(), _segment: segment })
    }

    /// Whole pages, so that an unused one touches none.
    fn fastbox_size(&self) -> usize {
        (BULK_OFFSET + ring::AREAS * self.bulk_size).next_multiple_of(page_size())
    }

    #[inline(always)]
    fn front(&self) -> &Front {
        // SAFETY: the segment is mapped, aligned and large enough, and these are all atomics.
        unsafe { self.start.cast().as_ref() }
    }

    fn claims(&self) -> &[Claim] {
        // SAFETY: as for the front, which they follow.
        unsafe {
            let first = self.start.add(size_of::<Front>()).cast();
            NonNull::slice_from_raw_parts(first, self.fastboxes).as_ref()
        }
    }
}

fn front_size(fastboxes: usize) -> usize {
    (size_of::<Front>() + fastboxes * size_of::<Claim>()).next_multiple_of(page_size())
}

fn start_of(segment: &SegmentHandle, size: usize) -> Result<NonNull<u8>> {
    let start = NonNull::new(segment.address()).filter(|_| segment.size() >= size);
    start.ok_or_else(|| error!(INTERN, "the segment `{}` is not an inbox", segment.name()))
}

/// One sender's part of an inbox, which it keeps mapped.
pub struct Fastbox {
    head: NonNull<Head>,
    index: usize,
    inbox: Inbox,
    _segment: SegmentHandle,
}

impl Fastbox {
    /// The ring. Whoever makes an end of it keeps that with the fastbox, and makes no other.
    pub fn memory(&self) -> ring::Memory {
        // SAFETY: a claim admits one sender, and the owner vacates a fastbox only when it is empty.
        unsafe {
            let ring = self.head.byte_add(std::mem::offset_of!(Head, ring)).cast();
            let bulk = self.head.cast::<u8>().add(BULK_OFFSET).as_ptr();
            ring::Memory::new(ring, bulk, self.inbox.bulk_size)
        }
    }

    pub fn notes(&self) -> SpanMut<'_> {
        // SAFETY: they lie in the fastbox, which this value keeps mapped.
        unsafe { Span::new(self.head.cast::<u8>().add(NOTES_OFFSET).as_ptr(), NOTES_SIZE) }
    }

    /// Those of the sender.
    pub fn allocations(&self) -> Listing<'_> {
        // SAFETY: the list lies in the fastbox, which this value keeps mapped, and holds only atomics.
        let list = unsafe { self.head.byte_add(LIST_OFFSET).cast().as_ref() };
        Listing { list, used: &self.control().listed_allocations }
    }

    /// For the sender: lets the owner attach to its memory.
    pub fn offer_token(&self, Token { process, value, address }: Token) {
        let words = self.control().token.iter().zip([value, address, process]);
        words.for_each(|(word, content)| word.store(content, Release));
    }

    pub fn token(&self) -> Option<Token> {
        let [value, address, process] = &self.control().token;
        let process @ 1.. = process.load(Acquire) else { return None };
        Some(Token { process, value: value.load(Relaxed), address: address.load(Relaxed) })
    }

    pub fn sender(&self) -> ProcessId {
        ProcessId { job: self.control().job.load(Relaxed), rank: self.control().rank.load(Relaxed) }
    }

    #[inline(always)]
    pub fn is_polled(&self) -> bool {
        self.control().is_ignored.load(Relaxed) == 0
    }

    pub fn set_polled(&self, is_polled: bool) {
        self.control().is_ignored.store(u32::from(!is_polled), SeqCst);
    }

    pub fn notify(&self) {
        self.inbox.claims()[self.index].has_notified.store(true, SeqCst);
        self.inbox.front().has_notices.store(true, SeqCst);
    }

    /// For the sender: says that it will write no more. The notice comes first, so that none can
    /// arrive after the fastbox is vacated.
    pub fn leave(&self) {
        self.notify();
        self.control().sender_has_left.store(true, Release);
    }

    pub fn sender_has_left(&self) -> bool {
        self.control().sender_has_left.load(Acquire)
    }

    /// For the owner: lets another sender claim it.
    pub fn vacate(&self) {
        let claim = &self.inbox.claims()[self.index];
        self.control().sender_has_left.store(false, Relaxed);
        claim.has_notified.store(false, Relaxed);
        claim.is_claimed.store(false, Release);
    }

    #[inline(always)]
    fn control(&self) -> &Control {
        // SAFETY: this value keeps it mapped, and these are all atomics.
        unsafe { &(*self.head.as_ptr()).control }
    }
}
