//! The ring's shared cells. Tests get `loom`'s, so that they check the production code.

#[cfg(test)]
pub use loom::cell::UnsafeCell;
#[cfg(test)]
pub use loom::sync::atomic::{AtomicU32, AtomicU64};

#[cfg(not(test))]
pub use production::*;

#[cfg(not(test))]
mod production {
    pub use std::sync::atomic::{AtomicU32, AtomicU64};

    #[repr(transparent)]
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        #[inline(always)]
        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline(always)]
        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }
}
