//! What a datatype component implements.
#![allow(unsafe_code)]

use std::rc::Rc;

use super::{ConvertorHandle, Primitive};
use crate::{HostHandle, Result, Version, interface, open_enum};

/// The `datatype` framework.
pub struct Framework;

impl crate::Framework for Framework {
    const NAME: &'static str = "datatype";
    const VERSION: Version = Version { major: 1, minor: 1 };
    type Host = HostHandle;
    type Module = PackerHandle;
}

/// An opened datatype component.
///
/// - **Ownership.** The host keeps it until the process exits. The program is only lent.
/// - **Progress.** No method waits or communicates, so no other thread enters meanwhile.
/// - **Errors.** An error is the user's call's. To decline is not one.
#[interface]
pub trait Packer {
    /// Takes on a datatype, or leaves it to the next component with `None`.
    ///
    /// `program` is for [`Program::parse`](super::Program::parse). The host has checked it: no step
    /// is empty, and no size or displacement overflows. For the native representation all its runs
    /// are of bytes.
    fn prepare(
        &self,
        program: &[i64],
        representation: Representation,
    ) -> Result<Option<PreparedHandle>>;

    /// Whether every message must pass through its convertors, contiguous ones too. That takes
    /// effect if it has the highest priority, and it must then accept every datatype.
    fn demands_every_byte(&self) -> bool {
        false
    }
}

/// A component's side of one datatype.
///
/// - **Ownership.** The datatype owns it. A convertor may outlive both, and so keeps what it needs.
/// - **Progress.** It does not wait, and cannot fail.
#[interface]
pub trait Prepared {
    /// Makes a convertor at the start of `count` elements at `address`.
    ///
    /// # Safety
    /// Their packed size must fit a `usize`, and their memory must stay valid while the convertor
    /// copies. One that only lists spans touches no memory.
    unsafe fn convertor(self: &Rc<Self>, address: *mut u8, count: usize) -> ConvertorHandle;

    /// Fills `packed` from the start of those elements. Short data is quicker with no convertor.
    ///
    /// # Safety
    /// As for [`convertor`](Prepared::convertor).
    #[since(1)]
    unsafe fn pack(self: &Rc<Self>, address: *mut u8, count: usize, packed: &mut [u8]) {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.convertor(address, count) }.pack(packed);
    }

    /// Copies `packed` to the start of those elements.
    ///
    /// # Safety
    /// As for [`convertor`](Prepared::convertor).
    #[since(1)]
    unsafe fn unpack(self: &Rc<Self>, address: *mut u8, count: usize, packed: &[u8]) {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.convertor(address, count) }.unpack(packed);
    }
}

open_enum! {
    /// How values look in the packed form.
    Representation {
        /// As in memory.
        NATIVE = 0,
        /// Big-endian, with the standard's sizes. A convertor for it lists no spans.
        EXTERNAL32 = 1,
    }
}

impl Representation {
    /// The packed size of one value.
    pub const fn size_of(self, primitive: Primitive) -> usize {
        match self {
            Self::EXTERNAL32 => primitive.external32_size(),
            _ => primitive.size(),
        }
    }
}
