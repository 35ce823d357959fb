//! Errors: an MPI class and a cause, in one pointer that any library can free.
#![allow(unsafe_code)]

mod class;

use std::fmt;
use std::ptr::NonNull;

pub use class::ErrorClass;

/// The result of anything that can fail with an MPI error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes an [`Error`] from the name of a class and a formatted cause.
#[macro_export]
macro_rules! error {
    ($class:ident, $($cause:tt)+) => {
        $crate::Error::new($crate::ErrorClass::$class, format_args!($($cause)+))
    };
}

/// Returns an [`Error`] from the enclosing function.
///
/// ```
/// fn checked(count: i64) -> tessera_sdk::Result<usize> {
///     if count < 0 {
///         tessera_sdk::fail!(COUNT, "count is {count}, but must not be negative");
///     }
///     Ok(count as usize)
/// }
/// assert_eq!(checked(-1).unwrap_err().class(), tessera_sdk::ErrorClass::COUNT);
/// ```
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Why something failed. It displays as its cause.
#[crate::plain]
#[repr(transparent)]
pub struct Error(NonNull<ErrorRecord>);

/// The C form of an error, which `free` destroys.
#[crate::plain]
pub struct ErrorRecord {
    class: ErrorClass,
    cause: *mut u8,
    cause_len: usize,
    free: unsafe extern "C" fn(*mut ErrorRecord),
}

impl Error {
    /// Makes an error. The cause is a clause in lower case that names the values at fault.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, cause: impl fmt::Display) -> Self {
        let cause = Box::into_raw(cause.to_string().into_boxed_str()) as *mut [u8];
        let record = ErrorRecord { class, cause: cause.cast(), cause_len: cause.len(), free };
        Self(NonNull::from(Box::leak(Box::new(record))))
    }

    /// The class that the MPI call will return.
    pub fn class(&self) -> ErrorClass {
        self.record().class
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        let record = self.record();
        // SAFETY: the record owns these bytes, which came from a `str`.
        unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(record.cause, record.cause_len))
        }
    }

    /// Puts `context` in front of the cause.
    #[cold]
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self::new(self.class(), format_args!("{context}: {self}"))
    }

    fn record(&self) -> &ErrorRecord {
        // SAFETY: the error owns its record.
        unsafe { self.0.as_ref() }
    }
}

unsafe extern "C" fn free(record: *mut ErrorRecord) {
    // SAFETY: both boxes were leaked by `Error::new` in this library.
    unsafe {
        let record = Box::from_raw(record);
        drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(record.cause, record.cause_len)));
    }
}

impl Drop for Error {
    fn drop(&mut self) {
        // SAFETY: the record is not used again.
        unsafe { (self.record().free)(self.0.as_ptr()) }
    }
}

// SAFETY: the record never changes, and has one owner.
unsafe impl Send for Error {}
// SAFETY: as above.
unsafe impl Sync for Error {}

impl Clone for Error {
    fn clone(&self) -> Self {
        Self::new(self.class(), self.cause())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.cause())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.class())
    }
}

impl std::error::Error for Error {}
