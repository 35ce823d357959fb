//! MPI's objects, the workers that make progress, and the host that components call.
//!
//! The procedures build MPI's calls from these parts. The engine knows no binary interface and no
//! particular component. Its modules depend one way, each only on those above it here:
//!
//! | Modules | Job |
//! |---|---|
//! | [`library`] | What the process has once: its job, its parameters, its peers' addresses |
//! | `worker` | The locks, progress, tasks, the wait and the helper thread |
//! | `handles`, [`frameworks`] | From a handle to its object; opening components |
//! | `errors`, `info`, `attributes`, [`datatype`], [`op`] | Objects that all workers share |
//! | [`accelerator`] | Buffers in a device's memory |
//! | `group`, `session`, `communicator`, `request`, [`collective`] | The objects of communication |
//! | [`callers`], [`hooks`], [`hang`] | What looks on |
//! | [`instance`] | Starting and ending, and the host's services |

pub mod accelerator;
mod attribute_key;
mod attributes;
pub mod callers;
pub mod collective;
mod communicator;
pub mod datatype;
mod errors;
pub mod frameworks;
mod group;
mod handles;
pub mod hang;
pub mod hardware;
mod hierarchy;
pub mod hooks;
mod info;
pub mod instance;
pub mod library;
mod mutex;
mod name;
mod numbering;
pub mod op;
mod request;
mod runs;
mod send_buffer;
mod session;
pub mod tags;
mod worker;

pub use attribute_key::Key;
pub use attributes::Attributes;
pub use communicator::{
    Communicator, Outline, Reservation, create, exchange, faults, foreign, process_recipient,
    topology,
};
pub use datatype::{Datatype, Older};
pub use errors::{
    Errhandler, HandlerSlot, InitialErrhandler, Recipient, Reporter, blame, codes, report,
};
pub use frameworks::load_all_frameworks;
pub use group::Group;
pub use handles::{Held, Object, Shared, Table, WorkerObject, WorkerTable, bad_handle};
pub use hang::waiting_for_another_job;
pub use info::Info;
pub use mutex::BiasedMutex;
pub use name::Name;
pub use op::Op;
pub use request::{Behaviour, Cursor, Plan, Pool, Request, StandIn};
pub use runs::Runs;
pub use send_buffer::SendBuffer;
pub use session::Session;
pub use worker::{
    Attendance, Entered, PerWorker, Platform, Worker, WorkerRef, current_thread, on_the_helper,
    on_users_threads, outside_the_library,
};
