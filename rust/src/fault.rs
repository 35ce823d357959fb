//! Surviving the death of a rank, by the `MPIX_` functions that the MPI Forum has proposed.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::mem;

use crate::Communicator;
use crate::communicator::Group;
use crate::error::{Result, check, error, output};
use crate::raw::*;

// The standard ABI has no values for these classes. They are those of Tessera's `mpi-ext.h`.
pub(crate) const MPIX_ERR_PROC_FAILED: c_int = 16380;
pub(crate) const MPIX_ERR_PROC_FAILED_PENDING: c_int = 16381;
pub(crate) const MPIX_ERR_REVOKED: c_int = 16382;

/// Finds a function that takes a communicator and these arguments.
macro_rules! optional {
    ($name:ident($($type:ty),*)) => {
        mem::transmute::<*mut c_void, unsafe extern "C" fn(MPI_Comm, $($type),*) -> c_int>(
            find(stringify!($name))?,
        )
    };
}

fn find(name: &str) -> Result<*mut c_void> {
    threads::check_caller(name);
    loader::find(name).ok_or_else(|| {
        error!(Unsupported, "the MPI library cannot survive the death of a rank: it has no {name}")
    })
}

/// # Surviving a death
///
/// In a job that tolerates failures, a call that needs a dead rank fails with
/// [`ProcessFailed`](crate::ErrorKind::ProcessFailed). A rank that sees this revokes the
/// communicator, so that the others stop waiting too, and all then shrink it.
///
/// These calls fail with [`Unsupported`](crate::ErrorKind::Unsupported) if the library lacks MPI's
/// fault tolerance extension, as MPICH's standard ABI does. With Tessera, start the job with
/// `mpirun --with-ft ulfm`.
///
/// ```
/// use tessera_mpi::{ErrorKind, op};
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let mut team = world.duplicate()?;
/// let survivors = loop {
///     match team.all_reduce(1, op::Sum) {
///         Err(error) if matches!(error.kind(), ErrorKind::ProcessFailed | ErrorKind::Revoked) => {
///             team.revoke()?;
///             team = team.shrink()?;
///         }
///         outcome => break outcome?,
///     }
/// };
/// assert_eq!(survivors, team.size());
/// # Ok(()) });
/// ```
///
/// A collective may succeed on one rank and fail on another. Where that matters, follow it with
/// [`agree`](Self::agree).
impl Communicator {
    /// Makes every rank's pending and later calls on it fail with
    /// [`Revoked`](crate::ErrorKind::Revoked). One rank's call is enough.
    pub fn revoke(&self) -> Result<()> {
        // SAFETY: this is its prototype, and the handle is alive.
        check(unsafe { optional!(MPIX_Comm_revoke())(self.as_raw()) })
    }

    /// Makes a communicator of the survivors, which must all call it. It works after a revocation.
    pub fn shrink(&self) -> Result<Self> {
        // SAFETY: this is its prototype, and it makes a communicator.
        unsafe {
            let shrink = optional!(MPIX_Comm_shrink(*mut MPI_Comm));
            self.derive(|new| shrink(self.as_raw(), new))
        }
    }

    /// Whether all survivors vote `true`. They all get the same answer, or all an error if a rank
    /// has died unacknowledged. It works after a revocation.
    pub fn agree(&self, vote: bool) -> Result<bool> {
        let mut flag = c_int::from(vote);
        // SAFETY: this is its prototype, and the handle is alive.
        check(unsafe { optional!(MPIX_Comm_agree(*mut c_int))(self.as_raw(), &mut flag) })?;
        Ok(flag != 0)
    }

    /// The ranks that this one knows to be dead. It acknowledges them, so that
    /// [`agree`](Self::agree) and receives from [any peer](Self::any_peer) work again.
    pub fn acknowledge_failures(&self) -> Result<Vec<usize>> {
        let all = self.group()?;
        // SAFETY: these are their prototypes, and both lists have a place for each dead rank.
        unsafe {
            let get_failed = optional!(MPIX_Comm_get_failed(*mut MPI_Group));
            let acknowledge = optional!(MPIX_Comm_ack_failed(c_int, *mut c_int));
            let dead = Group(output(|group| get_failed(self.as_raw(), group))?);
            let len = output(|len| MPI_Group_size(dead.0, len))?;
            check(acknowledge(self.as_raw(), len, &mut 0))?;
            let (places, mut ranks) = (Vec::from_iter(0..len), vec![0; len as usize]);
            check(MPI_Group_translate_ranks(
                dead.0,
                len,
                places.as_ptr(),
                all.0,
                ranks.as_mut_ptr(),
            ))?;
            Ok(ranks.into_iter().map(|rank| rank as usize).collect())
        }
    }
}
