//! The accelerator framework: memory that the processor must not touch, such as a GPU's.
//!
//! A component says where an address lies, and copies between there and the host's memory. The host
//! does the rest for every call: datatypes, reductions, and the pipeline of pinned pieces.
//!
//! # Contract
//!
//! - **Opening.** A component is opened once for the process, and belongs to no worker. One that
//!   declines is asked again after the program has loaded another library.
//! - **The driver is the program's.** Merely opening a component or asking it for a
//!   [`Location`] must neither load a driver nor start one. See [`Loader`] and
//!   [`needed_with_driver!`](crate::needed_with_driver).
//! - **Threads.** Any thread calls it at any time, the host's helper thread too, and any thread may
//!   poll a task. It leaves each thread's own state, such as its current device, as it found it.
//! - **Only the rows.** A copy touches no byte between or around its [`Rows`].
//! - **Errors** name the driver's call and its reason. The user's call returns them.
//!
//! # Example
//!
//! Where the rows of a copy lie, on the device and in the packed bytes:
//!
//! ```
//! use tessera_sdk::accelerator::Rows;
//!
//! let column = Rows { address: 0x7000, len: 8, stride: 64, count: 3 };
//! assert_eq!(column.addresses().collect::<Vec<_>>(), [0x7000, 0x7040, 0x7080]);
//! assert_eq!(column.size(), 24);
//! ```
#![allow(unsafe_code)]

use crate::{Result, SpanMut, Task, Version, fail, interface, open_enum, plain};

/// The `accelerator` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "accelerator";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = LoaderHandle;
    type Module = AcceleratorHandle;
}

/// The libraries of the process. It is for use while a component is opened.
#[interface]
pub trait Loader {
    /// What to give `dlopen` for the driver with this soname. That is its path if the program has
    /// loaded it, and the soname if the program has asked what is supported. Otherwise it is an error,
    /// by which the component declines.
    fn driver(&self, soname: &str) -> Result<Vec<u8>>;
}

/// An opened accelerator component.
///
/// - **Threads.** Several threads may be inside it at once.
/// - **Ownership.** The host keeps it until the process exits.
/// - **Progress.** It communicates with no other process.
///
/// # Safety
/// A copy touches only its rows and its packed bytes, and neither once its task has finished or it
/// has failed to start.
#[interface]
pub unsafe trait Accelerator: Send + Sync {
    /// What `mpi_memory_alloc_kinds` calls its memory, such as `cuda`.
    fn memory_kind(&self) -> &str;

    /// How many devices work. It is asked only on the program's behalf, so it may start the driver.
    fn device_count(&self) -> Result<usize>;

    /// Where the byte at `address` lies. That is [`Memory::HOST`] for any address that it does not
    /// know. It is asked about every buffer, so it should be quick.
    fn locate(&self, address: usize) -> Result<Location>;

    /// Starts to copy between `rows`, which all lie at `location`, and as many bytes in a row from
    /// `packed`, which are the host's. It polls the task until that has finished.
    ///
    /// # Safety
    /// The memory on both sides stays valid, and is left alone, until the task has finished.
    unsafe fn copy(
        &self,
        direction: Direction,
        location: &Location,
        rows: &[Rows],
        packed: *mut u8,
    ) -> Result<Task<'static>>;

    /// Makes copies with some whole pages of the host's memory quicker, for every device. `near` is
    /// where the first will go. After an error they are used as they are.
    ///
    /// # Safety
    /// They stay mapped until the process exits.
    unsafe fn pin(&self, _pages: SpanMut<'_>, _near: &Location) -> Result<()> {
        Ok(())
    }

    /// Allocates `len` bytes, which are not zero, on the calling thread's device.
    fn allocate(&self, memory: Memory, _len: usize) -> Result<usize> {
        fail!(UNSUPPORTED_OPERATION, "{} allocates no {memory:?} memory", self.memory_kind())
    }

    /// Frees what [`allocate`](Accelerator::allocate) has given.
    ///
    /// # Safety
    /// It is not used again.
    unsafe fn free(&self, _address: usize) -> Result<()> {
        Ok(())
    }
}

open_enum! {
    /// Who may touch some memory.
    Memory {
        /// The processor. It may be pinned.
        HOST = 0,
        /// Only a device.
        DEVICE = 1,
        /// Both, and the driver moves it between them. It is copied as a device's is.
        MANAGED = 2,
    }
}

/// Where an address lies. Rows with equal locations can be in one copy.
#[plain]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// Who may touch it.
    pub memory: Memory,
    /// The number of its device.
    pub device: i32,
    /// Whatever else the component needs to reach it.
    pub context: usize,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

open_enum! {
    /// Which way a copy goes.
    Direction {
        /// From the rows to the packed bytes.
        TO_HOST = 0,
        /// From the packed bytes to the rows.
        TO_DEVICE = 1,
    }
}

/// Evenly spaced runs of bytes. There is at least one, and none is empty.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// Where the first starts.
    pub address: usize,
    /// The bytes in each.
    pub len: usize,
    /// The distance from the start of one to that of the next, which is no less than `len`.
    pub stride: usize,
    /// How many there are.
    pub count: usize,
}

impl Rows {
    /// The bytes in all of them.
    pub fn size(&self) -> usize {
        self.len * self.count
    }

    /// Where each starts.
    pub fn addresses(&self) -> impl Iterator<Item = usize> + use<> {
        let Self { address, stride, count, .. } = *self;
        (0..count).map(move |index| address + index * stride)
    }
}
