//! Copies out of shared memory that another core has just written.
//!
//! A processor prefetches only so far along one stream, which leaves the path from a distant cache
//! idle. Reading at several places at once gains a sixth there, and loses a tenth between cores that
//! share a cache. So a fetcher keeps measuring both ways, as a [`Courier`](crate::Courier) does.

use std::cell::Cell;
use std::time::Instant;

use crate::courier::store;
use crate::{Courier, Span, SpanMut};

const LINE: usize = 64;
const STREAMS: usize = 4;
/// A trial times one copy each way.
const COPIES_PER_TRIAL: u8 = 29;
/// How many trials can add to a verdict, so that one that was interrupted changes nothing.
const CONFIDENCE: i8 = 3;

/// The way to copy from one writer.
#[derive(Default)]
pub struct Fetcher {
    /// Above zero if recent trials favoured several streams.
    verdict: Cell<i8>,
    copies: Cell<u8>,
    /// The picoseconds for each byte of this trial's first copy.
    usual_cost: Cell<u32>,
}

impl Fetcher {
    /// A shorter copy gains nothing from a fetcher.
    pub const WORTHWHILE_LEN: usize = 16 << 10;

    /// Copies `from` to the start of `to`.
    ///
    /// # Panics
    /// If it does not fit.
    #[inline(never)]
    pub fn copy(&self, to: SpanMut<'_>, from: Span<'_>) {
        let to = to.slice(0..from.len());
        if Courier::replaces_lines(from.len()) {
            // Several streams would slow the writer down, which no trial here can see.
            return store(to, from);
        }
        let copy = |streams| if streams { copy_in_streams(to, from) } else { to.copy_from(from) };
        let cost_of = |streams| {
            let start = Instant::now();
            copy(streams);
            (start.elapsed().as_nanos() as u64 * 1000 / from.len().max(1) as u64) as u32
        };
        let streams = self.verdict.get() > 0;
        match self.copies.replace((self.copies.get() + 1) % COPIES_PER_TRIAL) {
            0 => self.usual_cost.set(cost_of(streams)),
            1 => {
                let vote =
                    if streams == (self.usual_cost.get() < cost_of(!streams)) { 1 } else { -1 };
                self.verdict.update(|verdict| (verdict + vote).clamp(1 - CONFIDENCE, CONFIDENCE));
            }
            _ => copy(streams),
        }
    }
}

/// Copies between spans of one length.
fn copy_in_streams(to: SpanMut<'_>, from: Span<'_>) {
    let share = from.len() / (STREAMS * LINE) * LINE;
    for offset in (0..share).step_by(LINE) {
        for start in (0..STREAMS).map(|stream| stream * share + offset) {
            // SAFETY: the line lies within both spans.
            #[allow(unsafe_code)]
            unsafe {
                to.address().add(start).copy_from(from.address().add(start), LINE)
            }
        }
    }
    let rest = STREAMS * share..from.len();
    to.slice(rest.clone()).copy_from(from.slice(rest));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_copy_exactly_their_bytes() {
        let source: Vec<_> = (0..40_000u32).map(|index| (index % 251) as u8 + 1).collect();
        for (offset, len) in [(0, 100), (0, 16_384), (63, 20_001), (17, 39_001)] {
            let fetcher = Fetcher::default();
            for turn in 0..4 {
                let mut memory = vec![0; 40_000];
                let (to, from) =
                    (Span::of_mut(&mut memory[offset..]), Span::of(&source[3..][..len]));
                if turn < 3 {
                    fetcher.copy(to, from)
                } else {
                    copy_in_streams(to, from)
                }
                assert_eq!(memory[offset..][..len], source[3..][..len]);
                assert_eq!(memory.iter().filter(|&&byte| byte != 0).count(), len);
            }
        }
    }
}
