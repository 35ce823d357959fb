//! Tells the launcher what a rank polls for, once that has long got it nowhere.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tessera_runtime::protocol::Status;
use tessera_runtime::wait::Traffic;

use super::{describe, probes, tell_launcher, traffic};
use crate::{PerWorker, Worker, library};

/// How long nothing must have been sent or received, and so the least time between two reports.
const TELL_AFTER: Duration = Duration::from_millis(400);
/// Polls that follow each other so quickly need not all read the clock.
const QUICK: Duration = Duration::from_millis(10);
const MOST_PASSED_OVER: u32 = 1023;

#[derive(Clone, Copy)]
struct Spell {
    began: Instant,
    traffic: Traffic,
    last_seen: Instant,
    passed_over: u32,
}

/// Gives the number of idle polls to pass over before the next call.
pub(super) fn note_idle_poll(worker: &Worker) -> u32 {
    static SPELL: PerWorker<Cell<Option<Spell>>> = PerWorker::new();
    if !library::get().is_ok_and(|library| library.job.is_watched()) {
        return u32::MAX;
    }
    let (kept, now) = (SPELL.get_or_default(worker), Instant::now());
    let fresh = Spell { began: now, traffic: Traffic::default(), last_seen: now, passed_over: 0 };
    let mut spell = kept.get().unwrap_or(fresh);
    let is_quick = now - std::mem::replace(&mut spell.last_seen, now) < QUICK;
    spell.passed_over =
        if is_quick { (2 * spell.passed_over + 1).min(MOST_PASSED_OVER) } else { 0 };
    if now - spell.began >= TELL_AFTER {
        let (traffic, probe) = (traffic(worker), probes::take_last_in_vain(worker));
        if traffic == spell.traffic {
            tell_launcher(Status::Polling(Box::new(describe(worker, 0, probe))));
        }
        (spell.began, spell.traffic) = (now, traffic);
    }
    kept.set(Some(spell));
    spell.passed_over
}
