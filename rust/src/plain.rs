//! The types that travel as their bytes.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};

use crate::error::{Result, error};
use crate::raw::*;

/// A type that travels as its bytes, with no copy: an integer, a float, an array of a plain type,
/// or a struct that derives this trait.
///
/// MPI does not compare a sender's type with the receiver's. So whatever bytes arrive must make a
/// valid value, which rules out `bool`, `char`, enums and references. Send those as
/// [values](crate::Peer::send_value).
///
/// ```
/// use tessera_mpi::Plain;
///
/// #[derive(Clone, Copy, Plain)]
/// #[repr(C)]
/// struct Particle {
///     position: [f64; 3],
///     id: u64,
/// }
/// # tessera_mpi::run(|world| -> tessera_mpi::Result<()> {
/// let all = world.all_gather(&[Particle { position: [0.0; 3], id: world.rank() as u64 }])?;
/// assert_eq!(all[0].id, 0);
/// # Ok(()) });
/// ```
///
/// # Safety
///
/// The type must have no padding and no pointers, and every pattern of its bytes must be a valid
/// value. An implementation must be empty.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not Plain, so it cannot travel as its bytes",
    note = "derive `Plain` for a struct of numbers, or use a call that ends in `_value`"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    /// The predefined datatype that it consists of.
    #[doc(hidden)]
    const DATATYPE: MPI_Datatype = MPI_BYTE;
    /// How many of those make one value.
    #[doc(hidden)]
    const UNITS: usize = size_of::<Self>();
}

// SAFETY: an array has nothing but its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const DATATYPE: MPI_Datatype = T::DATATYPE;
    const UNITS: usize = N * T::UNITS;
}

macro_rules! primitives {
    ($($type:ty => $datatype:expr),*) => {$(
        // SAFETY: any bytes are such a number, and the datatype has its size.
        unsafe impl Plain for $type {
            const DATATYPE: MPI_Datatype = $datatype;
            const UNITS: usize = 1;
        }
    )*};
}

primitives! {
    i8 => MPI_INT8_T, i16 => MPI_INT16_T, i32 => MPI_INT32_T, i64 => MPI_INT64_T,
    u8 => MPI_UINT8_T, u16 => MPI_UINT16_T, u32 => MPI_UINT32_T, u64 => MPI_UINT64_T,
    isize => if isize::BITS == 64 { MPI_INT64_T } else { MPI_INT32_T },
    usize => if usize::BITS == 64 { MPI_UINT64_T } else { MPI_UINT32_T },
    f32 => MPI_FLOAT, f64 => MPI_DOUBLE
}

// SAFETY: any bytes are such a number.
unsafe impl Plain for i128 {}
// SAFETY: any bytes are such a number.
unsafe impl Plain for u128 {}

/// How MPI sees a plain type.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub datatype: MPI_Datatype,
    pub units: usize,
    pub size: usize,
}

impl Element {
    #[inline]
    pub const fn of<T: Plain>() -> Self {
        const { assert!(size_of::<T>() > 0, "a type of size zero cannot be sent") };
        Self { datatype: T::DATATYPE, units: T::UNITS, size: size_of::<T>() }
    }

    /// MPI's count for `len` elements that are in memory.
    #[inline]
    pub fn count(self, len: usize) -> MPI_Count {
        (len * self.units) as MPI_Count
    }
}

/// Room for a result. It is zeroed, since a peer may send less than it announced.
pub(crate) fn zeroed<T: Plain>(len: usize) -> Result<Vec<T>> {
    let refusal = || error!(Other, "there is no memory for {len} elements");
    let layout = Layout::array::<T>(len).map_err(|_| refusal())?;
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the size is not zero.
    let address = unsafe { alloc::alloc_zeroed(layout) };
    if address.is_null() {
        return Err(refusal());
    }
    // SAFETY: this is the layout of such a vector, and zeros make valid elements.
    Ok(unsafe { Vec::from_raw_parts(address.cast(), len, len) })
}
