//! Committed datatypes, and the framework whose convertors move their data.
//!
//! The host normalises each datatype into a loop [`Program`], and offers it to every opened
//! [`Packer`] in order of priority. The first that accepts makes all convertors for that type.
//!
//! # Contract
//!
//! - The packed form is the data in the order of the program's steps, with no gaps.
//! - A convertor touches no byte outside the type's data, and goes on where it last stopped, even
//!   in the middle of a value.
//! - A type is prepared once for each [`Representation`] that it is used in. Ranks need not choose
//!   the same component, unless one [demands every byte](Packer::demands_every_byte).
//!
//! # Example
//!
//! Three blocks of 8 bytes, 24 bytes apart, as a component is offered them:
//!
//! ```
//! use tessera_sdk::datatype::{Primitive, Program, Step};
//!
//! let block = Step::Run { primitive: Primitive::BYTE, count: 8 };
//! let blocks = Step::Stride { child: 0, count: 3, stride: 24 };
//! let mut words = vec![0, 56];
//! block.write(&mut words);
//! blocks.write(&mut words);
//!
//! let program = Program::parse(&words)?;
//! assert_eq!((program.origin, program.extent), (0, 56));
//! assert_eq!(program.steps().collect::<Result<Vec<_>, _>>()?, [block, blocks]);
//! # Ok::<(), tessera_sdk::Error>(())
//! ```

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
    /// Zero, unless the elements [lie on a device](crate::Buffer::is_on_device). Its value is the
    /// host's business. Since version 1.1.
    pub on_device: usize,
    /// Room for later versions.
    pub spare: crate::Spare<1>,
}

/// The host's side of a committed datatype.
///
/// - **Ownership.** The caller owns a convertor, which needs neither this nor the user's handle.
/// - **Errors.** It fails if no datatype component takes the type.
#[interface]
pub trait Committed {
    /// Makes a convertor for `count` elements at `address`, from the component that won this type.
    ///
    /// # Safety
    /// That memory must stay valid while the convertor or a span from it is used, and be writable if
    /// it unpacks.
    #[allow(unsafe_code)]
    unsafe fn convertor(&self, address: *mut u8, count: usize) -> Result<ConvertorHandle>;

    /// Bytes from which [`Host::datatype_from`](crate::Host::datatype_from) rebuilds the type in
    /// another process.
    fn describe(&self) -> Vec<u8>;

    /// Fills `packed` from the start of those elements, as a new convertor would.
    ///
    /// # Safety
    /// As for [`convertor`](Committed::convertor).
    #[since(1)]
    #[allow(unsafe_code)]
    unsafe fn pack(&self, address: *mut u8, count: usize, packed: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        let convertor = unsafe { self.convertor(address, count) }?;
        convertor.pack(packed);
        convertor.finish()
    }

    /// Copies `packed` to the start of those elements, as a new convertor would.
    ///
    /// # Safety
    /// As for [`convertor`](Committed::convertor).
    #[since(1)]
    #[allow(unsafe_code)]
    unsafe fn unpack(&self, address: *mut u8, count: usize, packed: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        let convertor = unsafe { self.convertor(address, count) }?;
        convertor.unpack(packed);
        convertor.finish()
    }
}

impl Datatype {
    /// Bytes from which [`Host::datatype_from`](crate::Host::datatype_from) rebuilds the type in
    /// another process.
    pub fn describe(&self) -> Vec<u8> {
        self.committed.describe()
    }
}
