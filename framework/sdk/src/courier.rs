//! Copies into shared memory that another core will read.
//!
//! Between cores that share a cache, ordinary stores are the fastest. Between dies or sockets each
//! must first take its line back from the reader, and stores that go straight to memory can be
//! twice as fast. Cores move, in a virtual machine above all, so a courier keeps measuring both.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use crate::buffer::suits_string_copy;
use crate::{Permission, Span, SpanMut};

const LINE: usize = 64;
/// A trial wastes part of one piece, which this many bytes make about a hundredth of the time.
const BYTES_BETWEEN_TRIALS: isize = 512 << 10;
/// How much longer the next trial is put off when streaming has lost by far, since it then costs
/// more and is less likely to change the verdict.
const RESPITE: isize = 8;
/// The most of a piece that a trial uses.
const TRIAL_LEN: usize = 16 << 10;
/// How many trials can add to a verdict, so that one that was interrupted changes nothing.
const CONFIDENCE: i8 = 2;
/// The first cache can await only about this much at a time, and the second several times more.
const LONGEST_FIRST_LEVEL_PREFETCH: usize = 16 * LINE;

/// The way to copy to one reader.
#[derive(Default)]
pub struct Courier {
    /// Above zero if recent trials favoured going past the cache.
    verdict: Cell<i8>,
    bytes_until_trial: Cell<isize>,
}

impl Courier {
    /// Shorter copies always use ordinary stores, since the fence after the others costs as much as
    /// they save.
    pub const LEAST_LEN: usize = 2048;

    /// Whether the only reader of some lines should write to them before their writer fills them
    /// again, as [`Span::soil`] does. An AMD core fetches modified lines from another several at a
    /// time, but takes those that were only read one after another.
    pub fn wants_lines_soiled() -> bool {
        static IS_AMD: LazyLock<bool> = LazyLock::new(cpu::is_amd);
        *IS_AMD
    }

    /// Whether its [`copy`](Self::copy) of `len` bytes replaces lines without fetching them. Soiling
    /// those would only cost their reader time.
    #[inline]
    pub fn replaces_lines(len: usize) -> bool {
        static HAS_STRING_STORES: LazyLock<bool> = LazyLock::new(cpu::has_string_stores);
        len >= Self::LEAST_LEN && *HAS_STRING_STORES
    }

    /// Copies `from` to the start of `to`. A later release store publishes the bytes, as after any
    /// copy.
    ///
    /// # Panics
    /// If they do not fit.
    #[inline]
    pub fn copy(&self, to: SpanMut<'_>, from: Span<'_, impl Permission>) {
        if from.len() < Self::LEAST_LEN || !cpu::CAN_STREAM {
            to.copy_from(from);
        } else {
            self.copy_long(to.slice(0..from.len()), from.read_only());
        }
    }

    /// Whether a writer that makes its bytes as it goes should make them in its own memory, and
    /// then [`copy`](Courier::copy) them. If not, they are counted as written in place.
    #[inline]
    pub fn wants_copy_of(&self, len: usize) -> bool {
        if len < Self::LEAST_LEN || !cpu::CAN_STREAM {
            return false;
        }
        let wants_copy = self.verdict.get() > 0 || self.bytes_until_trial.get() <= 0;
        if !wants_copy {
            self.bytes_until_trial.update(|bytes| bytes - len as isize);
        }
        wants_copy
    }

    #[inline(never)]
    fn copy_long(&self, mut to: SpanMut<'_>, mut from: Span<'_>) {
        let len = from.len();
        if self.bytes_until_trial.get() <= 0 {
            let half = len.min(TRIAL_LEN) / 2 / LINE * LINE;
            // Ordinary stores go second, since they make the processor fetch the lines after
            // theirs.
            let streamed = timed(|| stream(to.slice(0..half), from.slice(0..half)));
            let cached = timed(|| store(to.slice(half..2 * half), from.slice(half..2 * half)));
            // The reader pays for streaming too, so it must win clearly.
            let vote = if streamed * 5 < cached * 4 { 1 } else { -1 };
            self.verdict.update(|verdict| (verdict + vote).clamp(1 - CONFIDENCE, CONFIDENCE));
            let is_settled = self.verdict.get() < 0 && streamed > cached * 2;
            self.bytes_until_trial.set(BYTES_BETWEEN_TRIALS * if is_settled { RESPITE } else { 1 });
            (to, from) = (to.slice(2 * half..len), from.slice(2 * half..len));
        }
        self.bytes_until_trial.update(|bytes| bytes - len as isize);
        if self.verdict.get() > 0 { stream(to, from) } else { store(to, from) }
    }
}

impl<P: Permission> Span<'_, P> {
    /// Starts to fetch the bytes into this core's cache. It never waits for them.
    #[inline]
    pub fn prefetch(&self) {
        let lines = (0..self.len()).step_by(LINE).map(|at| self.address().wrapping_add(at));
        if self.len() <= LONGEST_FIRST_LEVEL_PREFETCH {
            lines.for_each(|line| cpu::prefetch::<1>(line));
        } else {
            lines.for_each(|line| cpu::prefetch::<2>(line));
        }
    }
}

