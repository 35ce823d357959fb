//! When to look at a cache line that another core is about to write.
//!
//! A look that comes just too early takes the line away from its writer, and costs two more trips
//! between the cores. The right pause depends on the processor, on where the cores are and on the
//! program, so it is learnt. It shrinks with each first look, and grows by more than that when the answer
//! comes soon after the look has failed. So answers that are ready, late or never sent end up with none.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Reading the clock takes as long as a trip between close cores, so one miss stands for this many.
const MISSES_PER_TIMING: u32 = 16;
/// An answer that so many looks have not found is late.
const MOST_LOOKS: u32 = 256;

/// How a pause is learnt. Its unit is a poll of the core's own cache, which takes about a nanosecond.
#[derive(Clone, Copy)]
pub struct Limits {
    longest: u32,
    /// How much the pause grows at a time. It shrinks by one.
    step: u32,
    /// An answer that is seen later than this after a failed look was not worth a pause.
    soon: Duration,
}

impl Limits {
    /// Where both sides write at once, as in an exchange. With longer steps they drive each other's pauses up.
    pub const fn of_exchange(longest: u32) -> Self {
        Self { longest, step: 4, soon: Duration::from_nanos(700) }
    }

    /// Where the answer follows from the question, and so takes a whole round trip, with both sides' misses.
    pub const fn of_ping_pong(longest: u32, step: u32) -> Self {
        Self { longest, step, soon: Duration::from_nanos(1500) }
    }
}

#[derive(Default)]
pub struct FirstLook {
    /// The number of the next look, or zero if no answer is awaited.
    next: Cell<u32>,
    pause: Cell<u32>,
    misses: Cell<u32>,
    /// When the first look failed, if this miss is timed.
    missed_at: Cell<Option<Instant>>,
    /// What the last timing showed.
    answers_come_soon: Cell<bool>,
}

impl FirstLook {
    /// Says that an answer may come soon.
    #[inline(always)]
    pub fn start(&self) {
        self.next.set(1);
    }

    #[inline(always)]
    pub fn stop(&self) {
        self.next.set(0);
    }

    /// Until this is false again, every look should go through [`look`](Self::look).
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        self.next.get() != 0
    }

    /// Whether the first look is still to come.
    #[inline(always)]
    pub fn is_ahead(&self) -> bool {
        self.next.get() == 1
    }

    /// Gives what `look` says, after the pause if it is the first.
    #[inline(always)]
    pub fn look(&self, limits: impl FnOnce() -> Limits, look: impl FnOnce() -> bool) -> bool {
        if self.is_ahead() && self.pause.get() > 0 {
            wait(self.pause.replace(self.pause.get() - 1));
        }
        let is_found = look();
        if is_found && self.is_ahead() {
            self.stop();
        } else {
            self.learn_from_miss(is_found, limits(), Instant::now);
        }
        is_found
    }

    #[inline(never)]
    fn learn_from_miss(&self, is_found: bool, limits: Limits, now: impl Fn() -> Instant) {
        if self.is_ahead() {
            let misses = self.misses.replace((self.misses.get() + 1) % MISSES_PER_TIMING);
            self.missed_at.set((misses == 0).then(&now));
        }
        if !is_found && self.next.get() < MOST_LOOKS {
            return self.next.update(|next| next + 1);
        }
        if let Some(missed_at) = self.missed_at.take() {
            self.answers_come_soon.set(is_found && now() - missed_at <= limits.soon);
        }
        if is_found && self.answers_come_soon.get() {
            self.pause.update(|pause| (pause + 1 + limits.step).min(limits.longest));
        }
        self.stop();
    }
}

/// The processor's own hint is too coarse, and its length differs tenfold between models.
#[inline(never)]
fn wait(polls: u32) {
    let mut left = polls;
    // The rotations make a chain of a few cycles, which no processor shortens.
    while left > 0 {
        left = std::hint::black_box((left - 1).rotate_left(1)).rotate_right(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits::of_exchange(200);

    /// Awaits an answer that comes after `delay` nanoseconds, and says whether the first look missed it.
    fn misses(first_look: &FirstLook, delay: u32) -> bool {
        let (start, pause) = (Instant::now(), first_look.pause.get());
        first_look.start();
        if delay <= pause {
            return !first_look.look(|| LIMITS, || true);
        }
        first_look.pause.set(pause.saturating_sub(1));
        for (is_found, time) in [(false, pause), (true, delay)] {
            let now = || start + Duration::from_nanos(time.into());
            first_look.learn_from_miss(is_found, LIMITS, now);
        }
        true
    }

    #[test]
    fn the_pause_settles_at_the_delay_of_the_answers() {
        let first_look = FirstLook::default();
        for delay in [100, 30] {
            (0..200).for_each(|_| _ = misses(&first_look, delay));
            let missed = (0..100).filter(|_| misses(&first_look, delay)).count();
            assert_eq!(missed, 100 / (1 + LIMITS.step as usize));
            assert!(first_look.pause.get().abs_diff(delay) <= LIMITS.step);
        }
    }

    #[test]
    fn answers_that_are_ready_or_late_get_no_pause() {
        let first_look = FirstLook { pause: LIMITS.longest.into(), ..Default::default() };
        (0..LIMITS.longest).for_each(|turn| _ = misses(&first_look, turn % 2 * 5000));
        assert_eq!(first_look.pause.get(), 0);
    }

    #[test]
    fn an_answer_that_never_comes_is_given_up() {
        let first_look = FirstLook { pause: 10.into(), ..Default::default() };
        first_look.start();
        assert!((0..MOST_LOOKS).all(|_| !first_look.look(|| LIMITS, || false)));
        assert!(!first_look.is_running() && first_look.pause.get() == 9);
    }

    #[test]
    fn a_sender_that_gets_no_answers_loses_its_pause() {
        let first_look = FirstLook { pause: 10.into(), ..Default::default() };
        for _ in 0..10 {
            first_look.start();
            first_look.look(|| LIMITS, || false);
        }
        assert_eq!(first_look.pause.get(), 0);
    }
}
