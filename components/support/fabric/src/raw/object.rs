//! What all of libfabric's objects and calls have in common.

use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;

use tessera_sdk::{Result, error, fail};

use super::{Library, sys};

/// One of libfabric's error numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure(pub(super) u32);

impl Failure {
    /// The operation was withdrawn, or its connection has gone.
    pub const CANCELLED: Self = Self(sys::FI_ECANCELED);
    /// No message was there to be pulled.
    pub const NO_MESSAGE: Self = Self(sys::FI_ENOMSG);
    /// The other process has gone.
    pub const NOT_CONNECTED: Self = Self(sys::FI_ENOTCONN);
    /// The provider would not take lent memory. A copy of it may do.
    pub const NOT_REGISTERED: Self = Self(sys::FI_ENOMR);
    /// The other process has no such memory, or may not write to it.
    pub const FORBIDDEN: Self = Self(sys::FI_EACCES);
    pub(super) const NO_ROOM: Self = Self(sys::FI_EAGAIN);

    /// The failure that a call's result stands for, if any.
    pub(super) fn check(result: isize) -> Result<(), Self> {
        if result < 0 { Err(Self(result.unsigned_abs() as u32)) } else { Ok(()) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&Library::describe(self.0))
    }
}

/// Turns the result of libfabric's `function` into an error that names it.
pub(super) fn check(function: &str, result: isize) -> Result<()> {
    Failure::check(result).map_err(|failure| error!(OTHER, "{function} failed: {failure}"))
}

/// An open object, whose struct starts with a `fid`. It must go before those that it came from.
pub(super) struct Object<T>(*mut T);

impl<T> Object<T> {
    /// # Safety
    /// If `open` succeeds, it must have stored such an object at its argument.
    pub unsafe fn open(function: &str, open: impl FnOnce(*mut *mut T) -> isize) -> Result<Self> {
        let mut object = null_mut();
        check(function, open(&raw mut object))?;
        // ofi_rxm does so when its provider of collectives is missing.
        if object.is_null() {
            fail!(OTHER, "{function} has succeeded, but opened nothing");
        }
        Ok(Self(object))
    }

    /// # Safety
    /// It is such an object, which nothing else closes.
    pub unsafe fn adopt(object: *mut T) -> Self {
        Self(object)
    }

    pub fn get(&self) -> *mut T {
        self.0
    }

    pub fn fid(&self) -> *mut sys::fid {
        self.0.cast()
    }

    pub fn bind<U>(&self, other: &Object<U>, flags: u64) -> Result<()> {
        // SAFETY: both are open.
        check("fi_bind", unsafe { call!(self.fid(), ops => bind(self.fid(), other.fid(), flags)) })
    }

    pub fn enable(&self) -> Result<()> {
        // SAFETY: the command has no argument.
        check("fi_enable", unsafe { self.control(sys::FI_ENABLE, null_mut()) })
    }

    /// # Safety
    /// The argument must be what the command expects.
    pub unsafe fn control(&self, command: u32, argument: *mut c_void) -> isize {
        // SAFETY: the object is open, and the caller vouches for the rest.
        unsafe { call!(self.fid(), ops => control(self.fid(), command as i32, argument)) }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: it is open, and is not used again.
        unsafe { call!(self.fid(), ops => close(self.fid())) };
    }
}
