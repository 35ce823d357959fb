//! Agents on other hosts.
//!
//! They form a [`tree`] below the head. Each starts its [`children`] as `mpirun --agent` through
//! `ssh`, and talks to them over that command's standard input and output. So no port is opened,
//! nothing that the user typed passes through a shell, and an agent whose input ends knows that the
//! launcher has gone. Under Slurm they all start in one [`step`], and their parents [call] them.
//! The head itself connects to an agent that its parent cannot reach.

mod agent_end;
mod call;
mod children;
mod head_end;
mod shell;
mod step;
mod summary;
mod tree;
mod wire;

pub use agent_end::serve_head;
pub use head_end::{Address, News, Remotes};
pub use tree::Place;

/// The first argument of an `mpirun` that is to be an agent. A second has it wait so many seconds
/// for a call.
pub const AGENT_FLAG: &str = "--agent";
