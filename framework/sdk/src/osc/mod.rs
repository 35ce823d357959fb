//! The one-sided framework.
//!
//! Each window gets the component of highest priority that every rank has and that takes it. A
//! component moves data, completes operations and grants locks. The host does the rest, once for
//! all components: it provides the memory, checks arguments and epochs, and builds fences and
//! post/start/complete/wait from [`Window::flush_all`] and [signals](Window::carries_signals).
//!
//! # Contract
//!
//! - **Arguments.** The host has checked them, and leaves out operations that move nothing. A
//!   [`Target`] lies inside its [`Part`], except in a dynamic or [unlisted](Component::open_unlisted)
//!   window: there the component refuses what is outside with `MPI_ERR_RMA_RANGE`, at once or in the call that completes it.
//! - **Lifetimes.** The user's memory stays valid until the operation is complete at the origin.
//!   A datatype is only borrowed for the call. Each part stays valid until [`Window::close`].
//! - **Atomicity.** Accumulates, [`Window::fetch_and_op`] and [`Window::compare_and_swap`] on one
//!   location are atomic element by element, whatever their operations, and those of one origin
//!   take effect in order. Puts and gets have no order.
//! - **Memory model.** Windows are unified: a complete put is in the memory that the target loads
//!   from.
//! - **Progress.** Any method may [wait](crate::Host::wait), and another thread may then use the
//!   window. A target that has to help does so whenever it runs progress.
//! - **Messages.** The communicator is the window's own. Tags from [`FIRST_HOST_TAG`] are the
//!   host's.

mod access;
mod segment;
mod window;

use std::rc::Rc;

pub use access::{Accumulate, Target, Update};
pub use window::{LockKind, Signal, Window, WindowHandle, WindowVtable};

use crate::{CommunicatorHandle, HostHandle, Result, Version, interface, open_enum, plain};

/// A component's tags are below this one.
pub const FIRST_HOST_TAG: i32 = 1024;

/// The `osc` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "osc";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = HostHandle;
    type Module = ComponentHandle;
}

/// An opened osc component.
///
/// - **Threads.** Another thread may open another window while it waits.
/// - **Ownership.** The parts are lent for the call. The window may keep a clone of the
///   communicator.
/// - **Errors.** An error fails the user's call, and should come on every rank or on none.
#[interface]
pub trait Component {
    /// Takes on a window, whose `parts` are in rank order.
    ///
    /// All ranks call it together, and it may communicate and wait. It gives `None` on every rank
    /// or on none, and then the next component is asked.
    fn open(
        self: &Rc<Self>,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        parts: &[Part],
    ) -> Result<Option<WindowHandle>>;

    /// As [`open`](Component::open), for a large window whose ranks do not all share memory. Nobody
    /// knows more than its `own` part, so the component checks targets as in a dynamic window.
    ///
    /// If it fails with `MPI_ERR_UNSUPPORTED_OPERATION`, the host gathers all parts and calls `open`.
    #[since(1)]
    fn open_unlisted(
        self: &Rc<Self>,
        _communicator: &CommunicatorHandle,
        _flavor: Flavor,
        _own: &Part,
    ) -> Result<Option<WindowHandle>> {
        Err(crate::error!(UNSUPPORTED_OPERATION, "it needs the parts of all ranks"))
    }

    /// Whether it takes windows whose memory may be a device's. Only the owner then touches a part,
    /// through [`Host::device_datatype`](crate::Host::device_datatype). An origin's buffers are the
    /// host's memory in either case.
    #[since(1)]
    fn takes_device_windows(&self) -> bool {
        false
    }
}

open_enum! {
    /// Where a window's memory comes from, by the values of the standard ABI.
    Flavor {
        /// It is the user's.
        CREATE = 311,
        /// The library allocated it.
        ALLOCATE = 312,
        /// The user attaches it later. Its parts are empty and at address zero.
        DYNAMIC = 313,
        /// The library allocated it, and every rank loads from and stores to all of it.
        SHARED = 314,
    }
}

/// The memory that one rank gives to a window.
#[plain]
#[derive(Clone, Copy, Debug, Default)]
pub struct Part {
    /// Where it starts in its owner's process.
    pub address: usize,
    /// Its size in bytes.
    pub size: usize,
    /// Where it starts in this process, if it is this rank's or [is shared](Part::is_shared).
    pub mapped: *mut u8,
    /// Every rank of the window has it mapped.
    pub is_shared: bool,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}
