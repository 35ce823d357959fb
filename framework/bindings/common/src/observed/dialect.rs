//! An [`Abi`] as data, so that one copy of the detour serves every interface and language.

use tessera_arguments::Kind;
use tessera_sdk::hook::Status;
use tessera_sdk::pml::Envelope;

use super::room::AnyStatus;
use crate::{Abi, Family, Pointer, Sentinel, is_tool, statuses};

/// How one group of entry points encodes its arguments.
pub struct Dialect {
    pub(super) is_fortran: bool,
    /// Whether it is C, with the standard ABI's values.
    pub(super) is_standard_c: bool,
    /// Whether buffers come as `mpi_f08`'s array descriptors.
    pub(super) has_descriptors: bool,
    pub(super) displacement_current: i64,
    handle_size: usize,
    file_size: usize,
    pub(super) decode_handle: fn(Kind, usize) -> u32,
    pub(super) decode_constant: fn(Family, i32) -> i32,
    pub(super) is_sentinel: fn(Pointer, Sentinel) -> bool,
    pub(super) read_status: unsafe fn(Pointer, usize) -> Option<Status>,
    is_ignored: fn(Pointer) -> bool,
}

impl Dialect {
    pub const fn of<A: Abi>() -> Self {
        assert!(size_of::<A::Status>() <= size_of::<AnyStatus>());
        Self {
            is_fortran: A::IS_FORTRAN,
            is_standard_c: A::IS_STANDARD && !A::IS_FORTRAN,
            has_descriptors: false,
            displacement_current: A::DISPLACEMENT_CURRENT,
            handle_size: size_of::<A::Handle>(),
            file_size: size_of::<A::File>(),
            decode_handle: A::decode_handle,
            decode_constant: A::decode_constant,
            is_sentinel: A::is,
            read_status: read_status::<A>,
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

/// An element of an array of statuses that is long enough, unless that is null or ignored.
unsafe fn read_status<A: Abi>(array: Pointer, element: usize) -> Option<Status> {
    if array.is_null() || statuses::is_ignored::<A>(array) {
        return None;
    }
    // SAFETY: the caller vouches for the length.
    let status = unsafe { statuses::decode::<A>(array.cast::<A::Status>().add(element).cast()) };
    let envelope = Envelope { source: status.source, tag: status.tag, size: status.bytes as usize };
    Some(Status { envelope, was_cancelled: status.cancelled })
}
