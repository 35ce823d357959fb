//! An [`Abi`] as data, so that one copy of the detour serves every interface and language.

use tessera_arguments::{Kind, Status};
use tessera_sdk::Result;

use crate::{Abi, Family, Pointer, Sentinel, is_tool, statuses};

/// How one group of entry points encodes its arguments.
pub struct Dialect {
    pub(super) is_fortran: bool,
    pub(super) is_standard: bool,
    /// Whether buffers come as `mpi_f08`'s array descriptors.
    pub(super) has_descriptors: bool,
    pub(super) displacement_current: i64,
    pub(super) status_size: usize,
    handle_size: usize,
    file_size: usize,
    pub(super) decode_handle: fn(Kind, usize) -> u32,
    pub(super) decode_constant: fn(Family, i32) -> i32,
    pub(super) sentinel: fn(Sentinel) -> Pointer,
    pub(super) read_status: unsafe fn(Pointer, &'static str) -> Result<Status>,
    is_ignored: fn(Pointer) -> bool,
}

impl Dialect {
    pub const fn of<A: Abi>() -> Self {
        Self {
            is_fortran: A::IS_FORTRAN,
            is_standard: A::IS_STANDARD,
            has_descriptors: false,
            displacement_current: A::DISPLACEMENT_CURRENT,
            status_size: size_of::<A::Status>(),
            handle_size: size_of::<A::Handle>(),
            file_size: size_of::<A::File>(),
            decode_handle: A::decode_handle,
            decode_constant: A::decode_constant,
            sentinel: A::sentinel,
            read_status: statuses::read::<A>,
            is_ignored: statuses::is_ignored::<A>,
        }
    }

    pub const fn with_descriptors(self) -> Self {
        Self { has_descriptors: true, ..self }
    }

    /// Whether it stands for a status that the program does not want.
    pub(super) fn is_ignored(&self, status: Pointer) -> bool {
        (self.is_ignored)(status)
    }

    pub(super) fn size_of_handle(&self, kind: Kind) -> usize {
        match kind {
            Kind::File => self.file_size,
            _ if is_tool(kind) => size_of::<usize>(),
            _ => self.handle_size,
        }
    }
}
