//! Keeps processor atomics and the update lock apart.
//!
//! One element is best updated by a processor atomic, and many by a vector loop under a lock, but
//! the two must never meet. So a part takes atomics only until the first update that needs its
//! lock, and from then on every update takes the lock.
//!
//! The rank that makes this switch pays for it. An atomic raises its rank's [`Signal`], then reads
//! the part's [`Switch`], with no fence. The other rank throws the switch, has the kernel run a
//! fence on every rank, and waits until it has seen each signal down.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use tessera_sdk::{Result, error};

use crate::sync::{AtomicBool, heavy_fence, light_fence, yield_now};

/// Whether a part needs its lock. Zeroed memory does not.
#[derive(Default)]
#[repr(C)]
pub struct Switch(AtomicBool);

/// Whether a rank is in the middle of an atomic.
#[derive(Default)]
#[repr(C)]
pub struct Signal(AtomicBool);

impl Switch {
    /// Runs `atomic`, which must not wait, unless the switch is thrown. Says whether it ran and
    /// succeeded.
    #[inline(always)]
    pub fn unless_thrown(&self, own: &Signal, atomic: impl FnOnce() -> bool) -> bool {
        own.0.store(true, Relaxed);
        light_fence();
        let is_done = !self.0.load(Relaxed) && atomic();
        own.0.store(false, Release);
        is_done
    }

    /// Ends the use of atomics on a part whose update lock the caller holds.
    pub fn throw<'a, P: Fn() -> Result<()>>(
        &self,
        signals: impl Iterator<Item = &'a Signal>,
        begin_wait: impl FnOnce() -> P,
    ) -> Result<()> {
        if self.0.load(Relaxed) {
            return Ok(());
        }
        self.0.store(true, SeqCst);
        heavy_fence()
            .map_err(|cause| error!(OTHER, "the membarrier system call failed: {cause}"))?;
        let patience = begin_wait();
        for signal in signals {
            // That rank needs only a core, and for a few instructions.
            while signal.0.load(Acquire) {
                patience()?;
                yield_now();
            }
        }
        Ok(())
    }
}
