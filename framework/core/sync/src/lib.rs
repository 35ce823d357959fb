//! The two places where the engine synchronises without a fence on its fast path.
//!
//! Both pair a [light fence](platform::light_fence), which only holds the compiler back, with a
//! costly step on the rare side. The tests run the same code on `loom`'s model of the processor.

mod bell;
mod biased;
#[cfg_attr(test, path = "model.rs")]
mod platform;

pub use bell::{Bell, Naps, Rest};
pub use biased::BiasedLock;
