//! The harness for tests that run real jobs on a staged installation.
//!
//! It knows the product only as a user does: through the files and commands of an installation.
//! Everything that it starts has a time-out, and its assertions show the command and its output.
//!
//! ```ignore
//! Job::new("messaging/ring").ranks(4).mca("btl", "self,sm").run().succeeds().prints("ring closed");
//! ```
#![forbid(unsafe_code)]

mod carrier;
mod guest;
mod installation;
mod job;
mod marks;
mod optional;
mod plugins;
mod process;

pub use carrier::Carrier;
pub use guest::guest;
pub use installation::{Installation, repository};
pub use job::Job;
pub use marks::marked_lines;
pub use optional::{cuda_headers, optional, peer, tool};
pub use plugins::test_plugins;
pub use process::{Outcome, Run, Running};
