//! MPI's point-to-point procedures, and the completion of every kind of request.
//!
//! Each checks its arguments and calls the pml's channel once. Matching and protocols are the
//! pml's.

mod buffered;
mod check;
mod completion;
mod generalised;
mod partitioned;
mod persistent;
mod probe;
mod send_receive;
mod several;
mod status;
mod transfer;
mod wildcard;

pub use buffered::*;
pub use completion::*;
pub use generalised::*;
pub use partitioned::*;
pub use persistent::*;
pub use probe::*;
pub use send_receive::*;
pub use several::*;
pub use status::*;
pub use transfer::*;
