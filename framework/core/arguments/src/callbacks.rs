//! The user's callbacks, as closures that hold the function, its language and its extra state.
//!
//! A callback runs outside the library: other threads may enter, and it may call MPI. So hold no
//! borrow and no lock while it runs.

use std::sync::Arc;

use crate::{Address, Attribute, DatatypeId, EventInstanceId, EventRegistrationId, Status};

/// What a callback gave, or the error code that it returned in place of `MPI_SUCCESS`.
pub type CallbackResult<T = ()> = Result<T, i32>;

/// A reduction: `(input, inout, count, datatype, extent of the datatype)`.
///
/// The extent lets a function that takes an `int` count work through a longer vector in parts.
pub type UserFunction = Box<dyn Fn(Address, Address, i64, DatatypeId, i64) + Send + Sync>;

/// An error handler: `(bits of the object's handle, error code)`. Gives the code as the handler
/// left it.
pub type ErrorCallback = Arc<dyn Fn(u32, i32) -> i32 + Send + Sync>;

/// What a duplicate of an object gets of an attribute.
pub enum CopyAttribute {
    Nothing,
    Same,
    /// `(bits of the old object's handle, keyval, value)`. Gives the copy's value, if it gets one.
    ByUser(AttributeFunction<Option<Attribute>>),
}

/// `(bits of the object's handle, keyval, value)`, unless nothing is to be done.
pub type DeleteAttribute = Option<AttributeFunction<()>>;

type AttributeFunction<T> = Box<dyn Fn(u32, i32, Attribute) -> CallbackResult<T> + Send + Sync>;

/// Fills in the status of a generalised request, and leaves its `error` as it was.
pub type QueryRequest = Arc<dyn Fn(&mut Status) -> CallbackResult + Send + Sync>;

pub type FreeRequest = Arc<dyn Fn() -> CallbackResult + Send + Sync>;

/// `(whether the request is complete)`
pub type CancelRequest = Arc<dyn Fn(bool) -> CallbackResult + Send + Sync>;

/// A data representation's reader or writer: `(user buffer, datatype, count, file buffer,
/// position)`.
pub type ConvertData =
    Arc<dyn Fn(Address, DatatypeId, i64, Address, i64) -> CallbackResult + Send + Sync>;

/// The extent of a predefined datatype in a data representation.
pub type FileExtent = Arc<dyn Fn(DatatypeId) -> CallbackResult<i64> + Send + Sync>;

/// `(instance, registration, safety level, user data)`
pub type EventCallback =
    Arc<dyn Fn(EventInstanceId, EventRegistrationId, i32, Address) + Send + Sync>;

/// `(registration, safety level, user data)`
pub type EventFreeCallback = Arc<dyn Fn(EventRegistrationId, i32, Address) + Send + Sync>;

/// `(count, registration, source index, safety level, user data)`
pub type EventDroppedCallback =
    Arc<dyn Fn(i64, EventRegistrationId, i32, i32, Address) + Send + Sync>;
