//! The file framework: moving bytes between buffers and the places in a file.
//!
//! A file goes to the [`Component`] of highest priority that accepts its name. The host keeps
//! everything that is the same on every file system: views, data representations, individual file
//! pointers, and the many forms of read and write, which all arrive here as one [`Transfer`].
//!
//! # Contract
//!
//! - **Collective methods** say so. The host runs one at a time on a file, in the same order on
//!   every rank, so they may use the file's communicator at any point. Tags that are not negative
//!   are the component's alone.
//! - **No rank hangs.** A rank on which a collective method fails still does its part.
//!   [`CommunicatorHandle::agree`] then gives every rank the error.
//! - **Only the stripes.** A transfer reads or writes no byte of the file that no rank asked for.
//! - **Errors** name the file, and have the class that the standard gives to their cause.
//! - **Hints** that a component does not know, or cannot use, are ignored.
//! - **Nothing is left behind**, however the job ends: a component makes no file of its own.
//!
//! # Example
//!
//! The pieces that a component reads or writes for one stripe:
//!
//! ```
//! use tessera_sdk::io::Stripe;
//!
//! let stripe = Stripe { offset: 100, length: 8, stride: 32, count: 3 };
//! assert_eq!(stripe.pieces().collect::<Vec<_>>(), [100..108, 132..140, 164..172]);
//! assert_eq!(stripe.size(), 24);
//! ```

mod agreement;
mod stripe;

use std::rc::Rc;

pub use stripe::Stripe;

use crate::ffi::OwnedText;
use crate::{Buffer, BufferMut, CommunicatorHandle, HostHandle, Result, SpanMut, Task, Version};
use crate::{interface, open_enum, plain};

/// The `io` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "io";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = HostHandle;
    type Module = ComponentHandle;
}

/// An opened io component. A `name` is the bytes of the user's file name.
///
/// - **Ownership.** The arguments of [`open`](Component::open) are lent until its task has
///   finished. The file may keep a clone of the communicator.
/// - **Progress.** A task never waits for another rank: it suspends. System calls may block.
/// - **Errors.** An open fails on every rank or on none.
#[interface]
pub trait Component {
    /// Whether it handles this file. Every rank must give the same answer.
    fn accepts(&self, name: &[u8], hints: &[Hint]) -> bool;

    /// Opens a file on an intracommunicator that is used for nothing else. Collective.
    fn open<'a>(
        self: &Rc<Self>,
        communicator: &'a CommunicatorHandle,
        name: &'a [u8],
        mode: Mode,
        hints: &'a [Hint],
    ) -> Task<'a, FileHandle>;

    /// Deletes a file.
    fn delete(&self, name: &[u8]) -> Result<()>;
}

