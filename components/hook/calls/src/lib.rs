//! What hooks share: which arguments of a call describe what, and how to bring results together.

mod collective;
mod output;
mod role;

pub use collective::{Collective, Pattern};
pub use output::{output_path, program_name, receive_bytes, require_writable, send_bytes};
pub use role::{Completion, Data, Role, Timing, Transfer};
use tessera_sdk::hook::Procedure;

/// A value for each procedure that has been called.
pub struct PerProcedure<T>(Vec<Option<Box<T>>>);

impl<T> PerProcedure<T> {
    #[inline]
    pub fn get(&mut self, procedure: &Procedure, first: impl FnOnce() -> T) -> &mut T {
        let index = procedure.index();
        if self.0.len() <= index {
            self.0.resize_with(index + 1, || None);
        }
        self.0[index].get_or_insert_with(|| Box::new(first()))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten().map(Box::as_ref)
    }
}

impl<T> Default for PerProcedure<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}
