//! All that the checker does to the program's memory.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::rc::Rc;
use std::{ptr, slice};

use tessera_hook_records::check::Region;
use tessera_sdk::hook::ArgumentsHandle;

/// The most that a stand-in spans, with its gaps.
const LONGEST_STAND_IN: u64 = 1 << 30;
/// A stand-in keeps the buffer's place within this many bytes, and so its alignment.
const ALIGNMENT: usize = 64;
/// No number as a `float` or a `double`, and an unlikely integer.
const POISON: [u8; 4] = 0x7ffb_add0_u32.to_ne_bytes();

/// A buffer that the program has given to MPI. It is touched only while its operation is pending, and
/// only if it is mapped.
#[derive(Clone)]
pub struct Lent(pub Rc<Region>);

/// Memory that an operation writes in the place of a buffer. Whatever then changes the buffer is the
/// program's doing.
pub struct StandIn {
    /// The library writes to it, so it is reached through `start` alone.
    _room: Vec<MaybeUninit<u8>>,
    start: *mut u8,
    buffer: Lent,
}

pub fn is_mapped(range: &Range<u64>) -> bool {
    // SAFETY: neither call touches or changes any memory.
    unsafe {
        let start = range.start - range.start % libc::sysconf(libc::_SC_PAGESIZE) as u64;
        libc::msync(
            ptr::without_provenance_mut(start as usize),
            (range.end - start) as usize,
            libc::MS_ASYNC,
        ) == 0
    }
}

impl Lent {
    /// Nothing if it is not mapped.
    pub fn checksum(&self) -> Option<u32> {
        // SAFETY: the program has lent these bytes.
        is_mapped(&self.0.hull).then(|| unsafe { checksum(self.runs()) })
    }

    /// Makes a value that is read too early stand out.
    pub fn poison(&self) {
        for (start, len) in self.runs() {
            // SAFETY: the program has lent these bytes for writing, and a stand-in holds their values.
            let run = unsafe { slice::from_raw_parts_mut(start, len) };
            let mut pattern = POISON;
            pattern.rotate_left(start.addr() % POISON.len());
            let (words, rest) = run.as_chunks_mut();
            words.fill(pattern);
            rest.copy_from_slice(&pattern[..rest.len()]);
        }
    }

    fn runs(&self) -> impl Iterator<Item = (*mut u8, usize)> {
        self.0.runs().map(|run| {
            (ptr::with_exposed_provenance_mut(run.start as usize), (run.end - run.start) as usize)
        })
    }
}

impl StandIn {
    /// Has a call that has not begun use one for the buffer at `parameter`, if that can be done.
    /// The caller keeps it until the operation is complete.
    pub fn redirect(arguments: &ArgumentsHandle, parameter: usize, buffer: &Lent) -> Option<Self> {
        let (hull, address) = (&buffer.0.hull, arguments.integer(parameter, 0)? as u64);
        if hull.end - hull.start > LONGEST_STAND_IN
            || buffer.0.runs().len() == 0
            || !is_mapped(hull)
        {
            return None;
        }
        let mut room = Vec::<MaybeUninit<u8>>::new();
        room.try_reserve_exact((hull.end - hull.start) as usize + ALIGNMENT).ok()?;
        let first = room.as_mut_ptr().cast::<u8>();
        let start =
            first.wrapping_add((hull.start as usize).wrapping_sub(first.addr()) % ALIGNMENT);
        let moved = start.wrapping_sub(hull.start.wrapping_sub(address) as usize);
        // SAFETY: it has room for every byte of the buffer, each at the same distance from the address.
        unsafe { arguments.redirect(parameter, moved) }.then(|| Self {
            _room: room,
            start,
            buffer: buffer.clone(),
        })
    }

    /// Takes the buffer's values, unless that is no longer mapped.
    pub fn copy_in(&self) {
        if is_mapped(&self.buffer.0.hull) {
            // SAFETY: both have these bytes, and the operation has not started.
            self.runs()
                .for_each(|(own, run, len)| unsafe { own.copy_from_nonoverlapping(run, len) });
        }
    }

    /// Gives the buffer the first `limit` bytes of data, unless it is no longer mapped.
    pub fn copy_back(&self, mut limit: usize) {
        if is_mapped(&self.buffer.0.hull) {
            for (own, run, len) in self.runs() {
                // SAFETY: both have these bytes, and the operation could have written them as well.
                unsafe { run.copy_from_nonoverlapping(own, len.min(limit)) };
                limit = limit.saturating_sub(len);
            }
        }
    }

    pub fn checksum(&self) -> u32 {
        // SAFETY: it has these bytes, and they have been copied in.
        unsafe { checksum(self.runs().map(|(own, _, len)| (own, len))) }
    }

    /// Each run's place here and in the buffer, and its length.
    fn runs(&self) -> impl Iterator<Item = (*mut u8, *mut u8, usize)> {
        let first = self.buffer.0.hull.start as usize;
        self.buffer
            .runs()
            .map(move |(run, len)| (self.start.wrapping_add(run.addr() - first), run, len))
    }
}

/// # Safety
/// The runs can be read.
unsafe fn checksum(runs: impl Iterator<Item = (*mut u8, usize)>) -> u32 {
    // SAFETY: the caller vouches for them.
    let bytes = runs.map(|(start, len)| unsafe { slice::from_raw_parts(start, len) });
    bytes.fold(0, crc32c::crc32c_append)
}
