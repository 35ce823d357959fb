//! The clock that times calls. Asking the kernel's twice would be half of a profile's cost.
#![allow(unsafe_code)]

use tessera_sdk::HostHandle;

/// Seconds that give the length of a tick to a part in a thousand.
const FIRST_MEASURE: f64 = 100e-6;

pub struct Clock {
    host: &'static HostHandle,
    /// The processor's counter and the host's time at one moment, if the counter is used.
    origin: Option<(u64, f64)>,
}

impl Clock {
    pub fn new(host: &'static HostHandle) -> Self {
        // The kernel keeps to the counter only while it runs evenly, and alike on all processors.
        let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let is_sound = !host.has_virtual_time()
            && std::fs::read_to_string(source).is_ok_and(|name| name.trim() == "tsc");
        let origin = is_sound.then(|| reading(host)).flatten();
        // A rank that dies leaves only this first measure of a tick.
        while origin.is_some_and(|(_, start)| host.now() - start < FIRST_MEASURE) {}
        Self { host, origin }
    }

    /// The time, in a unit that is known best at the end.
    #[inline(always)]
    pub fn ticks(&self) -> f64 {
        match (self.origin, self.origin.and_then(|_| counter())) {
            (Some((origin, _)), Some(count)) => count.wrapping_sub(origin).cast_signed() as f64,
            _ => self.host.now(),
        }
    }

    pub fn seconds_per_tick(&self) -> f64 {
        let ends = self.origin.zip(reading(self.host));
        ends.map_or(1.0, |((first, start), (last, end))| {
            (end - start) / last.wrapping_sub(first) as f64
        })
    }
}

/// The closest pair of a few, since the process may lose its processor between the two.
fn reading(host: &HostHandle) -> Option<(u64, f64)> {
    let tries = [(); 3].map(|()| Some((counter()?, host.now(), counter()?)));
    let closest =
        tries.into_iter().flatten().min_by_key(|&(before, _, after)| after.abs_diff(before));
    closest.map(|(before, time, after)| (before.midpoint(after), time))
}

#[inline(always)]
fn counter() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, and it touches no memory.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}
