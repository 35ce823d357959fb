//! Reduction operations.

use crate::{Buffer, BufferMut, Result, interface, open_enum};

/// An `MPI_Op`. All buffers of one call have the same count and datatype. If they overlap in part, the
/// result's values are unspecified.
///
/// - **Progress.** A user's operation runs the user's code, so hold no `RefCell` borrow across a
///   call.
/// - **Errors.** A predefined operation fails on a datatype for which it has no meaning.
#[interface]
pub trait Operation {
    /// Which one it is.
    fn kind(&self) -> OperationKind;

    /// Whether operands may change places.
    fn is_commutative(&self) -> bool;

    /// Sets `right` to `left ∘ right`, where `left` comes from the lower ranks.
    /// An accumulate's origin is `left`: `REPLACE` gives that, and `NO_OP` gives `right`.
    fn reduce(&self, left: &Buffer<'_>, right: &BufferMut<'_>) -> Result<()>;

    /// Sets `result` to `left ∘ right`. It may be either of them.
    fn combine(&self, left: &Buffer<'_>, right: &Buffer<'_>, result: &BufferMut<'_>) -> Result<()>;
}

open_enum! {
    /// The predefined operations, by their handles in the standard ABI.
    OperationKind {
        /// One that the user created.
        USER = 0,
        /// `MPI_SUM`
        SUM = 0x21,
        /// `MPI_MIN`
        MIN = 0x22,
        /// `MPI_MAX`
        MAX = 0x23,
        /// `MPI_PROD`
        PROD = 0x24,
        /// `MPI_BAND`
        BAND = 0x28,
        /// `MPI_BOR`
        BOR = 0x29,
        /// `MPI_BXOR`
        BXOR = 0x2a,
        /// `MPI_LAND`
        LAND = 0x30,
        /// `MPI_LOR`
        LOR = 0x31,
        /// `MPI_LXOR`
        LXOR = 0x32,
        /// `MPI_MINLOC`
        MINLOC = 0x38,
        /// `MPI_MAXLOC`
        MAXLOC = 0x39,
        /// `MPI_REPLACE`
        REPLACE = 0x3c,
        /// `MPI_NO_OP`
        NO_OP = 0x3d,
    }
}
