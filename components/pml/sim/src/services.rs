//! What the program asks for through the preloaded library: clocks, sleeps and sampled loops.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};

use rustc_hash::FxHashMap;
use tessera_sim_wire::preload::Services;
use tessera_sim_wire::{Answer, Question, Samples};

use crate::program::{charge, interrupt, measured};

pub static SERVICES: Services = Services { now, sleep, compute, skip_sample, end_sample };

thread_local! {
    static SAMPLING: RefCell<Sampling> = RefCell::default();
}

#[derive(Default)]
struct Sampling {
    sites: FxHashMap<String, Samples>,
    /// The iterations that have begun, outermost first.
    open: Vec<Iteration>,
}

struct Iteration {
    site: String,
    is_global: bool,
    /// What had been [`measured`] when it began, unless it is skipped.
    start: Option<f64>,
}

extern "C" fn now(is_real_time: bool) -> u64 {
    let reading = interrupt(|timeline| {
        let epoch = timeline.epochs[usize::from(is_real_time)] * 1_000_000_000;
        let reading = epoch.saturating_add((timeline.now() * 1e9).round() as u64);
        timeline.charge_clock_reading();
        Ok(reading)
    });
    reading.unwrap_or(0)
}

extern "C" fn sleep(seconds: f64) -> bool {
    interrupt(|timeline| timeline.sleep(seconds)).is_some()
}

extern "C" fn compute(seconds: f64, flops: f64) -> bool {
    interrupt(|timeline| timeline.compute_for(seconds).and(timeline.compute(flops))).is_some()
}

#[allow(unsafe_code)]
unsafe extern "C" fn skip_sample(
    site: *const c_char,
    is_global: bool,
    enough: c_int,
    tolerance: f64,
) -> bool {
    // SAFETY: the caller passes a string.
    let site = unsafe { CStr::from_ptr(site) }.to_string_lossy().into_owned();
    let is_skipped = interrupt(|timeline| {
        let mean = SAMPLING.with_borrow_mut(|Sampling { sites, open }| {
            // One is still open if the program left this loop by `break`.
            open.truncate(open.iter().position(|it| it.site == site).unwrap_or(open.len()));
            let mean = sites.get(&site).and_then(|samples| samples.settled_mean(enough, tolerance));
            open.push(Iteration { site, is_global, start: mean.is_none().then(measured) });
            mean
        });
        mean.map_or(Ok(false), |mean| charge(mean, timeline).map(|()| true))
    });
    is_skipped.unwrap_or(false)
}

extern "C" fn end_sample() {
    interrupt(|timeline| {
        SAMPLING.with_borrow_mut(|Sampling { sites, open }| {
            let Some(Iteration { site, is_global, start: Some(start) }) = open.pop() else {
                return Ok(());
            };
            let (samples, seconds) = (sites.entry(site.clone()).or_default(), measured() - start);
            samples.add(seconds);
            if is_global
                && let Answer::Pooled(all) = timeline.ask(Question::Pool { site, seconds })?
            {
                *samples = all;
            }
            Ok(())
        })
    });
}
