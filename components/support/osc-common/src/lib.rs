//! What the one-sided components share: attached regions, and copies and accumulates on packed data.
//!
//! It knows no transport and no lock: its callers make an accumulate atomic.

mod packed;
mod regions;
mod updater;

use tessera_sdk::CommunicatorHandle;
use tessera_sdk::osc::Part;

pub use packed::{Packed, Source, copy_packed, for_each_run};
pub use regions::{Region, Regions};
pub use updater::{LastUpdater, Updater};

/// The ranks whose parts the user can load from and store to.
pub fn mapped_ranks(communicator: &CommunicatorHandle, parts: &[Part]) -> Vec<usize> {
    (0..parts.len()).filter(|&rank| rank == communicator.rank() || parts[rank].is_shared).collect()
}
