//! The hook framework: tools that see every MPI call begin and end.
//!
//! Only the hooks that the `hook` parameter names are loaded, and all of those are opened, during
//! the first initialisation. Any other component can add one with
//! [`Host::add_hook`](crate::Host::add_hook).
//!
//! # Contract
//!
//! - A hook sees each call of the program once, whatever its binary interface, language and
//!   profiling prefix. It does not see the library's own work, nor handle conversions such as
//!   `MPI_Comm_c2f`.
//! - The first call that it sees is the one that initialises MPI, whose [`Hook::enter`] comes late:
//!   after [`Hook::start`]. It goes on seeing calls after [`Hook::finish`].
//! - Calls nest when a user's callback calls MPI, and those of different threads overlap. Within
//!   one [`Call::thread`] they end in the reverse order of their beginning.
//! - Hooks are entered in order and exited in reverse: first those that components added, then the
//!   framework's, highest priority first.
//! - A call that ends the job never exits.
//! - Hooks run under the library's lock at every thread level.
//!
//! # Example
//!
//! ```
//! use tessera_sdk::ErrorClass;
//! use tessera_sdk::hook::{Call, Hook};
//!
//! /// Warns of every receive from any source.
//! struct Wildcards;
//!
//! impl Hook for Wildcards {
//!     fn enter(&self, call: &Call<'_>) {
//!         let source = call.procedure.position("source");
//!         let source = source.and_then(|source| call.arguments.name(source, 0));
//!         if source.as_deref() == Some("MPI_ANY_SOURCE") {
//!             tessera_sdk::tracing::warn!("{} takes any source", call.procedure.name());
//!         }
//!     }
//!
//!     fn exit(&self, _: &Call<'_>, _: Option<ErrorClass>) {}
//! }
//! ```

mod call;
mod procedure;

pub use call::{Arguments, ArgumentsHandle, ArgumentsVtable, Call, Peer, Status};
pub use procedure::{Direction, Parameter, ParameterKind, Procedure};

use crate::{CommunicatorHandle, ErrorClass, HostHandle, Result, Version, interface, plain};

/// The `hook` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "hook";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = HostHandle;
    type Module = HookHandle;
}

/// An opened hook.
///
/// - **Threads.** One thread at a time is in it, but the calls that it is shown overlap.
/// - **Ownership.** The host keeps it until the process exits. A [`Call`] is only lent for the
///   method.
/// - **Progress.** Only [`start`](Hook::start) and [`finish`](Hook::finish) may communicate and
///   wait.
/// - **Errors.** It cannot change a call's result, nor any argument but
///   [a buffer's place](Arguments::redirect).
#[interface]
pub trait Hook {
    /// A call begins. Its arguments have not been checked.
    fn enter(&self, call: &Call<'_>);

    /// A call ends, with the class or the user's code of its error if it has failed.
    fn exit(&self, call: &Call<'_>, error: Option<ErrorClass>);

    /// MPI has started. Every process of the job is here, and may wait for the others.
    ///
    /// `job` holds them all, in the order of `MPI_COMM_WORLD`. Hooks take turns to use it, for
    /// collectives or with tags that are not negative, and leave no message behind.
    fn start(&self, _job: &CommunicatorHandle) -> Result<()> {
        Ok(())
    }

    /// The job ends: in `MPI_Finalize`, or as the process exits if it has used sessions alone.
    /// `job` is as in [`start`](Hook::start). An error draws a warning.
    fn finish(&self, _job: &CommunicatorHandle) -> Result<()> {
        Ok(())
    }

    /// The program has named what it does from now on, with `TRACE_smpi_set_category`. The empty
    /// name stands for no category.
    fn set_category(&self, _name: &str) {}

    /// The owner of a virtual clock has moved it for something that the program did outside MPI, or
    /// a call that is going on has been [idle](ActivityKind::IDLE), or the helper thread has
    /// [worked](ActivityKind::HELPED).
    fn note_activity(&self, _activity: &Activity) {}
}

/// A stretch of a rank's time.
#[plain]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    /// What the program did.
    pub kind: ActivityKind,
    /// When it began, by [`Host::now`](crate::Host::now).
    pub start: f64,
    /// When it ended.
    pub end: f64,
    /// The floating-point operations that it stands for, if it is computing.
    pub flops: f64,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

crate::open_enum! {
    /// What a program does for a while.
    ActivityKind {
        /// It uses the processor.
        COMPUTING = 0,
        /// It lets time pass.
        SLEEPING = 1,
        /// A call waits, and nothing arrives or leaves. Its first few microseconds are left out.
        IDLE = 2,
        /// Whatever it does, the library's helper thread communicates for it.
        HELPED = 3,
    }
}
