//! The atomics of the protocols between ranks. Tests get `loom`'s, so that they check the
//! production code.

#[cfg(test)]
pub use model::*;
#[cfg(not(test))]
pub use production::*;

#[cfg(not(test))]
mod production {
    use std::sync::atomic::Ordering::SeqCst;
    pub use std::sync::atomic::{AtomicBool, AtomicU32, fence};
    pub use std::thread::yield_now;

    use rustix::thread::{MembarrierCommand, membarrier};

    /// Orders this rank's accesses as seen by one that runs a [`heavy_fence`], or that sleeps
    /// briefly and looks again.
    #[inline(always)]
    pub fn light_fence() {
        std::sync::atomic::compiler_fence(SeqCst);
    }

    /// Acts as a full fence in every process that has registered for it.
    pub fn heavy_fence() -> rustix::io::Result<()> {
        membarrier(MembarrierCommand::GlobalExpedited)
    }
}

/// A light fence counts as a full one. So the tests show that the protocols are right if the heavy
/// fence and the sleeper's second look do what they promise.
#[cfg(test)]
mod model {
    use std::sync::atomic::Ordering::SeqCst;

    pub use loom::sync::atomic::{AtomicBool, AtomicU32, fence};
    pub use loom::thread::yield_now;

    pub fn light_fence() {
        fence(SeqCst);
    }

    #[expect(clippy::unnecessary_wraps, reason = "it stands for a system call")]
    pub fn heavy_fence() -> rustix::io::Result<()> {
        light_fence();
        Ok(())
    }
}
