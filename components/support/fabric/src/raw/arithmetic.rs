//! MPI's operations and machine types, in libfabric's terms.

use tessera_sdk::{OperationKind, Primitive};

use super::{Endpoint, sys};

/// An operation on elements of one type.
#[derive(Clone, Copy, Debug)]
pub struct Arithmetic {
    pub(super) operation: sys::fi_op,
    pub(super) datatype: sys::fi_datatype,
    /// The bytes of an element.
    pub size: usize,
}

/// The forms of an atomic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Update,
    /// It also returns the former values.
    Fetch,
    /// So does this.
    Compare,
}

impl Atomic {
    /// The equal parts of its block: the operands, the expected values if it compares, and last the
    /// former ones if it fetches.
    pub fn parts(self) -> usize {
        match self {
            Self::Update => 1,
            Self::Fetch => 2,
            Self::Compare => 3,
        }
    }
}

impl Arithmetic {
    pub fn new(operation: OperationKind, primitive: Primitive) -> Option<Self> {
        let operation = match operation {
            OperationKind::SUM => sys::fi_op_FI_SUM,
            OperationKind::MIN => sys::fi_op_FI_MIN,
            OperationKind::MAX => sys::fi_op_FI_MAX,
            OperationKind::PROD => sys::fi_op_FI_PROD,
            OperationKind::BAND => sys::fi_op_FI_BAND,
            OperationKind::BOR => sys::fi_op_FI_BOR,
            OperationKind::BXOR => sys::fi_op_FI_BXOR,
            OperationKind::LAND => sys::fi_op_FI_LAND,
            OperationKind::LOR => sys::fi_op_FI_LOR,
            OperationKind::LXOR => sys::fi_op_FI_LXOR,
            OperationKind::REPLACE => sys::fi_op_FI_ATOMIC_WRITE,
            OperationKind::NO_OP => sys::fi_op_FI_ATOMIC_READ,
            _ => return None,
        };
        Self::of(operation, primitive)
    }

    pub fn compare_and_swap(primitive: Primitive) -> Option<Self> {
        Self::of(sys::fi_op_FI_CSWAP, primitive)
    }

    /// Types wider than a word are left out: providers disagree on their layout and alignment.
    fn of(operation: sys::fi_op, primitive: Primitive) -> Option<Self> {
        let datatype = match primitive.machine_type() {
            Primitive::BYTE | Primitive::BOOL | Primitive::U8 => sys::fi_datatype_FI_UINT8,
            Primitive::I8 => sys::fi_datatype_FI_INT8,
            Primitive::I16 => sys::fi_datatype_FI_INT16,
            Primitive::U16 => sys::fi_datatype_FI_UINT16,
            Primitive::I32 => sys::fi_datatype_FI_INT32,
            Primitive::U32 => sys::fi_datatype_FI_UINT32,
            Primitive::I64 => sys::fi_datatype_FI_INT64,
            Primitive::U64 => sys::fi_datatype_FI_UINT64,
            Primitive::F32 => sys::fi_datatype_FI_FLOAT,
            Primitive::F64 => sys::fi_datatype_FI_DOUBLE,
            _ => return None,
        };
        Some(Self { operation, datatype, size: primitive.size() })
    }
}

impl Endpoint {
    /// The most elements that one atomic operation takes, if the provider has it. The endpoint
    /// must have been opened with atomics.
    pub fn atomic_limit(&self, form: Atomic, arithmetic: Arithmetic) -> Option<usize> {
        let (it, Arithmetic { operation, datatype, .. }) = (self.endpoint.get(), arithmetic);
        let mut count = 0;
        let limit = &raw mut count;
        // SAFETY: the endpoint is open, and its table is checked.
        let result = unsafe {
            (*it).atomic.as_ref()?;
            match form {
                Atomic::Update => call!(it, atomic => writevalid(it, datatype, operation, limit)),
                Atomic::Fetch => {
                    call!(it, atomic => readwritevalid(it, datatype, operation, limit))
                }
                Atomic::Compare => {
                    call!(it, atomic => compwritevalid(it, datatype, operation, limit))
                }
            }
        };
        (result == 0 && count > 0).then_some(count)
    }

    /// The form that does the work of `wanted` on this provider.
    pub fn atomic_form(&self, wanted: Atomic) -> Atomic {
        if wanted == Atomic::Update && self.always_fetches { Atomic::Fetch } else { wanted }
    }
}
