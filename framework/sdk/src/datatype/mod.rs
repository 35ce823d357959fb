//! Committed datatypes, and the framework whose convertors move their data.
//!
//! The host normalises each datatype into a loop [`Program`], and offers it to every opened
//! [`Packer`] in order of priority. The first that accepts makes all convertors for that type.

mod convertor;
mod packer;
mod primitive;
mod program;

pub use convertor::{Convertor, ConvertorHandle, ConvertorVtable};
pub use packer::{Framework, Packer, PackerHandle, PackerVtable, Representation};
pub use packer::{Prepared, PreparedHandle, PreparedVtable};
pub use primitive::Primitive;
pub use program::{Program, Step};

use crate::{Result, interface, plain};

/// A committed datatype. A clone stays usable after the user has freed the type.
#[plain]
#[derive(Clone)]
pub struct Datatype {
    /// Its size and bounds.
    pub layout: Layout,
    /// What is behind it.
    pub committed: CommittedHandle,
}

/// The figures of a datatype that fast paths read without a call.
#[plain]
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// The bytes of data in one element.
    pub size: usize,
    /// The distance from one element to the next.
    pub extent: isize,
    /// The offset of an element's first byte of data.
    pub true_lower_bound: isize,
    /// The distance from there to the end of its last byte.
    pub true_extent: usize,
    /// The machine type of all its data.
    pub primitive: Primitive,
    /// The user's handle, which a user's reduction function is given.
    pub handle: u32,
    /// Any number of elements is one run of bytes, in packed order.
    pub is_dense: bool,
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

/// The host's side of a committed datatype.
#[interface]
pub trait Committed {
    /// Makes a convertor for `count` elements at `address`, from the component that won this type.
    ///
    /// # Safety
    /// That memory must stay valid while the convertor is used.
    #[allow(unsafe_code)]
    unsafe fn convertor(&self, address: *mut u8, count: usize) -> Result<ConvertorHandle>;

    /// Bytes from which [`Host::datatype_from`](crate::Host::datatype_from) rebuilds the type in
    /// another process.
    fn describe(&self) -> Vec<u8>;
}

impl Datatype {
    /// Bytes from which [`Host::datatype_from`](crate::Host::datatype_from) rebuilds the type in
    /// another process.
    pub fn describe(&self) -> Vec<u8> {
        self.committed.describe()
    }
}
