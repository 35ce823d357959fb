//! The stable interface between Tessera MPI and its components.
//!
//! A component implements one framework's trait, and reaches the rest of the library through the
//! [`Host`]. Each trait `X` has a C table `XVtable` and a counted reference `XHandle`.
//!
//! # Rules for every framework
//!
//! - **Threads.** An opened component belongs to one *worker*, which one thread at a time is inside.
//!   So it needs no locks. It need not be the same thread each time, and another may enter during any
//!   [`Host::wait`] or user's function. A component that
//!   [can be opened once for each worker](component::Component::OPENS_PER_WORKER) lets a program's
//!   threads communicate at the same time.
//! - **Re-entry.** A wait runs progress and users' callbacks, which may call the component again.
//!   Hold no `RefCell` borrow across one.
//! - **Progress.** Only the host's waits block. Everything else returns at once, or as a [`Task`].
//!   Make a system call that can be slow inside [`HostHandle::unlocked`].
//! - **Ownership.** Memory is freed by the library that allocated it; handles, errors and vectors
//!   carry their own release function.
//! - **Memory.** A [`Buffer`] or [`Span`] is for reading, and a [`BufferMut`] or [`SpanMut`] for
//!   writing too. What a method is given lives for the call. Where the contract lends it for longer,
//!   the handle's method is `unsafe` to call, and the component keeps it with `detach`.
//! - **Devices.** All memory that a component is given is the host's, unless it says that it
//!   [takes more](Buffer::is_on_device).
//! - **Errors.** A failure is an [`Error`] with an MPI class and a cause. A panic ends the job.
//!
//! # A first component
//!
//! `tessera_component new FRAMEWORK NAME` writes a working crate for any framework. This one counts
//! barriers, and leaves the work to the component below it.
//!
//! ```
//! use std::rc::Rc;
//!
//! use tessera_sdk::coll::{Call, Collectives, Component, ComponentHandle, Kind, ModuleHandle};
//! use tessera_sdk::{CommunicatorHandle, HostHandle, Result};
//!
//! tessera_sdk::export_component! {
//!     /// Counts barriers.
//!     framework: coll, name: "tally", priority: 90,
//!     open: |host| Ok(ComponentHandle::new(Tally(host))),
//! }
//!
//! tessera_sdk::metric! {
//!     /// Barriers so far.
//!     static BARRIERS: Counter;
//! }
//!
//! struct Tally(&'static HostHandle);
//!
//! impl Component for Tally {
//!     fn query(self: &Rc<Self>, _: &CommunicatorHandle) -> Result<ModuleHandle> {
//!         Ok(ModuleHandle::of(self.0, Tally(self.0)))
//!     }
//! }
//!
//! impl Collectives for Tally {
//!     fn supplies(&self, kind: Kind) -> bool {
//!         kind == Kind::BARRIER
//!     }
//!
//!     async fn barrier(&self, call: &Call<'_>) -> Result<()> {
//!         BARRIERS.increment();
//!         call.pass_down().await
//!     }
//! }
//!
//! assert!(tessera_sdk::component::linked().any(|linked| linked.label.name() == "tally"));
//! ```
//!
//! # Later versions
//!
//! A component that was built for version 1.x of its framework loads in a library that has any
//! 1.y, older or newer, because a minor version can only:
//!
//! - add a method at the end of a trait, the [`Host`] included. It has a default, which the handle
//!   runs when the other side is too old to have the method.
//! - turn some of a struct's [`Spare`] words into a field, in which zero means "as before".
//! - add a constant to an enumeration, so give every `match` on one a last arm for the unknown.
//! - add types that only these reach.
#![warn(missing_docs)]

pub mod accelerator;
#[cfg(any(feature = "bundled", test))]
mod allocator;
pub mod btl;
mod buffer;
pub mod coll;
mod communicator;
pub mod component;
mod courier;
pub mod datatype;
mod error;
mod fetcher;
pub mod ffi;
mod framework;
pub mod hook;
mod host;
pub mod io;
mod label;
#[doc(hidden)]
pub mod layout;
pub mod log;
pub mod metric;
#[cfg(doctest)]
mod misuse;
pub mod need;
mod open_enum;
mod operation;
pub mod osc;
pub mod parameter;
pub mod pml;
mod progress;
mod spare;
mod spare_segments;
mod swappable;
mod task;
mod thread;
mod transfer;
mod turnstile;
mod waker;

pub use buffer::{Access, AccessMut, Buffer, BufferMut, Conversion, Scratch, Span, SpanMut};
pub use buffer::{Permission, ReadOnly, Writable};
pub use communicator::{
    Communicator, CommunicatorHandle, CommunicatorVtable, HostPattern, Locality,
};
pub use component::ThreadLevel;
pub use courier::Courier;
pub use datatype::{Datatype, Primitive};
pub use error::{Error, ErrorClass, Result};
pub use fetcher::Fetcher;
pub use framework::{Framework, Version};
pub use host::{Host, HostHandle, HostVtable, ProcessId, Segment, SegmentHandle, SegmentVtable};
#[doc(hidden)]
pub use inventory;
pub use label::Label;
pub use operation::{Operation, OperationHandle, OperationKind, OperationVtable};
pub use progress::{Condition, Doorbell, Progress, ProgressHandle, ProgressVtable};
pub use spare::Spare;
pub use spare_segments::{Lease, SpareSegments};
pub use task::{RawTask, Task, poll_once, until};
pub use thread::current_thread;
pub use tracing;
pub use transfer::Batch;
pub use turnstile::{Turn, Turnstile};
pub use waker::{Wakeable, Waker};

use open_enum::open_enum;
use tessera_sdk_macros::{interface, plain};
