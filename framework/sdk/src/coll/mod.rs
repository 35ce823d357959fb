//! The collective framework.
//!
//! At a communicator's first collective, each [`Component`] is asked for a module. The modules
//! form a stack in order of priority, and a [`Call`] goes to the highest that supplies its
//! [`Kind`]. An author writes one `async fn` of [`Collectives`] for each kind that it supplies,
//! which serves the blocking, nonblocking and persistent procedures alike.
//!
//! # Contract
//!
//! - **Agreement.** Whether a component declines, what its module supplies, and whether it passes
//!   a call down, must come out the same on every rank.
//! - **Arguments.** The host has checked them. They stay valid until the call has finished.
//! - **Datatypes.** Ranks may describe the same data by different counts and datatypes, except in
//!   reductions. Only sizes in bytes agree.
//! - **Tags.** Every message of a call, in all its phases, has the call's tag and a named source.
//! - **Order.** Several calls may be unfinished at once. Those that are [ordered](Call::is_ordered)
//!   get their first poll in the same order on every rank; the others are told apart only by tag.
//! - **Passing down.** [`Call::pass_down`] gives a call to the modules below, and must come before
//!   the first wait. [`Call::phase`] gives them any call at any time.
//! - **Results.** A reduction gives the same bits on every rank and in every run, and keeps rank
//!   order unless its operation is commutative.
//! - **Errors.** After a truncated message a rank should still do its part, so that others finish.
//! - **Ownership.** The communicator owns the module, which therefore keeps no handle to it.
//!
//! # Example
//!
//! A broadcast along a chain, as the body of [`Collectives::bcast`]:
//!
//! ```
//! use tessera_sdk::Result;
//! use tessera_sdk::coll::Call;
//!
//! async fn bcast(call: &Call<'_>) -> Result<()> {
//!     let (communicator, buffer) = (call.communicator, call.receive.whole());
//!     let (rank, size, root) = (communicator.rank(), communicator.size(), call.root.rank());
//!     if rank != root {
//!         communicator.receive(buffer, (rank + size - 1) % size, call.tag).await?;
//!     }
//!     match (rank + 1) % size {
//!         next if next == root => Ok(()),
//!         next => communicator.send(buffer, next, call.tag).await,
//!     }
//! }
//! ```

mod blocks;
mod call;
mod collectives;
mod constructors;
mod shorthand;

use std::rc::Rc;

pub use blocks::{Blocks, BlocksMut};
pub use call::{Call, Form, Kind, Layer, Neighbour, Neighbours, Root};
pub use collectives::Collectives;
pub use shorthand::Number;

use crate::{CommunicatorHandle, Error, ErrorClass, HostHandle, Result, Task, Version, interface};

/// The `coll` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "coll";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = HostHandle;
    type Module = ComponentHandle;
}

/// An opened coll component.
///
/// - **Ownership.** The host keeps it until the process exits. The communicator is only lent.
/// - **Progress.** A query neither communicates nor waits, so no other thread enters meanwhile.
#[interface]
pub trait Component {
    /// Makes the module for a communicator, or returns [`decline`]. It must not communicate:
    /// whatever needs the other ranks is set up by the first call.
    fn query(self: &Rc<Self>, communicator: &CommunicatorHandle) -> Result<ModuleHandle>;

    /// Whether its modules take buffers [on a device](crate::Buffer::is_on_device), in calls that
    /// reduce nothing. Unless every component does, they are given copies.
    #[since(1)]
    fn takes_device_buffers(&self) -> bool {
        false
    }
}

/// The error by which [`Component::query`] declines. Any other error fails the collective.
pub fn decline(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorClass::UNSUPPORTED_OPERATION, reason)
}

/// A component's collectives on one communicator. [`ModuleHandle::of`] makes one from
/// [`Collectives`].
///
/// - **Threads.** Another thread may enter it, for another call, while [`run`](Module::run) waits.
/// - **Ownership.** The [`Call`] is lent for the method, and all that it points to until the call
///   has finished.
/// - **Progress.** The host polls a task in every round until it has finished. A task never waits:
///   it suspends.
/// - **Errors.** The call's result goes to the communicator's error handler.
#[interface]
pub trait Module {
    /// Whether it takes calls of this kind. It is asked once.
    fn supplies(&self, kind: Kind) -> bool;

    /// Whether the user has asked for its algorithm of this kind, which then outranks all
    /// priorities.
    fn is_forced(&self, kind: Kind) -> bool;

    /// Performs a call, and returns when it has finished.
    fn run(&self, call: &Call<'_>) -> Result<()>;

    /// Makes a task that performs a copy of the call.
    fn start<'a>(self: &Rc<Self>, call: &Call<'a>) -> Task<'a>;

    /// Does once what a persistent call would do at every start, if that gains anything. The task may be
    /// stepped again when it has finished, and then performs the call anew.
    ///
    /// The communicator [serves that call alone](crate::Communicator::is_private), and has performed it
    /// before. The host asks now and then until it gets a plan, and some ranks may go on without one.
    #[since(1)]
    fn plan<'a>(&'a self, _call: &Call<'a>) -> Option<Task<'a>> {
        None
    }
}