impl SpanMut<'_> {
    /// Overwrites a byte in each cache line. See [`Courier::wants_lines_soiled`].
    #[inline]
    pub fn soil(&self) {
        (0..self.len()).step_by(LINE).for_each(|at| self.slice(at..at + 1).write(&[0]));
    }
}

fn timed(copy: impl FnOnce()) -> Duration {
    fence(Ordering::SeqCst);
    let start = Instant::now();
    copy();
    fence(Ordering::SeqCst);
    start.elapsed()
}

/// Copies between spans of one length, through the cache.
pub(crate) fn store(to: SpanMut<'_>, from: Span<'_>) {
    // The C library would use vectors, in some versions, and these fetch every line first.
    if Courier::replaces_lines(to.len())
        && suits_string_copy(from.address(), to.address(), to.len())
    {
        // SAFETY: both have that many bytes, and they do not overlap forwards.
        unsafe { cpu::copy_string(to.address(), from.address(), to.len()) }
    } else {
        to.copy_from(from);
    }
}

/// Copies between spans of one length, past the cache wherever it fills a whole line.
fn stream(to: SpanMut<'_>, from: Span<'_>) {
    let len = to.len();
    let start = to.address().align_offset(LINE).min(len);
    let end = len - (len - start) % LINE;
    let (lines, source) = (to.slice(start..end), from.slice(start..end));
    if lines.len() != len {
        to.copy_from(from.slice(0..start));
        to.slice(end..len).copy_from(from.slice(end..len));
    }
    // SAFETY: both have that many bytes, and the destination is whole lines.
    unsafe { cpu::stream(lines.address(), source.address(), lines.len()) }
}

#[cfg(target_arch = "x86_64")]
mod cpu {
    use std::arch::x86_64::{
        __cpuid, __m128i, _MM_HINT_T0, _MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence,
        _mm_stream_si128,
    };

    pub const CAN_STREAM: bool = true;

    pub fn is_amd() -> bool {
        __cpuid(0).ecx.to_le_bytes() == *b"cAMD"
    }

    /// Whether `rep movsb` is known to write whole lines with no fetch, as it does from Zen 5 on.
    pub fn has_string_stores() -> bool {
        const ZEN_5: u32 = 0x1a;
        let signature = __cpuid(1).eax;
        is_amd() && (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= ZEN_5
    }

    pub unsafe fn copy_string(to: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller vouches for the memory. Later stores are ordered after a string's.
        unsafe {
            std::arch::asm!(
                "rep movsb",
                inout("rdi") to => _,
                inout("rsi") from => _,
                inout("rcx") len => _,
                options(nostack, preserves_flags),
            );
        }
    }

    /// Wider vectors gain nothing: memory sets the pace.
    pub unsafe fn stream(to: *mut u8, from: *const u8, len: usize) {
        let (to, from) = (to.cast::<[__m128i; 4]>(), from.cast::<[__m128i; 4]>());
        // SAFETY: the caller vouches for the memory, and the fence orders these stores like others.
        unsafe {
            for line in 0..len / super::LINE {
                let (to, from) = (to.add(line).cast::<__m128i>(), from.add(line).cast::<__m128i>());
                (0..4).for_each(|part| {
                    _mm_stream_si128(to.add(part), _mm_loadu_si128(from.add(part)))
                });
            }
            _mm_sfence();
        }
    }

    #[inline(always)]
    pub fn prefetch<const LEVEL: u8>(address: *const u8) {
        // SAFETY: a prefetch never faults.
        unsafe {
            match LEVEL {
                1 => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
                _ => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
            }
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod cpu {
    pub const CAN_STREAM: bool = false;

    pub fn is_amd() -> bool {
        false
    }

    pub fn has_string_stores() -> bool {
        false
    }

    pub unsafe fn stream(to: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller vouches for the memory.
        unsafe { to.copy_from(from, len) }
    }

    pub use stream as copy_string;

    pub fn prefetch<const LEVEL: u8>(_: *const u8) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_copies_exactly_its_bytes() {
        let source: Vec<_> = (0..40_000u32).map(|index| (index % 251) as u8 + 1).collect();
        for (verdict, bytes_until_trial) in [(-1, 1), (-1, 0), (2, 1), (2, 0)] {
            for (offset, len) in [(0, 100), (0, 2048), (1, 2049), (63, 4096), (17, 39_001)] {
                let courier = Courier {
                    verdict: verdict.into(),
                    bytes_until_trial: bytes_until_trial.into(),
                };
                let mut memory = vec![0; 40_000];
                courier.copy(Span::of_mut(&mut memory[offset..]), Span::of(&source[3..][..len]));
                assert_eq!(memory[offset..][..len], source[3..][..len]);
                assert_eq!(memory.iter().filter(|&&byte| byte != 0).count(), len);
            }
        }
    }
}
