//! Buffers in a device's memory.
//!
//! [`Datatype::buffer`](crate::Datatype::buffer) finds where a buffer lies. One on a device gets a
//! *device datatype*, which is never dense and whose convertors copy through pinned pieces. So no quick
//! path takes it, and whatever packs can reach it. A component that has not asked for such buffers
//! gets a [copy](Staged) instead.
//!
//! A process that has loaded no driver opens no component, and [`is_plain`] keeps it from all of this.
#![allow(unsafe_code)]

mod channel;
mod components;
mod convertor;
mod copies;
mod datatype;
pub mod kinds;
mod pieces;
mod staged;
mod watch;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use channel::staging_channel;
pub use components::{Allocation, is_supported};
pub use copies::copy_runs;
pub(crate) use datatype::{device_datatype, device_datatype_for, lies_on_device};
pub use pieces::piece_size;
pub use staged::{Form, Staged};
use tessera_arguments::Address;
use tessera_sdk::Result;
pub use watch::is_running_unobserved;
pub(crate) use watch::note_state;

/// No data lies below this address, and the sentinels such as `MPI_IN_PLACE` all do.
pub(crate) const FIRST_PAGE: usize = 4096;

/// It is past every address once an accelerator is open.
static LOWEST_PLAIN: AtomicUsize = AtomicUsize::new(FIRST_PAGE);

/// Whether an address is surely neither a sentinel nor a device's: one test for both.
#[inline(always)]
pub(crate) fn is_plain(address: Address) -> bool {
    address.0.addr() >= LOWEST_PLAIN.load(Relaxed)
}

/// Whether any accelerator is open.
#[inline(always)]
pub fn is_any_open() -> bool {
    LOWEST_PLAIN.load(Relaxed) != FIRST_PAGE
}

/// Opens the accelerators whose drivers the program has loaded by now. Every call that takes a buffer
/// begins with this, unless [`is_running_unobserved`] has said that there is no need.
#[inline(always)]
pub fn follow_drivers() -> Result<()> {
    if watch::is_current() { Ok(()) } else { watch::catch_up(components::open_for_loaded_drivers) }
}

/// Whether the byte at `address` is in a device's memory.
pub fn is_on_device(address: usize) -> Result<bool> {
    follow_drivers()?;
    Ok(is_any_open() && components::locate(address)?.is_some())
}
