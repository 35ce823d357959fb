//! Handles: from 32 bits to an object, or to an error.
//!
//! A predefined handle is its own index. Any other is laid out as below, so one comparison checks
//! both kind and generation. The top bits keep it apart from every ABI's predefined handles.
//!
//! ```text
//! 1 1 0 | kind: 4 | generation: 5 | index: 20      most objects
//! 1 1 1 | generation: 5 | index: 24                requests
//! ```
//!
//! Looking one up takes no lock. An [`Object`] is shared by all workers, and a [`WorkerObject`]
//! belongs to one, which the look-up enters.

mod counted;
mod of_worker;
mod shared;
mod slots;

pub use counted::Shared;
pub use of_worker::{Held, WorkerObject, WorkerTable};
pub use shared::{Object, Table};
pub(crate) use slots::{Sparse, is_predefined};
use tessera_arguments::Id;
use tessera_sdk::Error;

/// The error for a handle that names nothing.
#[cold]
#[inline(never)]
pub fn bad_handle<I: Id>(id: I) -> Error {
    let (noun, class) = (I::KIND.noun(), I::KIND.error_class());
    if id.is_null() {
        Error::new(class, format_args!("the {noun} is the null handle"))
    } else {
        Error::new(class, format_args!("{:#x} is no {noun}, or one that has been freed", id.bits()))
    }
}
