//! Reduction operations.

mod predefined;
mod user;

use std::sync::Arc;

use tessera_arguments::{Id, OpId, UserFunction};
use tessera_sdk::{Error, OperationHandle, OperationKind as Kind, Result, error, fail};

use self::predefined::Predefined;
use self::user::UserDefined;
use crate::datatype::Family;
use crate::handles::is_predefined;
use crate::{Datatype, Object, Shared, Table};

pub struct Op {
    kind: Kind,
    operation: OperationHandle,
}

// SAFETY: the handle is to a `Predefined`, which is not counted, or to a `UserDefined` in an `Arc`.
#[allow(unsafe_code)]
unsafe impl Send for Op {}
// SAFETY: as above, and neither ever changes.
#[allow(unsafe_code)]
unsafe impl Sync for Op {}

impl Object for Op {
    type Id = OpId;

    #[inline(always)]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Op> = Table::new();
        &TABLE
    }

    fn predefined(id: OpId) -> Option<Self> {
        let kind = Kind(id.bits() as i32);
        let is_predefined = kind != Kind::USER && Kind::ALL.contains(&kind);
        let operation = || OperationHandle::from_static(Box::leak(Box::new(Predefined::new(kind))));
        is_predefined.then(|| Self { kind, operation: operation() })
    }
}

impl Op {
    pub fn create(function: UserFunction, commutative: bool) -> Result<OpId> {
        let operation = OperationHandle::from_arc(Arc::new(UserDefined { function, commutative }));
        Self::table().insert(Shared::new(Self { kind: Kind::USER, operation }))
    }

    /// Ends a handle. Reductions that have started keep the operation.
    pub fn free(id: OpId) -> Result<()> {
        if is_predefined(id.bits().into()) {
            Self::lookup(id)?;
            fail!(OP, "a predefined operation cannot be freed");
        }
        Self::table().free(id)
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline]
    pub fn operation(&self) -> &OperationHandle {
        &self.operation
    }

    /// Checks that the operation is defined on the data of `datatype`.
    ///
    /// Whether a call allows `MPI_REPLACE`, `MPI_NO_OP` or a user's operation is for that call to
    /// check.
    #[inline]
    pub fn check(&self, datatype: &Datatype) -> Result<()> {
        use Family::{Byte, Complex, Floating, Integer, Logical, Pair};
        let family = datatype.family();
        let is_defined = match self.kind {
            Kind::SUM | Kind::PROD => matches!(family, Integer | Floating | Complex),
            Kind::MIN | Kind::MAX => matches!(family, Integer | Floating),
            Kind::LAND | Kind::LOR | Kind::LXOR => matches!(family, Integer | Logical),
            Kind::BAND | Kind::BOR | Kind::BXOR => matches!(family, Integer | Byte),
            Kind::MINLOC | Kind::MAXLOC => family == Pair,
            _ => true,
        };
        if is_defined || datatype.size() == 0 { Ok(()) } else { Err(self.undefined_on(datatype)) }
    }

    #[cold]
    fn undefined_on(&self, datatype: &Datatype) -> Error {
        error!(OP, "MPI_{:?} is not defined on {}", self.kind, datatype.label())
    }
}

/// A predefined reduction.
pub fn predefined(kind: Kind) -> Result<OperationHandle> {
    Ok(Op::lookup(OpId::new(kind.0 as u32))?.operation.clone())
}
