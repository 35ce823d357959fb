//! A reduction loop, ready to run.

#![allow(unsafe_code)]

use tessera_sdk::{OperationKind, Primitive};

use crate::location::Padding;
use crate::selection;

/// Sets `out[i] = left[i] op right[i]` for `count` values, which need not be aligned. `out` is one
/// of the operands, or overlaps neither.
pub(crate) type Loop =
    unsafe extern "C" fn(left: *const u8, right: *const u8, out: *mut u8, count: usize);

/// One operator on one machine type.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub(crate) run: Loop,
    /// How many of the loop's values make one element: a complex sum is twice as many real ones.
    pub(crate) values: usize,
}

impl Kernel {
    /// The kernel for C arrays of `primitive`, if the operator has a meaning for it.
    #[inline]
    pub fn new(operator: OperationKind, primitive: Primitive) -> Option<Self> {
        selection::select(operator, primitive, Padding::AsInC)
    }

    /// Like [`Kernel::new`], for packed data, in which a value-index pair has no padding.
    pub fn packed(operator: OperationKind, primitive: Primitive) -> Option<Self> {
        selection::select(operator, primitive, Padding::None)
    }

    /// Sets `out[i] = left[i] op right[i]` for `count` elements.
    ///
    /// # Safety
    /// Each address is that of `count` elements, which need not be aligned, and those at `out` are
    /// writable. `out` equals one of the operands, or overlaps neither.
    #[inline]
    pub unsafe fn apply(self, left: *const u8, right: *const u8, out: *mut u8, count: usize) {
        // SAFETY: the caller's promise is the loop's requirement.
        unsafe { (self.run)(left, right, out, count * self.values) }
    }
}
