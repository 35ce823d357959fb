//! Applies the predefined operations to buffers of any layout.

#![allow(unsafe_code)]

use std::num::NonZeroUsize;

use tessera_reduce::Kernel;
use tessera_sdk::{
    Buffer, BufferMut, Conversion, Error, Operation, OperationKind as Kind, Permission, Primitive,
    Result, error,
};

use crate::datatype::{byte_type, primitive_type};

/// Gapped data is packed, reduced and unpacked this many values at a time, within the first cache.
const PIECE_VALUES: usize = 512;

pub(super) struct Predefined {
    kind: Kind,
    /// The loop for each primitive's packed values, and their size.
    kernels: [Option<(Kernel, NonZeroUsize)>; Primitive::ALL.len()],
}

impl Operation for Predefined {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn is_commutative(&self) -> bool {
        !matches!(self.kind, Kind::REPLACE | Kind::NO_OP)
    }

    fn reduce(&self, left: &Buffer<'_>, right: &BufferMut<'_>) -> Result<()> {
        self.apply(left, right, right)
    }

    fn combine(&self, left: &Buffer<'_>, right: &Buffer<'_>, result: &BufferMut<'_>) -> Result<()> {
        self.apply(left, right, result)
    }
}

impl Predefined {
    pub fn new(kind: Kind) -> Self {
        let kernel =
            |primitive| Kernel::packed(kind, primitive).zip(NonZeroUsize::new(primitive.size()));
        Self { kind, kernels: std::array::from_fn(|number| kernel(Primitive(number as i32))) }
    }

    #[inline(always)]
    fn apply(&self, left: &Buffer<'_>, right: &Buffer<'_>, result: &BufferMut<'_>) -> Result<()> {
        let primitive =
            result.datatype().map_or(Primitive::BYTE, |datatype| datatype.layout.primitive);
        let (Some(left), Some(right), Some(result), Some(&Some((kernel, size)))) = (
            left.contiguous(),
            right.contiguous(),
            result.contiguous(),
            self.kernels.get(primitive.0 as usize),
        ) else {
            return self.combine_otherwise(left, right, result, primitive);
        };
        let len = result.len().min(left.len()).min(right.len());
        let (left, right, out) = (left.address(), right.address(), result.address());
        // SAFETY: each span holds that many bytes. The kernel itself gets no partial overlap.
        unsafe {
            if overlap_in_part(left, out, len) || overlap_in_part(right, out, len) {
                apply_to_copies(kernel, [left, right], out, len, len / size);
            } else {
                kernel.apply(left, right, out, len / size);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn combine_otherwise(
        &self,
        left: &Buffer<'_>,
        right: &Buffer<'_>,
        result: &BufferMut<'_>,
        primitive: Primitive,
    ) -> Result<()> {
        let take = |operand: &Buffer<'_>| {
            if operand.address() == result.address() { Ok(()) } else { result.copy_from(operand) }
        };
        let predefined = primitive_type(primitive).ok();
        // Such an array is one of padded pairs, if it is not contiguous.
        let is_plain_array = |buffer: &&Buffer<'_>| {
            let types = buffer.datatype().zip(predefined);
            types.is_some_and(|(own, other)| own.committed.is_same_object(&other.committed))
                && !overlap_in_part(buffer.address(), result.address(), result.reach().len())
        };
        match self.kind {
            _ if result.size() == 0 => Ok(()),
            Kind::REPLACE => take(left),
            Kind::NO_OP => take(right),
            _ if [left, right, result].iter().all(is_plain_array) => {
                let kernel = Kernel::new(self.kind, primitive)
                    .ok_or_else(|| self.undefined_on(primitive))?;
                let count = result.count().min(left.count()).min(right.count());
                // SAFETY: each buffer is a C array of that many values, and none overlaps the result in part.
                unsafe { kernel.apply(left.address(), right.address(), result.address(), count) };
                Ok(())
            }
            _ => self.combine_packed(left, right, result, primitive),
        }
    }

    fn combine_packed(
        &self,
        left: &Buffer<'_>,
        right: &Buffer<'_>,
        result: &BufferMut<'_>,
        primitive: Primitive,
    ) -> Result<()> {
        let kernel =
            Kernel::packed(self.kind, primitive).ok_or_else(|| self.undefined_on(primitive))?;
        let piece = result.size().min(PIECE_VALUES * primitive.size());
        let mut pieces = vec![0; 2 * piece];
        let (left_piece, right_piece) = pieces.split_at_mut(piece);

        let (left, right, result) = (conversion(left)?, conversion(right)?, conversion(result)?);
        while let len @ 1.. = left.pack(left_piece).min(right.pack(right_piece)) {
            let out = right_piece.as_mut_ptr();
            // SAFETY: both pieces hold `len` bytes.
            unsafe { kernel.apply(left_piece.as_ptr(), out, out, len / primitive.size()) };
            result.unpack(&right_piece[..len]);
        }
        Ok(())
    }

    fn undefined_on(&self, primitive: Primitive) -> Error {
        error!(OP, "MPI_{:?} is not defined on values of type {primitive:?}", self.kind)
    }
}

/// # Safety
/// Each address is that of `len` bytes, which hold `count` values.
#[cold]
#[inline(never)]
unsafe fn apply_to_copies(
    kernel: Kernel,
    operands: [*mut u8; 2],
    out: *mut u8,
    len: usize,
    count: usize,
) {
    // SAFETY: the caller vouches for the bytes, and the copies overlap nothing.
    unsafe {
        let [left, right] = operands.map(|it| std::slice::from_raw_parts(it, len).to_vec());
        kernel.apply(left.as_ptr(), right.as_ptr(), out, count);
    }
}

/// For two runs of `len` bytes.
#[inline(always)]
fn overlap_in_part(one: *mut u8, other: *mut u8, len: usize) -> bool {
    one != other && one.addr().abs_diff(other.addr()) < len
}

/// As [`Buffer::conversion`], for a caller that has no host at hand.
fn conversion<'a, P: Permission>(buffer: &Buffer<'a, P>) -> Result<Conversion<'a, P>> {
    let element = &buffer.datatype().unwrap_or_else(|| byte_type()).committed;
    // SAFETY: this is the buffer's own memory, as elements of its own type.
    unsafe {
        element.convertor(buffer.address(), buffer.count()).map(|it| Conversion::new(it, buffer))
    }
}
