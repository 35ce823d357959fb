//! Parameters, and the discovery and selection of components.
//!
//! A [`Registry`] reads the user's settings, finds the components, loads those that are wanted and
//! gives each parameter its value. It knows nothing of MPI, nor what any framework is for.

mod agreement;
mod console;
mod discovery;
mod filter;
mod installation;
pub mod libraries;
mod note;
mod open_mpi;
mod plugin;
mod registry;
mod settings;
mod spelling;
mod value;
mod variable;
pub mod verdict;

pub use agreement::conflict;
pub use console::{inform, report_panics};
pub use installation::Installation;
pub use open_mpi::is_for_launcher;
pub use plugin::Loaded;
pub use registry::{Component, Registry, Status};
pub use settings::{Place, Setting, Settings, Source, parse_file};
pub use value::{Value, parse_flag};
pub use variable::{Metric, Owner, Variable};
