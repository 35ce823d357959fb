//! The user's callbacks, as closures that hold the function, its language and its extra state.
//!
//! A callback may call MPI, so hold no `RefCell` borrow while it runs.

use std::rc::Rc;

use crate::{Address, Attribute, DatatypeId, EventInstanceId, EventRegistrationId, Status};

/// What a callback gave, or the error code that it returned in place of `MPI_SUCCESS`.
pub type CallbackResult<T = ()> = Result<T, i32>;

/// A reduction: `(input, inout, count, datatype, extent of the datatype)`.
///
/// The extent lets a function that takes an `int` count work through a longer vector in parts.
pub type UserFunction = Rc<dyn Fn(Address, Address, i64, DatatypeId, i64)>;

/// An error handler: `(bits of the object's handle, error code)`. Gives the code as the handler
/// left it.
pub type ErrorCallback = Rc<dyn Fn(u32, i32) -> i32>;

/// `(bits of the old object's handle, keyval, value)`. Gives the copy's value, if it gets one.
pub type CopyAttribute = Rc<dyn Fn(u32, i32, Attribute) -> CallbackResult<Option<Attribute>>>;

/// `(bits of the object's handle, keyval, value)`
pub type DeleteAttribute = Rc<dyn Fn(u32, i32, Attribute) -> CallbackResult>;

/// Fills in the status of a generalised request, and leaves its `error` as it was.
pub type QueryRequest = Rc<dyn Fn(&mut Status) -> CallbackResult>;

pub type FreeRequest = Rc<dyn Fn() -> CallbackResult>;

/// `(whether the request is complete)`
pub type CancelRequest = Rc<dyn Fn(bool) -> CallbackResult>;

/// A data representation's reader or writer: `(user buffer, datatype, count, file buffer,
/// position)`.
pub type ConvertData = Rc<dyn Fn(Address, DatatypeId, i64, Address, i64) -> CallbackResult>;

/// The extent of a predefined datatype in a data representation.
pub type FileExtent = Rc<dyn Fn(DatatypeId) -> CallbackResult<i64>>;

/// `(instance, registration, safety level, user data)`
pub type EventCallback = Rc<dyn Fn(EventInstanceId, EventRegistrationId, i32, Address)>;

/// `(registration, safety level, user data)`
pub type EventFreeCallback = Rc<dyn Fn(EventRegistrationId, i32, Address)>;

/// `(count, registration, source index, safety level, user data)`
pub type EventDroppedCallback = Rc<dyn Fn(i64, EventRegistrationId, i32, i32, Address)>;
