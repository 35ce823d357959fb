//! Joining a job: launcher protocols, placement and shared segments.
//!
//! [`Job`] is a process's link to whatever started it. [`pmi`], [`pmi2`] and [`protocol`] define
//! that link's messages with no I/O, so `mpirun` uses them too. The crate knows nothing of MPI's
//! objects, of parameters or of components.

mod channel;
mod crash;
mod error;
mod host;
mod job;
mod launcher;
mod layout;
pub mod local;
pub mod pmi;
pub mod pmi2;
mod process;
mod processors;
pub mod protocol;
mod segment;
pub mod stack;
pub mod wait;

pub use crash::{print_stack, stop_watching_for_crashes};
pub use error::{Error, Result};
pub use host::{host_name, memory_domain, random_id, stable_hash};
pub use job::Job;
pub use launcher::{PmiVersion, Preferences};
pub use layout::Layout;
pub use process::{exit_status_of_abort, stay_loaded, unblock_signals, with_signals_blocked};
pub use processors::{Processors, within_quota};
pub use segment::{LastingPage, Segment};
