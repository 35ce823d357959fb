//! Life after a death, and revocation: the fault tolerance interface of the MPI Forum (ULFM).
//!
//! The launcher tells every process of each death, and is never wrong. The pml then fails what names
//! the dead. *Joint* operations, such as collectives, may wait for the dead through the living. So the
//! first rank whose joint operation fails *gives up* all of that communicator's, and tells the other
//! members. A collective that the dead has done its part of can still finish.
//!
//! | Module | Job |
//! |---|---|
//! | [`departures`] | The processes that are gone |
//! | [`monitor`] | Brings a worker's communicators up to date |
//! | [`health`], [`guard`] | What has befallen a communicator, and what it therefore refuses |
//! | [`notice`], [`council`] | What the members tell each other about it |
//! | [`consensus`] | Agreeing and shrinking |

mod ballot;
mod checks;
mod consensus;
mod council;
mod departures;
mod guard;
mod health;
mod monitor;
mod notice;
mod service;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use consensus::{agree, shrink};
pub use departures::has_any_died;
pub(super) use health::Health;
pub use health::{ERROR_RANGE, Joint};
pub(crate) use monitor::Monitor;
use tessera_sdk::{Result, fail};

use crate::library::{Library, runtime_error};
use crate::worker::observe_lulls;

tessera_sdk::parameter! {
    /// Asks for a job that goes on when a rank dies, as `mpirun --with-ft ulfm` does.
    static MPI_FT_ENABLE: Flag = false, level 1;
    /// For how many milliseconds after a rank's death a collective or a wait for a lock may go on, if
    /// nothing shows that it needs that rank.
    static MPI_FT_GRACE_MS: Integer = 250, level 5, range 0..=1_000_000_000;
}

static IS_TOLERANT: AtomicBool = AtomicBool::new(false);

/// Whether the job goes on when a rank dies.
#[inline(always)]
pub fn is_tolerant() -> bool {
    IS_TOLERANT.load(Relaxed)
}

/// Call this before any component is opened.
pub(crate) fn start(library: &'static Library) -> Result<()> {
    observe_lulls(Monitor::look_in_a_lull);
    if library.job.is_tolerant() && !IS_TOLERANT.swap(true, Relaxed) {
        library.job.watch_for_departures(departures::record).map_err(runtime_error)?;
    }
    if MPI_FT_ENABLE.get() && !is_tolerant() {
        fail!(
            UNSUPPORTED_OPERATION,
            "mpi_ft_enable is set, but this job's launcher does not tell ranks of deaths; start it \
             with Tessera's `mpirun --with-ft ulfm`"
        );
    }
    Ok(())
}

fn grace() -> Duration {
    Duration::from_millis(MPI_FT_GRACE_MS.get() as u64)
}
