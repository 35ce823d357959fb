use crate::Address;

/// The value of an attribute. MPI reads it differently according to the language that set it.
///
/// C reads an integer as a pointer to it, which the binding provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// Every value then lies in a word of its own, so copies of one need not wait for earlier stores.
#[repr(u64)]
pub enum Attribute {
    /// Set from C; also `MPI_WIN_BASE`.
    Pointer(Address),
    /// Set by Fortran's `MPI_ATTR_PUT`; also the predefined attributes that are an `int`.
    Int(i32),
    /// Set by Fortran's `MPI_COMM_SET_ATTR` and its like; also `MPI_WIN_SIZE`.
    Aint(i64),
}
