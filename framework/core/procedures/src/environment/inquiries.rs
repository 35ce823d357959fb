//! Versions, the host and the clock.

use std::sync::OnceLock;

use rustix::time::{ClockId, clock_getres};
use tessera_arguments::InfoId;
use tessera_arguments::constants::{SUBVERSION, VERSION};
use tessera_engine::{Info, WorkerRef, hardware, instance, library};
use tessera_mca::Installation;
use tessera_sdk::Result;

pub fn get_version() -> Result<(i32, i32)> {
    Ok((VERSION, SUBVERSION))
}

pub fn get_library_version() -> Result<String> {
    let vendor = Installation::locate()?.vendor_name().map(|name| format!(", {name}"));
    Ok(format!("Tessera MPI {}{}", env!("CARGO_PKG_VERSION"), vendor.unwrap_or_default()))
}

#[inline]
pub fn get_processor_name() -> Result<&'static str> {
    static NAME: OnceLock<String> = OnceLock::new();
    #[cold]
    fn find() -> Result<&'static String> {
        let process = library::get()?.process;
        let name = WorkerRef::FIRST.with(|first| first.platform().host_name(process))?;
        Ok(NAME.get_or_init(|| name))
    }
    NAME.get().map_or_else(find, Ok).map(String::as_str)
}

/// Says for each kind of hardware resource whether this process is confined to one.
pub fn get_hw_resource_info() -> Result<InfoId> {
    let entry =
        |level: hardware::Level| (level.uri(), level.confining_resource().is_some().to_string());
    Info::from_iter(hardware::Level::ALL.map(entry)).register()
}

#[inline]
pub fn wtime() -> f64 {
    instance::now()
}

pub fn wtick() -> f64 {
    let tick = clock_getres(ClockId::Monotonic);
    tick.tv_sec as f64 + tick.tv_nsec as f64 * 1e-9
}

/// Only a profiling library gives this a meaning.
pub fn pcontrol(_level: i32) -> Result<()> {
    Ok(())
}
