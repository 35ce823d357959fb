//! Byte vectors that are used again.
//!
//! Frames come and go in bursts, after each of which `malloc` would hand their pages back to the
//! kernel. That took two thirds of the time of a large accumulate.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// Enough for both sides of a few frames in flight.
const MOST_SPARES: usize = 16;

thread_local! {
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// By default it has no memory.
#[derive(Default)]
pub struct Recycled(Vec<u8>);

impl Recycled {
    pub fn zeroed(len: usize) -> Self {
        let spare = SPARES.try_with(|spares| spares.borrow_mut().pop());
        let mut bytes = spare.ok().flatten().unwrap_or_default();
        bytes.clear();
        bytes.resize(len, 0);
        Self(bytes)
    }
}

impl Drop for Recycled {
    fn drop(&mut self) {
        // It fails only while the thread exits, and the memory is then simply freed.
        _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if self.0.capacity() > 0 && spares.len() < MOST_SPARES {
                spares.push(std::mem::take(&mut self.0));
            }
        });
    }
}

impl Deref for Recycled {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Recycled {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}
