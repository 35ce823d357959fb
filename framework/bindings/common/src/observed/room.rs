//! Memory for the statuses that the program ignores, and hooks may want.

use std::cell::{Cell, RefCell};

/// As large as the status of any interface.
pub type AnyStatus = [u64; 4];

/// It serves one call at a time, and what it gives is zeroed.
#[derive(Default)]
pub struct StatusRoom {
    one: Cell<AnyStatus>,
    array: RefCell<Vec<AnyStatus>>,
}

impl StatusRoom {
    #[inline(always)]
    pub fn for_one(&self) -> *mut AnyStatus {
        self.one.take();
        self.one.as_ptr()
    }

    /// Gives nothing if there is no memory for them.
    #[inline(never)]
    pub fn for_array(&self, count: usize) -> Option<*mut AnyStatus> {
        let mut array = self.array.borrow_mut();
        array.clear();
        array.try_reserve(count).ok()?;
        array.resize(count, AnyStatus::default());
        Some(array.as_mut_ptr())
    }
}
