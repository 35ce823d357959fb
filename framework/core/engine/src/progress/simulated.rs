//! Waiting in virtual time, which passes only when the pml's simulator is told of an idle spell.

use std::cell::OnceCell;

use tessera_sdk::pml::SimulatorHandle;
use tessera_sdk::{Condition, ProgressHandle};

use super::{ENGINE, progress, sources};
use crate::Global;

/// One task's step may free another that was polled before it, and not say so.
const IDLE_ROUNDS: u32 = 2;

static SIMULATOR: Global<OnceCell<SimulatorHandle>> = Global::new(OnceCell::new());

/// The pml's simulator, if the job is simulated.
#[inline]
pub fn simulator() -> Option<&'static SimulatorHandle> {
    SIMULATOR.get()
}

pub(super) fn adopt(simulator: SimulatorHandle) {
    SIMULATOR.get_or_init(|| simulator);
    super::wait::configure(true);
}

/// Runs progress until `condition` holds. Returns false if the whole simulation has stalled.
pub(super) fn wait(simulator: &SimulatorHandle, condition: &mut Condition<'_>) -> bool {
    let mut idle_rounds = 0;
    loop {
        let moved = progress();
        if condition.holds() {
            return true;
        }
        idle_rounds = if moved | ENGINE.noted.take() { 0 } else { idle_rounds + 1 };
        let is_armed = || sources().as_deref().unwrap_or_default().iter().all(ProgressHandle::arm);
        if idle_rounds >= IDLE_ROUNDS && is_armed() && !simulator.wait() {
            return false;
        }
    }
}

/// The pause of a test or a probe, and a look at what has happened during it.
pub(super) fn poll(simulator: &SimulatorHandle) {
    simulator.poll();
    progress();
}
