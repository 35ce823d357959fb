//! What a call that fails returns.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int};
use std::fmt;
use std::sync::{Arc, Weak};

use crate::fault::{MPIX_ERR_PROC_FAILED, MPIX_ERR_PROC_FAILED_PENDING, MPIX_ERR_REVOKED};
use crate::raw::*;

/// What every call that can fail returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It prints as a sentence, also when `main` returns it.
///
/// ```
/// # use tessera_mpi::ErrorKind;
/// # tessera_mpi::run(|world| {
/// let error = world.peer(1_000_000).send(&[1, 2, 3]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Argument);
/// assert!(error.to_string().contains("there is no rank 1000000"));
/// # });
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    class: Option<c_int>,
    message: String,
}

thread_local!(static LATEST: RefCell<Weak<Details>> = const { RefCell::new(Weak::new()) });

/// The kinds of [`Error`] that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No MPI library with the standard ABI could be loaded.
    NoLibrary,
    /// A rank, a tag, a length or another argument is wrong.
    Argument,
    /// More data came than the buffer holds.
    Truncated,
    /// The data that came is not of the type that was asked for, or a value cannot be serialised.
    Type,
    /// A window was used outside the epoch that allows it.
    Epoch,
    /// A file does not exist.
    NotFound,
    /// A file cannot be opened, read or written for another reason.
    Io,
    /// The library cannot do this.
    Unsupported,
    /// A rank that the call needs has died.
    ProcessFailed,
    /// A rank has [revoked](crate::Communicator::revoke) the communicator.
    Revoked,
    /// Anything else.
    Other,
}

impl Error {
    /// Which kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// MPI's error class, such as [`MPI_ERR_NO_SPACE`], if the error came from the library.
    pub fn class(&self) -> Option<c_int> {
        self.0.class
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments) -> Self {
        Self::of(Details { kind, class: None, message: message.to_string() })
    }

    #[cold]
    fn from_code(code: c_int) -> Self {
        let (mut class, mut text) = (MPI_ERR_UNKNOWN, [0_u8; MPI_MAX_ERROR_STRING as usize + 1]);
        // SAFETY: the library made the code, and there is room for the longest text.
        unsafe {
            MPI_Error_class(code, &mut class);
            MPI_Error_string(code, text.as_mut_ptr().cast(), &mut 0);
        }
        Self::of(Details { kind: kind_of(class), class: Some(class), message: string(&text) })
    }

    fn of(details: Details) -> Self {
        let details = Arc::new(details);
        _ = LATEST.try_with(|latest| latest.replace(Arc::downgrade(&details)));
        Self(details)
    }

    /// This thread's latest error, if it has not been dropped, and so may be on its way to `main`.
    pub(crate) fn unhandled() -> Option<Self> {
        LATEST.try_with(|latest| latest.borrow().upgrade()).ok()?.map(Self)
    }
}

fn kind_of(class: c_int) -> ErrorKind {
    match class {
        MPI_ERR_ARG | MPI_ERR_BUFFER | MPI_ERR_COUNT | MPI_ERR_DIMS | MPI_ERR_NOT_SAME
        | MPI_ERR_RANK | MPI_ERR_RMA_RANGE | MPI_ERR_ROOT | MPI_ERR_TAG | MPI_ERR_TOPOLOGY => {
            ErrorKind::Argument
        }
        MPI_ERR_TRUNCATE => ErrorKind::Truncated,
        MPI_ERR_TYPE => ErrorKind::Type,
        MPI_ERR_RMA_SYNC => ErrorKind::Epoch,
        MPI_ERR_NO_SUCH_FILE => ErrorKind::NotFound,
        MPI_ERR_ACCESS | MPI_ERR_BAD_FILE | MPI_ERR_FILE_EXISTS | MPI_ERR_FILE_IN_USE
        | MPI_ERR_IO | MPI_ERR_NO_SPACE | MPI_ERR_QUOTA | MPI_ERR_READ_ONLY => ErrorKind::Io,
        MPI_ERR_UNSUPPORTED_OPERATION => ErrorKind::Unsupported,
        MPI_ERR_PROC_ABORTED | MPIX_ERR_PROC_FAILED | MPIX_ERR_PROC_FAILED_PENDING => {
            ErrorKind::ProcessFailed
        }
        MPIX_ERR_REVOKED => ErrorKind::Revoked,
        _ => ErrorKind::Other,
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}

macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)*))
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($($error)*));
        }
    };
}

pub(crate) use {ensure, error};

#[inline]
pub(crate) fn check(code: c_int) -> Result<()> {
    if code == MPI_SUCCESS { Ok(()) } else { Err(Error::from_code(code)) }
}

/// What a C function writes through its last pointer.
#[inline]
pub(crate) fn output<T: Default>(call: impl FnOnce(&mut T) -> c_int) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value)).map(|()| value)
}

/// The text that C has written.
pub(crate) fn string(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    CString::new(text.as_ref()).map_err(|_| error!(Argument, "a name holds a zero byte"))
}