/// An open file on one rank.
///
/// - **Threads.** Several tasks may be unfinished at once, and any thread may poll them.
/// - **Ownership.** A transfer's buffer and stripes stay valid until its task has finished. The
///   host drops the file after [`close`](File::close).
/// - **Progress.** The host polls a task in every round. System calls may block.
/// - **Errors.** They go to the file's error handler.
#[interface]
pub trait File {
    /// Reads or writes, and gives the number of bytes moved. That is fewer than were asked for only
    /// if a read meets the end of the file.
    fn transfer<'a>(self: &Rc<Self>, transfer: Transfer<'a>) -> Task<'a, usize>;

    /// As [`transfer`](File::transfer), with every rank going in one direction. Collective.
    fn transfer_together<'a>(self: &Rc<Self>, transfer: Transfer<'a>) -> Task<'a, usize>;

    /// Adds to the shared file pointer in one atomic step, wrapping round, and gives its value
    /// before. It starts at zero, and its unit is the host's business.
    fn advance_shared_pointer(self: &Rc<Self>, amount: i64) -> Task<'static, i64>;

    /// The size in bytes.
    fn size(&self) -> Result<u64>;

    /// Cuts or extends the file. One rank calls it, while the others wait.
    fn resize(&self, size: u64) -> Result<()>;

    /// Reserves storage for the first `size` bytes. One rank calls it, while the others wait.
    fn preallocate(&self, size: u64) -> Result<()>;

    /// Puts all that this process has written on the storage device.
    fn sync(&self) -> Result<()>;

    /// Says whether each transfer must from now on appear to happen in one step.
    fn set_atomic(&self, is_atomic: bool);

    /// Takes further hints.
    fn apply_hints(&self, hints: &[Hint]);

    /// The hints that are in effect.
    fn hints(&self) -> Vec<Hint>;

    /// Synchronises the file, or deletes it if its mode says so. Collective.
    fn close(self: &Rc<Self>) -> Task<'static>;

    /// Whether a transfer's buffer may be [on a device](crate::Buffer::is_on_device). If not, it is
    /// given a copy of each such buffer.
    #[since(1)]
    fn takes_device_buffers(&self) -> bool {
        false
    }

    /// A [`transfer`](File::transfer) of one run of bytes at `offset`, which is over when it returns.
    /// It gives `None`, having done nothing, if the host is to call that method.
    ///
    /// Only a read changes the bytes.
    #[since(1)]
    fn transfer_bytes(
        &self,
        _direction: Direction,
        _offset: u64,
        _bytes: SpanMut<'_>,
    ) -> Result<Option<usize>> {
        Ok(None)
    }

    /// A [`sync`](File::sync) of all ranks, which fails on every rank or on none. Collective. With `None`
    /// the host calls that method on each.
    #[since(1)]
    fn sync_together(self: &Rc<Self>) -> Option<Task<'static>> {
        None
    }
}

/// One read or write. The packed bytes of the buffer correspond to those of the stripes, in order.
#[plain]
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    /// Which way the bytes go.
    direction: Direction,
    /// The memory.
    buffer: BufferMut<'a>,
    stripes: abi_stable::std_types::RSlice<'a, Stripe>,
    spare: crate::Spare<2>,
}

impl<'a> Transfer<'a> {
    /// Joins a buffer and stripes of the same total size.
    pub fn new(direction: Direction, buffer: BufferMut<'a>, stripes: &'a [Stripe]) -> Self {
        Self { direction, buffer, stripes: stripes.into(), spare: crate::Spare::NONE }
    }

    /// Which way the bytes go.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// The memory, for reading.
    pub fn buffer(&self) -> Buffer<'a> {
        self.buffer.read_only()
    }

    /// The memory to fill, if the transfer is a read.
    pub fn room(&self) -> Option<BufferMut<'a>> {
        (self.direction == Direction::READ).then_some(self.buffer)
    }

    /// The places in the file. They usually ascend, but may overlap or go back.
    pub fn stripes(&self) -> &'a [Stripe] {
        self.stripes.as_slice()
    }
}

open_enum! {
    /// Which way a transfer goes.
    Direction {
        /// From the file to memory.
        READ = 0,
        /// From memory to the file.
        WRITE = 1,
    }
}

/// How a file is opened. The host has checked that the choices fit together.
#[plain]
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// It may be read.
    pub reads: bool,
    /// It may be written.
    pub writes: bool,
    /// It is created if it does not exist.
    pub creates: bool,
    /// It is an error if the file to create exists.
    pub is_exclusive: bool,
    /// It is deleted when it is closed.
    pub deletes_on_close: bool,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

/// One entry of an info object.
#[plain]
#[derive(Clone, Debug)]
pub struct Hint {
    key: OwnedText,
    value: OwnedText,
}

impl Hint {
    /// Makes a hint.
    pub fn new(key: &str, value: impl ToString) -> Self {
        Self { key: key.to_owned().into(), value: value.to_string().into() }
    }

    /// Its key.
    pub fn key(&self) -> &str {
        self.key.as_str()
    }

    /// Its value.
    pub fn value(&self) -> &str {
        self.value.as_str()
    }
}
