//! Applies a user's reduction function.

use tessera_arguments::{Address, DatatypeId, Id, UserFunction};
use tessera_sdk::datatype::Layout;
use tessera_sdk::{Buffer, BufferMut, Operation, OperationKind, Result, Scratch, fail};

use crate::datatype::byte_type;
use crate::{Datatype, Object};

pub(super) struct UserDefined {
    pub function: UserFunction,
    pub commutative: bool,
}

impl Operation for UserDefined {
    fn kind(&self) -> OperationKind {
        OperationKind::USER
    }

    fn is_commutative(&self) -> bool {
        self.commutative
    }

    fn reduce(&self, left: &Buffer<'_>, right: &BufferMut<'_>) -> Result<()> {
        if right.count() == 0 {
            return Ok(());
        }
        let datatype = right.datatype().unwrap_or_else(|| byte_type());
        let of_left = left.datatype().unwrap_or_else(|| byte_type());
        let reach = |it: &Layout| (it.extent, it.true_lower_bound, it.true_extent);
        if left.count() < right.count() || reach(&of_left.layout) != reach(&datatype.layout) {
            fail!(INTERN, "the operands of a reduction differ in their count or their datatype");
        }
        // A function in Rust takes such operands as two slices.
        let (from, to) = (left.reach(), right.reach());
        if from.start < to.end && to.start < from.end && datatype.layout.is_dense {
            let copy = Scratch::like(left, left.count())?;
            copy.buffer().copy_from(left)?;
            return self.reduce(&copy.buffer(), right);
        }
        let (count, extent) = (right.count() as i64, datatype.layout.extent as i64);
        let call = |id| {
            (self.function)(Address(left.address()), Address(right.address()), count, id, extent)
        };

        let id = DatatypeId::new(datatype.layout.handle);
        if Datatype::table().is_valid(id) {
            call(id);
        } else {
            // The user freed the type after starting the reduction, but the function may ask about
            // it.
            let stand_in = Datatype::stand_in_for(datatype)?;
            call(stand_in);
            Datatype::table().remove(stand_in);
        }
        Ok(())
    }

    fn combine(&self, left: &Buffer<'_>, right: &Buffer<'_>, result: &BufferMut<'_>) -> Result<()> {
        if result.address() == right.address() {
            return self.reduce(left, result);
        }
        // The function overwrites its right operand only. Swapping them, even if it is said to
        // commute, could give two ranks different bits.
        let saved;
        let left = if result.address() == left.address() {
            saved = Scratch::like(left, left.count())?;
            saved.buffer().copy_from(left)?;
            saved.buffer().read_only()
        } else {
            *left
        };
        result.copy_from(right)?;
        self.reduce(&left, result)
    }
}
