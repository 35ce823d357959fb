//! MPI's matching of messages with receives, in constant time. It knows nothing of transports.
//!
//! Most programs match at or near the front of a short queue, where a hash would only cost time.
//! So each queue is a plain list, and its entries are indexed only when a search gets past the first
//! few.
#![forbid(unsafe_code)]

mod fit;
mod index;
mod key;
mod posted;
mod queue;
#[cfg(test)]
mod tests;
mod unexpected;

pub use fit::check_whole_values;
pub use key::Key;
pub use posted::Posted;
pub use unexpected::Unexpected;
