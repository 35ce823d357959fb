//! Tells sleeping from computing in real time, by what the kernel has counted for the thread.
#![allow(unsafe_code)]

/// Asking is a system call, so it is done this seldom, in seconds. It bounds the error.
const INTERVAL: f64 = 200e-6;
/// A shorter stretch between calls counts as computing.
const LEAST_STRETCH: f64 = 1e-3;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    read_at: f64,
    processor_seconds: f64,
    /// How often the thread has blocked. Losing the processor to another does not count.
    blockings: i64,
}

impl Usage {
    /// A stretch between calls begins.
    #[inline]
    pub fn begin(&mut self, now: f64) {
        if now - self.read_at > INTERVAL {
            *self = Self::read(now);
        }
    }

    /// For how much of the stretch that now ends the thread was asleep.
    #[inline]
    pub fn seconds_asleep(&mut self, start: f64, now: f64) -> f64 {
        if now - start < LEAST_STRETCH {
            return 0.0;
        }
        let before = std::mem::replace(self, Self::read(now));
        let asleep = now - start - (self.processor_seconds - before.processor_seconds);
        if self.blockings > before.blockings && asleep > INTERVAL { asleep } else { 0.0 }
    }

    fn read(now: f64) -> Self {
        // SAFETY: the structure is all integers, and the call only fills it in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6;
        let processor_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        Self { read_at: now, processor_seconds, blockings: usage.ru_nvcsw }
    }
}
