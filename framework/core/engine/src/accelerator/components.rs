//! The accelerator components. They belong to the process, and any thread may call them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::Ordering::Release;
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use tessera_mca::{Loaded, libraries};
use tessera_sdk::accelerator::{
    AcceleratorHandle, Framework, Loader, LoaderHandle, Location, Memory,
};
use tessera_sdk::need::Need;
use tessera_sdk::tracing::{info, warn};
use tessera_sdk::{Framework as _, Result, error, fail};

use super::{LOWEST_PLAIN, follow_drivers};
use crate::library;

/// It is filled from the start, and read with no lock.
static OPEN: [OnceLock<Opened>; 8] = [const { OnceLock::new() }; _];
static OPENING: Mutex<()> = Mutex::new(());

struct Opened {
    name: String,
    module: ForAnyThread<AcceleratorHandle>,
}

/// A handle that is neither cloned nor dropped, to an object that is made for several threads.
struct ForAnyThread<T>(T);

// SAFETY: only its count is not atomic, and that never changes.
unsafe impl<T> Send for ForAnyThread<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for ForAnyThread<T> {}

/// Where some bytes of a device lie.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub accelerator: &'static AcceleratorHandle,
    pub location: Location,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.accelerator, other.accelerator) && self.location == other.location
    }
}

/// Which drivers a component may use.
#[derive(Clone, Copy)]
enum Drivers {
    Loaded,
    Installed,
}

impl Loader for Drivers {
    fn driver(&self, soname: &str) -> Result<Vec<u8>> {
        match (libraries::find(soname.as_bytes()), self) {
            (Some(path), _) => Ok(OsString::from(path).into_vec()),
            (None, Self::Installed) => Ok(soname.into()),
            (None, Self::Loaded) => fail!(OTHER, "the program has not loaded {soname}"),
        }
    }
}

impl Drivers {
    fn handle(self) -> &'static LoaderHandle {
        static HANDLES: LazyLock<ForAnyThread<[LoaderHandle; 2]>> = LazyLock::new(|| {
            ForAnyThread([&Drivers::Loaded, &Drivers::Installed].map(LoaderHandle::from_static))
        });
        &HANDLES.0[self as usize]
    }
}

pub(super) fn open_ones() -> impl Iterator<Item = &'static AcceleratorHandle> {
    OPEN.iter().map_while(OnceLock::get).map(|opened| &opened.module.0)
}

/// Says whether some component is still not open.
pub(super) fn open_for_loaded_drivers() -> Result<bool> {
    let registry = library::registry()?;
    let installed = registry.installed().into_iter().filter(|it| it.framework == Framework::NAME);
    let installed = installed.count();
    if installed > 0 {
        open(Drivers::Loaded)?;
    }
    Ok(open_ones().count() < installed)
}

fn open(drivers: Drivers) -> Result<()> {
    let registry = library::registry()?;
    let has_arisen = |need| match need {
        Need::Driver => matches!(drivers, Drivers::Installed),
        need => need == Need::Always,
    };
    let components = registry.components_for::<Framework>(has_arisen)?;
    if library::get().is_ok_and(|library| library.process.rank == 0) {
        registry.warnings().iter().for_each(|warning| warn!(target: "accelerator", "{warning}"));
    }
    components.iter().try_for_each(|component| open_one(component, drivers))
}

fn open_one(component: &Loaded<Framework>, drivers: Drivers) -> Result<()> {
    let (_opening, name) = (OPENING.lock(), component.name());
    let Some(place) = OPEN.iter().find(|it| it.get().is_none_or(|open| open.name == name)) else {
        fail!(OTHER, "no more than {} accelerator components can be open", OPEN.len());
    };
    if place.get().is_none()
        && let Ok(module) = component.open(drivers.handle())
    {
        place.get_or_init(|| Opened { name: name.to_owned(), module: ForAnyThread(module) });
        LOWEST_PLAIN.store(usize::MAX, Release);
    }
    Ok(())
}

/// Whether buffers may be in this kind of memory, such as `cuda`. It loads and starts the driver.
pub fn is_supported(kind: &str) -> bool {
    if open_ones().all(|accelerator| accelerator.memory_kind() != kind)
        && let Err(error) = open(Drivers::Installed)
    {
        warn!(target: "accelerator", "{error}");
    }
    open_ones().any(|accelerator| accelerator.memory_kind() == kind && has_devices(accelerator))
}

pub(super) fn has_devices(accelerator: &AcceleratorHandle) -> bool {
    let count = accelerator.device_count();
    count.inspect_err(|error| info!(target: "accelerator", "{error}")).is_ok_and(|count| count > 0)
}

/// `None` for the host's memory.
pub(super) fn locate(address: usize) -> Result<Option<Place>> {
    for accelerator in open_ones() {
        match accelerator.locate(address) {
            Ok(Location { memory: Memory::HOST, .. }) => {}
            Ok(location) => return Ok(Some(Place { accelerator, location })),
            // A program whose GPU has failed must still be able to tell its peers.
            Err(_) if can_be_read(address) => {}
            Err(error) => return Err(error.context(format_args!("cannot locate {address:#x}"))),
        }
    }
    Ok(None)
}

#[cold]
fn can_be_read(address: usize) -> bool {
    let Ok((_reader, writer)) = std::io::pipe() else { return false };
    // SAFETY: the kernel fails the call if it cannot read the byte.
    unsafe { libc::write(std::os::fd::AsRawFd::as_raw_fd(&writer), address as *const _, 1) == 1 }
}

/// Memory of a device that the user has asked for.
pub struct Allocation {
    accelerator: ForAnyThread<&'static AcceleratorHandle>,
    address: usize,
}

impl Allocation {
    /// It comes from the first accelerator that has a device.
    pub fn new(memory: Memory, len: usize) -> Result<Self> {
        follow_drivers()?;
        let working = || open_ones().find(|accelerator| has_devices(accelerator));
        if working().is_none() {
            open(Drivers::Installed)?;
        }
        let accelerator = working().ok_or_else(|| error!(NO_MEM, "no accelerator has a device"))?;
        let address = accelerator.allocate(memory, len.max(1))?;
        Ok(Self { accelerator: ForAnyThread(accelerator), address })
    }

    pub fn address(&self) -> *mut u8 {
        self.address as *mut u8
    }

    pub fn free(self) -> Result<()> {
        // SAFETY: it came from this accelerator, and the user has given it back.
        unsafe { self.accelerator.0.free(self.address) }
    }
}
